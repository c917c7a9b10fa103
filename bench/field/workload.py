"""What a row of the field suite is made of, and its random inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

f16, bf16, f32, f64 = torch.float16, torch.bfloat16, torch.float32, torch.float64
RELATIVE_TARGET = 0.8

Route = Callable[..., Tensor | tuple[Tensor, ...]]


@dataclass
class Data:
    """Makes a row's inputs. Of two sizes, the first is for a GPU and the second for a CPU."""

    on_gpu: bool
    growth: int = 1

    @property
    def device(self) -> str:
        return "cuda" if self.on_gpu else "cpu"

    def size(self, on_gpu: int, on_cpu: int) -> int:
        return on_gpu if self.on_gpu else on_cpu

    def batch(self, on_gpu: int, on_cpu: int) -> int:
        """The size that the work is proportional to."""
        return self.size(on_gpu, on_cpu) * self.growth

    def side(self, on_gpu: int, on_cpu: int) -> int:
        """The size whose square the work is proportional to."""
        return int(self.size(on_gpu, on_cpu) * self.growth**0.5)

    def normal(self, *shape: int, dtype: torch.dtype) -> Tensor:
        return torch.randn(shape, device=self.device, dtype=dtype)

    def floats(self, *shape: int) -> Tensor:
        return self.normal(*shape, dtype=f32)

    def doubles(self, *shape: int) -> Tensor:
        return self.normal(*shape, dtype=f64)

    def reals(self, *shape: int) -> Tensor:
        """In the type that models keep their activations in on this kind of device."""
        return self.normal(*shape, dtype=f16 if self.on_gpu else f32)

    def below(self, limit: int, *shape: int, dtype: torch.dtype = torch.int32) -> Tensor:
        return torch.randint(limit, shape, device=self.device, dtype=dtype)


@dataclass
class Workload:
    name: str
    layer: str  # Its name in the family's C++ file.
    inputs: Callable[[Data], dict[str, Tensor]]  # By the layer's names, in the order that the routes take.
    eager: Route  # PyTorch's best route without compiling. It also gives the expected outputs.
    targets: tuple[float, float] | None = None  # On a GPU and on a CPU. A relative has none of its own.
    outputs: tuple[str, ...] = ("y",)
    to_compile: Route | None = None  # Where another spelling than `eager` suits torch.compile better.
    prepare: Callable[..., tuple[Any, ...]] = lambda *inputs: inputs  # The peer's untimed set-up.
    relative_target: tuple[float, float] = (RELATIVE_TARGET, RELATIVE_TARGET)
    tolerance: float | None = None  # A share of the largest value, where the output's type does not set it.
    other_stride: int | None = None  # Makes the peer Lamina itself, with this stride between rows.
    # Makes the peer Lamina itself, with the inputs that this gives in place of the row's own.
    unmasked: Callable[[Data], dict[str, Tensor]] | None = None
    by_hand: "Workload | None" = None  # Makes the peer Lamina itself, with the layer of this other row.
    # The layer is a gradient. The routes are then forward passes, and do not take the last input, "y.grad".
    is_gradient: bool = False

    @property
    def has_own_peer(self) -> bool:
        return any(each is not None for each in (self.other_stride, self.unmasked, self.by_hand))

    @property
    def headline(self) -> bool:
        return self.targets is not None

    def target(self, on_gpu: bool) -> float:
        return (self.targets or self.relative_target)[0 if on_gpu else 1]


def channels_first(x: Tensor) -> Tensor:
    """A view of channels-last memory, with its axes in PyTorch's order."""
    return x.permute(0, 3, 1, 2)


def channels_last(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1)
