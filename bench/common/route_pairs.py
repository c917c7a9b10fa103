"""Runs a program that times pairs of routes, as route_pairs.hpp has it, and writes the results."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from results import Results, Row


def run_pairs(name: str) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build folder")
    parser.add_argument("--json", type=Path, required=True)
    parser.add_argument("--filter", default=".", help="only the rows whose name matches")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    options = parser.parse_args()

    program = options.build / "bin" / name
    command = [program, options.device, f"--benchmark_filter={options.filter}", "--benchmark_format=json"]
    environment = {"OMP_PROC_BIND": "spread", "OMP_PLACES": "threads", **os.environ}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0 or not done.stdout:
        sys.exit(f"bench: {program} measured nothing")
    report = json.loads(done.stdout)
    rows = []
    for record in report["benchmarks"]:
        row = record["name"].partition("/iterations")[0]
        if record.get("error_occurred"):
            sys.exit(f"bench: {row}: {record['error_message']}")
        peers = {record["label"]: record["peer_us"]}
        rows.append(Row(row, record["own_us"], peers, record["ratio"], target=record["target"] or None))
    Results({"device": report["context"]["device"]}, rows).save(options.json)
