"""Measures what Lamina adds to the time that a file takes to compile."""

import json
import resource
import shlex
import subprocess
from pathlib import Path

from results import Check

SOURCE = Path(__file__).with_name("compiled_layers.cpp")
REPEATS = 7


def compiler_command(build: Path) -> list[str]:
    """The command that CMake compiles the sample file with, less its output."""
    entries = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    words = shlex.split(next(entry["command"] for entry in entries if entry["file"].endswith(SOURCE.name)))
    return [*words[: words.index("-o")], "-o", "/dev/null", "-c", str(SOURCE)]


def processor_seconds(command: list[str]) -> float:
    def so_far() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = so_far()
    subprocess.run(command, check=True)
    return so_far() - start


def compile_time_checks(build: Path) -> list[Check]:
    command = compiler_command(build)
    variants = {"kokkos": 0, "row": 1, "rows": 1 | 2, "row and dense": 1 | 4, "dense": 4, "both dense": 4 | 8}
    seconds = dict.fromkeys(variants, float("inf"))
    for _ in range(REPEATS):
        for name, layers in variants.items():
            seconds[name] = min(seconds[name], processor_seconds([*command, f"-DLAYERS={layers}"]))
    steps = [
        ("a file with softmax, over Kokkos alone", "row", "kokkos", 2),
        ("normalize as a further layer", "rows", "row", 1),
        ("dense as a further layer", "row and dense", "row", 3),
        ("conv2d after dense", "both dense", "dense", 3),
        ("a file with dense, over Kokkos alone", "dense", "kokkos", 2),
    ]
    return [
        Check(f"compiling {label}", seconds[more] - seconds[fewer], "s", at_most=most)
        for label, more, fewer, most in steps
    ]
