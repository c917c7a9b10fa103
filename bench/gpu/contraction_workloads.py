"""The contractions, as PyTorch computes them. Lamina's side is contraction_layers.cpp."""

import torch
from torch import Tensor
from torch.nn import functional
from workload import Workload, codes, label, normal

TYPE_NAMES = {torch.float32: "float", torch.float16: "half", torch.bfloat16: "bfloat16"}
INT4_GROUP = 32


def dense(shape: tuple[int, int, int], dtype: torch.dtype, target: float | None = None) -> Workload:
    rows, inputs, outputs = shape
    return Workload(
        f"dense {label(shape)}, {TYPE_NAMES[dtype]}, relu",
        f"dense {TYPE_NAMES[dtype]}",
        "x weights bias y",
        lambda: [
            normal(*extents, dtype=dtype) for extents in [(rows, inputs), (outputs, inputs), (outputs,)]
        ],
        lambda x, weights, bias: [functional.linear(x, weights, bias).relu()],
        eager=lambda x, weights, bias: [torch._addmm_activation(bias, x, weights.t())],
        target=target,
        memory_bound=rows <= 8,
        tolerance=max(1e-5, torch.finfo(dtype).eps),
    )


def requantised_product(x: Tensor, weights: Tensor, steps: Tensor, bias: Tensor) -> list[Tensor]:
    rows = x.shape[0]
    # PyTorch's int8 product refuses fewer rows.
    padded = x if rows >= 32 else functional.pad(x, (0, 0, 0, 32 - rows))
    sums = torch._int_mm(padded, weights.t())[:rows]
    return [((sums * steps + bias) * 0.5).round().clamp(-128, 127).to(torch.int8)]


def imad_dense(
    shape: tuple[int, int, int], target: float | None = None, share: float | None = None
) -> Workload:
    rows, inputs, outputs = shape
    return Workload(
        f"imad_dense {label(shape)}, requantised",
        "imad_dense",
        "x weights weight_steps bias y",
        lambda: [
            codes(rows, inputs, dtype=torch.int8),
            codes(outputs, inputs, dtype=torch.int8),
            (1 + normal(outputs).abs()) / (100 * inputs**0.5),
            normal(outputs),
        ],
        requantised_product,
        autotuned=True,
        target=target,
        target_share=share,
        memory_bound=rows <= 8,
        tolerance=1,  # PyTorch rounds ties to even, and fuses the multiplication with the addition.
    )


def int4_product(x: Tensor, packed: Tensor, scales: Tensor) -> list[Tensor]:
    nibbles = torch.stack([packed & 15, packed >> 4], -1).view(*scales.shape, INT4_GROUP)
    weights = (nibbles.to(x.dtype) - 8) * scales.unsqueeze(-1)
    return [(weights.flatten(1) * x).sum(1)]


def scores_by_heads(queries: Tensor, keys: Tensor) -> list[Tensor]:
    """`einsum` copies its operands to merge batch and head. A product for each head does not."""
    batch, tokens, heads, _ = queries.shape
    scores = queries.new_empty(batch, heads, tokens, tokens)
    for head in range(heads):
        torch.bmm(queries[:, :, head], keys[:, :, head].mT, out=scores[:, head])
    return [scores]


def values_by_heads(shares: Tensor, values: Tensor) -> list[Tensor]:
    mixed = torch.empty_like(values)
    for head in range(values.shape[2]):
        torch.bmm(shares[:, head], values[:, :, head], out=mixed[:, :, head])
    return [mixed]


WORKLOADS = [
    dense((1, 8192, 16384), torch.float32, target=1.0),
    imad_dense((1, 16384, 16384), target=1.0, share=0.95),
    Workload(
        "user int4 1×16384×16384",
        "int4_product",
        "x packed scales y",
        lambda: [normal(16384), codes(16384, 8192, dtype=torch.uint8), normal(16384, 16384 // INT4_GROUP)],
        int4_product,
        target_share=0.75,
    ),
    dense((4096, 4096, 4096), torch.float32, target=0.85),
    dense((4096, 4096, 4096), torch.float16, target=0.95),
    imad_dense((4096, 4096, 4096), target=1.0),
    dense((4096, 4096, 4096), torch.bfloat16, target=0.95),
    dense((1, 8191, 16383), torch.float32),
    imad_dense((1, 16376, 16376)),
    dense((4095, 4095, 4095), torch.float32),
    dense((4095, 4096, 4095), torch.float16),
    dense((4095, 4095, 4095), torch.float16),
    imad_dense((4095, 4088, 4088)),
    dense((4, 8192, 16384), torch.float16),
    dense((32, 8192, 8192), torch.float16),
    dense((64, 16384, 256), torch.float32),
    dense((32768, 384, 384), torch.float32),
    dense((32768, 384, 1536), torch.float32),
    Workload(
        "user attention scores, 3072 of 128×32×128",
        "scores",
        "left right y",
        lambda: [normal(256, 128, 12, 32), normal(256, 128, 12, 32)],
        lambda queries, keys: [torch.einsum("bqhd,bkhd->bhqk", queries, keys)],
        by_heads=scores_by_heads,
        target=1.0,
    ),
    Workload(
        "user attention values, 3072 of 128×128×32",
        "values",
        "left right y",
        lambda: [normal(256, 12, 128, 128), normal(256, 128, 12, 32)],
        lambda shares, values: [torch.einsum("bhqk,bkhd->bqhd", shares, values).contiguous()],
        by_heads=values_by_heads,
        target=1.0,
    ),
    Workload(
        "conv2d 10000×6×14×14, 16 of 5×5",
        "conv2d",
        "x weights bias y",
        lambda: [normal(10000, 6, 14, 14), normal(16, 6, 5, 5), normal(16)],
        lambda x, weights, bias: [functional.conv2d(x, weights, bias).relu()],
        target=1.0,
        memory_bound=False,
    ),
    Workload(
        "conv2d 64×64×58×58, 64 of 3×3",
        "conv2d",
        "x weights bias y",
        lambda: [normal(64, 64, 58, 58), normal(64, 64, 3, 3), normal(64)],
        lambda x, weights, bias: [functional.conv2d(x, weights, bias).relu()],
        target=1.0,
        memory_bound=False,
    ),
]
