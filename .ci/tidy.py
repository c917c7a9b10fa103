"""Runs clang-tidy on the tracked C++ files. usage: tidy.py BUILD_FOLDER [FILE_OR_FOLDER...]

Most of clang-tidy's time goes on Kokkos, GoogleTest and the standard library, once for each file. So this
joins files into a few translation units, in a copy of the tree where their private names are kept apart.
Files that still clash are checked in smaller groups, which only takes longer.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path.cwd()
# No -Wshadow: joined files shadow each other, and the compilers check the real ones.
FLAGS = "-std=c++20 -march=native -fopenmp -Wall -Wextra -Wpedantic"
FILES_IN_A_UNIT = 14


def output_of(*command: str) -> list[str]:
    return subprocess.check_output(command, text=True).split()


def preprocessor_flags(build: Path) -> dict[str, list[str]]:
    """The include folders and macros of each file that the build compiles."""
    flags: dict[str, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        chosen = [word for word in words if word.startswith(("-I", "-isystem", "-D")) and word != "-DNDEBUG"]
        source = Path(entry["file"])
        # A unity build's command is for a generated file, which includes the real ones.
        parts = re.findall(r'#include "(.*)"', source.read_text()) if source.parent.name == "Unity" else []
        for part in parts or [source]:
            flags.setdefault(os.path.relpath(part), chosen)
    return flags


def with_private_names(source: str, unit: str) -> str:
    opening = f"namespace {unit} {{}} using namespace {unit}; namespace {unit} {{  // NOLINT"
    source = re.sub(r"^namespace \{$", opening, source, flags=re.MULTILINE)
    source = source.replace("LLVMFuzzerTestOneInput", f"LLVMFuzzerTestOneInput_{unit}")
    return re.sub(r"^int main\(", f"int main_{unit}(", source, flags=re.MULTILINE)


def group(sources: list[str]) -> list[list[str]]:
    areas = defaultdict(list)
    for name in sources:
        # A macro that is set before the includes, or a replaced allocator, would spill into the other files.
        alone = re.search(r"\A(//.*\n|\n)*#define|int posix_memalign\(", Path(name).read_text())
        # Different folders of benchmarks and tests give their layers the same names.
        area = Path(name).parts[: 1 if name.startswith("examples/") else 2]
        areas[name if alone else "/".join(area)].append(name)
    groups = []
    for names in areas.values():
        count = -(-len(names) // FILES_IN_A_UNIT)
        groups += [
            names[part * len(names) // count : (part + 1) * len(names) // count] for part in range(count)
        ]
    return sorted(groups, key=len, reverse=True)


def check(names: list[str], copy: Path, flags: dict[str, list[str]]) -> bool:
    unit = copy / (names[0].replace("/", "_") + ".joined.cpp")
    unit.write_text("".join(f'#include "{name}"\n' for name in names))
    folders = [flag for each in flags.values() for flag in each if not flag.startswith("-D")]
    own = [flag for name in names for flag in flags.get(name, [])]
    # The copy comes first, and the checkout serves for what the build generated.
    copied = [flag.replace(f"-I{ROOT}", f"-I{copy}") for flag in own + folders]
    arguments = [*FLAGS.split(), *dict.fromkeys(copied + folders), *output_of("mpicxx", "--showme:compile")]
    # What was main() may now lack a return. The compilers still check that in the real files.
    arguments += ["-Wno-return-type", "-DOMPI_SKIP_MPICXX"]
    start = time.monotonic()
    done = subprocess.run(
        ["clang-tidy-19", "--quiet", unit, "--", *arguments], capture_output=True, text=True
    )
    report = done.stdout.replace(f"{copy}/", "")
    clash = len(names) > 1 and "clang-diagnostic-error" in report
    print(f"{time.monotonic() - start:4.0f} s  {len(names)} files from {names[0]}", flush=True)
    if clash:
        print("        splitting them, after", report.partition("\n")[0], flush=True)
        middle = len(names) // 2
        return check(names[:middle], copy, flags) & check(names[middle:], copy, flags)
    if done.returncode != 0:
        print(report or f"{done.stderr}clang-tidy ended with status {done.returncode}", flush=True)
    return done.returncode == 0


def main() -> None:
    flags = preprocessor_flags(Path(sys.argv[1]))
    listing = ("git", "ls-files", "--cached", "--others", "--exclude-standard")
    sources = [name for name in output_of(*listing, *sys.argv[2:]) if name.endswith(".cpp")]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        copy = Path(folder)
        for number, name in enumerate(output_of(*listing)):
            content = Path(name).read_bytes()
            if name in sources:
                content = with_private_names(content.decode(), f"unit_{number}").encode()
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(content)
        passed = list(pool.map(lambda names: check(names, copy, flags), group(sources)))
    sys.exit(not (passed and all(passed)))


if __name__ == "__main__":
    main()
