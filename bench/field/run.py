"""Times layers of real models beside PyTorch, and writes the results. scripts/bench calls this."""

import argparse
import os
import statistics
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import torch
from gradients import COMMON_GRADIENTS
from library import Library
from measure import compile_peer, explain, measure, measure_growth
from results import Check, Results, failure
from suite import WORKLOADS, choose, family_of
from timing import compile_side_by_side, compiler_vectorises, set_up_pytorch
from workload import Data

MEAN_TARGETS = {"gpu": 1.2, "cpu": 1.3}
COMMON_GRADIENTS_TARGET = 1.1


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build folder")
    parser.add_argument("--json", type=Path, required=True)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--filter", default="", help="only the rows whose family/name matches")
    parser.add_argument("--quick", action="store_true", help="leave out the relatives")
    parser.add_argument("--eager", action="store_true", help="leave out torch.compile")
    parser.add_argument(
        "--jobs", type=int, default=os.cpu_count() or 1, help="how many compilers run at once"
    )
    parser.add_argument("--libraries", type=Path, help="a folder of libraries that are already built")
    parser.add_argument("--against", type=Path, help="a folder of libraries of another build, to time too")
    task = parser.add_mutually_exclusive_group()
    task.add_argument("--prepare", action="store_true", help="only build, and fill torch.compile's cache")
    task.add_argument("--scale", action="store_true", help="time Lamina alone, at ten times the size too")
    task.add_argument("--explain", action="store_true", help="only print each row's plan")
    return parser.parse_args()


def has_compiled_peer(options: argparse.Namespace) -> bool:
    return not (options.eager or options.scale or options.explain)


def library_name(device: str, key: str) -> str:
    return f"bench_field_{device}_{family_of(key)}"


@cache
def load(folder: Path, name: str) -> Library:
    return Library(folder / f"lib{name}.so")


def compile_row(data: Data, key: str) -> None:
    try:
        compile_peer(WORKLOADS[key], data)
    except RuntimeError:  # The row fails again when it is measured, and is reported then.
        print(f"bench: torch.compile failed on {key}", file=sys.stderr)


def prepare(options: argparse.Namespace, data: Data, keys: list[str]) -> None:
    if options.libraries is None:
        targets = dict.fromkeys(library_name(options.device, key) for key in keys)
        command = ["cmake", "--build", options.build, "--parallel", str(options.jobs), "--target", *targets]
        if subprocess.run(command, stdout=sys.stderr).returncode != 0:
            sys.exit("bench: the layers did not compile")
    if has_compiled_peer(options) and (options.prepare or options.jobs > 1):
        print("bench: compiling PyTorch's kernels", file=sys.stderr)
        compile_side_by_side(partial(compile_row, data), keys, min(options.jobs, len(keys)))


def mean_checks(results: Results, device: str) -> list[Check]:
    checks = []
    count = sum(row.headline for row in results.rows)
    if (mean := results.geometric_mean()) is not None:
        whole = count == len(choose("", relatives=False))
        checks.append(
            Check(
                f"geometric mean of {count} main rows",
                mean,
                "×",
                at_least=MEAN_TARGETS[device] if whole else None,
            )
        )
    relatives = [row for row in results.rows if not row.headline]
    for family in dict.fromkeys(row.family for row in relatives):
        mean = statistics.geometric_mean(row.ratio for row in relatives if row.family == family and row.ratio)
        checks.append(Check(f"geometric mean of the relatives: {family}", mean, "×"))
    common = {workload.name for workload in COMMON_GRADIENTS}
    if ratios := [row.ratio for row in relatives if row.name in common and row.ratio]:
        checks.append(
            Check(
                f"geometric mean of {len(ratios)} common gradients",
                statistics.geometric_mean(ratios),
                "×",
                at_least=COMMON_GRADIENTS_TARGET if len(ratios) == len(common) else None,
            )
        )
    return checks


def main() -> None:
    options = parse_options()
    # Workers of torch.compile's own would still be starting while the first rows are timed.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    data = Data(options.device == "gpu")
    keys = choose(options.filter, relatives=not options.quick)
    if not keys:
        sys.exit(f"bench: no row matches {options.filter}")
    only_building = options.prepare and options.eager
    if data.on_gpu and not only_building and not torch.cuda.is_available():
        sys.exit(f"bench: PyTorch {torch.__version__} finds no GPU")
    if not data.on_gpu and has_compiled_peer(options) and not compiler_vectorises():
        sys.exit("bench: torch.compile cannot build vector code here, so it is no fair peer; see --eager")
    set_up_pytorch()
    prepare(options, data, keys)
    if options.prepare:
        return

    peer = f"PyTorch {torch.__version__}, {'eager only' if options.eager else 'eager and compiled'}"
    results = Results({"device": "", "peer": peer + (", TF32 off" if data.on_gpu else "")}, [])
    for key in keys:
        workload, name = WORKLOADS[key], library_name(options.device, key)
        try:
            library = load(options.libraries or options.build / "bin", name)
            results.machine["device"] = library.device
            if options.explain:
                print(f"{key}\n{explain(workload, data, library)}")
                continue
            if options.scale:
                results.checks += measure_growth(workload, data, library)
            else:
                earlier = options.against and load(options.against, name)
                row = measure(workload, data, library, earlier, options.eager)
                row.family = family_of(key).replace("_", " ")
                results.rows.append(row)
                print(f"{key}: {row.time_us:.0f} µs, {row.ratio:.2f}×", file=sys.stderr)
        except (OSError, RuntimeError) as problem:
            results.checks.append(failure(workload.name, problem))
        # After each row, so that a run which is cut short leaves what it measured.
        Results(results.machine, results.rows, mean_checks(results, options.device) + results.checks).save(
            options.json
        )
    results.exit_if_failed()


if __name__ == "__main__":
    main()
