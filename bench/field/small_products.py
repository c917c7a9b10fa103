"""Batches of very small matrices. Lamina's side is small_products.cpp."""

import torch
from torch import Tensor
from workload import Data, Workload


def square_inputs(data: Data, batch: int, side: int) -> dict[str, Tensor]:
    return {name: data.floats(batch, side, side) for name in ("x", "w")}


def by_elements(x: Tensor, w: Tensor) -> Tensor:
    """torch.compile fuses this, whereas it leaves `bmm` to a library."""
    return (x[..., None] * w[:, None]).sum(2)


WORKLOADS = [
    Workload(
        "batched 8x8x8 products",
        "batched_product",
        lambda d: square_inputs(d, d.batch(1 << 20, 1 << 14), 8),
        torch.bmm,
        targets=(5, 1.5),
    ),
    Workload(
        "batched 4x4x4 products",
        "batched_product",
        lambda d: square_inputs(d, d.batch(1 << 21, 1 << 16), 4),
        torch.bmm,
        to_compile=by_elements,
    ),
    Workload(
        "batched 3x3x3 products",
        "batched_product",
        lambda d: square_inputs(d, d.batch(1 << 22, 1 << 17), 3),
        torch.bmm,
        to_compile=by_elements,
    ),
    Workload(
        "batched 16x16x16 products",
        "batched_product",
        lambda d: square_inputs(d, d.batch(1 << 17, 1 << 12), 16),
        torch.bmm,
        to_compile=by_elements,
    ),
    Workload(
        "batched 6x6 matrix by vector, double",
        "batched_matrix_by_vector",
        lambda d: {
            "w": d.doubles(d.batch(1 << 20, 1 << 16), 6, 6),
            "x": d.doubles(d.batch(1 << 20, 1 << 16), 6),
        },
        lambda w, x: torch.bmm(w, x[..., None])[..., 0],
        to_compile=lambda w, x: (w * x[:, None]).sum(2),
    ),
]
