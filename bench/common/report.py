"""Prints a benchmark's JSON file as a table. The last line says how many targets were missed."""

import argparse
import sys
from pathlib import Path

from results import LEAST_EXCUSED_RATIO, Check, Results, Row

VERDICTS = {True: "met", False: "MISSED", None: ""}
TEXT_COLUMNS = ("Workload", "Figure", "Family", "Inputs")


def row_cells(row: Row, wide: bool) -> dict[str, str]:
    targets = [] if row.target is None else [f"{row.target:g}×"]
    if row.target_share is not None and (row.target is None or row.target > LEAST_EXCUSED_RATIO):
        targets.append(f"{row.target_share:.0%} at {LEAST_EXCUSED_RATIO:g}×")
    peers = [peer for peer in row.peers_us if wide or peer == row.best_peer]
    cells = {
        "Workload": f"{row.name} ({row.note})" if row.note else row.name,
        "Family": row.family if wide or not row.headline else "",
        "Lamina, µs": microseconds(row.time_us),
        "Peers, µs" if wide else "Best peer, µs": ", ".join(
            f"{peer} {microseconds(row.peers_us[peer])}" for peer in peers
        ),
        "Ratio": "" if row.ratio is None else f"{row.ratio:.2f}×",
        "Share": "" if row.share is None else f"{row.share:.0%} of {row.limit}",
        "Target": " or ".join(targets),
        "": VERDICTS[row.met],
    }
    if wide:
        cells |= {
            "Scratch, bytes": "" if row.scratch_bytes is None else str(row.scratch_bytes),
            "Inputs": row.shapes,
        }
    return cells


def row_table(rows: list[Row], markdown: bool, wide: bool) -> str:
    cells = [row_cells(row, wide) for row in rows]
    headings = [heading for heading in cells[0] if any(each[heading] for each in cells)]
    return table([headings, *([each[heading] for heading in headings] for each in cells)], markdown)


def check_cells(check: Check) -> list[str]:
    target = ""
    if check.at_least is not None:
        target = f"≥ {check.at_least:.3g}"
    elif check.at_most is not None:
        target = f"≤ {check.at_most:.3g}"
    # One more digit where rounding would hide which side of its target the figure is on.
    digits = 4 if float(f"{check.value:.3g}") in (check.at_least, check.at_most) else 3
    return [check.name, f"{check.value:.{digits}g} {check.unit}".strip(), target, VERDICTS[check.met]]


def microseconds(time: float) -> str:
    return f"{time:.0f}" if time >= 100 else f"{time:.3g}"


def table(lines: list[list[str]], markdown: bool) -> str:
    if markdown:
        rule = ["---" if heading in TEXT_COLUMNS else "--:" for heading in lines[0]]
        return "\n".join(f"| {' | '.join(line)} |" for line in [lines[0], rule, *lines[1:]])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligners = [str.ljust if heading in TEXT_COLUMNS else str.rjust for heading in lines[0]]
    return "\n".join(
        "  ".join(
            align(cell, width) for align, cell, width in zip(aligners, line, widths, strict=True)
        ).rstrip()
        for line in lines
    )


def report(results: Results, markdown: bool = False, wide: bool = False) -> str:
    parts = ["\n".join(f"{'- ' if markdown else ''}{key}: {value}" for key, value in results.machine.items())]
    for headline in (True, False):
        if rows := [row for row in results.rows if row.headline == headline]:
            parts.append(row_table(rows, markdown, wide))
    if results.checks:
        parts.append(
            table([["Figure", "Measured", "Target", ""], *map(check_cells, results.checks)], markdown)
        )
    parts.append(f"{results.verdicts.count(False)} of {len(results.verdicts)} rows are under their target")
    return "\n\n".join(parts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("--check", action="store_true", help="exit with 1 if a target is missed")
    parser.add_argument("--markdown", action="store_true")
    parser.add_argument("--wide", action="store_true", help="every peer, the scratch memory and the shapes")
    options = parser.parse_args()
    results = Results.load(options.json)
    print(report(results, options.markdown, options.wide))
    return 1 if options.check and not all(results.verdicts) else 0


if __name__ == "__main__":
    sys.exit(main())
