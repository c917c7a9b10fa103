"""Calls the layers of the compiled half of the benchmark (library.cpp) on PyTorch's tensors."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

MAX_RANK = 6


class HostTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("bytes", ctypes.c_int64),
        ("extents", ctypes.c_int64 * MAX_RANK),
    )


class Library:
    def __init__(self, path: Path) -> None:
        self.calls = ctypes.CDLL(str(path))
        self.calls.bench_message.restype = ctypes.c_char_p

    def call(self, function: str, *arguments: object) -> str:
        """Returns the function's message, which on failure is raised instead."""
        succeeded = getattr(self.calls, function)(*arguments)
        message: str = self.calls.bench_message().decode()
        if not succeeded:
            raise RuntimeError(message)
        return message

    def open_device(self) -> str:
        return self.call("bench_open_device")

    def upload(self, tensors: Sequence[torch.Tensor]) -> None:
        copies = [tensor.cpu().contiguous() for tensor in tensors]
        described = [HostTensor(copy.data_ptr(), copy.nbytes, tuple(copy.shape)) for copy in copies]
        self.call("bench_upload", (HostTensor * len(copies))(*described), len(copies))

    def select(self, layer: str, portable: bool = False) -> None:
        """Makes `layer`, on the uploaded tensors, the one that `time` runs."""
        self.call("bench_select", layer.encode(), portable)

    def time(self, launches: int) -> float:
        """Microseconds per launch, queued back to back."""
        return float(self.call("bench_time", launches))

    def take(self, position: int, like: torch.Tensor) -> torch.Tensor:
        """Downloads an output and spoils it on the device, so that the next layer must write it again."""
        copy = like.new_empty(like.shape, device="cpu")
        self.call("bench_take", position, ctypes.c_void_p(copy.data_ptr()))
        return copy.to(like.device)

    def launch_overhead(self) -> float:
        """The host's microseconds per warm launch, beyond those of the driver."""
        return float(self.call("bench_launch_overhead"))
