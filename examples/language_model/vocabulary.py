"""Turns text into a model's tokens and back, with the tokenizer and the chat template in its GGUF file."""

from pathlib import Path
from typing import Any

from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models
from tokenizers.pre_tokenizers import ByteLevel, Digits, Sequence, Split

CONTROL_TOKEN, USER_TOKEN = 3, 4
LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPLITTERS: dict[str, list[Any]] = {
    "gpt-2": [ByteLevel(add_prefix_space=False)],
    "smollm": [Digits(individual_digits=True), ByteLevel(add_prefix_space=False)],
    "llama-bpe": [
        Split(Regex(LLAMA_3_WORDS), "isolated"),
        ByteLevel(add_prefix_space=False, use_regex=False),
    ],
}


def build_tokenizer(described: dict[str, Any]) -> Tokenizer:
    kind, splitter = ("".join(described[key]) for key in ("ggml.model", "ggml.pre"))
    if kind != "gpt2" or splitter not in SPLITTERS:
        raise ValueError(
            f'its tokenizer is "{kind}" with "{splitter}": name its tokenizer.json with --tokenizer'
        )
    tokens = described["ggml.tokens"]
    numbers = {token: number for number, token in enumerate(tokens)}
    merges = [tuple(merge.split(" ")) for merge in described["ggml.merges"]]
    tokenizer = Tokenizer(models.BPE(numbers, merges, ignore_merges=splitter == "llama-bpe"))
    tokenizer.pre_tokenizer = Sequence(SPLITTERS[splitter])
    tokenizer.decoder = decoders.ByteLevel()
    kinds = zip(tokens, described["ggml.token_type"], strict=False)
    tokenizer.add_tokens(
        [
            AddedToken(token, special=kind == CONTROL_TOKEN)
            for token, kind in kinds
            if kind in (CONTROL_TOKEN, USER_TOKEN)
        ]
    )
    return tokenizer


class Vocabulary:
    def __init__(self, described: dict[str, Any], tokenizer_file: Path | None = None) -> None:
        """`described` is what the C++ program prints for --describe."""
        self.tokenizer = (
            Tokenizer.from_file(str(tokenizer_file)) if tokenizer_file else build_tokenizer(described)
        )
        self.template = "".join(described["chat_template"])
        self.starts = [int(token) for token in described["ggml.bos_token_id"]]
        self.stops = [int(token) for token in described["ggml.eos_token_id"] + described["ggml.eot_token_id"]]
        usually_starts = described["ggml.model"] == ["llama"] or described["ggml.pre"] == ["llama-bpe"]
        self.adds_start = any(described["ggml.add_bos_token"] or [usually_starts])

    def as_chat(self, prompt: str) -> str:
        """The prompt as a user's turn, if the model has been taught to answer those."""
        if not self.template:
            return prompt
        start, stop = (self.tokenizer.id_to_token(ids[0]) if ids else "" for ids in (self.starts, self.stops))
        template = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(
            self.template
        )
        turns = [{"role": "user", "content": prompt}]
        return str(
            template.render(messages=turns, add_generation_prompt=True, bos_token=start, eos_token=stop)
        )

    def encode(self, text: str) -> list[int]:
        tokens: list[int] = self.tokenizer.encode(text, add_special_tokens=False).ids
        return self.starts + tokens if self.adds_start and tokens[:1] != self.starts else tokens
