"""Times pairs of spellings of one computation, and writes the results. scripts/bench calls this."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from results import Results, Row

TARGET = 0.8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build folder")
    parser.add_argument("--json", type=Path, required=True)
    parser.add_argument("--filter", default=".", help="only the rows whose name matches")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    options = parser.parse_args()

    program = options.build / "bin" / "bench_spellings"
    command = [program, options.device, f"--benchmark_filter={options.filter}", "--benchmark_format=json"]
    environment = {"OMP_PROC_BIND": "spread", "OMP_PLACES": "threads", **os.environ}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0 or not done.stdout:
        sys.exit(f"bench: {program} measured nothing")
    report = json.loads(done.stdout)
    rows = []
    for record in report["benchmarks"]:
        name = record["name"].partition("/iterations")[0]
        if record.get("error_occurred"):
            sys.exit(f"bench: {name}: {record['error_message']}")
        peers = {"other spelling": record["first_us"]}
        rows.append(Row(name, record["second_us"], peers, record["ratio"], target=TARGET))
    Results({"device": report["context"]["device"]}, rows).save(options.json)


if __name__ == "__main__":
    main()
