"""Writes recorded.txt: small calls of the stock layers and the lessons, with PyTorch's gradients.

Run it with a Python that has PyTorch. A line "case NAME" starts a call, and each further line is
"ARGUMENT EXTENT... : VALUE...". The results are computed in double.
"""

import math
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

Formula = Callable[..., Tensor | dict[str, Tensor]]
Argument: TypeAlias = Tensor | float | int
Lines = Iterator[str]

dice = random.Random(1)


def floats(*shape: int) -> Tensor:
    """They lie between -2 and 2, and are distinct, so that no maximum is tied."""
    steps = dice.sample(range(-199, 200), math.prod(shape))
    return torch.tensor(steps, dtype=torch.float64).reshape(shape) / 100


def whole(low: int, high: int, *shape: int) -> Tensor:
    return torch.tensor([dice.randint(low, high) for _ in range(math.prod(shape))]).reshape(shape)


def line(name: str, tensor: Tensor) -> str:
    values = (f"{value:.7g}" for value in tensor.flatten().tolist())
    return " ".join([name, *map(str, tensor.shape), ":", *values])


def case(name: str, formula: Formula, **given: Argument) -> Lines:
    """A float is differentiated by, as a tensor is. An int goes to the formula as it is."""
    inputs = {
        key: torch.as_tensor(each, dtype=torch.float64 if isinstance(each, float) else None).clone()
        for key, each in given.items()
    }
    leaves = {key: each.requires_grad_() for key, each in inputs.items() if each.is_floating_point()}
    result = formula(**(given | leaves))
    outputs = result if isinstance(result, dict) else {"y": result}
    pulls = {key: floats(*each.shape) for key, each in outputs.items()}
    # The leaves' own terms give a gradient to a formula that uses none of them.
    total = sum((outputs[key] * pulls[key]).sum() for key in outputs) + sum(
        0 * each.sum() for each in leaves.values()
    )
    gradients = dict(zip(leaves, torch.autograd.grad(total, list(leaves.values())), strict=True))
    yield f"case {name}"
    yield from (line(key, each) for key, each in (inputs | outputs).items())
    yield from (line(f"{key}.grad", each) for key, each in (pulls | gradients).items())


def gelu_tanh(x: Tensor) -> Tensor:
    return functional.gelu(x, approximate="tanh")


def elu(x: Tensor, alpha: Tensor) -> Tensor:
    return torch.where(x > 0, x, alpha * functional.elu(x))


def activations() -> Lines:
    near = torch.tensor([-3.7, -2.1, -0.9, -0.3, 0.2, 0.8, 1.4, 3.2, 6.6], dtype=torch.float64)
    # An exponential of the outer ones overflows a float.
    far = torch.cat([near, torch.tensor([-200, -95, -20, 20, 95, 200])])

    def each(x: Tensor, **functions: Callable[[Tensor], Tensor]) -> Lines:
        for name, function in functions.items():
            yield from case(name, lambda x, function=function: function(x), x=x)

    def named(x: Tensor, module: object, names: str) -> Lines:
        return each(x, **{name: getattr(module, name) for name in names.split()})

    yield from named(far, torch, "abs floor ceil tanh erf erfc sin cos atan relu")
    yield from named(far, functional, "silu gelu softplus softsign")
    yield from named(near, torch, "square exp expm1 sinh cosh tan")
    yield from named(near.abs(), torch, "sqrt rsqrt log log1p log2")
    yield from named(near / 7, torch, "asin acos")
    yield from each(
        far,
        identity=lambda x: x,
        negate=torch.neg,
        logical_not=lambda x: x.logical_not().double(),
        round=torch.round,
        rint=torch.round,
        logistic=torch.sigmoid,
        gelu_tanh=gelu_tanh,
        hard_swish=functional.hardswish,
    )
    yield from case("linear", lambda x, alpha, beta: alpha * x + beta, x=near, alpha=1.5, beta=0.5)
    yield from case("bounded_relu", lambda x, upper: x.relu().minimum(upper), x=far, upper=6.0)
    for name in ("clamp", "lower_upper_bounded_relu"):
        yield from case(name, lambda x, lower, upper: x.clamp(lower, upper), x=far, lower=-1.0, upper=2.0)
    yield from case("leaky_relu", lambda x, alpha: functional.prelu(x, alpha), x=near, alpha=0.1)
    yield from case("switched_relu", lambda x, activation: x.relu(), x=far, activation=1)
    yield from case(
        "scaled_tanh", lambda x, alpha, beta: alpha * (beta * x).tanh(), x=far, alpha=1.7, beta=0.6
    )
    yield from case(
        "hard_sigmoid", lambda x, alpha, beta: (alpha * x + beta).clamp(0, 1), x=far, alpha=0.2, beta=0.5
    )
    yield from case("elu", elu, x=far, alpha=0.7)
    yield from case("selu", lambda x, alpha, gamma: gamma * elu(x, alpha), x=far, alpha=1.67, gamma=1.05)


