"""The workloads of the end-to-end benchmark, each with its peer ready to run."""

import io
import os
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch  # First, since a PyTorch from conda needs its own C++ library to be the one that is loaded.

# isort: split
import onnxruntime
from huggingface_hub import hf_hub_download
from onnxruntime.transformers.optimizer import optimize_model
from reference import SentenceModel
from safetensors.torch import load_file, save_file
from sentences import DEFAULT_MODEL, find_model
from torch.nn.functional import normalize
from torch_lenet import DATA_FOLDER, MODEL_FOLDER, LeNet, read_split

THREADS = int(os.environ.get("OMP_NUM_THREADS", os.cpu_count() or 1))
TOKENS = 128

Peer = tuple[str, Callable[[], torch.Tensor]]


@dataclass
class Workload:
    name: str
    device: str
    network: str
    model: Path
    target: float
    input: torch.Tensor  # Pixels or token ids, a row each.
    peer: str
    run_peer: Callable[[], torch.Tensor]

    def save_input(self, path: Path) -> None:
        save_file({"input": self.input.int()}, path)

    def check(self, result: Path, precision: str) -> None:
        expected = self.run_peer().float().cpu()
        got = torch.frombuffer(bytearray(result.read_bytes()), dtype=torch.float32).view_as(expected)
        distances = (got - expected).norm(dim=1)
        most = 1e-3 if precision == "float" else 1e-2
        if not (distances.mean() < 0.1 if precision == "int8" else distances.max() < most):
            sys.exit(f"{self.name}, {precision}: the results are up to {distances.max():.2g} from the peer's")

    def peer_seconds(self, runs: int) -> float:
        start = time.perf_counter()
        for _ in range(runs):
            self.run_peer()
        if self.device == "gpu":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / runs


def session_of(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def onnx_lenet(module: torch.nn.Module, images: torch.Tensor) -> Peer:
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (images,), graph, input_names=["images"], dynamo=False)
    session, feed = session_of(graph.getvalue()), {"images": images.numpy()}
    return "ONNX Runtime", lambda: torch.from_numpy(session.run(None, feed)[0])


def onnx_minilm(ids: torch.Tensor) -> Peer:
    """The published export, since ONNX Runtime's optimiser can fuse its attention and that is faster."""
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    session = session_of(optimize_model(path, "bert", opt_level=0).model.SerializeToString())
    feed = {
        "input_ids": ids.numpy(),
        "attention_mask": torch.ones_like(ids).numpy(),
        "token_type_ids": torch.zeros_like(ids).numpy(),
    }
    return "ONNX Runtime", lambda: normalize(torch.from_numpy(session.run(None, feed)[0].mean(1)))


def eager(module: torch.nn.Module, x: torch.Tensor) -> Peer:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    module, x = module.eval().requires_grad_(False).cuda(), x.cuda()
    return "PyTorch eager", lambda: module(x)


def lenet(name: str, device: str, count: int) -> Workload:
    weights = MODEL_FOLDER / "lenet.safetensors"
    network = torch.nn.Sequential(LeNet(), torch.nn.Softmax(1))
    network[0].load_state_dict(load_file(weights))
    images = read_split(DATA_FOLDER, "t10k")[0][:count]
    peer = eager(network, images) if device == "gpu" else onnx_lenet(network, images)
    return Workload(name, device, "lenet", weights, 1.0, (images * 255).round().flatten(1), *peer)


def minilm(
    name: str, device: str, count: int, target: float, model: str | None, dtype: torch.dtype
) -> Workload:
    folder = find_model(model or DEFAULT_MODEL)
    ids = torch.randint(1000, 30000, (count, TOKENS), generator=torch.manual_seed(0))
    ids[:, 0], ids[:, -1] = 101, 102  # BERT's start and end marks.
    peer = eager(SentenceModel(folder).to(dtype), ids) if device == "gpu" else onnx_minilm(ids)
    return Workload(name, device, "minilm", folder, target, ids, *peer)


def workloads(model: str | None) -> list[tuple[str, tuple[str, ...], Callable[[str], Workload]]]:
    """Each with its name and Lamina's precisions, of which the first is the peer's."""
    both = ("float", "int8")
    found: list[tuple[str, tuple[str, ...], Callable[[str], Workload]]] = [
        ("CPU: LeNet, 256 images", both, lambda name: lenet(name, "cpu", 256)),
        ("CPU: MiniLM, 32×128 tokens", both, lambda name: minilm(name, "cpu", 32, 1.3, model, torch.float)),
    ]
    if torch.cuda.is_available():
        sentences = "GPU: MiniLM, 256×128 tokens"
        found += [
            ("GPU: LeNet, 10000 images", both, lambda name: lenet(name, "gpu", 10_000)),
            (sentences, both, lambda name: minilm(name, "gpu", 256, 0.8, model, torch.float)),
            (sentences, ("half",), lambda name: minilm(name, "gpu", 256, 1.0, model, torch.half)),
        ]
    else:
        print("bench: PyTorch finds no GPU, so only the CPU rows run", file=sys.stderr)
    return found


def peer_versions() -> dict[str, str]:
    return {"ONNX Runtime": f"{onnxruntime.__version__}, {THREADS} threads", "PyTorch": torch.__version__}
