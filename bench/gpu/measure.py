"""Checks each workload, then times Lamina and PyTorch on it in alternating order."""

import os
import re
import statistics
import sys
from collections.abc import Sequence

import contraction_workloads
import row_workloads
import torch
from library import Call, Library
from results import Check, Results, Row, failure
from timing import alternate, compile_side_by_side, compiled, median_ratio, set_up_pytorch, torch_timer
from workload import Workload, normal

WORKLOADS = row_workloads.WORKLOADS + contraction_workloads.WORKLOADS
# PyTorch's libraries may sum in fewer bits than Lamina does.
PEER_SLACK = 10


def bandwidths(rounds: int) -> dict[str, float]:
    """Bytes per microsecond: read and written by a copy, and read by the fastest of a few reductions."""
    source = normal(2**14, 2**14)
    readers = {"sum": torch.sum, "row sums": lambda x: x.sum(1), "product": lambda x: x @ x[0]}
    routes = readers | {"copy": torch.empty_like(source).copy_}
    times = alternate({name: torch_timer(route, source) for name, route in routes.items()}, rounds)
    rates = {name: source.nbytes / statistics.median(each) for name, each in times.items()}
    copy = 2 * rates.pop("copy")
    return {"copy": copy, "read": max(copy, *rates.values())}


def fill_compiler_cache(position: int) -> None:
    compiled(WORKLOADS[position].formula)(*WORKLOADS[position].inputs())


def check(who: str, outputs: Sequence[torch.Tensor], exact: Sequence[torch.Tensor], tolerance: float) -> None:
    for output, expected in zip(outputs, exact, strict=True):
        error = (output.to(expected.device).double() - expected).abs().max().item()
        allowed = tolerance * (expected.abs().max().item() if expected.is_floating_point() else 1)
        if not error <= allowed:
            raise RuntimeError(f"{who} is off by {error:g}, where {allowed:g} is allowed")


def measure(
    library: Library, workload: Workload, limits: dict[str, float], rounds: int, compile_peer: bool
) -> Row:
    inputs = workload.inputs()
    peers = {"eager": workload.eager or workload.formula}
    if workload.by_heads:
        peers["eager by heads"] = workload.by_heads
    outputs = list(peers["eager"](*inputs))
    exact = workload.formula(*[each.double() if each.is_floating_point() else each for each in inputs])
    names = workload.tensors.split()
    named_inputs = dict(zip(names[: len(inputs)], inputs, strict=True))
    named_outputs = {
        name: each.contiguous() for name, each in zip(names[len(inputs) :], outputs, strict=True)
    }

    def checked_call(portable: bool) -> Call:
        call = Call(library, workload.layer, named_inputs, named_outputs, portable)
        check("Lamina", call.run(), exact, workload.tolerance)
        return call

    note = ""
    if workload.headline:
        note = f"portable {statistics.median(alternate({'': checked_call(True).time}, rounds)['']):.0f} µs"
        if compile_peer:
            peers["compiled"] = compiled(
                workload.formula, "max-autotune-no-cudagraphs" if workload.autotuned else None
            )
    for name, peer in peers.items():
        check(
            name,
            peer(*inputs),
            exact,
            workload.tolerance * (PEER_SLACK if outputs[0].is_floating_point() else 1),
        )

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
        read, written = (sum(tensor.nbytes for tensor in tensors) for tensors in (inputs, outputs))
        row.limit = "read" if written < read / 100 else "copy"
        row.share = (read + written) / row.time_us / limits[row.limit]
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
        # Tuning times kernels, for which it needs the GPU to itself.
        positions = [position for position, each in chosen if each.headline and not each.autotuned]
        compile_side_by_side(fill_compiler_cache, positions, os.cpu_count() or 1)

    set_up_pytorch()
    torch.manual_seed(1)
    rounds = 3 if quick else 9
    limits = bandwidths(rounds)
    rows, failures = [], []
    for _, workload in chosen:
        try:
            rows.append(measure(library, workload, limits, rounds, compile_peer))
            print(f"{workload.name}: {rows[-1].time_us:.0f} µs", file=sys.stderr)
        except RuntimeError as problem:
            failures.append(failure(workload.name, problem))
    machine = {
        "Device": library.device,
        "Bandwidth": ", ".join(f"{name} {rate / 1e6:.2f} TB/s" for name, rate in limits.items()),
        "Peer": f"PyTorch {torch.__version__}, TF32 off",
    }
    overhead = Check(
        "Host time of a warm launch, beyond the driver's",
        float(library.ask("bench_launch_overhead")),
        "µs",
        at_most=2,
    )
    return Results(machine, rows, [overhead, *failures])
