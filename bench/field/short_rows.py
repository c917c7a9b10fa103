"""Short rows that write a row and a number. Lamina's side is short_rows.cpp."""

import torch
from rows import quantize
from torch import Tensor
from workload import Workload


def quantize_ranges(x: Tensor) -> tuple[Tensor, ...]:
    low, high = x.amin(1).float(), x.amax(1).float()
    step = (high - low) / 255
    return ((x - low[:, None]) / step[:, None]).round().to(torch.uint8), step, low


def directions(x: Tensor) -> tuple[Tensor, ...]:
    length = torch.linalg.vector_norm(x, dim=1)
    return x / length[:, None], length


WORKLOADS = [
    Workload(
        "quantise blocks of 32",
        "quantize_blocks",
        lambda d: {"x": d.reals(d.batch(1 << 22, 1 << 17), 32)},
        quantize,
        outputs=("y", "step"),
    ),
    Workload(
        "quantise blocks of 128, minimum and maximum",
        "quantize_ranges",
        lambda d: {"x": d.reals(d.batch(1 << 20, 1 << 15), 128)},
        quantize_ranges,
        outputs=("y", "step", "low"),
    ),
    Workload(
        "normalise rows of 12, keeping lengths",
        "directions",
        lambda d: {"x": d.floats(d.batch(1 << 22, 1 << 18), 12)},
        directions,
        outputs=("y", "length"),
    ),
]
