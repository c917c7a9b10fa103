"""Rows of a table, chosen by loaded subscripts. Lamina's side is gathers.cpp."""

from torch.nn import functional
from workload import Workload

WORKLOADS = [
    Workload(
        "embedding",
        "embedding",
        lambda d: {"table": d.reals(32000, d.size(4096, 768)), "ids": d.below(32000, d.batch(32768, 4096))},
        lambda table, ids: functional.embedding(ids, table),
        targets=(0.95, 0.95),
    ),
    Workload(
        "embedding bag, 32 rows",
        "embedding_bag",
        lambda d: {
            "table": d.reals(d.size(500000, 100000), d.size(256, 128)),
            "ids": d.below(d.size(500000, 100000), d.batch(32768, 2048), 32),
        },
        lambda table, ids: functional.embedding_bag(ids, table, mode="sum"),
        to_compile=lambda table, ids: functional.embedding(ids, table).sum(1),
    ),
    Workload(
        "token plus position embedding",
        "placed_embedding",
        lambda d: {
            "table": d.reals(50257, d.size(1600, 768)),
            "ids": d.below(50257, d.batch(64, 4), 1024),
            "position": d.reals(1024, d.size(1600, 768)),
        },
        lambda table, ids, position: functional.embedding(ids, table) + position,
    ),
    Workload(
        "weighted sum of 8 gathered rows of 64",
        "weighted_bag",
        lambda d: {
            "table": d.floats(d.size(1000000, 200000), 64),
            "ids": d.below(d.size(1000000, 200000), d.batch(262144, 16384), 8),
            "weight": d.floats(d.batch(262144, 16384), 8),
        },
        lambda table, ids, weight: functional.embedding_bag(
            ids, table, mode="sum", per_sample_weights=weight
        ),
        to_compile=lambda table, ids, weight: (functional.embedding(ids, table) * weight[..., None]).sum(1),
    ),
]
