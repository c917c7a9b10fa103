"""Runs exported layers from the plain C program, and compares them with plain loops."""

import json
import math
import random
import subprocess
import sys
import tempfile
import unittest
from array import array
from pathlib import Path

EMIT, RUN_EXPORTED, EXPORT_GROUPED = sys.argv[1:4]


def run_exported(prefix: Path, inputs: dict[str, bytes]) -> bytes:
    """The bytes of y."""
    for tensor, contents in inputs.items():
        (prefix.parent / tensor).write_bytes(contents)
    files = [f"{tensor}={prefix.parent / tensor}" for tensor in [*inputs, "y"]]
    subprocess.run([RUN_EXPORTED, prefix, *files], check=True)
    return (prefix.parent / "y").read_bytes()


def run(layer: str, shape: str, inputs: dict[str, bytes]) -> tuple[bytes, int]:
    """The bytes of a stock layer's y, and the number of kernels."""
    with tempfile.TemporaryDirectory() as name:
        prefix = Path(name) / "layer"
        subprocess.run([EMIT, layer, "--shape", shape, "--export", prefix], check=True)
        return run_exported(prefix, inputs), len(
            json.loads(prefix.with_suffix(".json").read_text())["kernels"]
        )


class ExportTest(unittest.TestCase):
    def check_softmax(self, rows: int, length: int, kernels: int) -> None:
        dice = random.Random(length)
        x = array("f", (dice.uniform(-5, 5) for _ in range(rows * length)))
        result, kernel_count = run("softmax", f"{rows}x{length}", {"x": x.tobytes()})
        expected: list[float] = []
        for start in range(0, len(x), length):
            exponentials = [math.exp(value) for value in x[start : start + length]]
            total = sum(exponentials)
            expected += [value / total for value in exponentials]
        errors = [abs(found / wanted - 1) for found, wanted in zip(array("f", result), expected, strict=True)]
        self.assertTrue(all(error < 1e-5 for error in errors), max(errors))
        self.assertEqual(kernel_count, kernels)

    def test_softmax(self) -> None:
        self.check_softmax(7, 100, kernels=1)

    def test_softmax_through_scratch_memory(self) -> None:
        self.check_softmax(2, 50001, kernels=2)

    def check_grouped(self, rows: int, outputs: int, is_split: bool) -> None:
        inputs = math.ceil(outputs / 16) * 16
        dice = random.Random(outputs)
        counts = {"x": rows * inputs, "w": outputs * 16, "y": rows * outputs}
        tensors = {
            name: array("f", (dice.randint(-9, 9) for _ in range(count))) for name, count in counts.items()
        }
        x, w, y = tensors.values()
        with tempfile.TemporaryDirectory() as name:
            prefix = Path(name) / "layer"
            subprocess.run([EXPORT_GROUPED, prefix, str(rows), str(outputs)], check=True)
            self.assertEqual("o_block" in prefix.with_suffix(".cl").read_text(), is_split)
            buffers = json.loads(prefix.with_suffix(".json").read_text())["buffers"]
            self.assertEqual([each["name"] for each in buffers if each.get("adds")], ["y"])
            result = run_exported(prefix, {tensor: values.tobytes() for tensor, values in tensors.items()})
        for b in range(rows):
            for o in range(outputs):
                y[b * outputs + o] += sum(x[b * inputs + o // 16 * 16 + c] * w[o * 16 + c] for c in range(16))
        self.assertEqual(array("f", result), y)

    def test_a_split_layer_adds_to_its_output(self) -> None:
        self.check_grouped(5, 48, is_split=True)

    def test_a_layer_whose_last_block_is_short_stays_as_written(self) -> None:
        self.check_grouped(5, 40, is_split=False)

    def test_imad_dense(self) -> None:
        rows, depth, outputs = 5, 67, 19
        dice = random.Random(1)
        x = array("b", (dice.randint(-128, 127) for _ in range(rows * depth)))
        weights = array("b", (dice.randint(-128, 127) for _ in range(outputs * depth)))
        # Powers of two and small integers, so that float and double arithmetic agree exactly.
        steps = array("f", (2.0 ** -dice.randint(7, 9) for _ in range(outputs)))
        bias = array("f", (dice.randint(-9, 9) for _ in range(outputs)))
        calibration = array("f", [0.5] * outputs)
        tensors = {"x": x.tobytes(), "weights": weights.tobytes(), "weight_steps": steps.tobytes()}
        tensors |= {"bias": bias.tobytes(), "calibration": calibration.tobytes()}
        result, _ = run("imad_dense", f"{rows}x{depth}x{outputs}", tensors)
        expected = []
        for row in range(rows):
            for output in range(outputs):
                total = sum(x[row * depth + i] * weights[output * depth + i] for i in range(depth))
                real = (total * steps[output] + bias[output]) * calibration[output]
                expected.append(max(-128, min(127, int(math.copysign(math.floor(abs(real) + 0.5), real)))))
        self.assertEqual(list(array("b", result)), expected)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
