"""Checks that includes run one way between the library's folders. usage: check_includes.py HEADER...

A header may include those of its own folder and of the folders before it. An emitter may include all of
include/lamina, and nothing of another emitter.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

COMPILER = ["support", "ir", "views", "expr", "analysis", "plan", "call", "lamina.hpp"]
CORE = [*COMPILER, "formats.hpp", "layers", "layers.hpp"]
EMITTERS = {
    "kokkos": ["simd", "evaluator", "threads", "microkernels", "tiles", "patterns", "runtime"],
    "opencl": ["target", "print", "tiles", "patterns", "export", "source.hpp", "runtime"],
}
INCLUDE = re.compile(r"^#include <lamina/(.*)>", re.MULTILINE)


def chains() -> Iterator[list[str]]:
    for emitter, folders in EMITTERS.items():
        headers = ["evaluate.hpp", "kokkos.hpp"] if emitter == "kokkos" else [f"{emitter}.hpp"]
        yield [*CORE, *(f"{emitter}/{folder}" for folder in folders), *headers]
    yield [*CORE, "device", "device.hpp"]
    yield [*CORE, "reference", "reference.hpp", "check.hpp"]


def level_in(chain: list[str], header: str) -> int | None:
    levels = (level for level, name in enumerate(chain) if header == name or header.startswith(f"{name}/"))
    return next(levels, None)


def problems(path: Path) -> Iterator[str]:
    header = path.as_posix().partition("/lamina/")[2]
    for chain in chains():
        if (own := level_in(chain, header)) is None:
            continue
        for included in INCLUDE.findall(path.read_text(encoding="utf-8")):
            level = level_in(chain, included)
            if level is None or level > own:
                yield f"{path}: {chain[own]} may not include {included}"
        return
    yield f"{path}: its folder has no place in the order of .ci/check_includes.py"


def main() -> None:
    found = [problem for name in sys.argv[1:] for problem in problems(Path(name))]
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
