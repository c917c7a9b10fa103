"""Compiles the stock layers to the assembly of AMD's and Intel's GPUs, and runs nothing.

Fails if a kernel keeps anything in scratch memory, or if a product of bytes has no dot instruction.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

INTEL_COMPILER = Path(__file__).resolve().parents[1] / ".deps/intel-gpu/usr"
AMD_LIBRARIES = "/usr/lib/x86_64-linux-gnu/amdgcn/bitcode"
CHIPS_WITHOUT_DOTS = {"gfx803", "gfx900", "gfx1010", "skl", "icllp"}


@dataclass
class Assembly:
    """Totals over a program's kernels."""

    instructions: int
    dots: int
    scratch_bytes: int
    spilled_scalars: int = 0  # AMD keeps these in the lanes of a vector register.


def output_of(*command: str | Path, environment: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, env=os.environ | (environment or {}), capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"failed: {' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


def numbers(pattern: str, text: str) -> list[int]:
    """Stops if there are none, so that a report of another form cannot pass for a clean one."""
    found = [int(number) for number in re.findall(pattern, text)]
    if not found:
        sys.exit(f"the compiler's report has no {pattern}")
    return found


def compile_for_amd(source: Path, options: str, chip: str) -> Assembly:
    target = ["--target=amdgcn-amd-amdhsa", f"-mcpu={chip}", f"--rocm-device-lib-path={AMD_LIBRARIES}"]
    text = output_of("clang-19", "-cl-std=CL1.2", *options.split(), *target, "-O3", "-S", "-o-", source)
    return Assembly(
        instructions=len(re.findall(r"^\t[a-z]+_\w+", text, re.MULTILINE)),
        dots=text.count("\tv_dot4"),
        scratch_bytes=sum(numbers(r"\.private_segment_fixed_size: +(\d+)", text)),
        spilled_scalars=sum(numbers(r"\.sgpr_spill_count: +(\d+)", text)),
    )


def compile_for_intel(source: Path, options: str, chip: str) -> Assembly:
    folder = source.parent
    output_of(
        INTEL_COMPILER / "bin/ocloc",
        *("-file", source, "-device", chip, "-options", options, "--format", "zebin", "-out_dir", folder),
        environment={
            "LD_LIBRARY_PATH": str(INTEL_COMPILER / "lib/x86_64-linux-gnu"),
            "IGC_ShaderDumpEnable": "1",
            "IGC_DumpToCustomDir": str(folder),
        },
    )
    # The binary describes its kernels in YAML. A buffer for each thread holds spills or private arrays.
    report = next(folder.glob("*.bin")).read_text(encoding="latin-1")
    buffers = re.findall(r"usage: +(?:private_space|spill_fill_space|single_space)\s+size: +(\d+)", report)
    if not buffers and "per_thread_memory_buffers" in report:
        sys.exit("the compiler's report has a buffer of an unknown kind")
    # The compiler dumps each width that it tries, and again under a longer name if it starts anew.
    dumps = {}
    for path in sorted(folder.glob("*.asm"), key=lambda path: len(path.name)):
        dump = path.read_text()
        dumps[dump.split()[1], numbers(r"_simd(\d+)_", path.name)[0]] = dump
    kernels = re.findall(
        r"- name: +(lamina_\w+).*?simd_size: +(\d+)", report.partition("kernels_misc")[0], re.S
    )
    text = "".join(dumps[name, int(width)] for name, width in kernels)
    return Assembly(
        instructions=sum(numbers(r"//\.instCount (\d+)", text)),
        dots=len(re.findall(r"\bdp4a ", text)),
        scratch_bytes=sum(map(int, buffers)),
    )


def stock_layers(emit: Path) -> Iterator[list[str]]:
    for line in output_of(emit, "--list").splitlines():
        layer, types = re.split(r"\s+", line.replace(", ", ","))[:2]
        for element in types.split(","):
            yield [layer, "--type", element]


def multiplies_bytes(source: str) -> bool:
    """Goes by the layer's formula and arguments in the heading, not by the kernel that was chosen."""
    heading = source.partition("\n\n")[0]
    return "sum(" in heading and len(re.findall(r"// input +\w+: u?int8,", heading)) >= 2


def check(emit: Path, chip: str, case: list[str]) -> bool:
    is_amd = chip.startswith("gfx")
    if not is_amd and "double" in case:
        return True  # The description of Intel's GPUs has none.
    text = output_of(emit, *case, *([] if "--device" in case else ["--device", "amd" if is_amd else "intel"]))
    options = "".join(re.findall(r"^// Build with (.*)", text, re.MULTILINE))
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "layer.cl"
        source.write_text(text)
        found = (compile_for_amd if is_amd else compile_for_intel)(source, options, chip)
    faults = []
    if found.scratch_bytes > 0:
        faults.append(f"{found.scratch_bytes} bytes of scratch memory")
    if found.spilled_scalars > 0:
        faults.append(f"{found.spilled_scalars} spilled scalar registers")
    if found.dots == 0 and multiplies_bytes(text) and chip not in CHIPS_WITHOUT_DOTS:
        faults.append("no dot instruction")
    verdict = f"  FAILED: {', '.join(faults)}" if faults else ""
    counts = f"{found.instructions:6} instructions{found.dots:5} dots"
    print(f"{chip:8}{counts}  {' '.join(case)}{verdict}", flush=True)
    return not faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("emit", type=Path, help="the program lamina-emit")
    parser.add_argument("chips", help="clang's or ocloc's names, like gfx1030,dg2")
    parser.add_argument("cases", nargs="*", help='like "dense --shape 1x64x64"; by default all layers')
    given = parser.parse_args()
    cases = [case.split() for case in given.cases] or list(stock_layers(given.emit))
    passed = [check(given.emit, chip, case) for chip in given.chips.split(",") for case in cases]
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
