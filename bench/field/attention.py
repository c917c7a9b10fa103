"""Products that feed a reduction or another product. Lamina's side is attention.cpp."""

from torch import Tensor
from torch.nn import functional
from workload import Data, Workload


def causal_inputs(data: Data) -> dict[str, Tensor]:
    shape = (data.batch(4, 1), data.size(16, 12), data.size(2048, 1024), data.size(128, 64))
    return {name: data.reals(*shape) for name in ("q", "key", "v")}


def decode_inputs(data: Data) -> dict[str, Tensor]:
    batch = data.batch(32, 2)
    return {"q": data.reals(batch, 32, 128)} | {
        name: data.reals(batch, 8, 4096, 128) for name in ("key", "v")
    }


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
]
