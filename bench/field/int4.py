"""A product with weights of four bits. Lamina's side is int4.cpp."""

import torch
from torch import Tensor
from torch.nn import functional
from workload import Data, Workload, bf16, f16

GROUP = 32


def inputs(data: Data, rows: int, depth: int, columns: int) -> dict[str, Tensor]:
    return {
        "x": data.reals(rows, depth),
        "w": data.below(256, columns, depth // 2, dtype=torch.uint8),
        "step": data.normal(columns, depth // GROUP, dtype=f16) / 64,
    }


def one_row(data: Data) -> dict[str, Tensor]:
    return inputs(data, 1, data.size(16384, 4096), data.batch(16384, 4096))


def many_rows(data: Data) -> dict[str, Tensor]:
    return inputs(data, data.batch(512, 128), data.size(8192, 2048), data.size(8192, 2048))


def codes(w: Tensor) -> Tensor:
    return torch.stack([w & 15, w >> 4], -1).flatten(1)


def dequantised(x: Tensor, w: Tensor, step: Tensor) -> tuple[Tensor, ...]:
    weights = (codes(w).float() - 8).unflatten(1, (-1, GROUP)) * step.float()[..., None]
    return x, weights.flatten(1).to(x.dtype)


def packed(x: Tensor, w: Tensor, step: Tensor) -> tuple[Tensor, ...]:
    """PyTorch's own int4 product is made for bfloat16, and takes a step and an offset for each group."""
    if x.is_cuda:
        weights = torch._convert_weight_to_int4pack(w << 4 | w >> 4, 8)
    else:
        weights = torch._convert_weight_to_int4pack_for_cpu(codes(w).int(), 1)
    return x.to(bf16), weights, torch.stack([step.t(), torch.zeros_like(step.t())], -1).to(bf16).contiguous()


def packed_product(x: Tensor, weights: Tensor, steps: Tensor) -> Tensor:
    if x.is_cuda:
        return torch._weight_int4pack_mm(x, weights, GROUP, steps).half()
    return torch._weight_int4pack_mm_for_cpu(x, weights, GROUP, steps).float()


WORKLOADS = [
    Workload(
        "int4 weights, one row",
        "dense_int4",
        one_row,
        functional.linear,
        targets=(3, 2.5),
        prepare=dequantised,
    ),
    Workload(
        "int4 weights, many rows",
        "dense_int4",
        many_rows,
        functional.linear,
        targets=(0.8, 1.0),
        prepare=dequantised,
    ),
    *(
        Workload(
            f"int4 weights, {rows}, beside int4pack",
            "dense_int4",
            made,
            packed_product,
            prepare=packed,
            relative_target=(0.9, 0.9),
            tolerance=2e-2,
        )
        for rows, made in (("one row", one_row), ("many rows", many_rows))
    ),
]
