"""Generated backward passes, beside PyTorch's without its forward pass. Lamina's side is gradients.cpp."""

from dataclasses import replace
from functools import partial

import torch
from attention import causal_inputs
from several_outputs import LAYER_NORM_BACKWARD
from torch import Tensor
from torch.nn import functional
from workload import Data, Workload, channels_first, channels_last


# Starting a compiled backward pass takes the host up to 300 µs, so each row has work for much longer.
def layer_norm_inputs(data: Data, growth: int = 6) -> dict[str, Tensor]:
    x, gain, dy = LAYER_NORM_BACKWARD.inputs(replace(data, growth=growth * data.growth)).values()
    return {"x": x, "gain": gain, "bias": data.floats(len(gain)), "y.grad": dy}


def rms_norm_inputs(data: Data) -> dict[str, Tensor]:
    shape = (data.batch(131072, 4096), 3072)
    return {"x": data.reals(*shape), "gain": data.reals(3072), "y.grad": data.reals(*shape)}


def cross_entropy_inputs(data: Data) -> dict[str, Tensor]:
    rows = data.batch(16384, 512)
    return {"x": data.reals(rows, 32000), "label": data.below(32000, rows), "y.grad": data.floats(rows)}


def dense_inputs(data: Data) -> dict[str, Tensor]:
    rows, width, outputs = data.batch(8192, 512), data.size(4096, 768), data.size(4096, 2048)
    return {
        "x": data.reals(rows, width),
        "weights": data.reals(outputs, width) / width**0.5,
        "bias": data.reals(outputs),
        "y.grad": data.reals(rows, outputs),
    }


def conv_inputs(data: Data, side: int = 28) -> dict[str, Tensor]:
    images = data.batch(512, 8)
    return {
        "x": data.reals(images, 128, side, side),
        "weights": data.reals(128, 128, 3, 3) / 32,
        "bias": data.reals(128),
        "y.grad": data.reals(images, 128, 28, 28),
    }


def channels_last_inputs(data: Data) -> dict[str, Tensor]:
    return {
        name: each if name == "bias" else channels_last(each).contiguous()
        for name, each in conv_inputs(data).items()
    }


def halving_inputs(data: Data) -> dict[str, Tensor]:
    """Every sum is an odd multiple of 1/1024, so that no rounding takes one across the kink of ReLU."""
    inputs = conv_inputs(data, side=56)
    return inputs | {
        "x": (inputs["x"] * 4).round() / 4,
        "weights": (inputs["weights"] * 128).round() / 128,
        "bias": ((inputs["bias"] * 64).round() + 0.5) / 512,
    }


def embedding_inputs(data: Data) -> dict[str, Tensor]:
    tokens, width = data.batch(32768, 4096), data.size(4096, 768)
    return {
        "table": data.reals(32000, width),
        "ids": data.below(32000, tokens),
        "y.grad": data.reals(tokens, width),
    }


def attention_inputs(data: Data) -> dict[str, Tensor]:
    queries, keys, values = causal_inputs(data).values()
    return {"queries": queries, "keys": keys, "values": values, "y.grad": data.reals(*queries.shape)}


def max_pool_inputs(data: Data) -> dict[str, Tensor]:
    """The last bits of a pixel tell its place in a window, since PyTorch does not share among tied maxima."""
    images = data.batch(128, 8)
    place = torch.arange(112, dtype=torch.int32, device=data.device) % 4
    bits = data.floats(images, 64, 112, 112).view(torch.int32) & ~15 | place[:, None] * 4 | place
    return {"x": bits.view(torch.float32), "y.grad": data.floats(images, 64, 56, 56)}


# An activation's gradient repeats the forward product, which PyTorch has saved: three products against two.
RECOMPUTING = (0.53, 0.53)

gradient = partial(Workload, is_gradient=True, outputs=("x.grad",))
with_weights = partial(gradient, outputs=("x.grad", "weights.grad", "bias.grad"))

LAYER_NORM = gradient(
    "gradient of layer norm",
    "layer_norm.grad",
    layer_norm_inputs,
    lambda x, gain, bias: functional.layer_norm(x, gain.shape, gain, bias),
    outputs=("x.grad", "gain.grad", "bias.grad"),
)

# Their geometric mean has a target too.
COMMON_GRADIENTS = [
    LAYER_NORM,
    gradient(
        "gradient of RMS norm",
        "rms_norm.grad",
        rms_norm_inputs,
        lambda x, gain: functional.rms_norm(x, gain.shape, gain, 1e-5),
        outputs=("x.grad", "gain.grad"),
    ),
    gradient(
        "gradient of cross entropy",
        "cross_entropy.grad",
        cross_entropy_inputs,
        lambda x, label: functional.cross_entropy(x.float(), label.long(), reduction="none"),
    ),
    gradient(
        "gradient of SwiGLU",
        "swiglu.grad",
        lambda d: {name: d.reals(d.batch(24576, 1024), 11008) for name in ("gate", "up", "y.grad")},
        lambda gate, up: functional.silu(gate) * up,
        outputs=("gate.grad", "up.grad"),
    ),
    with_weights("gradient of dense", "dense.grad", dense_inputs, functional.linear),
    with_weights(
        "gradient of conv2d 3x3",
        "conv2d.grad",
        conv_inputs,
        lambda x, weights, bias: functional.conv2d(x, weights, bias, padding=1),
    ),
    gradient(
        "gradient of embedding",
        "embedding.grad",
        embedding_inputs,
        lambda table, ids: functional.embedding(ids, table),
        outputs=("table.grad",),
    ),
]

WORKLOADS = [
    *COMMON_GRADIENTS,
    replace(
        LAYER_NORM,
        name="gradient of layer norm, beside the hand-written one",
        inputs=partial(layer_norm_inputs, growth=1),
        by_hand=LAYER_NORM_BACKWARD,
        relative_target=(0.9, 0.9),
    ),
    gradient(
        "gradient of causal attention",
        "attention.grad",
        attention_inputs,
        lambda q, k, v: functional.scaled_dot_product_attention(q, k, v, is_causal=True),
        outputs=("queries.grad", "keys.grad", "values.grad"),
        relative_target=(0.5, 0.9),
    ),
    with_weights(
        "gradient of dense with GELU",
        "dense_gelu.grad",
        dense_inputs,
        lambda x, weights, bias: functional.gelu(functional.linear(x, weights, bias)),
        relative_target=RECOMPUTING,
    ),
    with_weights(
        "gradient of conv2d 3x3/2 with ReLU",
        "conv2d_halving.grad",
        halving_inputs,
        lambda x, weights, bias: functional.conv2d(x, weights, bias, stride=2, padding=1).relu(),
        relative_target=RECOMPUTING,
    ),
    with_weights(
        "gradient of conv2d 3x3, channels last",
        "conv2d_last.grad",
        channels_last_inputs,
        lambda x, weights, bias: channels_last(
            functional.conv2d(channels_first(x), channels_first(weights), bias, padding=1)
        ),
    ),
    gradient(
        "gradient of max_pool2d 3x3/2",
        "max_pool2d.grad",
        max_pool_inputs,
        lambda x: functional.max_pool2d(x, 3, 2, 1),
    ),
    gradient(
        "gradient of softmax",
        "softmax.grad",
        lambda d: {name: d.reals(d.batch(98304, 4096), 4096) for name in ("x", "y.grad")},
        lambda x: x.softmax(1),
    ),
]
