"""Runs the sentence example on the real model, which it downloads.

usage: test_embed.py PROGRAM [unittest options]
"""

import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from sentences import DEFAULT_MODEL, MODEL_FILES, find_model

PROGRAM = Path(sys.argv.pop(1)).resolve()
HERE = Path(__file__).resolve().parent
MODEL = find_model(DEFAULT_MODEL)
CLEAN = "The dog barks.\nTaxes are due in April.\nA hound is barking.\n"


class SentenceExample(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def embed(self, content: bytes, *options: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        (self.folder / "input.txt").write_bytes(content)
        done = subprocess.run(
            [
                sys.executable,
                HERE / "embed.py",
                "--program",
                PROGRAM,
                "--model",
                MODEL,
                "input.txt",
                *options,
            ],
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def test_fifty_sentences_match_pytorch_on_both_emitters(self) -> None:
        text = (HERE / "data/sentences.txt").read_bytes()
        reference = f"--reference={HERE}/data/pytorch_embeddings.safetensors"
        for precision in ([], ["--int8"]):
            output = self.embed(text, "--emitter=all", reference, *precision).stdout
            self.assertEqual(output.count("lowest cosine similarity"), 2)
        self.assertIn("below 0.9999", self.embed(text.replace(b"Hello", b"Hi"), reference, status=1).stderr)

    def test_half_matches_pytorch_in_opencl(self) -> None:
        text = (HERE / "data/sentences.txt").read_bytes()
        reference = f"--reference={HERE}/data/pytorch_embeddings.safetensors"
        self.assertIn("lowest cosine", self.embed(text, "--half", "--emitter=opencl", reference).stdout)
        self.assertIn("needs --emitter opencl", self.embed(text, "--half", status=1).stderr)

    def test_how_the_file_was_saved_makes_no_difference(self) -> None:
        expected = self.embed(CLEAN.encode()).stdout
        self.assertRegex(expected, r"\A 0\.\d+  The dog barks.\n +A hound is barking.\n")
        for text in (
            CLEAN.replace("\n", "\r\n"),
            "\ufeff" + CLEAN.rstrip(),
            "\n" + CLEAN.replace("\n", "\n\n \t\n\u200b\n"),
        ):
            self.assertEqual(self.embed(text.encode()).stdout, expected, repr(text))

    def test_a_long_sentence_is_cut_with_a_warning(self) -> None:
        fits = "one two " * 127
        done = self.embed(f"{fits}\n\n{fits}{'zebra ' * 400}\n".encode())
        self.assertEqual(done.stderr.count("warning"), 1)
        self.assertIn("input.txt:3: warning: cut to the model's 256 tokens", done.stderr)
        self.assertTrue(done.stdout.startswith(" 1.000"))

    def test_a_file_that_is_not_sentences_is_refused(self) -> None:
        for content, message in (
            (b"\n\n", "input.txt: has no sentences"),
            ("a\ncafé\n".encode("cp1252"), "input.txt:2: this is not UTF-8"),
            (CLEAN.encode("utf-16-le"), "this is not UTF-8"),
        ):
            self.assertIn(message, self.embed(content, status=1).stderr)

    def test_a_model_that_does_not_fit_its_configuration_is_refused(self) -> None:
        for name in MODEL_FILES:
            shutil.copy(MODEL / name, self.folder)
        config = json.loads((MODEL / "config.json").read_bytes())
        for change, message in (
            ({"model_type": "gpt2"}, "config.json: only BERT"),
            ({"num_attention_heads": 0}, "config.json: num_attention_heads must be a positive integer"),
            ({"num_hidden_layers": 7}, 'encoder.layer.6.attention.self.query.weight" is missing'),
            ({"hidden_size": 768}, "has shape [30522, 384], expected [30522, 768]"),
        ):
            (self.folder / "config.json").write_text(json.dumps(config | change))
            self.assertIn(message, self.embed(CLEAN.encode(), "--model=.", status=1).stderr)


if __name__ == "__main__":
    unittest.main()
