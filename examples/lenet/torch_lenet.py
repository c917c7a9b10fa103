"""LeNet-5 in PyTorch, and the Fashion-MNIST files that it reads."""

import gzip
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

DATA_FOLDER = Path("/usr/share/datasets/fashion-mnist")
MODEL_FOLDER = Path(__file__).parent / "data"


class LeNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 6, kernel_size=5, padding=2)
        self.conv2 = nn.Conv2d(6, 16, kernel_size=5)
        self.dense1 = nn.Linear(400, 120)
        self.dense2 = nn.Linear(120, 84)
        self.dense3 = nn.Linear(84, 10)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        x = functional.max_pool2d(functional.relu(self.conv1(images)), 2)
        x = functional.max_pool2d(functional.relu(self.conv2(x)), 2)
        x = functional.relu(self.dense1(x.flatten(1)))
        x = functional.relu(self.dense2(x))
        logits: torch.Tensor = self.dense3(x)
        return logits


def read_idx_bytes(path: Path) -> torch.Tensor:
    content = bytearray(gzip.decompress(path.read_bytes()))
    rank = content[3]
    return torch.frombuffer(content, dtype=torch.uint8, offset=4 + 4 * rank)


def read_split(folder: Path, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the images of "train" or "t10k", scaled to [0, 1], and their labels."""
    pixels = read_idx_bytes(folder / f"{split}-images-idx3-ubyte.gz")
    labels = read_idx_bytes(folder / f"{split}-labels-idx1-ubyte.gz")
    return pixels.reshape(-1, 1, 28, 28) / 255, labels.long()
