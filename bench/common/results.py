"""What a benchmark run measured, and whether it meets its targets."""

import json
import statistics
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

# A share of a limit excuses no row that is further behind its peer than this.
LEAST_EXCUSED_RATIO = 0.95
FAILURES_OF = "failures of "


def reaches(value: float | None, goal: float | None) -> bool:
    return value is not None and goal is not None and value >= goal


@dataclass
class Row:
    """One workload. It meets its target by its ratio, or by its share if it also keeps up with its peer."""

    name: str
    time_us: float
    peers_us: dict[str, float] = field(default_factory=dict)
    ratio: float | None = None  # The best peer's time over Lamina's.
    limit: str | None = None  # What bounds the workload, such as "copy".
    share: float | None = None  # Of that limit, 1.0 being all of it.
    target: float | None = None
    target_share: float | None = None
    headline: bool = True  # Counts towards the geometric mean, and is drawn in the chart.
    note: str = ""
    family: str = ""
    shapes: str = ""
    scratch_bytes: int | None = None

    @property
    def best_peer(self) -> str | None:
        return min(self.peers_us, key=lambda peer: self.peers_us[peer], default=None)

    @property
    def met(self) -> bool | None:
        """None where the row has no target."""
        if self.target is None and self.target_share is None:
            return None
        if reaches(self.ratio, self.target):
            return True
        return reaches(self.share, self.target_share) and reaches(self.ratio, LEAST_EXCUSED_RATIO)


@dataclass
class Check:
    """A figure that is not a comparison with a peer."""

    name: str
    value: float
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool | None:
        if self.at_least is not None:
            return self.value >= self.at_least
        return None if self.at_most is None else self.value <= self.at_most


def failure(row: str, problem: Exception) -> Check:
    """Reports a row that gave a wrong result or none, and stands for it in the results."""
    print(f"bench: {row} FAILED: {problem}", file=sys.stderr)
    return Check(FAILURES_OF + row, 1, at_most=0)


@dataclass
class Results:
    machine: dict[str, str]
    rows: list[Row]
    checks: list[Check] = field(default_factory=list)

    @property
    def title(self) -> str:
        return next(iter(self.machine.values()))

    @property
    def verdicts(self) -> list[bool]:
        """Whether each row and check that has a target meets it."""
        met = [row.met for row in self.rows] + [check.met for check in self.checks]
        return [each for each in met if each is not None]

    def geometric_mean(self) -> float | None:
        ratios = [row.ratio for row in self.rows if row.headline and row.ratio is not None]
        return statistics.geometric_mean(ratios) if ratios else None

    def exit_if_failed(self) -> None:
        if count := sum(check.name.startswith(FAILURES_OF) for check in self.checks):
            sys.exit(f"bench: {count} of the rows failed")

    def save(self, path: Path) -> None:
        rounded = json.loads(json.dumps(asdict(self)), parse_float=lambda text: float(f"{float(text):.4g}"))
        path.write_text(json.dumps(rounded, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")

    @staticmethod
    def load(path: Path) -> "Results":
        data = json.loads(path.read_text(encoding="utf-8"))
        return Results(
            data["machine"],
            [Row(**row) for row in data["rows"]],
            [Check(**check) for check in data["checks"]],
        )
