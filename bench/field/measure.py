"""Checks a row against PyTorch, and then times it."""

import statistics
import sys
from collections.abc import Sequence

import torch
from library import Call, Library
from results import Check, Row
from timing import Timer, alternate, compiled, median_ratio, torch_timer
from torch import Tensor
from torch._subclasses import FakeTensorMode
from workload import Data, Route, Workload, bf16, f16, f32, f64

ROUNDS = 7
TYPE_NAMES = {f16: "half", f32: "float", f64: "double"}
# The most that an element may be off, as a share of the largest one.
TOLERANCES = {bf16: 2e-2, f16: 1e-2, f32: 2e-4, f64: 1e-12}
GROWTH = 10
# How far a quotient of two timings may be off by noise alone.
NOISE = 1.25


def as_tuple(outputs: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return outputs if isinstance(outputs, tuple) else (outputs,)


def timed_part(workload: Workload, route: Route, inputs: dict[str, Tensor]) -> Route:
    """Of a gradient, that is the backward pass alone. The forward pass runs now, and saves what it likes."""
    if not workload.is_gradient:
        return route
    leaves = {
        f"{name}.grad": each.detach().requires_grad_(f"{name}.grad" in workload.outputs)
        for name, each in inputs.items()
        if name != "y.grad"
    }
    with torch.enable_grad():
        y = route(*leaves.values())
    wanted = [leaves[name] for name in workload.outputs]
    return lambda *given: torch.autograd.grad(y, wanted, given[-1], retain_graph=True)


def compiled_route(workload: Workload, inputs: dict[str, Tensor]) -> Route:
    return timed_part(workload, compiled(workload.to_compile or workload.eager), inputs)


def check(who: str, workload: Workload, outputs: Sequence[Tensor], expected: Sequence[Tensor]) -> None:
    for name, output, wanted in zip(workload.outputs, outputs, expected, strict=True):
        wide = f64 if wanted.dtype == f64 else f32
        errors = (output.to(wanted.device).to(wide) - wanted.to(wide)).abs()
        if wanted.is_floating_point():
            share = (errors.max() / wanted.abs().max()).item()
            right = share <= (workload.tolerance or TOLERANCES[wanted.dtype])
            complaint = f"is off by {share:.2g} of its largest element"
        else:
            # Next to a tie, a byte may be rounded the other way, and an argmax may be the runner-up.
            share = errors.count_nonzero().item() / errors.numel()
            right = (
                share <= 1e-2 and errors.max().item() <= 1 if wanted.element_size() == 1 else share <= 1e-3
            )
            complaint = f"differs in {share:.2%} of its elements, by up to {errors.max().item():g}"
        if not right:
            raise RuntimeError(f"{who}'s {name} {complaint}")


def checked_call(
    library: Library,
    workload: Workload,
    inputs: dict[str, Tensor],
    expected: Sequence[Tensor],
    stride: int | None = None,
) -> Call:
    outputs = {name: each.contiguous() for name, each in zip(workload.outputs, expected, strict=True)}
    if stride is not None:
        inputs, outputs = with_stride(inputs, stride), with_stride(outputs, stride)
    call = Call(library, workload.layer, inputs, outputs)
    check("Lamina", workload, call.run(), expected)
    return call


def with_stride(tensors: dict[str, Tensor], stride: int) -> dict[str, Tensor]:
    return {
        name: each.new_empty(*each.shape[:-1], stride)[..., : each.shape[-1]].copy_(each)
        for name, each in tensors.items()
    }


def describe_shapes(tensors: dict[str, Tensor]) -> str:
    return ", ".join(
        f"{name} {'×'.join(map(str, each.shape))} "
        + TYPE_NAMES.get(each.dtype, str(each.dtype).removeprefix("torch."))
        for name, each in tensors.items()
    )


def compile_peer(workload: Workload, data: Data) -> None:
    if not workload.has_own_peer:
        inputs = workload.inputs(data)
        compiled_route(workload, inputs)(*workload.prepare(*inputs.values()))


def measure(
    workload: Workload, data: Data, library: Library, earlier: Library | None, eager_only: bool
) -> Row:
    """`earlier` is another build of the same layers. It is timed too, but is no peer."""
    torch.manual_seed(1)
    inputs = workload.inputs(data)
    theirs = workload.prepare(*inputs.values())
    eager = timed_part(workload, workload.eager, inputs)
    expected = as_tuple(eager(*theirs))
    call = checked_call(library, workload, inputs, expected)

    timers: dict[str, Timer] = {"Lamina": call.time}
    if workload.other_stride is not None:
        spaced = checked_call(library, workload, inputs, expected, workload.other_stride)
        timers[f"stride {workload.other_stride}"] = spaced.time
    elif workload.unmasked is not None:
        timers["unmasked"] = Call(
            library, workload.layer, inputs | workload.unmasked(data), call.outputs
        ).time
    elif workload.by_hand is not None:
        timers["by hand"] = unchecked_call(workload.by_hand, data, library).time
    else:
        timers["eager"] = torch_timer(eager, *theirs)
        if not eager_only:
            route = compiled_route(workload, inputs)
            check("torch.compile", workload, as_tuple(route(*theirs)), expected)
            timers["compiled"] = torch_timer(route, *theirs)
    if earlier is not None:
        try:
            timers["earlier"] = checked_call(earlier, workload, inputs, expected).time
        except RuntimeError as problem:  # It may not have the layer yet.
            print(f"bench: the other build cannot run {workload.name}: {problem}", file=sys.stderr)

    times = alternate(timers, ROUNDS)
    own, before = times.pop("Lamina"), times.pop("earlier", None)
    return Row(
        workload.name,
        statistics.median(own),
        {peer: statistics.median(each) for peer, each in times.items()},
        min(median_ratio(each, own) for each in times.values()),
        target=workload.target(data.on_gpu),
        headline=workload.headline,
        note="" if before is None else f"{median_ratio(before, own):.2f}× the other build",
        shapes=describe_shapes(inputs),
        scratch_bytes=call.scratch_bytes,
    )


def explain(workload: Workload, data: Data, library: Library) -> str:
    return unchecked_call(workload, data, library).plan


def unchecked_call(workload: Workload, data: Data, library: Library) -> Call:
    """PyTorch gives only the outputs' shapes, since its temporaries for a grown row may not fit."""
    inputs = workload.inputs(data)
    with FakeTensorMode() as mode:
        fakes = {name: mode.from_tensor(each) for name, each in inputs.items()}
        shaped = as_tuple(timed_part(workload, workload.eager, fakes)(*workload.prepare(*fakes.values())))
    outputs = {
        name: torch.empty(each.shape, dtype=each.dtype, device="meta")
        for name, each in zip(workload.outputs, shaped, strict=True)
    }
    return Call(library, workload.layer, inputs, outputs)


def copy_timer(call: Call, data: Data) -> Timer:
    moved = sum(each.nbytes for each in (call.inputs | call.outputs).values())
    source = torch.ones(moved // 2, dtype=torch.uint8, device=data.device)
    return torch_timer(torch.empty_like(source).copy_, source)


def measure_growth(workload: Workload, data: Data, library: Library) -> list[Check]:
    """More data than the caches hold slows a copy too, so time may grow as that of a copy does."""
    small, large = (unchecked_call(workload, Data(data.on_gpu, growth), library) for growth in (1, GROWTH))
    timers: dict[str, Timer] = {"small": small.time, "large": large.time}
    times = alternate(
        timers | {"small copy": copy_timer(small, data), "large copy": copy_timer(large, data)}, 3
    )
    allowed = NOISE * max(GROWTH, median_ratio(times["large copy"], times["small copy"]))
    label = f"{GROWTH} × {workload.name}"
    checks = [Check(f"time of {label}", median_ratio(times["large"], times["small"]), "×", at_most=allowed)]
    if large.scratch_bytes:
        # Rounding a number of parts up may add a little.
        checks.append(
            Check(
                f"scratch of {label}",
                large.scratch_bytes / max(small.scratch_bytes, 1),
                "×",
                at_most=1.05 * GROWTH,
            )
        )
    return checks
