"""Times Lamina and PyTorch in alternating order."""

import ctypes
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import torch
from torch._functorch import config as autograd_config

Timer = Callable[[int], float]  # From a number of launches to the microseconds of each.
Formula = TypeVar("Formula", bound=Callable[..., object])
Job = TypeVar("Job")

ROUND_MICROSECONDS = 10_000
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def set_up_pytorch() -> None:
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    # A backward pass is timed many times, so it must not overwrite what the forward pass saved.
    autograd_config.donated_buffer = False
    torch.autograd.set_multithreading_enabled(False)
    # PyTorch allocates its outputs. Freed memory is kept, so that it is not timed on page faults.
    allocator = ctypes.CDLL(None)
    allocator.mallopt(M_MMAP_MAX, 0)
    allocator.mallopt(M_TRIM_THRESHOLD, -1)


def torch_timer(function: Callable[..., object], *inputs: torch.Tensor) -> Timer:
    finish = torch.cuda.synchronize if inputs[0].is_cuda else lambda: None

    def timer(launches: int) -> float:
        finish()
        start = time.perf_counter()
        for _ in range(launches):
            function(*inputs)
        finish()
        return (time.perf_counter() - start) * 1e6 / launches

    return timer


def alternate(timers: dict[str, Timer], rounds: int) -> dict[str, list[float]]:
    for timer in timers.values():
        timer(1)
    launches = {name: max(1, round(ROUND_MICROSECONDS / timer(2))) for name, timer in timers.items()}
    times: dict[str, list[float]] = {name: [] for name in timers}
    for number in range(rounds):
        for name in reversed(timers) if number % 2 else timers:
            # A GPU takes a while to switch between OpenCL's context and CUDA's, and a cache to fill.
            if launches[name] > 1:
                timers[name](1)
            times[name].append(timers[name](launches[name]))
    return times


def median_ratio(theirs: list[float], own: list[float]) -> float:
    return statistics.median(a / b for a, b in zip(theirs, own, strict=True))


def compiled(formula: Formula, mode: str | None = None) -> Formula:
    """Only the latest result stays compiled."""
    torch.compiler.reset()
    function: Formula = torch.compile(formula, dynamic=False, mode=mode)
    return function


def compiler_vectorises() -> bool:
    """Where its test of the CPU fails, torch.compile silently makes scalar code, which is no fair peer."""
    from torch._inductor.cpu_vec_isa import pick_vec_isa  # Only now, since it is slow to import.

    return bool(pick_vec_isa())


def start_compiling_process() -> None:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    set_up_pytorch()


def compile_side_by_side(compile_one: Callable[[Job], None], jobs: Iterable[Job], processes: int) -> None:
    """torch.compile takes longer than all the timing, and keeps its results on disk."""
    if torch.cuda.is_available():
        memory_for_one = 4 << 30
        processes = min(processes, max(1, torch.cuda.mem_get_info()[0] // memory_for_one))
    with ProcessPoolExecutor(
        processes, multiprocessing.get_context("spawn"), start_compiling_process
    ) as pool:
        list(pool.map(compile_one, jobs))
