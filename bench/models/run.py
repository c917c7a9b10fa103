"""Times models end to end. language.py has SmolLM2's rows, and training.py those of a training step.

LeNet and MiniLM run beside ONNX Runtime on the CPU, and beside PyTorch eager on a GPU. They need torch,
transformers, safetensors, onnx and onnxruntime in the Python that runs this.
"""

import argparse
import importlib.util
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from results import Results, Row
from served import Served, alternately

if TYPE_CHECKING:
    from peer_models import Workload

ROOT = Path(__file__).resolve().parents[2]
NEEDED = ("torch", "transformers", "safetensors", "onnx", "onnxruntime")
ROUND_SECONDS = 0.1


def measure(work: "Workload", precision: str, program: Path, rounds: int, machine: dict[str, str]) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        given, result = Path(folder, "input"), Path(folder, "result")
        work.save_input(given)
        lamina = Served([program, work.device, work.network, precision, work.model, given, result])
        work.check(result, precision)
    machine[work.device] = lamina.device
    runs = max(1, round(ROUND_SECONDS / work.peer_seconds(1)))
    timers = {"ours": lambda: lamina.ask(runs), "theirs": lambda: work.peer_seconds(runs)}
    ours, theirs = alternately(timers, rounds).values()
    lines = (line.split(maxsplit=1) for line in lamina.finish())
    steps = ", ".join(f"{name} {1e6 * float(seconds):.0f}" for seconds, name in lines)
    print(f"{work.name}, {precision}, µs by step: {steps}", file=sys.stderr)
    return Row(
        f"{work.name}, {precision}",
        1e6 * statistics.median(ours),
        {work.peer: 1e6 * statistics.median(theirs)},
        ratio=statistics.median(peer / own for peer, own in zip(theirs, ours, strict=True)),
        target=None if precision == "int8" else work.target,
        note="peer in float" if precision == "int8" else "",
        headline=False,
    )


def has_packages(names: tuple[str, ...], purpose: str) -> bool:
    if missing := [name for name in names if not importlib.util.find_spec(name)]:
        print(f"bench: for {purpose}, pip install {' '.join(missing)}", file=sys.stderr)
    return not missing


def measure_networks(options: argparse.Namespace, results: Results) -> None:
    if not has_packages(NEEDED, "the peers of LeNet and MiniLM"):
        return
    from peer_models import peer_versions, workloads

    for name, offered, make in workloads(options.model):
        precisions = [each for each in offered if re.search(options.filter, f"{name}, {each}")]
        if precisions:
            results.machine |= peer_versions()
            work = make(name)
            program, rounds = options.build / "bin/bench_models", 5 if options.quick else 15
            results.rows += [measure(work, each, program, rounds, results.machine) for each in precisions]


def measure_training(options: argparse.Namespace, results: Results) -> None:
    if has_packages(("torch", "safetensors"), "the peer of the training step"):
        from training import measure_steps

        measure_steps(options.filter, options.build / "bin/bench_models", 5 if options.quick else 15, results)


def measure_language(options: argparse.Namespace) -> Results:
    """In the environment into which scripts/setup builds llama.cpp, if there is one."""
    python = ROOT / ".deps/venv/bin/python"
    with tempfile.NamedTemporaryFile() as file:
        arguments = [
            options.build / "bin/bench_language",
            file.name,
            options.filter,
            "3" if options.quick else "7",
        ]
        script = Path(__file__).with_name("language.py")
        subprocess.run([python if python.exists() else sys.executable, script, *arguments], check=True)
        return Results.load(Path(file.name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--json", type=Path, required=True)
    parser.add_argument("--filter", default="", help="only the rows whose name matches")
    parser.add_argument("--quick", action="store_true", help="fewer rounds")
    parser.add_argument("--model", help="a folder with MiniLM; by default it is downloaded")
    options = parser.parse_args()
    # OpenMP would bind this thread to one core, and the peers' threads would inherit that.
    os.environ["OMP_PROC_BIND"] = "false"
    sys.path += [str(ROOT / "examples/lenet"), str(ROOT / "examples/sentence_embeddings")]
    results = measure_language(options)
    measure_networks(options, results)
    measure_training(options, results)
    if not results.rows and not results.checks:
        sys.exit("bench: no row has run")
    results.save(options.json)


if __name__ == "__main__":
    main()
