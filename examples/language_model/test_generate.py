"""Runs the language model example on a small random model, beside NumPy, and on SmolLM2, which it downloads.

usage: test_generate.py PROGRAM [unittest options]
"""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

PROGRAM = Path(sys.argv.pop(1)).resolve()
HERE = Path(__file__).resolve().parent
WIDTH, HIDDEN, HEADS, HEAD_SIZE, VOCABULARY, CONTEXT = 64, 96, 4, 16, 300, 320
MATRICES = {
    "token_embd": (VOCABULARY, WIDTH, "Q8_0"),
    "blk.0.attn_q": (WIDTH, WIDTH, "Q5_0"),
    "blk.0.attn_k": (WIDTH // 2, WIDTH, "Q5_0"),
    "blk.0.attn_v": (WIDTH // 2, WIDTH, "Q8_0"),
    "blk.0.attn_output": (WIDTH, WIDTH, "F16"),
    "blk.0.ffn_gate": (HIDDEN, WIDTH, "Q4_0"),
    "blk.0.ffn_up": (HIDDEN, WIDTH, "Q4_0"),
    "blk.0.ffn_down": (WIDTH, HIDDEN, "BF16"),
}
Floats = NDArray[np.float64]


def write_model(path: Path, architecture: str = "llama", kind: str = "") -> dict[str, Floats]:
    """Returns the values that the file holds. `kind` replaces the type of every matrix."""
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(1)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(HEADS // 2)
    writer.add_layer_norm_rms_eps(1e-5)
    random = np.random.default_rng(1)
    gains = dict.fromkeys(("blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"), (1, WIDTH, "F32"))
    weights = {}
    for name, (rows, columns, usual) in (MATRICES | gains).items():
        stored = gguf.GGMLQuantizationType[kind if kind and rows > 1 else usual]
        values = random.normal(0, 0.15, (rows, columns)) if rows > 1 else random.normal(1, 0.2, columns)
        data = gguf.quantize(values.astype(np.float32), stored)
        writer.add_tensor(f"{name}.weight", data, raw_dtype=stored)
        weights[name.removeprefix("blk.0.")] = gguf.dequantize(data, stored).astype(np.float64)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return weights


def softmax(scores: Floats) -> Floats:
    odds: Floats = np.exp(scores - scores.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def logits_of(weights: dict[str, Floats], tokens: list[int]) -> Floats:
    def project(state: Floats, gain: str, matrix: str) -> Floats:
        normed = state / np.sqrt((state**2).mean(-1, keepdims=True) + 1e-5) * weights[gain]
        return np.asarray(normed @ weights[matrix].T)

    count, state = len(tokens), weights["token_embd"][tokens]
    queries, keys, values = (
        project(state, "attn_norm", f"attn_{part}").reshape(count, -1, HEAD_SIZE) for part in "qkv"
    )
    turns = np.exp(1j * np.outer(range(count), 10000.0 ** -(np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)))[:, None]
    queries, keys = ((each.view(np.complex128) * turns).view(np.float64) for each in (queries, keys))
    scores = np.einsum("thd,uhd->htu", queries, keys.repeat(2, 1)) / np.sqrt(HEAD_SIZE)
    shares = softmax(np.where(np.tri(count), scores, -np.inf))
    state += (
        np.einsum("htu,uhd->thd", shares, values.repeat(2, 1)).reshape(count, -1) @ weights["attn_output"].T
    )
    gate, up = (project(state, "ffn_norm", name) for name in ("ffn_gate", "ffn_up"))
    state += gate / (1 + np.exp(-gate)) * up @ weights["ffn_down"].T
    return project(state, "output_norm", "token_embd")


class SmallModel(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.model = self.folder / "model.gguf"

    def run_on(self, tokens: list[int], *options: str, status: int = 0) -> str:
        prompt = self.folder / "tokens"
        prompt.write_text(" ".join(map(str, tokens)) + "\n")
        command: list[str | Path] = [PROGRAM, "--model", self.model, "--tokens", prompt, *options]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr if status else done.stdout

    def generated(self, tokens: list[int], *options: str) -> list[int]:
        return [int(line) for line in self.run_on(tokens, *options).splitlines()[:-1]]

    def test_perplexity_with_mixed_types_on_both_emitters(self) -> None:
        tokens = [7 * position**2 % VOCABULARY for position in range(65)]
        shares = softmax(logits_of(write_model(self.model), tokens))
        expected = np.exp(-np.log(shares[range(64), tokens[1:]]).mean())
        for emitter in ("kokkos", "opencl"):
            found = float(self.run_on(tokens, "--perplexity", f"--emitter={emitter}").split()[-1])
            self.assertAlmostEqual(found / expected, 1, delta=0.005)

    def test_a_long_prompt_is_continued_until_the_context_is_full(self) -> None:
        weights = write_model(self.model, kind="F32")
        prompt = [11 * position % VOCABULARY for position in range(CONTEXT - 20)]
        found = self.generated(prompt)
        self.assertEqual(found, logits_of(weights, prompt + found[:-1])[-21:].argmax(-1).tolist())

    def test_draws_follow_the_seed_and_the_rule(self) -> None:
        shares = softmax(logits_of(write_model(self.model, kind="F32"), [5, 6])[-1] / 1.5)
        order = np.argsort(-shares)
        for top_k, top_p in ((0, 1.0), (0, 0.8), (10, 1.0), (40, 0.5)):
            sums = shares[order][: top_k or None].cumsum()
            kept = sums[: np.searchsorted(sums, top_p * sums[-1]) + 1]
            for seed in range(8):
                # Both are the Mersenne Twister.
                point = (int(np.random.RandomState(seed).randint(2**32, dtype=np.uint32)) >> 8) / 2**24
                rule = ["--temperature=1.5", f"--top-k={top_k}", f"--top-p={top_p}", f"--seed={seed}"]
                expected = order[np.searchsorted(kept, point * kept[-1])]
                self.assertEqual(self.generated([5, 6], "--length=1", *rule), [expected], rule)

    def test_each_refusal_names_its_cause(self) -> None:
        write_model(self.model)
        self.assertIn("321 tokens, but the model's context holds 320", self.run_on([1] * 321, status=1))
        self.assertIn("the model's tokens", self.run_on([VOCABULARY], status=1))
        self.model.write_bytes(self.model.read_bytes()[:-100])
        self.assertIn("cut short", self.run_on([1], status=1))
        write_model(self.model, architecture="gemma")
        self.assertIn('the architecture "gemma"', self.run_on([1], status=1))
        write_model(self.model, kind="Q4_1")
        self.assertIn("the type 3, which is none of F32", self.run_on([1], status=1))


class SmolLM2(unittest.TestCase):
    def test_answers_a_question(self) -> None:
        places = [f"--program={PROGRAM}", f"--downloads={HERE.parents[1] / '.deps/models'}"]
        command = [
            sys.executable,
            str(HERE / "generate.py"),
            *places,
            "What is the capital of France?",
            "--length=12",
        ]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertIn("is Paris", done.stdout, done.stderr)
        self.assertIn("generated at", done.stderr)


if __name__ == "__main__":
    unittest.main()
