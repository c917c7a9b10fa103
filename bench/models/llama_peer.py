"""llama.cpp, through the C interface that the package llama-cpp-python binds."""

import ctypes
import os
import time
from pathlib import Path

import llama_cpp as llama
import numpy as np

FILE_TYPES = {
    "Q8_0": llama.LLAMA_FTYPE_MOSTLY_Q8_0,
    "Q4_0": llama.LLAMA_FTYPE_MOSTLY_Q4_0,
    "Q4_K_M": llama.LLAMA_FTYPE_MOSTLY_Q4_K_M,
}
VERSION = f"llama-cpp-python {llama.__version__}"
SILENCE = llama.llama_log_callback(lambda level, text, data: None)

llama.llama_log_set(SILENCE, None)
llama.llama_backend_init()


def quantised(original: Path, kind: str) -> Path:
    """Returns the file that llama.cpp's own quantiser makes of a bfloat16 one."""
    path = original.with_name(original.name.replace("bf16", f"llama.cpp-{kind}"))
    if not path.is_file():
        settings = llama.llama_model_quantize_default_params()
        settings.ftype = FILE_TYPES[kind]
        unfinished = path.with_suffix(".part")
        if llama.llama_model_quantize(bytes(original), bytes(unfinished), ctypes.byref(settings)) != 0:
            raise RuntimeError(f"llama.cpp cannot quantise {original}")
        unfinished.replace(path)
    return path


class Llama:
    """A model with llama.cpp's defaults, but for its threads and whether attention is fused."""

    def __init__(self, path: Path, room: int, fuses_attention: bool) -> None:
        self.model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
        settings = llama.llama_context_default_params()
        settings.n_ctx = settings.n_batch = room
        settings.n_threads = settings.n_threads_batch = int(os.environ["OMP_NUM_THREADS"])
        settings.flash_attn_type = int(fuses_attention)
        self.context = llama.llama_init_from_model(self.model, settings)
        self.vocabulary = llama.llama_model_get_vocab(self.model)

    def close(self) -> None:
        llama.llama_free(self.context)
        llama.llama_model_free(self.model)

    def tokenize(self, text: bytes) -> list[int]:
        tokens = (llama.llama_token * len(text))()
        return list(
            tokens[: llama.llama_tokenize(self.vocabulary, text, len(text), tokens, len(text), False, False)]
        )

    def seconds_to_read(self, parts: list[list[int]], scores_all: bool = False) -> float:
        """Each part is one call, after those before it. No token is sampled."""
        llama.llama_memory_clear(llama.llama_get_memory(self.context), False)
        arrays = [(llama.llama_token * len(part))(*part) for part in parts]
        batches = [llama.llama_batch_get_one(array, len(array)) for array in arrays]
        wanted = (ctypes.c_int8 * len(parts[0]))(*[1] * len(parts[0]))
        if scores_all:
            batches[0].logits = wanted
        start = time.perf_counter()
        for batch in batches:
            if llama.llama_decode(self.context, batch) != 0:
                raise RuntimeError("llama_decode failed")
        return time.perf_counter() - start

    def perplexity(self, tokens: list[int]) -> float:
        self.seconds_to_read([tokens[:-1]], scores_all=True)
        shape = (len(tokens) - 1, llama.llama_vocab_n_tokens(self.vocabulary))
        logits = np.ctypeslib.as_array(llama.llama_get_logits(self.context), shape).astype(np.float64)
        surprises = np.log(np.exp(logits).sum(1)) - logits[np.arange(shape[0]), tokens[1:]]
        return float(np.exp(surprises.mean()))
