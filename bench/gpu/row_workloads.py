"""The map and row workloads, as PyTorch computes them. Lamina's side is row_layers.cpp."""

import torch
from torch import Tensor
from workload import Workload, codes, label, normal


def softmax(*shape: int, target: float | None = None, share: float | None = None) -> Workload:
    return Workload(
        f"softmax {label(shape)}" + (", axis 1" if len(shape) > 2 else ""),
        f"softmax of rank {len(shape)}",
        "x y",
        lambda: [normal(*shape)],
        lambda x: [torch.softmax(x, 1)],
        target=target,
        target_share=share,
    )


def normalize(x: Tensor, scale: Tensor) -> list[Tensor]:
    squares = (x * x).sum(1, keepdim=True) + 1e-10
    return [x * torch.where(squares <= 1e-4, 0, squares.rsqrt()) * scale.view(-1, 1, 1)]


def quantized_logistic(x: Tensor) -> list[Tensor]:
    return [(torch.sigmoid((x.float() - 128) / 16) * 256).round().clamp(0, 255).to(torch.uint8)]


def add_rms_norm(x: Tensor, residual: Tensor, gain: Tensor) -> list[Tensor]:
    total = x + residual
    return [total, torch.nn.functional.rms_norm(total, gain.shape, gain, 1e-6)]


WORKLOADS = [
    softmax(16384, 4096, share=0.95),
    softmax(4194304, 10, share=0.9),
    softmax(512, 131072, target=1.0),
    softmax(64, 21, 256, 256, share=0.9),
    Workload(
        "normalize 64×512×38×38, axis 1",
        "normalize",
        "x scale y",
        lambda: [normal(64, 512, 38, 38), normal(512)],
        normalize,
        target_share=0.85,
    ),
    Workload(
        "quantized logistic, 2^28 uint8",
        "quantized logistic",
        "x y",
        lambda: [codes(2**28, dtype=torch.uint8)],
        quantized_logistic,
        target_share=0.95,
        tolerance=1,
    ),
    Workload(
        "user add + RMSNorm 16384×4096",
        "add_rms_norm",
        "x residual gain total y",
        lambda: [normal(16384, 4096), normal(16384, 4096), normal(4096)],
        add_rms_norm,
        target_share=0.95,
    ),
    softmax(16383, 4097),
]
