"""Prints a benchmark's JSON file as a table. The last line says how many targets were missed."""

import argparse
import sys
from pathlib import Path

from results import Check, Results, Row

VERDICTS = {True: "met", False: "MISSED", None: ""}


def row_cells(row: Row) -> list[str]:
    peer = row.best_peer
    targets = [] if row.target is None else [f"{row.target:g}×"]
    if row.target_share is not None:
        targets.append(f"{row.target_share:.0%}")
    return [
        f"{row.name} ({row.note})" if row.note else row.name,
        microseconds(row.time_us),
        "" if peer is None else f"{peer} {microseconds(row.peers_us[peer])}",
        "" if row.ratio is None else f"{row.ratio:.2f}×",
        "" if row.share is None else f"{row.share:.0%} of {row.limit}",
        " or ".join(targets),
        VERDICTS[row.met],
    ]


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
        rule = ["---"] + ["--:"] * (len(lines[0]) - 1)
        return "\n".join(f"| {' | '.join(line)} |" for line in [lines[0], rule, *lines[1:]])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
        for line in lines
    )


def print_report(results: Results, markdown: bool = False) -> int:
    """Returns the number of missed targets."""
    print("\n".join(f"{'- ' if markdown else ''}{key}: {value}" for key, value in results.machine.items()))
    if results.rows:
        heading = ["Workload", "Lamina, µs", "Best peer, µs", "Ratio", "Share", "Target", ""]
        print("\n" + table([heading, *map(row_cells, results.rows)], markdown))
    if results.checks:
        print(
            "\n" + table([["Figure", "Measured", "Target", ""], *map(check_cells, results.checks)], markdown)
        )
    verdicts = [row.met for row in results.rows] + [check.met for check in results.checks]
    missed = verdicts.count(False)
    print(f"\n{missed} of {missed + verdicts.count(True)} rows are under their target")
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("--check", action="store_true", help="exit with 1 if a target is missed")
    parser.add_argument("--markdown", action="store_true")
    options = parser.parse_args()
    missed = print_report(Results.load(options.json), options.markdown)
    return 1 if options.check and missed else 0


if __name__ == "__main__":
    sys.exit(main())
