"""Transcendental functions in double precision. Lamina's side is double_functions.cpp."""

from torch import Tensor
from torch.nn import functional
from workload import Data, Workload


def inputs(data: Data) -> dict[str, Tensor]:
    return {"x": 2 * data.doubles(data.batch(32768, 1024), 1000)}


WORKLOADS = [
    Workload("softmax, double", "double_softmax", inputs, lambda x: x.softmax(1)),
    Workload("GELU by erf, double", "double_gelu", inputs, functional.gelu),
    Workload(
        "log(1 + exp(x)) * tanh(x), double",
        "softplus_by_tanh",
        inputs,
        lambda x: (1 + x.exp()).log() * x.tanh(),
    ),
]
