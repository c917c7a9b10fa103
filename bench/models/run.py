"""Times LeNet and MiniLM end to end: beside ONNX Runtime on the CPU, and beside PyTorch eager on a GPU.

Needs torch, transformers, safetensors, onnx and onnxruntime in the Python that runs it.
"""

import argparse
import importlib.util
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

from results import Results, Row

if TYPE_CHECKING:
    from peer_models import Workload

NEEDED = ("torch", "transformers", "safetensors", "onnx", "onnxruntime")
ROUND_SECONDS = 0.1
# Long enough for the threads of whoever ran last to stop spinning.
PAUSE_SECONDS = 0.15


class Lamina:
    """A bench_models process with one network loaded."""

    def __init__(self, arguments: list[str | Path]) -> None:
        self.process = subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.device = self.read_line()

    def read_line(self) -> str:
        assert self.process.stdout
        return str(self.process.stdout.readline().strip()) or sys.exit("bench_models has stopped")

    def seconds(self, runs: int) -> float:
        print(runs, file=self.process.stdin, flush=True)
        return float(self.read_line())

    def finish(self) -> dict[str, float]:
        """Returns the seconds of each step."""
        steps = (line.split(maxsplit=1) for line in self.process.communicate()[0].splitlines())
        return {name: float(seconds) for seconds, name in steps}


def measure(work: "Workload", precision: str, program: Path, rounds: int, machine: dict[str, str]) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        given, result = Path(folder, "input"), Path(folder, "result")
        work.save_input(given)
        lamina = Lamina([program, work.device, work.network, precision, work.model, given, result])
        work.check(result, precision)
    machine[work.device] = lamina.device
    runs = max(1, round(ROUND_SECONDS / work.peer_seconds(1)))
    ours: list[float] = []
    theirs: list[float] = []
    for number in range(rounds):
        sides = [(ours, lamina.seconds), (theirs, work.peer_seconds)]
        for times, seconds in reversed(sides) if number % 2 else sides:
            time.sleep(PAUSE_SECONDS)
            times.append(seconds(runs))
    steps = ", ".join(f"{name} {1e6 * seconds:.0f}" for name, seconds in lamina.finish().items())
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--json", type=Path, required=True)
    parser.add_argument("--filter", default="", help="only the rows whose name matches")
    parser.add_argument("--quick", action="store_true", help="fewer rounds")
    parser.add_argument("--model", help="a folder with MiniLM; by default it is downloaded")
    options = parser.parse_args()
    if missing := [name for name in NEEDED if not importlib.util.find_spec(name)]:
        sys.exit(f"bench: the peers need these Python packages: pip install {' '.join(missing)}")
    # OpenMP would bind this thread to one core, and ONNX Runtime's threads would inherit that.
    os.environ["OMP_PROC_BIND"] = "false"
    examples = Path(__file__).resolve().parents[2] / "examples"
    sys.path += [str(examples / "lenet"), str(examples / "sentence_embeddings")]
    from peer_models import peer_versions, workloads

    results = Results(peer_versions(), [])
    for name, offered, make in workloads(options.model):
        precisions = [each for each in offered if re.search(options.filter, f"{name}, {each}")]
        if precisions:
            work = make(name)
            program, rounds = options.build / "bin/bench_models", 5 if options.quick else 15
            results.rows += [measure(work, each, program, rounds, results.machine) for each in precisions]
    results.save(options.json)


if __name__ == "__main__":
    main()
