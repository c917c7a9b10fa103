#!/usr/bin/env python3
"""Saves PyTorch's embeddings of a text file's sentences, for the option --reference.

Needs torch, transformers and safetensors.
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save_file
from sentences import DEFAULT_MODEL, find_model, read_sentences
from transformers import BertModel


class SentenceModel(torch.nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.bert = BertModel.from_pretrained(folder, add_pooling_layer=False).eval().requires_grad_(False)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        """`ids` holds sentences of one length."""
        return torch.nn.functional.normalize(self.bert(ids).last_hidden_state.mean(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    options = parser.parse_args()
    folder = find_model(options.model)
    model = SentenceModel(folder)
    rows = [model(torch.tensor([each.ids])) for each in read_sentences(options.file, folder)]
    save_file({"embeddings": torch.cat(rows)}, options.output)


if __name__ == "__main__":
    main()
