"""Runs the LeNet example as a user would. usage: test_lenet.py PROGRAM [unittest options]"""

import gzip
import os
import pty
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM = Path(sys.argv.pop(1)).resolve()
DATA = Path("/usr/share/datasets/fashion-mnist")
MODEL = Path(__file__).resolve().parent / "data"
IMAGES = "t10k-images-idx3-ubyte"
LABELS = "t10k-labels-idx1-ubyte"


def accuracies(output: str) -> dict[str, float]:
    lines = re.findall(r"^(kokkos|opencl) +\w+ +([\d.]+)% +\d+ images/s +\S", output, re.MULTILINE)
    return {emitter: float(percent) for emitter, percent in lines}


class LeNetExample(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = dict(os.environ)

    def lenet(self, *arguments: str | Path, status: int = 0) -> str:
        done = subprocess.run(
            [PROGRAM, *arguments], cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def test_both_emitters_classify_well_in_float_and_int8(self) -> None:
        in_float = accuracies(self.lenet("--reference", MODEL / "pytorch_logits.safetensors"))
        output = self.lenet("--int8")
        self.assertIn("byte-identical", output)
        for emitter in ("kokkos", "opencl"):
            self.assertGreaterEqual(in_float[emitter], 89)
            self.assertAlmostEqual(accuracies(output)[emitter], in_float[emitter], delta=0.5)
        for written in (self.folder / "lenet_output/float", self.folder / "lenet_output/int8"):
            self.assertEqual((written / "predictions.png").read_bytes()[:4], b"\x89PNG")
            self.assertRegex((written / "softmax_1.cl").read_text(), r"void \w*softmax\w*\(")

    def test_integer_outputs_do_not_depend_on_the_batch_size(self) -> None:
        checksums = [
            re.findall(
                r"CRC-32 \w+", self.lenet("--int8", "--emitter=kokkos", "--images=50", "--batch", batch)
            )
            for batch in ("1", "7", "1000")
        ]
        self.assertEqual(checksums, [[checksums[0][0]]] * 3)

    def test_a_warm_cache_compiles_no_source(self) -> None:
        arguments = ["--emitter=opencl", "--images=500", "--cache=cache", "--reference"]
        reference = MODEL / "pytorch_logits.safetensors"
        self.assertRegex(self.lenet(*arguments, reference), r"Compiled [1-9]")
        self.assertIn("Compiled 0 ", self.lenet(*arguments, reference))

    def test_logits_that_differ_from_the_reference_fail(self) -> None:
        content = (MODEL / "pytorch_logits.safetensors").read_bytes()
        (last,) = struct.unpack("<f", content[-4:])
        (self.folder / "off").write_bytes(content[:-4] + struct.pack("<f", last + 2e-4))
        self.assertIn("differ", self.lenet("--emitter=kokkos", "--images=100", "--reference=off", status=1))

    def test_without_an_opencl_device_the_rest_runs(self) -> None:
        self.environment["OCL_ICD_VENDORS"] = str(self.folder)
        output = self.lenet("--images=10")
        self.assertIn("No OpenCL device", output)
        self.assertEqual(list(accuracies(output)), ["kokkos"])
        self.assertIn("no OpenCL device", self.lenet("--emitter=opencl", status=1))

    def test_progress_is_shown_only_on_a_terminal(self) -> None:
        arguments = ["--emitter=kokkos", "--images=20", "--batch=10"]
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        subprocess.run([PROGRAM, *arguments], cwd=self.folder, stdout=terminal, stderr=terminal, check=True)
        self.assertIn(b"10 of 20 images", os.read(screen, 4096))
        self.assertNotIn("of 20 images", self.lenet(*arguments))

    def test_bad_options_are_named(self) -> None:
        self.assertIn('no OpenCL device matches "99"', self.lenet("--device=99", status=1))
        self.assertIn("needs --emitter opencl", self.lenet("--emitter=kokkos", "--device=gpu", status=1))
        for batch in ("0", "-1", "many"):
            self.assertIn("--batch", self.lenet("--batch", batch, status=105))

    def test_a_bad_file_is_named_with_its_fault(self) -> None:
        labels = gzip.decompress((DATA / f"{LABELS}.gz").read_bytes())
        weights = (MODEL / "lenet.safetensors").read_bytes()
        cases = [
            ("weights", None, "No such file"),
            ("weights", weights[:-1], "truncated"),
            ("weights", weights.replace(b"[84,120]", b"[120,84]"), "expected [84, 120]"),
            ("weights", weights[:-4] + struct.pack("<f", float("nan")), "NaN"),
            (f"{IMAGES}.gz", None, "No such file"),
            (f"{IMAGES}.gz", (DATA / f"{IMAGES}.gz").read_bytes()[:5000], "truncated"),
            (f"{IMAGES}.gz", labels, "expected [1 or more, 28, 28]"),
            (f"{LABELS}.gz", b"\0\0\x08\x01\0\0\0\x01\x05", "there are 10000 images"),
            (f"{LABELS}.gz", labels[:-1] + b"\x0a", "label 10"),
        ]
        for name, content, cause in cases:
            with self.subTest(name=name, cause=cause):
                shutil.copy(DATA / f"{IMAGES}.gz", self.folder)
                shutil.copy(DATA / f"{LABELS}.gz", self.folder)
                (self.folder / "weights").write_bytes(weights)
                (self.folder / name).unlink()
                if content is not None:
                    (self.folder / name).write_bytes(content)
                output = self.lenet("--data=.", "--weights=weights", status=1)
                self.assertRegex(output, f"{name}: .*{re.escape(cause)}")
                self.assertFalse((self.folder / "lenet_output").exists())


if __name__ == "__main__":
    unittest.main()
