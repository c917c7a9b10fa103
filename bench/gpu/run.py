"""Times the OpenCL emitter beside PyTorch on a GPU, and writes the results as JSON."""

import argparse
import importlib.util
import sys
from pathlib import Path

from library import Library


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build folder")
    parser.add_argument("--json", type=Path, required=True)
    parser.add_argument("--filter", default="", help="only the rows whose name matches")
    parser.add_argument("--quick", action="store_true", help="fewer rounds, and only the rows with a target")
    parser.add_argument(
        "--eager", action="store_true", help="leave out torch.compile, which is slow to start"
    )
    options = parser.parse_args()

    try:
        library = Library(options.build / "bin" / "libbench_gpu.so")
        if importlib.util.find_spec("torch") is None:
            raise RuntimeError("the peer is PyTorch, which this python3 lacks")
        from measure import measure_all  # Only now, so that a machine without a GPU needs no PyTorch.

        results = measure_all(library, options.filter, options.quick, not options.eager)
        results.save(options.json)
        results.exit_if_failed()
    except (OSError, RuntimeError) as problem:
        sys.exit(f"bench: {problem}")


if __name__ == "__main__":
    main()
