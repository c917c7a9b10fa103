"""Pooling, depthwise and grouped convolutions, and stencils. Lamina's side is windows.cpp."""

import torch
from torch import Tensor
from torch.nn import functional
from workload import Workload, channels_first, channels_last


def depthwise(x: Tensor, w: Tensor, stride: int = 1, dilation: int = 1) -> Tensor:
    padding = w.shape[-1] // 2 * dilation
    return functional.conv2d(x, w[:, None], None, stride, padding, dilation, groups=len(w))


def stock_depthwise(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return functional.conv2d(x, w, bias, padding=1, groups=len(w)).relu()


def channels_last_filters(w: Tensor) -> Tensor:
    return w.permute(2, 0, 1)[:, None].contiguous(memory_format=torch.channels_last)


def causal_by_convolution(x: Tensor, w: Tensor) -> Tensor:
    return functional.silu(functional.conv1d(x, w[:, None], padding=3, groups=len(w))[..., :-3])


def causal_by_shifts(x: Tensor, w: Tensor) -> Tensor:
    padded, length = functional.pad(x, (3, 0)), x.shape[-1]
    return functional.silu(sum(padded[..., tap : tap + length] * w[:, tap, None] for tap in range(4)))


def stencil_2d(x: Tensor) -> Tensor:
    p = functional.pad(x, [1] * 4)
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * x


def stencil_3d(x: Tensor) -> Tensor:
    p = functional.pad(x, [1] * 6)
    return (
        p[:-2, 1:-1, 1:-1]
        + p[2:, 1:-1, 1:-1]
        + p[1:-1, :-2, 1:-1]
        + p[1:-1, 2:, 1:-1]
        + p[1:-1, 1:-1, :-2]
        + p[1:-1, 1:-1, 2:]
        - 6 * x
    )


WORKLOADS = [
    Workload(
        "depthwise 3x3",
        "depthwise",
        lambda d: {"x": d.floats(d.batch(128, 8), 144, 56, 56), "w": d.floats(144, 3, 3)},
        lambda x, w: depthwise(x, w).relu(),
        targets=(2, 1.2),
    ),
    Workload(
        "stock max_pool2d 3x3/2, padded",
        "max_pool2d",
        lambda d: {"x": d.floats(d.batch(128, 8), 64, 112, 112)},
        lambda x: functional.max_pool2d(x, 3, 2, 1),
        targets=(0.95, 1.2),
    ),
    Workload(
        "7-point stencil, double",
        "stencil_3d",
        lambda d: {"x": d.doubles(d.batch(384, 128), *[d.size(384, 128)] * 2)},
        stencil_3d,
        targets=(0.95, 0.95),
    ),
    Workload(
        "depthwise 3x3, channels last",
        "depthwise_last",
        lambda d: {"x": d.reals(d.batch(256, 8), 56, 56, 144), "w": d.reals(3, 3, 144)},
        lambda x, w: channels_last(functional.conv2d(x, w, padding=1, groups=len(w))),
        prepare=lambda x, w: (channels_first(x), channels_last_filters(w)),
    ),
    Workload(
        "depthwise 5x5, stride 2",
        "depthwise_strided",
        lambda d: {"x": d.floats(d.batch(192, 8), 144, 56, 56), "w": d.floats(144, 5, 5)},
        lambda x, w: depthwise(x, w, stride=2),
    ),
    Workload(
        "depthwise 3x3, dilation 2",
        "depthwise_dilated",
        lambda d: {"x": d.floats(d.batch(48, 3), 256, 65, 65), "w": d.floats(256, 3, 3)},
        lambda x, w: depthwise(x, w, dilation=2),
    ),
    Workload(
        "depthwise 7x7 on 14x14",
        "depthwise_wide",
        lambda d: {"x": d.floats(d.batch(384, 16), 384, 14, 14), "w": d.floats(384, 7, 7)},
        depthwise,
    ),
    Workload(
        "causal depthwise 1-D, 4 taps, SiLU",
        "causal_depthwise",
        lambda d: {"x": d.reals(d.batch(32, 1), 1536, 2048), "w": d.reals(1536, 4)},
        causal_by_convolution,
        to_compile=causal_by_shifts,
    ),
    Workload(
        "average pool 2x2/2, channels last",
        "average_pool_last",
        lambda d: {"x": d.floats(d.batch(256, 16), 56, 56, 128)},
        lambda x: channels_last(functional.avg_pool2d(channels_first(x), 2)),
    ),
    Workload(
        "max pool 3x3x3/2, padded",
        "max_pool_3d",
        lambda d: {"x": d.floats(d.batch(24, 1), 64, 16, 56, 56)},
        lambda x: functional.max_pool3d(x, 3, 2, 1),
    ),
    Workload(
        "grouped 3x3, 32 groups of 4",
        "grouped",
        lambda d: {"x": d.floats(d.batch(96, 6), 128, 56, 56), "w": d.floats(128, 4, 3, 3)},
        lambda x, w: functional.conv2d(x, w, padding=1, groups=32),
    ),
    Workload(
        "5-point stencil, float",
        "stencil_2d",
        lambda d: {"x": d.floats(d.batch(8000, 2000), d.size(8000, 2000))},
        stencil_2d,
    ),
    Workload(
        "stock conv2d, depthwise 3x3",
        "depthwise conv2d",
        lambda d: {
            "x": d.floats(d.batch(384, 16), 192, 28, 28),
            "weights": d.floats(192, 1, 3, 3),
            "bias": d.floats(192),
        },
        stock_depthwise,
    ),
    Workload(
        "stock conv2d, depthwise 3x3, channels last",
        "depthwise conv2d, channels last",
        lambda d: {
            "x": d.reals(d.batch(768, 16), 28, 28, 192),
            "weights": d.reals(192, 3, 3, 1),
            "bias": d.reals(192),
        },
        lambda x, w, bias: channels_last(stock_depthwise(channels_first(x), channels_first(w), bias)),
    ),
    Workload(
        "stock average_pool2d 3x3, padding not counted",
        "average_pool2d",
        lambda d: {"x": d.floats(d.batch(192, 8), 256, 35, 35)},
        lambda x: functional.avg_pool2d(x, 3, 1, 1, count_include_pad=False),
    ),
]
