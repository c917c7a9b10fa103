"""Large matrix products and convolutions. Lamina's side is products.cpp."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from workload import Data, Workload, bf16, channels_first, channels_last


def gated_inputs(data: Data) -> dict[str, Tensor]:
    width, hidden = data.size(4096, 768), data.size(11008, 2048)
    return {"x": data.reals(data.batch(4096, 256), width)} | {
        name: data.reals(hidden, width) / 64 for name in ("gate", "up")
    }


def gradient_inputs(data: Data) -> dict[str, Tensor]:
    shape = (data.batch(8192, 1024), data.size(4096, 768))
    return {"dy": data.reals(*shape) / 64, "x": data.reals(*shape)}


def volume_convolution(x: Tensor, w: Tensor) -> Tensor:
    first = (0, 4, 1, 2, 3)
    return functional.conv3d(x.permute(first), w.permute(first), padding=1).permute(0, 2, 3, 4, 1)


relative = partial(Workload, relative_target=(0.7, 0.7))

WORKLOADS = [
    Workload(
        "stock conv2d 3x3, padded",
        "padded conv2d",
        lambda d: {
            "x": d.reals(d.batch(256, 8), 128, 28, 28),
            "weights": d.reals(128, 128, 3, 3) / 32,
            "bias": d.reals(128),
        },
        lambda x, w, bias: functional.conv2d(x, w, bias, padding=1).relu(),
        targets=(0.7, 0.95),
    ),
    Workload(
        "stock conv2d 1x1",
        "conv2d",
        lambda d: {
            "x": d.reals(d.batch(256, 8), 512, 28, 28),
            "weights": d.reals(128, 512, 1, 1) / 16,
            "bias": d.reals(128),
        },
        lambda x, w, bias: functional.conv2d(x, w, bias).relu(),
        targets=(1.1, 1.1),
    ),
    Workload(
        "conv 3x3, channels last",
        "conv_last",
        lambda d: {"x": d.reals(d.batch(256, 8), 28, 28, 128), "w": d.reals(128, 3, 3, 128) / 32},
        lambda x, w: channels_last(functional.conv2d(channels_first(x), channels_first(w), padding=1)),
        targets=(0.85, 0.95),
    ),
    Workload(
        "dense, weight gradient",
        "weight_gradient",
        gradient_inputs,
        lambda dy, x: dy.t() @ x,
        targets=(0.9, 0.95),
        outputs=("dw",),
    ),
    Workload(
        "gated MLP",
        "gated_mlp",
        gated_inputs,
        lambda x, gate, up: functional.silu(x @ gate.t()) * (x @ up.t()),
        targets=(1.0, 1.05),
    ),
    Workload(
        "bfloat16 dense, many rows",
        "dense_bfloat16",
        lambda d: {
            "x": d.normal(d.batch(4096, 256), d.size(4096, 2048), dtype=bf16),
            "w": d.normal(*[d.size(4096, 2048)] * 2, dtype=bf16),
        },
        functional.linear,
        targets=(0.95, 0.9),
    ),
    Workload(
        "dense, double",
        "dense_double",
        lambda d: {
            "x": d.doubles(d.batch(4096, 768), d.size(4096, 768)),
            "w": d.doubles(*[d.size(4096, 768)] * 2),
        },
        functional.linear,
        targets=(0.8, 0.95),
    ),
    relative(
        "dense, input gradient",
        "input_gradient",
        lambda d: {
            "dy": d.reals(d.batch(8192, 512), d.size(4096, 1024)) / 64,
            "w": d.reals(d.size(4096, 1024), d.size(1024, 768)),
        },
        torch.matmul,
    ),
    relative(
        "weight gradient, long batch",
        "weight_gradient",
        lambda d: {
            "dy": d.reals(d.batch(65536, 8192), d.size(768, 192)) / 256,
            "x": d.reals(d.batch(65536, 8192), d.size(768, 192)),
        },
        lambda dy, x: dy.t() @ x,
        outputs=("dw",),
    ),
    relative(
        "batched weight gradients",
        "batched_gradient",
        lambda d: {
            "dy": d.reals(d.batch(64, 8), d.size(1000, 200), d.size(520, 136)) / 32,
            "x": d.reals(d.batch(64, 8), d.size(1000, 200), d.size(1000, 264)),
        },
        lambda dy, x: dy.mT @ x,
    ),
    relative(
        "dense with a prologue and a residual",
        "scaled_residual",
        lambda d: {
            "x": d.reals(d.batch(8192, 512), d.size(2048, 768)),
            "scale": d.reals(d.size(2048, 768)),
            "w": d.reals(*[d.size(2048, 768)] * 2) / 32,
            "residual": d.reals(d.batch(8192, 512), d.size(2048, 768)),
        },
        lambda x, scale, w, residual: torch.addmm(residual, x * scale, w.t()),
    ),
    relative(
        "conv 3x3/2, channels last",
        "conv_halving",
        lambda d: {
            "x": d.reals(d.batch(256, 8), 28, 28, 256),
            "w": d.reals(d.size(512, 128), 3, 3, 256) / 48,
        },
        lambda x, w: channels_last(
            functional.conv2d(channels_first(x), channels_first(w), stride=2, padding=1)
        ),
    ),
    relative(
        "conv 1-D, 7 taps, dilation 3",
        "conv_dilated_1d",
        lambda d: {
            "x": d.reals(d.batch(16, 2), d.size(256, 128), d.size(8000, 2000)),
            "w": d.reals(d.size(256, 128), d.size(256, 128), 7) / 40,
        },
        lambda x, w: functional.conv1d(x, w, padding=9, dilation=3),
    ),
    relative(
        "conv 3x3x3, channels last",
        "conv_volume",
        lambda d: {
            "x": d.reals(d.batch(8, 1), *[d.size(32, 16)] * 3, 64),
            "w": d.reals(64, 3, 3, 3, 64) / 40,
        },
        volume_convolution,
    ),
]
