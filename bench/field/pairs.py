"""Reductions over pairs of rows that are no sums of products. Lamina's side is pairs.cpp."""

import torch
from torch import Tensor
from workload import Data, Workload


def points(data: Data, depth: int) -> dict[str, Tensor]:
    return {"x": data.floats(data.batch(4096, 512), depth), "w": data.floats(data.size(4096, 1024), depth)}


WORKLOADS = [
    Workload(
        "pairwise L1 distances",
        "l1_distances",
        lambda d: points(d, 128),
        lambda x, w: torch.cdist(x, w, p=1),
        targets=(2.5, 1.2),
        to_compile=lambda x, w: (x[:, None] - w).abs().sum(-1),
    ),
    # Expanding the square into a matrix product would be faster, but loses the digits of close points.
    Workload(
        "squared distances, by differences",
        "squared_distances",
        lambda d: points(d, 96),
        lambda x, w: torch.cdist(x, w, compute_mode="donot_use_mm_for_euclid_dist").square(),
        to_compile=lambda x, w: (x[:, None] - w).square().sum(-1),
    ),
    Workload(
        "Chebyshev distances",
        "chebyshev_distances",
        lambda d: points(d, 64),
        lambda x, w: torch.cdist(x, w, p=torch.inf),
        to_compile=lambda x, w: (x[:, None] - w).abs().amax(-1),
    ),
    Workload(
        "min-plus product",
        "min_plus",
        lambda d: {
            "x": d.floats(d.batch(1024, 256), d.size(1024, 384)),
            "w": d.floats(*[d.size(1024, 384)] * 2),
        },
        lambda x, w: (x[..., None] + w).amin(1),
    ),
]
