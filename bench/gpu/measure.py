"""Checks each workload, then times Lamina and PyTorch on it in alternating order."""

import os
import re
import statistics
import sys

import contraction_workloads
import row_workloads
import torch
from library import Call, Library
from results import Check, Results, Row
from timing import alternate, compile_side_by_side, compiled, median_ratio, set_up_pytorch, torch_timer
from workload import Workload, normal

WORKLOADS = row_workloads.WORKLOADS + contraction_workloads.WORKLOADS


def copy_bandwidth(rounds: int) -> float:
    """Bytes read and written per microsecond."""
    source = normal(2**28)
    times = alternate({"copy": torch_timer(torch.empty_like(source).copy_, source)}, rounds)["copy"]
    return 2 * int(source.nbytes) / statistics.median(times)


def fill_compiler_cache(position: int) -> None:
    compiled(WORKLOADS[position].formula)(*WORKLOADS[position].inputs())


def check(workload: Workload, inputs: list[torch.Tensor], outputs: list[torch.Tensor]) -> None:
    exact = workload.formula(*[each.double() if each.is_floating_point() else each for each in inputs])
    for output, expected in zip(outputs, exact, strict=True):
        error = (output.cuda().double() - expected).abs().max().item()
        allowed = workload.tolerance * (expected.abs().max().item() if expected.is_floating_point() else 1)
        if not error <= allowed:
            raise RuntimeError(f"{workload.name}: off by {error:g}, where {allowed:g} is allowed")


def measure(library: Library, workload: Workload, bandwidth: float, rounds: int, compile_peer: bool) -> Row:
    inputs = workload.inputs()
    peers = {"eager": workload.eager or workload.formula}
    outputs = list(peers["eager"](*inputs))
    names = workload.tensors.split()
    named_inputs = dict(zip(names[: len(inputs)], inputs, strict=True))
    named_outputs = {
        name: each.contiguous() for name, each in zip(names[len(inputs) :], outputs, strict=True)
    }

    def checked_call(portable: bool) -> Call:
        call = Call(library, workload.layer, named_inputs, named_outputs, portable)
        check(workload, inputs, call.run())
        return call

    note = ""
    if workload.headline:
        note = f"portable {statistics.median(alternate({'': checked_call(True).time}, rounds)['']):.0f} µs"
        if compile_peer:
            peers["compiled"] = compiled(workload.formula)

    timers = {name: torch_timer(peer, *inputs) for name, peer in peers.items()}
    times = alternate({"Lamina": checked_call(False).time, **timers}, rounds)
    own = times.pop("Lamina")
    row = Row(
        workload.name,
        statistics.median(own),
        {peer: statistics.median(each) for peer, each in times.items()},
        min(median_ratio(each, own) for each in times.values()),
        target=workload.target,
        target_share=workload.target_share,
        headline=workload.headline,
        note=note,
    )
    if workload.memory_bound:
        row.limit = "copy"
        row.share = sum(tensor.nbytes for tensor in inputs + outputs) / row.time_us / bandwidth
    return row


def measure_all(library: Library, pattern: str, quick: bool, compile_peer: bool) -> Results:
    if not torch.cuda.is_available():
        raise RuntimeError(f"PyTorch cannot use {library.device}")
    chosen = [
        (position, workload)
        for position, workload in enumerate(WORKLOADS)
        if re.search(pattern, workload.name) and (workload.headline or not quick)
    ]
    if not chosen:
        raise RuntimeError(f"no row matches {pattern}")
    if compile_peer:
        print("compiling PyTorch's kernels", file=sys.stderr)
        positions = [position for position, workload in chosen if workload.headline]
        compile_side_by_side(fill_compiler_cache, positions, os.cpu_count() or 1)

    set_up_pytorch()
    torch.manual_seed(1)
    rounds = 3 if quick else 9
    bandwidth = copy_bandwidth(rounds)
    rows = []
    for _, workload in chosen:
        rows.append(measure(library, workload, bandwidth, rounds, compile_peer))
        print(f"{workload.name}: {rows[-1].time_us:.0f} µs", file=sys.stderr)
    machine = {
        "Device": library.device,
        "Copy bandwidth": f"{bandwidth / 1e6:.2f} TB/s",
        "Peer": f"PyTorch {torch.__version__}, TF32 off",
    }
    overhead = Check(
        "Host time of a warm launch, beyond the driver's",
        float(library.ask("bench_launch_overhead")),
        "µs",
        at_most=2,
    )
    return Results(machine, rows, [overhead])
