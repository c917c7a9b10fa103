"""Products that feed a reduction or another product. Lamina's side is attention.cpp."""

import torch
from torch import Tensor
from torch.nn import functional
from workload import Data, Workload, bf16


def causal_inputs(data: Data) -> dict[str, Tensor]:
    shape = (data.batch(4, 1), data.size(16, 12), data.size(2048, 1024), data.size(128, 64))
    return {name: data.reals(*shape) for name in ("q", "key", "v")}


def decode_inputs(data: Data) -> dict[str, Tensor]:
    batch = data.batch(32, 2)
    return {"q": data.reals(batch, 32, 128)} | {
        name: data.reals(batch, 8, 4096, 128) for name in ("key", "v")
    }


def cached_inputs(data: Data, heads: int, shared: int, length: int, size: int) -> dict[str, Tensor]:
    batch = data.batch(32, 2)
    return {"queries": data.normal(batch, heads, 1, size, dtype=bf16)} | {
        name: data.normal(batch, shared, length, size, dtype=bf16) for name in ("keys", "values")
    }


def grouped_decode(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """The heads of a group stand in for queries, so that nothing is repeated."""
    grouped = q.reshape(q.shape[0], k.shape[1], -1, q.shape[-1])
    return functional.scaled_dot_product_attention(grouped, k, v).reshape(q.shape)


def tokens_first(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(*(each.transpose(1, 2) for each in (q, k, v))).transpose(
        1, 2
    )


WORKLOADS = [
    Workload(
        "causal attention",
        "causal_attention",
        causal_inputs,
        lambda q, k, v: functional.scaled_dot_product_attention(q, k, v, is_causal=True),
        targets=(0.9, 1.1),
    ),
    Workload(
        "decode attention, grouped",
        "decode_attention",
        decode_inputs,
        lambda q, k, v: functional.scaled_dot_product_attention(q.unflatten(1, (8, 4)), k, v).flatten(1, 2),
        targets=(0.95, 1.1),
    ),
    Workload(
        "nearest code",
        "nearest_code",
        lambda d: {"x": d.floats(d.batch(131072, 8192), 64), "w": d.floats(1024, 64)},
        lambda x, w: (x @ w.t()).argmax(1).int(),
        targets=(1.5, 1.5),
    ),
    Workload(
        "two-layer tanh network, double",
        "tanh_network",
        lambda d: {
            "x": d.doubles(d.batch(1 << 21, 1 << 15), 16),
            "w1": d.doubles(64, 16) / 4,
            "w2": d.doubles(4, 64),
        },
        lambda x, w1, w2: (x @ w1.t()).tanh() @ w2.t(),
        targets=(2, 1.5),
    ),
    Workload(
        "encoder attention, heads of 32",
        "encoder_attention",
        lambda d: {name: d.reals(d.batch(256, 16), 128, 12, 32) for name in ("q", "key", "v")},
        tokens_first,
    ),
    Workload(
        "causal attention, float",
        "causal_floats",
        lambda d: {name: d.floats(d.batch(4, 1), 12, 1024, 64) for name in ("q", "key", "v")},
        lambda q, k, v: functional.scaled_dot_product_attention(q, k, v, is_causal=True),
    ),
    Workload(
        "one query for each head",
        "encoder_attention",
        lambda d: {
            name: d.reals(d.batch(32, 2), length, 12, 64)
            for name, length in (("q", 1), ("key", 1024), ("v", 1024))
        },
        tokens_first,
    ),
    Workload(
        "stock attention, one query, bfloat16",
        "attention",
        lambda d: cached_inputs(d, 9, 3, 2048, 64),
        grouped_decode,
    ),
    Workload(
        "linear layer and its cross entropy",
        "linear_cross_entropy",
        lambda d: {
            "x": d.reals(d.batch(4096, 256), 576) / 24,
            "w": d.reals(d.size(49152, 8192), 576),
            "label": d.below(8192, d.batch(4096, 256)),
        },
        lambda x, w, label: functional.cross_entropy((x @ w.t()).float(), label.long(), reduction="none"),
        tolerance=2e-3,
    ),
    Workload(
        "Gaussian sums over pairs of points",
        "gaussian_sums",
        lambda d: {
            "x": d.floats(d.batch(32768, 4096), 3),
            "centres": d.floats(4096, 3),
            "w": d.floats(4096, 4),
        },
        lambda x, centres, w: torch.exp(-torch.cdist(x, centres).square()) @ w,
        to_compile=lambda x, centres, w: torch.exp(-(x[:, None] - centres).square().sum(2)) @ w,
    ),
]
