"""Runs the stored export and today's, each from the release's C program and from today's.

usage: export_test.py EXPORTER RUNNER...
"""

import json
import math
import subprocess
import sys
import tempfile
import unittest
from array import array
from pathlib import Path
from typing import Any

EXPORTER, *RUNNERS = sys.argv[1:]
STORED = Path(__file__).with_name("centred_scores")
ROWS, DEPTH, OUTPUTS = 3, 20, 8
# Small multiples of a power of two, so that every order of summing gives the same floats.
X = array("f", ((k * k % 23 - 11) / 8 for k in range(ROWS * DEPTH)))
WEIGHTS = array("b", (k * k * 7 % 251 - 125 for k in range(OUTPUTS * DEPTH)))


def plain_loops(gain: float, ceiling: float, first: int) -> tuple[list[float], list[int]]:
    y, best = [], []
    for b in range(ROWS):
        scores = [
            sum(X[b * DEPTH + i] * WEIGHTS[o * DEPTH + i] for i in range(DEPTH)) for o in range(OUTPUTS)
        ]
        y += [min(gain * (score - sum(scores) / OUTPUTS), ceiling) for score in scores]
        best.append(first + scores.index(max(scores)))
    return y, best


def description_at(prefix: Path) -> Any:  # noqa: ANN401
    return json.loads(prefix.with_suffix(".json").read_text())


class ExportTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.fresh = self.folder / "fresh"
        subprocess.run([EXPORTER, self.fresh], check=True)

    def check_results(self, prefix: Path, gain: float, ceiling: float, first: int) -> None:
        for runner in RUNNERS:
            with self.subTest(runner=runner), tempfile.TemporaryDirectory() as name:
                files = {tensor: Path(name, tensor) for tensor in ("x", "weights", "y", "best")}
                files["x"].write_bytes(X.tobytes())
                files["weights"].write_bytes(WEIGHTS.tobytes())
                subprocess.run(
                    [runner, prefix, *(f"{key}={path}" for key, path in files.items())], check=True
                )
                y, best = plain_loops(gain, ceiling, first)
                for found, expected in zip(array("f", files["y"].read_bytes()), y, strict=True):
                    self.assertAlmostEqual(found, expected, delta=1e-3)
                self.assertEqual(list(array("i", files["best"].read_bytes())), best)

    def test_the_stored_pair_runs(self) -> None:
        self.check_results(STORED, 0.5, math.inf, 100)

    def test_a_fresh_pair_runs(self) -> None:
        self.check_results(self.fresh, 0.5, math.inf, 100)

    def test_the_scalars_of_a_fresh_pair_can_be_replaced(self) -> None:
        description = description_at(self.fresh)
        replacements = {"gain": 2, "ceiling": 50, "first": -7}
        exported = set()
        for kernel in description["kernels"]:
            for argument in kernel["arguments"]:
                if "scalar" in argument:
                    exported.add((argument["scalar"], argument["type"], argument["value"]))
                    argument["value"] = replacements[argument["scalar"]]
        self.assertEqual(
            exported, {("gain", "float", 0.5), ("ceiling", "float", "inf"), ("first", "int", 100)}
        )
        self.fresh.with_suffix(".json").write_text(json.dumps(description))
        self.check_results(self.fresh, 2, 50, -7)

    def test_a_fresh_pair_describes_the_layer_as_the_stored_one_does(self) -> None:
        """The runners read every other field. Fields may be added, and kernels and scratch may change."""
        stored, fresh = description_at(STORED), description_at(self.fresh)
        for field in ("format", "layer", "device"):
            self.assertEqual(fresh[field], stored[field])
        old, new = (
            {buffer["name"]: buffer for buffer in each["buffers"] if buffer["role"] != "scratch"}
            for each in (stored, fresh)
        )
        self.assertEqual(new.keys(), old.keys())
        for name, buffer in old.items():
            self.assertEqual({field: new[name][field] for field in buffer}, buffer)
        self.assertTrue(all(isinstance(buffer["name"], str) for buffer in fresh["buffers"]))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
