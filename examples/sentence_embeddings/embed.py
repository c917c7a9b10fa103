"""Prints the most similar pairs of sentences in a text file. scripts/embed sets this up and runs it."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from sentences import DEFAULT_MODEL, InputError, find_model, read_sentences, write_tokens


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/embed",
        description="Prints the most similar pairs of sentences in a text file.",
        epilog="Other options go to the C++ program, and must follow FILE: --int8, --half, --pairs N, "
        "--batch N, --emitter kokkos|opencl|all, --device gpu|cpu|N, --list-devices, --cache FOLDER, "
        "--reference FILE.",
        allow_abbrev=False,
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="UTF-8 text with a sentence a line")
    parser.add_argument(
        "--model", default=DEFAULT_MODEL, help="a folder, or a name on huggingface.co (default: %(default)s)"
    )
    parser.add_argument("--program", required=True, help=argparse.SUPPRESS)
    options, passed_on = parser.parse_known_args()
    try:
        model = find_model(options.model)
        sentences = read_sentences(options.file, model)
    except InputError as error:
        sys.exit(f"embed: {error}")
    with tempfile.TemporaryDirectory() as folder:
        tokens = Path(folder) / "tokens.json"
        write_tokens(tokens, sentences)
        return subprocess.call([options.program, "--tokens", tokens, "--model", model, *passed_on])


if __name__ == "__main__":
    sys.exit(main())
