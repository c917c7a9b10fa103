"""Trains LeNet as a user would, on few images. usage: test_training.py TRAINER DEMO [unittest options]"""

import gzip
import os
import pty
import re
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

TRAINER = Path(sys.argv.pop(1)).resolve()
DEMO = Path(sys.argv.pop(1)).resolve()
DATA = Path("/usr/share/datasets/fashion-mnist")
BATCH, STEPS, EPOCHS = 64, 10, 3
SHORT_RUN = ("--data=.", f"--batch={BATCH}", f"--epochs={EPOCHS}")


def write_first_images(folder: Path, split: str, count: int) -> None:
    for kind, shape in (("images-idx3", (count, 28, 28)), ("labels-idx1", (count,))):
        header = struct.pack(f">xxBB{len(shape)}I", 8, len(shape), *shape)
        with gzip.open(DATA / f"{split}-{kind}-ubyte.gz") as source:
            source.seek(len(header))
            values = source.read(count * 28 ** (len(shape) - 1))
        (folder / f"{split}-{kind}-ubyte").write_bytes(header + values)


def losses(output: str) -> list[float]:
    return [float(each) for each in re.findall(r"loss ([\d.]+)", output)]


def last_accuracy(output: str) -> float:
    return float(re.findall(r"([\d.]+)%", output)[-1])


class LeNetTraining(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.written = self.folder / "lenet_output"
        write_first_images(self.folder, "train", STEPS * BATCH + 5)
        write_first_images(self.folder, "t10k", 500)

    def run_program(self, *command: str | Path, status: int = 0, threads: int = 2) -> str:
        # Each kernel runs briefly, so PoCL need not vectorise it.
        environment = os.environ | {"OMP_NUM_THREADS": str(threads), "POCL_WORK_GROUP_METHOD": "loops"}
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def trained_weights(self, *arguments: str, threads: int = 2) -> bytes:
        self.run_program(TRAINER, *SHORT_RUN, *arguments, threads=threads)
        return (self.written / "kokkos.safetensors").read_bytes()

    def test_the_loss_falls_and_the_demo_loads_the_weights(self) -> None:
        output = self.run_program(TRAINER, *SHORT_RUN)
        self.assertEqual(len(losses(output)), EPOCHS)
        self.assertLess(losses(output)[-1], losses(output)[0] / 2)
        self.assertGreater(last_accuracy(output), 60)
        weights = self.written / "kokkos.safetensors"
        shown = self.run_program(DEMO, "--data=.", "--emitter=kokkos", "--weights", weights)
        self.assertEqual(last_accuracy(shown), last_accuracy(output))

        line = ElementTree.parse(self.written / "kokkos_loss.svg").findall("{*}polyline")[0]
        depths = [float(point.split(",")[1]) for point in line.attrib["points"].split()]
        self.assertEqual(len(depths), EPOCHS * STEPS)
        self.assertLess(depths[0], depths[-1])

    def test_the_seed_alone_settles_the_weights(self) -> None:
        first = self.trained_weights()
        for threads in (1, 2, 5):
            self.assertTrue(self.trained_weights(threads=threads) == first, f"{threads} threads")
        self.assertTrue(self.trained_weights("--seed=1") != first)

    def test_opencl_follows_kokkos_and_repeats_its_bits(self) -> None:
        arguments = ("--data=.", f"--batch={BATCH}", f"--images={3 * BATCH}", "--epochs=2")
        both = losses(self.run_program(TRAINER, "--emitter=all", *arguments))
        self.assertEqual(len(both), 4)
        for on_kokkos, on_opencl in zip(both[:2], both[2:], strict=True):
            self.assertAlmostEqual(on_kokkos, on_opencl, delta=2e-3)
        first = (self.written / "opencl.safetensors").read_bytes()
        self.run_program(TRAINER, "--emitter=opencl", "--output=2", *arguments)
        self.assertTrue((self.folder / "2/opencl.safetensors").read_bytes() == first)

    def test_steps_are_counted_only_on_a_terminal(self) -> None:
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        subprocess.run([TRAINER, *SHORT_RUN], cwd=self.folder, stdout=terminal, stderr=terminal, check=True)
        self.assertIn(f"step 1 of {STEPS}".encode(), os.read(screen, 4096))
        self.assertNotIn("step", self.run_program(TRAINER, *SHORT_RUN))

    def test_a_failed_run_says_why_and_keeps_the_old_weights(self) -> None:
        old = self.trained_weights()
        (self.folder / "taken").touch()
        for argument, status, cause in (
            ("--learning-rate=1e30", 1, "diverged in epoch 1"),
            ("--learning-rate=nan", 1, "--learning-rate must be a positive number"),
            ("--learning-rate=0", 1, "--learning-rate must be a positive number"),
            ("--epochs=0", 105, "--epochs"),
            ("--seed=-1", 104, "--seed"),
            ("--output=taken", 1, "taken: cannot be made"),
        ):
            with self.subTest(argument):
                output = self.run_program(TRAINER, "--data=.", argument, status=status)
                self.assertIn(cause, output)
                self.assertEqual(losses(output), [])
        labels = self.folder / "train-labels-idx1-ubyte"
        labels.write_bytes(labels.read_bytes()[:-1] + b"\x0a")
        self.assertIn(f"{labels.name}: has the label 10", self.run_program(TRAINER, "--data=.", status=1))
        self.assertEqual(sorted(os.listdir(self.written)), ["kokkos.safetensors", "kokkos_loss.svg"])
        self.assertTrue((self.written / "kokkos.safetensors").read_bytes() == old)


if __name__ == "__main__":
    unittest.main()