def dense(x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    return functional.linear(x, weights, bias)


def then(activation: Callable[[Tensor], Tensor], formula: Callable[..., Tensor]) -> Formula:
    return lambda **given: activation(formula(**given))


def dense_layers() -> Lines:
    plain = {"x": floats(3, 4), "weights": floats(2, 4)}
    yield from case("dense", dense, **plain, bias=floats(2))
    yield from case("dense without bias, gelu_tanh", then(gelu_tanh, dense), **plain)


def conv2d(x: Tensor, weights: Tensor, bias: Tensor | None = None, groups: int = 1, **window: int) -> Tensor:
    stride, padding, dilation = (
        (window.get(f"{name}_y", default), window.get(f"{name}_x", default))
        for name, default in (("stride", 1), ("padding", 0), ("dilation", 1))
    )
    return functional.conv2d(x, weights, bias, stride, padding, dilation, groups)


def pool(function: Callable[..., Tensor], x: Tensor, **window: int) -> Tensor:
    return function(
        x, *((window[f"{name}_y"], window[f"{name}_x"]) for name in ("window", "stride", "padding"))
    )


def channels_last(formula: Formula) -> Formula:
    def moved(**given: Argument) -> Tensor:
        images = {
            key: each.permute(0, 3, 1, 2)
            for key, each in given.items()
            if key in ("x", "weights") and isinstance(each, Tensor)
        }
        y = formula(**(given | images))
        assert isinstance(y, Tensor)
        return y.permute(0, 2, 3, 1)

    return moved


def image_layers() -> Lines:
    steps = {"stride_y": 2, "stride_x": 1, "padding_y": 1, "padding_x": 2, "dilation_y": 1, "dilation_x": 2}
    first, last = floats(2, 2, 6, 4), floats(1, 6, 4, 4)
    yield from case("conv2d", conv2d, x=first, weights=floats(3, 2, 3, 2), bias=floats(3))
    yield from case(
        "conv2d without bias, relu", then(torch.relu, conv2d), x=first, weights=floats(2, 2, 3, 3), **steps
    )
    yield from case(
        "conv2d, channels last",
        channels_last(conv2d),
        x=last,
        weights=floats(2, 3, 2, 4),
        bias=floats(2),
        **steps,
    )
    yield from case(
        "conv2d, grouped", conv2d, x=first, weights=floats(4, 1, 3, 3), bias=floats(4), groups=2, **steps
    )
    yield from case(
        "conv2d, grouped, channels last, silu",
        channels_last(then(functional.silu, conv2d)),
        x=last,
        weights=floats(6, 2, 3, 2),
        bias=floats(6),
        groups=2,
        **steps,
    )

    window = {"window_y": 3, "window_x": 2, "stride_y": 2, "stride_x": 1, "padding_y": 1, "padding_x": 1}
    greatest, average = partial(pool, functional.max_pool2d), partial(pool, functional.avg_pool2d)
    inside = partial(pool, partial(functional.avg_pool2d, count_include_pad=False))
    yield from case("max_pool2d", greatest, x=first, **window)
    yield from case(
        "max_pool2d, channels last, tanh", channels_last(then(torch.tanh, greatest)), x=last, **window
    )
    yield from case("average_pool2d", average, x=first, **window)
    yield from case(
        "average_pool2d, channels last, padding not counted, relu",
        channels_last(then(torch.relu, inside)),
        x=last + 0.001,
        **window,
    )


def rms_norm(axes: int, x: Tensor, epsilon: Tensor, gain: Tensor | float = 1) -> Tensor:
    return x * (x.square().mean(list(range(-axes, 0)), keepdim=True) + epsilon).rsqrt() * gain


def layer_norm(
    axes: int, x: Tensor, epsilon: Tensor, gain: Tensor | float = 1, bias: Tensor | float = 0
) -> Tensor:
    return rms_norm(axes, x - x.mean(list(range(-axes, 0)), keepdim=True), epsilon, gain) + bias


def normalize(
    axes: list[int], x: Tensor, epsilon: Tensor, threshold: Tensor, scale: Tensor | None = None
) -> Tensor:
    """The features are axis 1."""
    total = x.square().sum(axes, keepdim=True) + epsilon
    y = torch.where(total <= threshold, 0, x * total.rsqrt())
    return y if scale is None else y * scale[torch.arange(x.shape[1]) % len(scale), None]


def row_layers() -> Lines:
    x = floats(2, 5, 3)
    yield from case("layer_norm", partial(layer_norm, 1), x=x, gain=floats(3), bias=floats(3), epsilon=0.01)
    yield from case(
        "layer_norm over two axes, without bias, gelu",
        then(functional.gelu, partial(layer_norm, 2)),
        x=x,
        gain=floats(5, 3),
        epsilon=0.01,
    )
    yield from case("layer_norm without gain", partial(layer_norm, 1), x=x, bias=floats(3), epsilon=0.01)
    yield from case("rms_norm", partial(rms_norm, 1), x=x, gain=floats(3), epsilon=0.01)
    yield from case(
        "rms_norm over two axes, without gain, silu",
        then(functional.silu, partial(rms_norm, 2)),
        x=x,
        epsilon=0.01,
    )

    # Some of the sums are under the threshold.
    bounds = {"epsilon": 0.01, "threshold": x.square().sum(1).mean().round().item()}
    yield from case("normalize", partial(normalize, [1]), x=x, scale=floats(2), **bounds)
    yield from case(
        "normalize across positions, a scale for each feature",
        partial(normalize, [1, 2]),
        x=x,
        scale=floats(5),
        **bounds,
    )
    yield from case("normalize without scale, tanh", then(torch.tanh, partial(normalize, [1])), x=x, **bounds)

    yield from case("softmax", lambda x: x.softmax(-1), x=x)
    yield from case("log_softmax over the middle axis", lambda x: x.log_softmax(1), x=x)
    yield from case("softmax_from, sqrt", lambda x: x.flatten(1).softmax(1).view_as(x).sqrt(), x=x)
    yield from case("log_softmax_from", lambda x: x.flatten(1).log_softmax(1).view_as(x), x=x)


def attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    causal: bool = False,
    window: int | None = None,
    lengths: Tensor | None = None,
    cap: Tensor | None = None,
    scale: Tensor | None = None,
) -> Tensor:
    keys, values = (each.repeat_interleave(queries.shape[1] // each.shape[1], 1) for each in (keys, values))
    length = keys.shape[2] if lengths is None else lengths[:, None, None, None]
    key = torch.arange(keys.shape[2])
    back = torch.arange(queries.shape[2])[:, None] + length - queries.shape[2] - key
    seen = (key < length) & (back.abs() < (window or math.inf)) & (back >= (0 if causal else -math.inf))
    scores = queries @ keys.mT * (queries.shape[-1] ** -0.5 if scale is None else scale)
    if cap is not None:
        scores = cap * (scores / cap).tanh()
    sees_any = seen.any(-1, keepdim=True)
    return (scores.masked_fill(~seen & sees_any, -math.inf).softmax(-1) * sees_any) @ values


def attention_layers() -> Lines:
    def heads(batch: int, own: int, shared: int) -> dict[str, Tensor]:
        return {
            "queries": floats(batch, own, 3, 2),
            "keys": floats(batch, shared, 4, 2),
            "values": floats(batch, shared, 4, 3),
        }

    causal = partial(attention, causal=True)
    yield from case(
        "attention",
        lambda queries, keys, values: functional.scaled_dot_product_attention(queries, keys, values),
        **heads(2, 2, 2),
    )
    yield from case("attention, causal", causal, **heads(1, 2, 2))
    yield from case("attention, window, scale", attention, **heads(1, 1, 1), window=2, scale=0.8)
    yield from case("attention, grouped", attention, **heads(1, 4, 2))
    yield from case("attention, lengths", attention, **heads(3, 1, 1), lengths=torch.tensor([4, 0, 2]))
    yield from case("attention, soft cap", attention, **heads(1, 1, 1), cap=1.5)
    # The first query of the second sequence sees no key.
    yield from case(
        "attention, every option",
        causal,
        **heads(2, 4, 2),
        window=3,
        lengths=torch.tensor([4, 2]),
        cap=1.5,
        scale=0.8,
    )


def rope(adjacent: bool, x: Tensor, first_position: int, base: Tensor) -> Tensor:
    half = x.shape[1] // 2
    angle = (first_position + torch.arange(len(x)))[:, None] * base ** (-torch.arange(half).double() / half)
    a, b = (x[:, 0::2], x[:, 1::2]) if adjacent else x.chunk(2, 1)
    turned = [a * angle.cos() - b * angle.sin(), b * angle.cos() + a * angle.sin()]
    return torch.stack(turned, 2 if adjacent else 1).flatten(1)


def embedding(ids: Tensor, table: Tensor) -> dict[str, Tensor]:
    inside = ids.clamp(0, len(table) - 1)
    return {"clamped": table[inside], "zeroed": table[inside] * (ids == inside)[:, None]}


def int4_matvec(x: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    nibbles = torch.stack([packed & 15, packed >> 4], 2).flatten(1)
    return ((nibbles - 8) * scales.repeat_interleave(32, 1)[:, : len(x)]) @ x


def shrinking_dense(x: Tensor, weights: Tensor, bias: Tensor, margin: Tensor) -> Tensor:
    y = dense(x, weights, bias)
    return y - y.clamp(-margin, margin)


def attention_with_a_sink(
    queries: Tensor, keys: Tensor, values: Tensor, window: int, fading: Tensor
) -> Tensor:
    key = torch.arange(len(keys))
    back = torch.arange(len(queries))[:, None] - key
    seen = (back >= 0) & ((back < window) | (key == 0))
    return (queries @ keys.T - fading * back).masked_fill(~seen, -math.inf).softmax(1) @ values


def two_bit_dense(codes: Tensor, steps: Tensor, weights: Tensor) -> Tensor:
    blocks = weights.unflatten(1, (-1, 9))
    levels = (blocks[..., :8, None] >> torch.arange(0, 8, 2) & 3).flatten(2) - 1
    decoded = (levels * 2 ** (blocks[..., 8:].double() - 127)).flatten(1)
    return (codes * steps.repeat_interleave(32, 1)) @ decoded.T


def append(x: Tensor, pages: Tensor, lengths: Tensor) -> dict[str, Tensor]:
    page = pages[torch.arange(len(x)), lengths // 2]
    return {"pool": x.new_zeros(4, 2, x.shape[1]).index_put((page, lengths % 2), x)}


def attend(query: Tensor, pool: Tensor, pages: Tensor, lengths: Tensor) -> Tensor:
    cached = pool[pages].flatten(1, 2)
    is_later = torch.arange(cached.shape[1]) > lengths[:, None]
    odds = (cached @ query[..., None])[..., 0].masked_fill(is_later, -math.inf).softmax(1)
    return (odds[:, None] @ cached)[:, 0]


def straight_through_loss(x: Tensor, weights: Tensor, target: Tensor) -> dict[str, Tensor]:
    rounded = torch.fake_quantize_per_tensor_affine(weights, 0.25, 0, -128, 127)
    return {"loss": (x @ rounded - target).square()}


def lessons() -> Lines:
    x = floats(3, 4)
    yield from case(
        "lesson 1",
        lambda x, residual, gain, eps: {"total": x + residual, "y": rms_norm(1, x + residual, eps, gain)},
        x=x,
        residual=floats(3, 4),
        gain=floats(4),
        eps=0.01,
    )
    yield from case(
        "lesson 2",
        lambda x, gain, bias, eps: layer_norm(1, x, eps, gain, bias),
        x=x,
        gain=floats(4),
        bias=floats(4),
        eps=0.01,
    )
    yield from case(
        "lesson 3, map", lambda gate, up: functional.silu(gate) * up, gate=floats(5), up=floats(5)
    )
    yield from case(
        "lesson 3, dense",
        lambda x, gate, up: functional.silu(x @ gate.T) * (x @ up.T),
        x=x,
        gate=floats(2, 4),
        up=floats(2, 4),
    )
    for name, adjacent in (("adjacent", True), ("halves", False)):
        yield from case(
            f"lesson 4, {name}", partial(rope, adjacent), x=floats(3, 6), first_position=2, base=9.0
        )
    yield from case(
        "lesson 5",
        lambda scores: (scores + torch.full_like(scores, -math.inf).triu(1)).softmax(1),
        scores=floats(4, 4),
    )
    yield from case("lesson 6", embedding, ids=torch.tensor([1, 7, 1, -2, 3]), table=floats(4, 2))
    yield from case("lesson 7", int4_matvec, x=floats(38), packed=whole(0, 255, 2, 19), scales=floats(2, 2))
    yield from case("lesson 8", shrinking_dense, x=x, weights=floats(3, 4), bias=floats(3), margin=1.5)
    yield from case(
        "lesson 9",
        attention_with_a_sink,
        queries=floats(5, 2),
        keys=floats(5, 2),
        values=floats(5, 3),
        window=2,
        fading=0.3,
    )
    blocks = torch.cat([whole(0, 255, 3, 2, 8), whole(122, 125, 3, 2, 1)], 2)
    yield from case(
        "lesson 10", two_bit_dense, codes=whole(-9, 9, 2, 64), steps=floats(2, 2), weights=blocks.flatten(1)
    )
    # The sequences share a page.
    cache = {"pages": torch.tensor([[2, 0], [2, 3]]), "lengths": torch.tensor([2, 3])}
    yield from case("lesson 11, append", append, x=floats(2, 3), **cache)
    yield from case("lesson 11, attend", attend, query=floats(2, 3), pool=floats(4, 2, 3), **cache)
    yield from case("lesson 12", straight_through_loss, x=floats(5), weights=floats(5), target=0.7)


def main() -> None:
    groups = (activations, dense_layers, image_layers, row_layers, attention_layers, lessons)
    text = "".join(f"{each}\n" for group in groups for each in group())
    Path(__file__).with_name("recorded.txt").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
