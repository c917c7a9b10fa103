"""Draws the headline rows of a benchmark's JSON file as bars. Needs Matplotlib."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
from results import Results

AHEAD, BEHIND = "#2a7ab9", "#d9822b"


def draw(results: Results, title: str, path: Path) -> None:
    rows = [(row, row.ratio) for row in reversed(results.rows) if row.headline and row.ratio is not None]
    ratios = [ratio for _, ratio in rows]
    # Text stays text, and the same figures give the same file.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "lamina", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8, 1.2 + 0.27 * len(rows)), layout="constrained")
    axes.barh(
        [row.name for row, _ in rows],
        [ratio - 1 for ratio in ratios],
        left=1,
        color=[AHEAD if ratio >= 1 else BEHIND for ratio in ratios],
    )
    for position, (row, ratio) in enumerate(rows):
        axes.text(max(ratio, 1) * 1.03, position, f"{ratio:.2f}× {row.best_peer}", va="center")
    axes.set_xscale("log")
    ticks = [0.25, 0.5, 1, 2, 4, 8, 16, 32]
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.minorticks_off()
    axes.set_xlim(min(0.7, min(ratios) * 0.9), max(ratios) * 2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.margins(y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Lamina's speed over the best peer's")
    axes.set_title(title, loc="left")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("image", type=Path, help="an .svg or .png file")
    parser.add_argument("--title", help="by default, the first fact about the machine")
    options = parser.parse_args()
    results = Results.load(options.json)
    draw(results, options.title or next(iter(results.machine.values())), options.image)


if __name__ == "__main__":
    main()
