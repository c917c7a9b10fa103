"""Draws the headline rows of a benchmark's JSON file as bars. Needs Matplotlib."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
from results import Results

AHEAD, BEHIND = "#2a7ab9", "#d9822b"


def draw(machines: dict[str, Results], path: Path) -> None:
    """A panel for each machine, under its title. The first one's rows set the order."""
    charted = [
        {
            row.name: (row.ratio, row.best_peer)
            for row in results.rows
            if row.headline and row.ratio is not None
        }
        for results in machines.values()
    ]
    names = list(reversed(charted[0]))
    ratios = [ratio for rows in charted for ratio, _ in rows.values()]
    alone = len(machines) == 1
    # Text stays text, and the same figures give the same file.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "lamina", "font.size": 9})
    size = (8 if alone else 2.5 + 2.6 * len(machines), 1.2 + 0.27 * len(names))
    figure, panels = plt.subplots(
        1, len(machines), figsize=size, layout="constrained", sharey=True, squeeze=False
    )
    for axes, title, rows in zip(panels[0], machines, charted, strict=True):
        for position, name in enumerate(names):
            if name in rows:
                ratio, peer = rows[name]
                axes.barh(position, ratio - 1, left=1, color=AHEAD if ratio >= 1 else BEHIND)
                axes.text(
                    max(ratio, 1) * 1.03, position, f"{ratio:.2f}× {peer if alone else ''}", va="center"
                )
        axes.set_yticks(range(len(names)), names)
        axes.set_xscale("log")
        ticks = [2.0**power for power in range(-4, 6, 1 if alone else 2)]
        axes.set_xticks(ticks, [f"{tick:.2g}×" for tick in ticks])
        axes.minorticks_off()
        axes.set_xlim(min(0.7, min(ratios) * 0.9), max(ratios) * (2 if alone else 3))
        axes.axvline(1, color="black", linewidth=0.8)
        axes.margins(y=0.01)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_title(title, loc="left")
    figure.supxlabel("Lamina's speed over the best peer's", fontsize=9)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("image", type=Path, help="an .svg or .png file")
    parser.add_argument("--title", help="by default, the first fact about the machine")
    options = parser.parse_args()
    results = Results.load(options.json)
    draw({options.title or results.title: results}, options.image)


if __name__ == "__main__":
    main()
