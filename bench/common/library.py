"""Calls the layers of a compiled library (calls.cpp) on PyTorch's tensors."""

from __future__ import annotations

import ctypes
import itertools
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

MAX_RANK = 6


class HostTensor(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("data", ctypes.c_void_p),
        ("bytes", ctypes.c_size_t),
        ("element_bytes", ctypes.c_size_t),
        ("rank", ctypes.c_size_t),
        ("extents", ctypes.c_int64 * MAX_RANK),
        ("strides", ctypes.c_int64 * MAX_RANK),
    )


def describe(name: str, tensor: Tensor) -> HostTensor:
    shape, strides, size = tuple(tensor.shape), tensor.stride(), tensor.element_size()
    span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    return HostTensor(name.encode(), tensor.data_ptr(), span * size, size, len(shape), shape, strides)


def host_memory_like(tensor: Tensor) -> Tensor:
    return tensor.new_empty_strided(tensor.shape, tensor.stride(), device="cpu")


class Library:
    def __init__(self, path: Path) -> None:
        self.functions = ctypes.CDLL(str(path.resolve()))
        self.functions.bench_message.restype = ctypes.c_char_p
        self.device = self.ask("bench_open_device")

    def ask(self, function: str, *arguments: object) -> str:
        """Returns the function's message, which on failure is raised instead."""
        succeeded = getattr(self.functions, function)(*arguments)
        message: str = self.functions.bench_message().decode()
        if not succeeded:
            raise RuntimeError(message)
        return message


class Call:
    """A layer with its tensors, which keep their strides. `outputs` only show what to allocate."""

    numbers = itertools.count()

    def __init__(
        self,
        library: Library,
        layer: str,
        inputs: dict[str, Tensor],
        outputs: dict[str, Tensor],
        portable: bool = False,
    ) -> None:
        self.library = library
        self.number = next(Call.numbers)
        self.inputs = {
            name: host_memory_like(tensor).copy_(tensor) if tensor.is_cuda else tensor
            for name, tensor in inputs.items()
        }
        self.outputs = {name: host_memory_like(tensor) for name, tensor in outputs.items()}
        described = [describe(name, tensor) for name, tensor in (self.inputs | self.outputs).items()]
        tensors = (HostTensor * len(described))(*described)
        self.plan = library.ask("bench_bind", self.number, layer.encode(), tensors, len(tensors), portable)
        self.scratch_bytes = int(library.ask("bench_scratch_bytes", self.number))

    def __del__(self) -> None:
        self.library.ask("bench_release", self.number)

    def time(self, launches: int) -> float:
        """Microseconds per launch, queued back to back."""
        return float(self.library.ask("bench_time", self.number, launches))

    def run(self) -> list[Tensor]:
        self.time(1)
        self.library.ask("bench_download", self.number)
        return list(self.outputs.values())
