"""Products that only stream their weights. Lamina's side is one_row.cpp."""

import torch
from torch import Tensor
from torch.nn import functional
from workload import Data, Workload, bf16, f16


def inputs(data: Data, rows: int, dtype: torch.dtype) -> dict[str, Tensor]:
    depth = data.size(8192, 4096)
    return {
        "x": data.normal(rows, depth, dtype=dtype),
        "w": data.normal(data.batch(16384, 4096), depth, dtype=dtype),
    }


WORKLOADS = [
    Workload(
        "bfloat16 dense, one row",
        "bfloat16_rows",
        lambda d: inputs(d, 1, bf16),
        functional.linear,
        targets=(0.95, 0.95),
    ),
    Workload("half dense, one row", "half_rows", lambda d: inputs(d, 1, f16), functional.linear),
    Workload("bfloat16 dense, four rows", "bfloat16_rows", lambda d: inputs(d, 4, bf16), functional.linear),
    Workload(
        "vector by matrix",
        "vector_by_matrix",
        lambda d: {"x": d.reals(d.size(8192, 2048)), "w": d.reals(d.size(8192, 2048), d.batch(16384, 4096))},
        torch.matmul,
    ),
]
