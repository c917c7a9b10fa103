"""Layers whose outputs have different shapes. Lamina's side is several_outputs.cpp."""

import torch
from torch import Tensor
from workload import Data, Workload


def backward_inputs(parameter: str, data: Data) -> dict[str, Tensor]:
    rows = data.batch(32768, 2048)
    return {"x": data.floats(rows, 1024), parameter: data.floats(1024), "dy": data.floats(rows, 1024)}


def layer_norm_backward(x: Tensor, gain: Tensor, dy: Tensor) -> tuple[Tensor, ...]:
    _, mean, scale = torch.native_layer_norm(x, gain.shape, gain, gain, 1e-5)
    return tuple(
        torch.ops.aten.native_layer_norm_backward(dy, x, gain.shape, mean, scale, gain, gain, [True] * 3)
    )


def rms_norm_backward(x: Tensor, gain: Tensor, dy: Tensor) -> tuple[Tensor, ...]:
    scale = ((x * x).mean(1, keepdim=True) + 1e-5).rsqrt()
    unit, pull = x * scale, dy * gain
    return (pull - unit * (pull * unit).mean(1, keepdim=True)) * scale, (dy * unit).sum(0)


def bias_gelu_backward(x: Tensor, bias: Tensor, dy: Tensor) -> tuple[Tensor, ...]:
    dx = torch.ops.aten.gelu_backward(dy, x + bias)
    return dx, dx.sum(0)


def batch_norm_inputs(data: Data) -> dict[str, Tensor]:
    """The mean and the inverse deviation are those that the forward pass kept."""
    shape = (data.batch(128, 8), 64, 56, 56)
    kept = {"centre": data.floats(64) / 8, "scale": 1 + data.floats(64) / 8, "gain": data.floats(64)}
    return {"x": data.floats(*shape), **kept, "dy": data.floats(*shape)}


def batch_norm_backward(
    x: Tensor, centre: Tensor, scale: Tensor, gain: Tensor, dy: Tensor
) -> tuple[Tensor, ...]:
    return tuple(
        torch.ops.aten.native_batch_norm_backward(
            dy, x, gain, None, None, centre, scale, True, 1e-5, [True] * 3
        )
    )


LAYER_NORM_BACKWARD = Workload(
    "layer norm, backward",
    "layer_norm_backward",
    lambda d: backward_inputs("gain", d),
    layer_norm_backward,
    targets=(1.2, 1.2),
    outputs=("dx", "dgain", "dbias"),
)

WORKLOADS = [
    LAYER_NORM_BACKWARD,
    Workload(
        "RMS norm, backward",
        "rms_norm_backward",
        lambda d: backward_inputs("gain", d),
        rms_norm_backward,
        outputs=("dx", "dgain"),
    ),
    Workload(
        "bias and GELU, backward",
        "bias_gelu_backward",
        lambda d: backward_inputs("bias", d),
        bias_gelu_backward,
        outputs=("dx", "dbias"),
    ),
    Workload(
        "row sums and column sums",
        "both_sums",
        lambda d: {"x": d.floats(d.batch(32768, 2048), 3000)},
        lambda x: (x.sum(1), x.sum(0)),
        outputs=("rows", "columns"),
    ),
    Workload(
        "batch norm, backward",
        "batch_norm_backward",
        batch_norm_inputs,
        batch_norm_backward,
        outputs=("dx", "dgain", "dbias"),
    ),
]
