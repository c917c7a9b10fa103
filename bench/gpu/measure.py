"""Checks each workload, then times Lamina and PyTorch on it in alternating order."""

import multiprocessing
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import contraction_workloads
import row_workloads
import torch
from library import Library
from results import Check, Results, Row
from workload import Formula, Workload, normal

WORKLOADS = row_workloads.WORKLOADS + contraction_workloads.WORKLOADS
ROUND_MICROSECONDS = 10_000
Timer = Callable[[int], float]

torch.backends.cuda.matmul.allow_tf32 = False
torch.backends.cudnn.allow_tf32 = False
torch.backends.cudnn.benchmark = True


def time_torch(call: Callable[[], object], launches: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(launches):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6 / launches


def alternate(timers: dict[str, Timer], rounds: int) -> dict[str, list[float]]:
    for timer in timers.values():
        timer(2)
    launches = {name: max(2, round(ROUND_MICROSECONDS / timer(2))) for name, timer in timers.items()}
    times: dict[str, list[float]] = {name: [] for name in timers}
    for number in range(rounds):
        for name in reversed(timers) if number % 2 else timers:
            timers[name](1)  # The GPU takes a while to switch between OpenCL's context and CUDA's.
            times[name].append(timers[name](launches[name]))
    return times


def copy_bandwidth(rounds: int) -> float:
    """Bytes read and written per microsecond."""
    source = normal(2**28)
    copy = partial(torch.empty_like(source).copy_, source)
    times = alternate({"copy": partial(time_torch, copy)}, rounds)["copy"]
    return 2 * int(source.nbytes) / statistics.median(times)


def compiled(workload: Workload) -> Formula:
    torch.compiler.reset()
    formula: Formula = torch.compile(workload.formula, dynamic=False)
    return formula


def fill_compiler_cache(position: int) -> None:
    compiled(WORKLOADS[position])(*WORKLOADS[position].inputs())


def compile_side_by_side(positions: Sequence[int]) -> None:
    """torch.compile takes longer than all the timing, and keeps its results on disk."""
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    memory_for_one = 4 << 30
    workers = min(os.cpu_count() or 1, max(1, torch.cuda.mem_get_info()[0] // memory_for_one))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(fill_compiler_cache, positions))


def check(library: Library, workload: Workload, inputs: list[torch.Tensor], like: list[torch.Tensor]) -> None:
    library.time(1)
    exact = workload.formula(*[each.double() if each.is_floating_point() else each for each in inputs])
    for position, (output, expected) in enumerate(zip(like, exact, strict=True), len(inputs)):
        error = (library.take(position, output).double() - expected).abs().max().item()
        allowed = workload.tolerance * (expected.abs().max().item() if expected.is_floating_point() else 1)
        if not error <= allowed:
            raise RuntimeError(f"{workload.name}: off by {error:g}, where {allowed:g} is allowed")


def measure(library: Library, workload: Workload, bandwidth: float, rounds: int, compile_peer: bool) -> Row:
    inputs = workload.inputs()
    peers = {"eager": workload.eager or workload.formula}
    outputs = list(peers["eager"](*inputs))
    library.upload(inputs + [torch.zeros_like(output) for output in outputs])

    note = ""
    if workload.headline:
        library.select(workload.layer, portable=True)
        check(library, workload, inputs, outputs)
        note = f"portable {statistics.median(alternate({'': library.time}, rounds)['']):.0f} µs"
        if compile_peer:
            peers["compiled"] = compiled(workload)
    library.select(workload.layer)
    check(library, workload, inputs, outputs)

    timers: dict[str, Timer] = {
        name: partial(time_torch, partial(peer, *inputs)) for name, peer in peers.items()
    }
    times = alternate({"Lamina": library.time, **timers}, rounds)
    own = times.pop("Lamina")
    row = Row(
        workload.name,
        statistics.median(own),
        {peer: statistics.median(each) for peer, each in times.items()},
        min(statistics.median(a / b for a, b in zip(each, own, strict=True)) for each in times.values()),
        target=workload.target,
        target_share=workload.target_share,
        headline=workload.headline,
        note=note,
    )
    if workload.memory_bound:
        row.limit = "copy"
        row.share = sum(tensor.nbytes for tensor in inputs + outputs) / row.time_us / bandwidth
    return row


def measure_all(library: Library, device: str, pattern: str, quick: bool, compile_peer: bool) -> Results:
    if not torch.cuda.is_available():
        raise RuntimeError(f"PyTorch cannot use {device}")
    chosen = [
        (position, workload)
        for position, workload in enumerate(WORKLOADS)
        if re.search(pattern, workload.name) and (workload.headline or not quick)
    ]
    if not chosen:
        raise RuntimeError(f"no row matches {pattern}")
    if compile_peer:
        print("compiling PyTorch's kernels", file=sys.stderr)
        compile_side_by_side([position for position, workload in chosen if workload.headline])

    torch.manual_seed(1)
    rounds = 3 if quick else 9
    bandwidth = copy_bandwidth(rounds)
    rows = []
    for _, workload in chosen:
        rows.append(measure(library, workload, bandwidth, rounds, compile_peer))
        print(f"{workload.name}: {rows[-1].time_us:.0f} µs", file=sys.stderr)
    machine = {
        "Device": device,
        "Copy bandwidth": f"{bandwidth / 1e6:.2f} TB/s",
        "Peer": f"PyTorch {torch.__version__}, TF32 off",
    }
    overhead = Check(
        "Host time of a warm launch, beyond the driver's", library.launch_overhead(), "µs", at_most=2
    )
    return Results(machine, rows, [overhead])
