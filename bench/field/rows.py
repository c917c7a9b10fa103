"""Norms and other reductions. Lamina's side is rows.cpp."""

import torch
from torch import Tensor
from torch.nn import functional
from workload import Workload, channels_first, channels_last


def quantize(x: Tensor) -> tuple[Tensor, ...]:
    step = x.float().abs().amax(-1) / 127
    return (x.float() / step[..., None]).round().to(torch.int8), step


def channel_norm(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    variance, mean = torch.var_mean(x, 1, correction=0, keepdim=True)
    return (x - mean) * (variance + 1e-5).rsqrt() * gain[:, None, None] + bias[:, None, None]


def group_norm(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    return functional.group_norm(x.flatten(1, 2), x.shape[1], gain.flatten(), bias.flatten()).view_as(x)


def batch_norm(x: Tensor) -> Tensor:
    return functional.batch_norm(x, None, None, training=True).relu()


WORKLOADS = [
    Workload(
        "layer norm",
        "layer_norm",
        lambda d: {"x": d.reals(d.batch(32768, 1024), 4096), "gain": d.reals(4096), "bias": d.reals(4096)},
        lambda x, gain, bias: functional.layer_norm(x, gain.shape, gain, bias),
        targets=(0.95, 0.95),
    ),
    Workload(
        "batch norm, training",
        "batch_norm",
        lambda d: {"x": d.floats(d.batch(256, 16), 64, 56, 56)},
        batch_norm,
        targets=(0.95, 0.95),
    ),
    Workload(
        "cross entropy",
        "cross_entropy",
        lambda d: {"x": d.reals(d.batch(4096, 128), 32000), "label": d.below(32000, d.batch(4096, 128))},
        lambda x, label: functional.cross_entropy(x.float(), label.long(), reduction="none"),
        targets=(0.95, 0.95),
    ),
    Workload(
        "column sums",
        "column_sums",
        lambda d: {"x": d.floats(d.batch(32768, 2048), 4096)},
        lambda x: x.sum(0),
        targets=(0.95, 0.95),
    ),
    Workload(
        "argmax of logits",
        "greedy",
        lambda d: {"x": d.floats(d.batch(256, 16), 128256)},
        lambda x: x.argmax(1).int(),
        targets=(0.95, 0.95),
    ),
    Workload(
        "quantise each token",
        "quantize_tokens",
        lambda d: {"x": d.reals(d.batch(32768, 1024), 4096)},
        quantize,
        targets=(0.95, 0.95),
        outputs=("y", "step"),
    ),
    Workload(
        "global average pool",
        "global_pool",
        lambda d: {"x": d.floats(d.batch(512, 32), 2048, 7, 7)},
        lambda x: x.mean((2, 3)),
        targets=(0.95, 0.95),
    ),
    Workload(
        "RMS norm",
        "rms_norm",
        lambda d: {"x": d.reals(d.batch(32768, 1024), 3072), "gain": d.reals(3072)},
        lambda x, gain: functional.rms_norm(x, gain.shape, gain, 1e-5),
    ),
    Workload(
        "group norm",
        "group_norm",
        lambda d: {
            "x": d.floats(d.batch(48, 3), 32, 10, 64, 64),
            "gain": d.floats(32, 10),
            "bias": d.floats(32, 10),
        },
        group_norm,
    ),
    Workload(
        "layer norm over channels of NCHW",
        "channel_norm",
        lambda d: {"x": d.floats(d.batch(192, 12), 96, 56, 56), "gain": d.floats(96), "bias": d.floats(96)},
        channel_norm,
    ),
    Workload(
        "batch norm, channels last",
        "batch_norm_last",
        lambda d: {"x": d.floats(d.batch(256, 16), 56, 56, 64)},
        lambda x: channels_last(batch_norm(channels_first(x))),
    ),
    Workload(
        "column maxima",
        "column_maxima",
        lambda d: {"x": d.floats(d.batch(65536, 4096), 2000)},
        lambda x: x.amax(0),
    ),
    Workload(
        "global average pool, channels last",
        "global_pool_last",
        lambda d: {"x": d.floats(d.batch(1024, 64), 7, 7, 2048)},
        lambda x: x.mean((1, 2)),
    ),
]
