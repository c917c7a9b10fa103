"""Checks Markdown files: each C++ block is copied from a source file, and each relative link resolves.

The line before a C++ block names its file, as in `<!-- from: examples/lenet/layers.hpp -->`.
The block's lines must occur there consecutively, whatever their indentation.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

BLOCK = re.compile(
    r"^(?: *<!-- from: (?P<source>\S+) -->\n)? *```(?P<language>\S*)\n(?P<code>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)
LINK = re.compile(r"\]\((?![a-z]+:)([^)#\s]+)[^)]*\)")


def unindented(text: str) -> str:
    return "".join(f"\n{line.strip()}" for line in text.splitlines()) + "\n"


def problems(page: Path) -> Iterator[str]:
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start()) + 1
        source = block["source"]
        if source is None:
            if block["language"] in ("cpp", "c++"):
                yield f"{page}:{line}: a C++ block needs a line <!-- from: FILE --> before it"
        elif not Path(source).is_file():
            yield f"{page}:{line}: {source} does not exist"
        elif unindented(block["code"]) not in unindented(Path(source).read_text(encoding="utf-8")):
            yield f"{page}:{line}: these lines are not in {source}"
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", text))
    for target in LINK.findall(prose):
        if not (page.parent / target).exists():
            yield f"{page}: the link to {target} leads nowhere"


def main() -> None:
    found = [problem for name in sys.argv[1:] for problem in problems(Path(name))]
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
