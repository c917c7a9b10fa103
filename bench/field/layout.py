"""Maps that move elements about. Lamina's side is layout.cpp."""

import torch
from torch import Tensor
from torch.nn import functional
from workload import Data, Workload, channels_first, channels_last, f16


def rope_inputs(angles: int, data: Data) -> dict[str, Tensor]:
    tokens = data.batch(16384, 1024)
    return {"x": data.reals(tokens, 32, 128)} | {
        name: data.floats(tokens, angles) for name in ("cosine", "sine")
    }


def rope_halves(x: Tensor, cosine: Tensor, sine: Tensor) -> Tensor:
    low, high = x.chunk(2, -1)
    return (x * cosine[:, None] + torch.cat([-high, low], -1) * sine[:, None]).to(x.dtype)


def rope_by_complex_product(x: Tensor, turns: Tensor) -> Tensor:
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * torch.view_as_complex(turns)).flatten(-2).to(x.dtype)


def rope_by_parts(x: Tensor, turns: Tensor) -> Tensor:
    (even, odd), (cosine, sine) = x.unflatten(-1, (-1, 2)).unbind(-1), turns.unbind(-1)
    parts = [even * cosine - odd * sine, odd * cosine + even * sine]
    return torch.stack([part.to(x.dtype) for part in parts], -1).flatten(-2)


def bytes_to_planes(x: Tensor, centre: Tensor, scale: Tensor) -> Tensor:
    return (channels_first(x).contiguous() - centre[:, None, None]) * scale[:, None, None]


WORKLOADS = [
    Workload(
        "transpose",
        "transpose",
        lambda d: {"x": d.floats(*[d.side(8000, 2000)] * 2)},
        lambda x: x.t().contiguous(),
        targets=(0.95, 0.95),
    ),
    Workload(
        "RGB bytes to planes",
        "bytes_to_planes",
        lambda d: {
            "x": d.below(256, d.batch(512, 16), 224, 224, 3, dtype=torch.uint8),
            "centre": d.floats(3),
            "scale": d.floats(3),
        },
        bytes_to_planes,
        targets=(0.95, 0.95),
    ),
    Workload("RoPE, halves", "rope_halves", lambda d: rope_inputs(128, d), rope_halves, targets=(0.95, 0.95)),
    Workload(
        "upsample, nearest",
        "upsample",
        lambda d: {"x": d.floats(d.batch(32, 2), 128, 64, 64)},
        lambda x: functional.interpolate(x, scale_factor=2),
        targets=(0.95, 0.95),
    ),
    Workload(
        "NCHW to NHWC",
        "to_channels_last",
        lambda d: {"x": d.floats(d.batch(192, 12), 96, 56, 56)},
        lambda x: channels_last(x).contiguous(),
    ),
    Workload(
        "heads to the front",
        "split_heads",
        lambda d: {"x": d.reals(d.batch(32, 2), d.size(2048, 1024), d.size(32, 24), 64)},
        lambda x: x.transpose(1, 2).contiguous(),
    ),
    Workload(
        "transpose of 16-bit values",
        "transpose_half",
        lambda d: {"x": d.normal(d.batch(11008, 2816), d.size(8192, 2048), dtype=f16)},
        lambda x: x.t().contiguous(),
    ),
    Workload(
        "x + x transposed",
        "symmetrise",
        lambda d: {"x": d.floats(*[d.side(7000, 1800)] * 2)},
        lambda x: x + x.t(),
    ),
    Workload(
        "planes to RGB bytes",
        "planes_to_bytes",
        lambda d: {"x": d.floats(d.batch(512, 16), 3, 256, 256) / 4 + 0.5},
        lambda x: channels_last((x * 255).round().clamp(0, 255).to(torch.uint8)).contiguous(),
    ),
    Workload(
        "pixel shuffle by 2",
        "pixel_shuffle",
        lambda d: {"x": d.floats(d.batch(32, 2), 256, 90, 90)},
        lambda x: functional.pixel_shuffle(x, 2),
    ),
    Workload(
        "pixel unshuffle by 2",
        "pixel_unshuffle",
        lambda d: {"x": d.floats(d.batch(32, 2), 64, 180, 180)},
        lambda x: functional.pixel_unshuffle(x, 2),
    ),
    Workload(
        "RoPE, neighbouring pairs",
        "rope_pairs",
        lambda d: rope_inputs(64, d),
        rope_by_complex_product,
        to_compile=rope_by_parts,
        prepare=lambda x, cosine, sine: (x, torch.stack([cosine, sine], -1)[:, None]),
    ),
    Workload(
        "bilinear resize by 2",
        "bilinear",
        lambda d: {"x": d.floats(d.batch(32, 2), 128, 64, 64)},
        lambda x: functional.interpolate(x, scale_factor=2, mode="bilinear"),
    ),
    # One matrix is too little work for a GPU.
    Workload(
        "transpose with a stride of 1024",
        "transpose_each",
        lambda d: {"x": d.floats(d.batch(64, 1), 1024, 1024)},
        lambda x: x.mT.contiguous(),
        other_stride=1040,
    ),
]
