"""Times a step of LeNet's training beside PyTorch eager: the same weights, batches, loss and optimiser."""

import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

import torch
from results import Results, Row
from safetensors.torch import save_file
from served import Served, alternately
from timing import median_ratio, set_up_pytorch
from torch.nn.functional import cross_entropy
from torch_lenet import DATA_FOLDER, LeNet, read_split

BATCH, STEPS = 128, 64
LEARNING_RATE = 1e-3
TARGET = 1.2
# Rounding errors grow from step to step, so only the first losses are compared.
COMPARED_STEPS, TOLERANCE = 16, 1e-3
LAYOUTS = {"PyTorch eager": torch.contiguous_format, "PyTorch eager, channels last": torch.channels_last}


def seeded_lenet() -> LeNet:
    torch.manual_seed(0)
    return LeNet()


class EagerTrainer:
    """Its batches are ready-made floats, while each of Lamina's steps gathers and converts its own."""

    def __init__(
        self, images: torch.Tensor, labels: torch.Tensor, device: str, layout: torch.memory_format
    ) -> None:
        self.model = seeded_lenet().to(device, memory_format=layout)
        self.optimizer = torch.optim.Adam(self.model.parameters(), LEARNING_RATE, fused=True)
        batches = images.to(device, memory_format=layout).split(BATCH)
        self.batches = list(zip(batches, labels.to(device).split(BATCH), strict=True))

    def run_epoch(self) -> torch.Tensor:
        """Gives the loss of each step, and so waits for the device once."""
        losses = []
        for images, labels in self.batches:
            self.optimizer.zero_grad()
            loss = cross_entropy(self.model(images), labels)
            torch.autograd.backward(loss)
            self.optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses).cpu()

    def epoch_seconds(self) -> float:
        start = time.perf_counter()
        self.run_epoch()
        return time.perf_counter() - start


def serve(
    program: Path, device: str, images: torch.Tensor, labels: torch.Tensor
) -> tuple[Served, torch.Tensor]:
    """Lamina's trainer, and the losses of its first epoch."""
    with tempfile.TemporaryDirectory() as folder:
        weights, given, result = (Path(folder, name) for name in ("weights", "input", "result"))
        save_file(seeded_lenet().state_dict(), weights)
        tensors = {
            "input": (images * 255).round().flatten(1).int(),
            "labels": labels.view(STEPS, BATCH).int(),
            "learning_rate": torch.tensor(LEARNING_RATE),
        }
        save_file(tensors, given)
        lamina = Served([program, device, "training", "float", weights, given, result])
        return lamina, torch.frombuffer(bytearray(result.read_bytes()), dtype=torch.float32)


def measure_step(name: str, device: str, program: Path, rounds: int, results: Results) -> None:
    images, labels = (each[: STEPS * BATCH] for each in read_split(DATA_FOLDER, "t10k"))
    lamina, losses = serve(program, device, images, labels)
    results.machine[device] = lamina.device
    timers = {"Lamina": lambda: lamina.ask(1)}
    for peer_name, layout in LAYOUTS.items():
        peer = EagerTrainer(images, labels, "cuda" if device == "gpu" else "cpu", layout)
        distance = (peer.run_epoch() - losses)[:COMPARED_STEPS].abs().max()
        if not distance < TOLERANCE:
            sys.exit(f"{name}: the losses are up to {distance:.2g} from the peer's")
        timers[peer_name] = peer.epoch_seconds

    times = alternately(timers, rounds)
    lines = (line.split(maxsplit=1) for line in lamina.finish())
    parts = ", ".join(f"{part} {1e6 * float(seconds) / STEPS:.0f}" for seconds, part in lines)
    print(f"{name}, µs by part: {parts}", file=sys.stderr)
    own = times.pop("Lamina")
    results.rows.append(
        Row(
            name,
            1e6 * statistics.median(own) / STEPS,
            {key: 1e6 * statistics.median(each) / STEPS for key, each in times.items()},
            ratio=median_ratio(min(times.values(), key=statistics.median), own),
            target=TARGET,
            headline=False,
        )
    )


def measure_steps(wanted: str, program: Path, rounds: int, results: Results) -> None:
    set_up_pytorch()
    for device in ("cpu", "gpu") if torch.cuda.is_available() else ("cpu",):
        if re.search(wanted, name := f"{device.upper()}: LeNet training step, {BATCH} images"):
            results.machine["PyTorch"] = torch.__version__
            with torch.enable_grad():
                measure_step(name, device, program, rounds, results)
