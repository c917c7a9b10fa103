"""What a row of the table is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

Formula = Callable[..., Sequence[torch.Tensor]]


@dataclass
class Workload:
    name: str
    layer: str  # Its name in the C++ files.
    tensors: str  # The layer's names for the inputs and then the outputs, with spaces between them.
    inputs: Callable[[], list[torch.Tensor]]
    formula: Formula  # Compiled as a peer, and run on float64 inputs as the reference.
    eager: Formula | None = None  # PyTorch's best route without compiling, if that is not `formula`.
    by_heads: Formula | None = None  # An eager route of a launch for each head, which needs no copies.
    autotuned: bool = False  # torch.compile times its own matrix kernels against the library's.
    target: float | None = None
    target_share: float | None = None
    memory_bound: bool = True
    tolerance: float = 1e-5  # For floats a share of the largest value, for integers a difference.

    @property
    def headline(self) -> bool:
        return self.target is not None or self.target_share is not None


def label(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))


def normal(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda")


def codes(*shape: int, dtype: torch.dtype) -> torch.Tensor:
    """Every value of an integer type is as likely as any other."""
    limits = torch.iinfo(dtype)
    return torch.randint(limits.min, limits.max + 1, shape, dtype=dtype, device="cuda")
