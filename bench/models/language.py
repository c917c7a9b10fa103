"""Times SmolLM2 from its GGUF files: on the CPU beside llama.cpp, and on a GPU with random weights.

usage: language.py PROGRAM JSON FILTER ROUNDS
"""

import importlib.util
import os
import re
import shutil
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

from results import Check, Results, Row
from served import Served, alternately

ROOT = Path(__file__).resolve().parents[2]
TEXT = ROOT / "examples/sentence_embeddings/data/sentences.txt"
SIZES = ("135M", "360M")
KINDS = ("bfloat16", "Q8_0", "Q4_0", "Q4_K_M")
GPU_KINDS = {"bfloat16": 30, "Q8_0": 8, "Q4_0": 2}
PROMPT, GENERATED = 512, 64


def print_steps(name: str, lamina: Served) -> None:
    steps = [line.split(maxsplit=2) for line in lamina.finish()]
    for title, column, scale in (("ms of a prompt", 0, 1e3), ("µs of a token", 1, 1e6)):
        figures = ", ".join(f"{step[2]} {scale * float(step[column]):.0f}" for step in steps)
        print(f"{name}, {title} by step: {figures}", file=sys.stderr)


def beside_llama(name: str, path: Path, program: Path, rounds: int, results: Results) -> None:
    from llama_peer import VERSION, Llama

    peers = {"llama.cpp": Llama(path, PROMPT, False), "llama.cpp, fused attention": Llama(path, PROMPT, True)}
    tokens = peers["llama.cpp"].tokenize(TEXT.read_bytes() * 2)[:PROMPT]
    lamina = Served([program, "cpu", path, *map(str, tokens)])
    results.machine |= {"cpu": lamina.device, "llama.cpp": VERSION}
    # Before the system has had time to drop any mapped pages, which would then count as its own.
    lamina.ask("prompt")
    memory = lamina.ask("memory")

    def compare(title: str, order: str, parts: list[list[int]], target: float) -> float:
        def timer_of(peer: Llama) -> Callable[[], float]:
            return lambda: peer.seconds_to_read(parts)

        timers = {"Lamina": lambda: lamina.ask(order)} | {key: timer_of(peer) for key, peer in peers.items()}
        times = {key: each[1:] for key, each in alternately(timers, rounds + 1).items()}
        own = times.pop("Lamina")
        best = min(times.values(), key=statistics.median)
        seconds, count = statistics.median(own), sum(map(len, parts))
        results.rows.append(
            Row(
                f"{name}, {title}",
                1e6 * seconds,
                {key: 1e6 * statistics.median(each) for key, each in times.items()},
                ratio=statistics.median(peer / ours for peer, ours in zip(best, own, strict=True)),
                target=target,
                note=f"{count / seconds:.0f} tokens a second",
                headline=False,
            )
        )
        return seconds / count

    compare(f"prompt of {PROMPT}", "prompt", [tokens], 1.1)
    token_seconds = compare(
        f"generating {GENERATED}", f"generate {GENERATED}", [[each] for each in tokens[:GENERATED]], 1.0
    )
    results.checks.append(
        Check(
            f"{name}, own memory over the file's size",
            memory / path.stat().st_size,
            "×",
            at_most=1.2,
        )
    )
    for rule, top_k in (("top-p among the top 40", 40), ("top-p among all", 0)):
        share = min(lamina.ask(f"sample {top_k} 0.9") for _ in range(2)) / token_seconds
        results.checks.append(Check(f"{name}, {rule}", 100 * share, "% of a token", at_most=3))
    own, theirs = lamina.ask("perplexity"), peers["llama.cpp"].perplexity(tokens)
    results.checks.append(
        Check(
            f"{name}, perplexity {own:.2f} against {theirs:.2f}",
            100 * abs(own / theirs - 1),
            "% off",
            at_most=1,
        )
    )
    print_steps(name, lamina)
    for peer in peers.values():
        peer.close()


def measure_on_cpu(wanted: str, program: Path, rounds: int, results: Results) -> None:
    for size in SIZES:
        for kind in KINDS:
            if not re.search(wanted, name := f"SmolLM2-{size}, CPU, {kind}"):
                continue
            from convert import converted
            from llama_peer import quantised

            path = converted(f"HuggingFaceTB/SmolLM2-{size}-Instruct", "bf16", ROOT / ".deps/models")
            beside_llama(
                name, path if kind == "bfloat16" else quantised(path, kind), program, rounds, results
            )


def measure_on_gpu(wanted: str, program: Path, rounds: int, results: Results) -> None:
    for kind, number in GPU_KINDS.items():
        if not re.search(wanted, name := f"SmolLM2-135M's shape, GPU, {kind}"):
            continue
        lamina = Served([program, "gpu", f"random:{number}", *map(str, range(PROMPT))])
        results.machine["gpu"] = lamina.device
        for title, order, count, target in (
            ("prompt", "prompt", PROMPT, None),
            ("generating", "generate 128", 128, 600),
        ):
            seconds = statistics.median([lamina.ask(order) for _ in range(rounds + 1)][1:])
            results.checks.append(
                Check(f"{name}, {title}", count / seconds, "tokens a second", at_least=target)
            )
        print_steps(name, lamina)


def main() -> None:
    program, json, wanted, rounds = sys.argv[1:]
    sys.path.append(str(ROOT / "examples/language_model"))
    os.environ.setdefault("OMP_NUM_THREADS", str(min(8, len(os.sched_getaffinity(0)))))
    results = Results({}, [])
    if importlib.util.find_spec("llama_cpp"):
        measure_on_cpu(wanted, Path(program), int(rounds), results)
    else:
        print("bench: for the peer of SmolLM2 on the CPU, run scripts/setup llama", file=sys.stderr)
    if shutil.which("nvidia-smi"):
        measure_on_gpu(wanted, Path(program), int(rounds), results)
    results.save(Path(json))


if __name__ == "__main__":
    main()
