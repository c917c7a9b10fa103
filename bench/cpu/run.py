"""Runs the CPU benchmark and writes its results. scripts/bench builds it and calls this."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from compile_time import compile_time_checks
from results import Check, Results, Row

Record = dict[str, Any]

MEMORY_LIMITS = ("copy", "read")
LIMITS = ("FMA peak", "int8 peak", *MEMORY_LIMITS)
PEERS = ("oneDNN", "Eigen", "table loop")
TABLE_GROUPS = ("table", "extra", "nearby", "model")
MEMORY_TARGET = 0.9
MEAN_TARGET = 1.3
# The most that a tiny call may take, by its group.
LAUNCH_MICROSECONDS = {"launch": 1, "prepared": 0.3}
# How far a quotient of two timings may be off by noise alone.
NOISE = 1.25


def measure(program: Path, pattern: str, rounds: int, threads: int | None = None) -> Record:
    """Returns Google Benchmark's report, with each name split from its group."""
    environment = {
        "OMP_PROC_BIND": "spread",
        "OMP_PLACES": "threads",
        **os.environ,
        "BENCH_ROUNDS": str(rounds),
    }
    if threads is not None:
        environment["OMP_NUM_THREADS"] = str(threads)
    with tempfile.NamedTemporaryFile(suffix=".json") as output:
        command = [str(program), f"--benchmark_filter={pattern}", f"--benchmark_out={output.name}"]
        printed = []
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            for line in process.stdout or []:
                printed.append(line)
                if "/iterations" in line and sys.stderr.isatty():
                    print("bench:", line.split("/iterations")[0].strip(), file=sys.stderr)
        text = Path(output.name).read_text(encoding="utf-8")
    if process.returncode != 0 or not text:
        sys.exit(f"{''.join(printed[-20:])}bench: {program} measured nothing")
    report: Record = json.loads(text)
    for record in report["benchmarks"]:
        record["group"], record["name"] = record["name"].split("/")[:2]
        if record.get("error_occurred"):
            sys.exit(f"bench: {record['name']}: {record['error_message']}")
    return report


def limit_of(record: Record) -> str:
    return next(limit for limit in LIMITS if f"us:{limit}" in record)


def to_row(record: Record) -> Row:
    peers = [peer for peer in PEERS if f"us:{peer}" in record]
    limit = limit_of(record)
    has_target = record["target"] > 0 and bool(peers)
    return Row(
        name=record["name"],
        time_us=record["us:Lamina"],
        peers_us={peer: record[f"us:{peer}"] for peer in peers},
        ratio=min((record[f"ratio:{peer}"] for peer in peers), default=None),
        limit=limit,
        share=record[f"ratio:{limit}"],
        target=record["target"] if has_target else None,
        target_share=MEMORY_TARGET if has_target and limit in MEMORY_LIMITS else None,
        headline=record["group"] == "table",
        note=", ".join(f"{peer} is wrong" for peer in peers if f"inexact:{peer}" in record),
    )


def launch_checks(record: Record) -> list[Check]:
    limit = LAUNCH_MICROSECONDS[record["group"]]
    return [
        Check(f"launch of {record['name']}", record["us:Lamina"], "µs", at_most=limit),
        Check(f"allocations of {record['name']}", record["allocations"], at_most=0),
    ]


def growth_checks(large: Record, records: list[Record]) -> list[Check]:
    """A larger working set slows the copy too, so time may grow as the limit's own time does."""
    name = large["name"].split(" from ")[1]
    small = next((record for record in records if record["name"] == name), None)
    if small is None:
        return []
    share = f"ratio:{limit_of(large)}"
    limit_time = f"us:{limit_of(large)}"
    limit_growth = large[limit_time] / small[limit_time]
    growth = limit_growth * small[share] / large[share]
    work = large["work"] / small["work"]
    return [
        Check(f"time of 10 × {name}", growth, "×", at_most=NOISE * max(work, limit_growth)),
        Check(
            f"memory of 10 × {name}",
            large["allocated_bytes"] / max(small["allocated_bytes"], 1),
            "×",
            at_most=work,
        ),
    ]


def thread_checks(many: Record, program: Path, threads: int) -> list[Check]:
    """Sixteen threads should be ten times as fast as one, and fewer in proportion, unless the peer is not."""
    one = measure(program, "^threads/", 1, threads=1)["benchmarks"][0]
    peer = to_row(many).best_peer
    peer_gain = one[f"us:{peer}"] / many[f"us:{peer}"]
    label = f"{many['name']}, {threads} threads over 1"
    return [
        Check(label, one["us:Lamina"] / many["us:Lamina"], "×", at_least=min(threads * 10 / 16, peer_gain)),
        Check(f"{label}, {peer}", peer_gain, "×"),
        Check(f"{many['name']} over {peer}", to_row(many).ratio or 0, "×"),
    ]


def describe_machine(report: Record) -> dict[str, str]:
    context = report["context"]
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else os.uname().machine
    machine = {
        "processor": f"{processor}, {context['threads']} threads, {context['instruction_set']}",
        "compiler": context["compiler"],
        "peers": context["peers"],
    }
    if ceiling := os.environ.get("ONEDNN_MAX_CPU_ISA"):
        machine["peers"] += f" (with ONEDNN_MAX_CPU_ISA={ceiling})"
    for limit, operations, unit in (
        ("FMA peak", 2, "GFLOP/s"),
        ("int8 peak", 2, "GOP/s"),
        ("copy", 1, "GB/s"),
        ("read", 1, "GB/s"),
    ):
        rates = [
            operations * record["work"] / record[f"us:{limit}"] / 1000
            for record in report["benchmarks"]
            if limit_of(record) == limit and record["group"] not in LAUNCH_MICROSECONDS
        ]
        if rates:
            least = f"{min(rates):.0f} to " if limit in MEMORY_LIMITS else ""
            machine[limit] = f"{least}{max(rates):.0f} {unit}"
    return machine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build folder")
    parser.add_argument("--json", type=Path, required=True)
    parser.add_argument("--filter", help="only the rows whose group/name matches this regular expression")
    parser.add_argument("--quick", action="store_true", help="fewer rounds, and only the main table")
    parser.add_argument("--rounds", type=int)
    options = parser.parse_args()
    program = options.build / "bin" / "bench_cpu"
    rounds = options.rounds or (7 if options.quick else 21)

    report = measure(program, options.filter or ("^(table|extra)/" if options.quick else "."), rounds)
    records: list[Record] = report["benchmarks"]
    rows = [to_row(record) for group in TABLE_GROUPS for record in records if record["group"] == group]
    threads = int(report["context"]["threads"])
    results = Results(describe_machine(report), rows)
    mean = results.geometric_mean()
    if mean is not None:
        results.checks.append(
            Check(
                f"geometric mean of {sum(row.headline for row in rows)} main rows",
                mean,
                "×",
                at_least=MEAN_TARGET,
            )
        )
    for record in records:
        if record["group"] in LAUNCH_MICROSECONDS:
            results.checks += launch_checks(record)
        elif record["group"] == "tenfold":
            results.checks += growth_checks(record, records)
        elif record["group"] == "threads" and threads > 1:
            results.checks += thread_checks(record, program, threads)
    if not options.filter and not options.quick:
        results.checks += compile_time_checks(options.build)
    results.save(options.json)


if __name__ == "__main__":
    main()
