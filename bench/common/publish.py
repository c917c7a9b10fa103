"""Rewrites the marked tables and charts of a Markdown page from the files in bench/results. Needs Matplotlib.

A table lies between `<!-- results: FILES -->` and `<!-- end of results -->`, and a chart is the image after
`<!-- chart: FILES -->`. FILES is one name without its `.json`, or machines to set side by side, as in
`H100=field-h100; Xeon=field-xeon`.
"""

import argparse
import re
from pathlib import Path

from chart import draw
from report import report, table
from results import Results, Row

BENCH = Path(__file__).resolve().parent.parent
TABLE = re.compile(r"(<!-- results: (.*?) -->\n).*?(<!-- end of results -->)", re.DOTALL)
CHART = re.compile(r"<!-- chart: (.*) -->\n!\[.*\]\((.*)\)")


def load(files: str) -> dict[str, Results]:
    machines = {}
    for entry in files.split("; "):
        label, _, name = entry.rpartition("=")
        results = Results.load(BENCH / "results" / f"{name}.json")
        machines[label or results.title] = results
    return machines


def ratio_cells(row: Row | None) -> list[str]:
    if row is None or row.ratio is None:
        return ["", ""]
    ratio = f"{row.ratio:.2f}×"
    return [f"**{ratio}**" if row.met is False else ratio, f"{row.target:g}×" if row.target else ""]


def side_by_side(machines: dict[str, Results]) -> str:
    """The machine with the most rows sets their order."""
    named = [{row.name: row for row in results.rows} for results in machines.values()]
    fullest = max(named, key=len)
    main = [name for name, row in fullest.items() if row.headline]
    main_lines = [["Workload", *(heading for label in machines for heading in (label, "Target"))]]
    main_lines += [[name, *(cell for rows in named for cell in ratio_cells(rows.get(name)))] for name in main]
    main_lines.append([f"geometric mean of all {len(main)}"])
    for results, rows in zip(machines.values(), named, strict=True):
        main_lines[-1] += [f"{results.geometric_mean():.2f}×" if rows.keys() >= set(main) else "", ""]
    relative_lines = [["Workload", "Family", *machines]] + [
        [name, row.family, *(ratio_cells(rows.get(name))[0] for rows in named)]
        for name, row in fullest.items()
        if not row.headline
    ]
    parts = [
        "\n".join(f"- {label}: {'; '.join(results.machine.values())}" for label, results in machines.items()),
        "A ratio in bold is under its target, and an empty cell was not measured.",
        table(main_lines, markdown=True),
    ]
    if relative_lines[1:]:
        parts += ["The relatives:", table(relative_lines, markdown=True)]
    return "\n\n".join(parts)


def tables(marked: re.Match[str]) -> str:
    machines = load(marked[2])
    only, *others = machines.values()
    return f"{marked[1]}{side_by_side(machines) if others else report(only, markdown=True)}\n{marked[3]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path, nargs="?", default=BENCH.parent / "docs" / "performance.md")
    page = parser.parse_args().page
    text = page.read_text(encoding="utf-8")
    page.write_text(TABLE.sub(tables, text), encoding="utf-8")
    for files, image in CHART.findall(text):
        draw(load(files), page.parent / image)


if __name__ == "__main__":
    main()
