"""Variants of attention, beside PyTorch's fused attention and FlexAttention. Lamina's side is masks.cpp."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention.flex_attention import BlockMask, create_block_mask, flex_attention
from workload import Data, Workload

CAP = 20
TARGETS = (0.9, 1.1)

# From a row's own tensor, and the positions of a query and of a key.
Condition = Callable[[Tensor, Tensor, Tensor], Tensor]


def heads(data: Data, batch: int = 1, count: int = 8, length: int = 2048) -> dict[str, Tensor]:
    shape = (data.batch(4, 1) * batch, count, length, data.size(128, 64))
    return {name: data.reals(*shape) for name in ("q", "key", "v")}


def integers(data: Data, *values: int) -> Tensor:
    return torch.tensor(values, dtype=torch.int32, device=data.device)


def positions(q: Tensor) -> tuple[Tensor, Tensor]:
    each = torch.arange(q.shape[2], device=q.device)
    return each[:, None], each


def blocks(q: Tensor, holds: Callable[[Tensor, Tensor], Tensor]) -> BlockMask:
    return create_block_mask(
        lambda b, h, t, u: holds(t, u), None, None, q.shape[2], q.shape[2], device=q.device
    )


def masked(name: str, layer: str, inputs: Callable[[Data], dict[str, Tensor]], holds: Condition) -> Workload:
    def prepare(q: Tensor, k: Tensor, v: Tensor, own: Tensor) -> tuple[Any, ...]:
        return q, k, v, holds(own, *positions(q)), blocks(q, lambda t, u: holds(own, t, u))

    return Workload(
        name,
        layer,
        inputs,
        lambda q, k, v, mask, _: functional.scaled_dot_product_attention(q, k, v, mask),
        to_compile=lambda q, k, v, _, mask: flex_attention(q, k, v, block_mask=mask),
        prepare=prepare,
        relative_target=TARGETS,
    )


def in_window(width: Tensor, t: Tensor, u: Tensor) -> Tensor:
    return (u <= t) & (t - u < width[0])


def with_causal_blocks(q: Tensor, *rest: Tensor) -> tuple[Any, ...]:
    return q, *rest, blocks(q, lambda t, u: u <= t)


def soft_capped(q: Tensor, k: Tensor, v: Tensor, _: BlockMask) -> Tensor:
    t, u = positions(q)
    scores = CAP * torch.tanh(q @ k.mT * (q.shape[-1] ** -0.5 / CAP))
    return scores.masked_fill(u > t, -torch.inf).softmax(-1) @ v


def with_alibi_bias(q: Tensor, k: Tensor, v: Tensor, fading: Tensor) -> tuple[Any, ...]:
    t, u = positions(q)
    bias = (fading[None, :, None, None] * (u - t)).masked_fill(u > t, -torch.inf).to(q.dtype)
    return with_causal_blocks(q, k, v, fading, bias)


def document_inputs(data: Data) -> dict[str, Tensor]:
    starts = integers(data, 300, 1100, 1150, 1700)
    return heads(data) | {"document": torch.bucketize(torch.arange(2048, device=data.device), starts).int()}


def padded_inputs(data: Data, *lengths: int) -> dict[str, Tensor]:
    return {"lengths": integers(data, *lengths).repeat(data.batch(4, 1))}


WORKLOADS = [
    masked(
        "sliding window of 512", "sliding_window", lambda d: heads(d) | {"width": integers(d, 512)}, in_window
    ),
    Workload(
        "soft-capped",
        "soft_capped",
        heads,
        soft_capped,
        to_compile=lambda q, k, v, mask: flex_attention(
            q, k, v, lambda score, *_: CAP * torch.tanh(score / CAP), mask
        ),
        prepare=with_causal_blocks,
        relative_target=TARGETS,
    ),
    Workload(
        "ALiBi",
        "alibi",
        lambda d: heads(d) | {"fading": 0.5 ** torch.arange(1.0, 9.0, device=d.device)},
        lambda q, k, v, fading, bias, _: functional.scaled_dot_product_attention(q, k, v, bias),
        to_compile=lambda q, k, v, fading, _, mask: flex_attention(
            q, k, v, lambda score, b, h, t, u: score + fading[h] * (u - t), mask
        ),
        prepare=with_alibi_bias,
        relative_target=TARGETS,
    ),
    masked("documents", "documents", document_inputs, lambda of, t, u: (u <= t) & (of[t] == of[u])),
    Workload(
        "window of 512 in 16,384, over causal",
        "sliding_window",
        lambda d: heads(d, count=d.size(8, 1), length=16384) | {"width": integers(d, 512)},
        lambda q, k, v, width: functional.scaled_dot_product_attention(
            q, k, v, in_window(width, *positions(q))
        ),
        unmasked=lambda d: {"width": integers(d, 16384)},
        relative_target=(6.7, 6.7),
    ),
    Workload(
        "lengths 2048, 10, 10, 10, over 4 × 2048",
        "padded_keys",
        lambda d: heads(d, batch=4, count=d.size(8, 2)) | padded_inputs(d, 2048, 10, 10, 10),
        lambda q, k, v, lengths: functional.scaled_dot_product_attention(
            q, k, v, positions(q)[1] < lengths[:, None, None, None]
        ),
        unmasked=lambda d: padded_inputs(d, 2048, 2048, 2048, 2048),
        relative_target=(2.86, 2.86),
    ),
]
