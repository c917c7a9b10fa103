"""Lamina's side of a comparison, as a process that answers orders."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

# Long enough for the threads of whoever ran last to stop spinning.
PAUSE_SECONDS = 0.15


class Served:
    """A program with one network loaded. It names its device, and then answers each line with a number."""

    def __init__(self, arguments: list[str | Path]) -> None:
        self.name = Path(arguments[0]).name
        self.process = subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.device = self.read_line()

    def read_line(self) -> str:
        assert self.process.stdout
        return str(self.process.stdout.readline().strip()) or sys.exit(f"{self.name} has stopped")

    def ask(self, order: object) -> float:
        print(order, file=self.process.stdin, flush=True)
        return float(self.read_line())

    def finish(self) -> list[str]:
        """Returns the lines with the seconds of each step."""
        return str(self.process.communicate()[0]).splitlines()


def alternately(timers: dict[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in timers}
    for number in range(rounds):
        for name in reversed(timers) if number % 2 else timers:
            time.sleep(PAUSE_SECONDS)
            times[name].append(timers[name]())
    return times
