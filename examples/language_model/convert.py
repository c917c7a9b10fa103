"""Downloads a Llama-architecture model by name, and writes it as a GGUF file."""

import json
import os
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

MODEL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
TYPES = ("bf16", "q8_0", "q5_0", "q4_0")


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    steps = [step["type"] for step in (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", [])]
    if steps != ["Digits", "ByteLevel"]:
        raise ValueError("only SmolLM's tokenizer can be converted here; llama.cpp converts the others")
    numbers = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(numbers, key=numbers.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def read_floats(name: str, tensor: dict[str, Any]) -> NDArray[np.float32]:
    if tensor["dtype"] != "BF16":
        raise ValueError(f"{name} holds {tensor['dtype']}, and only BF16 can be converted here")
    bits = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
    return bits.view(np.float32).reshape(tensor["shape"])


def write_gguf(folder: Path, kind: str, path: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    if config["model_type"] != "llama" or config.get("rope_scaling"):
        raise ValueError("only a Llama model without RoPE scaling can be converted here")
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_vocabulary(writer, folder)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    content = (folder / "model.safetensors").read_bytes()
    for name, tensor in sorted(safetensors.deserialize(content)):  # type: ignore[no-untyped-call]
        values = read_floats(name, tensor)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # GGUF rotates neighbouring pairs of a head, where the original pairs its two halves.
            values = (
                values.reshape(-1, 2, head_size // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            )
        stored = gguf.GGMLQuantizationType[kind.upper() if values.ndim == 2 else "F32"]
        new_name = names.get_name(name, try_suffixes=(".weight",))
        if new_name is None:
            raise ValueError(f"it has the unknown tensor {name}")
        writer.add_tensor(new_name, gguf.quantize(values, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def converted(name: str, kind: str, cache: Path) -> Path:
    """Returns the GGUF file of a model on huggingface.co, which is downloaded and converted only once."""
    path = cache / f"{name.replace('/', '--')}-{kind}.gguf"
    if not path.is_file():
        for file in MODEL_FILES:
            folder = Path(hf_hub_download(name, file)).parent
        cache.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        try:
            write_gguf(folder, kind, unfinished)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
    return path
