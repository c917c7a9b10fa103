"""Finds the model, and turns a text file into the token ids that the C++ program reads."""

import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MODEL_FILES = ("config.json", "sentence_bert_config.json", "tokenizer.json", "model.safetensors")


class InputError(Exception):
    """A mistake in what the user gave, worded for them."""


@dataclass
class Sentence:
    line: int
    text: str
    ids: list[int]


def find_model(name: str) -> Path:
    """Returns the folder `name` if there is one, and otherwise downloads the model of that name."""
    folder = Path(name)
    if not folder.is_dir():
        try:
            for file in MODEL_FILES:
                folder = Path(hf_hub_download(name, file)).parent
        except Exception as error:  # The client passes on those of several libraries.
            raise InputError(f"{name}: not a folder, and cannot be downloaded: {error}") from error
    for file in MODEL_FILES:
        if not (folder / file).is_file():
            raise InputError(f"{folder / file}: no such file")
    return folder


def load_tokenizer(model: Path) -> tuple[Tokenizer, int]:
    """Returns the model's tokenizer, and the most tokens that a sentence may have."""
    path = model / "sentence_bert_config.json"
    try:
        limit = int(json.loads(path.read_bytes())["max_seq_length"])
        path = model / "tokenizer.json"
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # tokenizers raises plain Exceptions.
        raise InputError(f"{path}: cannot be read: {error!r}") from error
    tokenizer.no_padding()
    tokenizer.enable_truncation(limit)
    return tokenizer, limit


def read_lines(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8") from error
    if "\0" in text:
        raise InputError(f"{path}: this is not UTF-8 text; save the file as UTF-8")
    return text.split("\n")


def read_sentences(path: Path, model: Path) -> list[Sentence]:
    tokenizer, limit = load_tokenizer(model)
    sentences = []
    for line, text in enumerate(read_lines(path), start=1):
        encoding = tokenizer.encode(text)
        if all(encoding.special_tokens_mask):
            continue  # Nothing but white space or invisible characters.
        if encoding.overflowing:
            print(f"{path}:{line}: warning: cut to the model's {limit} tokens", file=sys.stderr)
        sentences.append(Sentence(line, text.strip(), encoding.ids))
    if not sentences:
        raise InputError(f"{path}: has no sentences")
    return sentences


def write_tokens(path: Path, sentences: list[Sentence]) -> None:
    path.write_text(json.dumps([asdict(sentence) for sentence in sentences]) + "\n")
