"""Answers a prompt with a Llama-architecture model. scripts/generate sets this up and runs it."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from convert import TYPES, converted
from tokenizers.decoders import DecodeStream
from vocabulary import Vocabulary

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def parse_options() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="scripts/generate",
        description="Answers a prompt with a Llama-architecture model.",
        epilog="Other options go to the C++ program, and must follow PROMPT: --length N, "
        "--temperature T, --top-k N, --top-p P, --seed N, --perplexity, --emitter kokkos|opencl|all, "
        "--device gpu|cpu|N, --cache FOLDER.",
        allow_abbrev=False,
    )
    parser.add_argument("prompt", metavar="PROMPT")
    parser.add_argument(
        "--model",
        default=DEFAULT_MODEL,
        help="a GGUF file, or a name on huggingface.co (default: %(default)s)",
    )
    parser.add_argument(
        "--type",
        choices=TYPES,
        default="q8_0",
        help="to which a download is converted (default: %(default)s)",
    )
    parser.add_argument(
        "--raw", action="store_true", help="continue the text, and do not ask it as a question"
    )
    parser.add_argument(
        "--tokenizer", type=Path, help="a tokenizer.json, in place of the model's own tokenizer"
    )
    parser.add_argument("--program", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--downloads", type=Path, required=True, help=argparse.SUPPRESS)
    return parser.parse_known_args()


def find_model(options: argparse.Namespace) -> Path:
    if options.model.endswith(".gguf") or Path(options.model).exists():
        return Path(options.model)
    try:
        return converted(options.model, options.type, options.downloads)
    except Exception as error:  # The client passes on those of several libraries.
        sys.exit(f"generate: {options.model}: not a file, and cannot be downloaded and converted: {error}")


def stream_text(command: list[str | Path], vocabulary: Vocabulary) -> int:
    """The program prints a token on each line, and then a line of figures."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as program:
        text = DecodeStream(skip_special_tokens=True)
        for line in program.stdout or ():
            if line.strip().isdigit():
                print(text.step(vocabulary.tokenizer, int(line)) or "", end="", flush=True)
            else:
                print(flush=True)
                print(line, end="", file=sys.stderr)
                text = DecodeStream(skip_special_tokens=True)
    return program.returncode


def main() -> int:
    options, passed_on = parse_options()
    model = find_model(options)
    command = [options.program, "--model", model]
    described = subprocess.run([*command, "--describe"], stdout=subprocess.PIPE, check=False)
    if described.returncode != 0:
        return 1
    try:
        options.prompt.encode()
        vocabulary = Vocabulary(json.loads(described.stdout), options.tokenizer)
        is_raw = options.raw or "--perplexity" in passed_on
        tokens = vocabulary.encode(options.prompt if is_raw else vocabulary.as_chat(options.prompt))
    except UnicodeEncodeError:
        sys.exit("generate: the prompt is not UTF-8 text")
    except Exception as error:  # tokenizers raises plain Exceptions.
        sys.exit(f"generate: {options.tokenizer or model}: {error}")
    with tempfile.NamedTemporaryFile("w") as file:
        print(*tokens, file=file, flush=True)
        stops = [f"--stop={token}" for token in vocabulary.stops]
        return stream_text([*command, "--tokens", file.name, *stops, *passed_on], vocabulary)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (KeyboardInterrupt, BrokenPipeError):
        sys.exit(130)
