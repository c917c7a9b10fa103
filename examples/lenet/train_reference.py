#!/usr/bin/env python3
"""Makes the reference in data/ with PyTorch: LeNet-5's weights, and its logits for the first test images.

Needs torch and safetensors. Takes about three minutes on one core.
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.nn import functional
from torch_lenet import DATA_FOLDER, MODEL_FOLDER, LeNet, read_split

BATCH = 128
REFERENCE_IMAGES = 100


def train(images: torch.Tensor, labels: torch.Tensor, epochs: int) -> LeNet:
    model = LeNet()
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, max_lr=5e-3, epochs=epochs, steps_per_epoch=-(-len(images) // BATCH)
    )
    for epoch in range(epochs):
        total_loss = 0.0
        for chosen in torch.randperm(len(images)).split(BATCH):
            loss = functional.cross_entropy(model(images[chosen]), labels[chosen], label_smoothing=0.02)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            schedule.step()
            total_loss += loss.item() * len(chosen)
        print(f"epoch {epoch + 1} of {epochs}: loss {total_loss / len(images):.4f}", flush=True)
    model.eval()
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA_FOLDER, help="folder of the IDX files")
    parser.add_argument("--output", type=Path, default=MODEL_FOLDER, help="folder for the results")
    parser.add_argument("--epochs", type=int, default=15)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = train(*read_split(options.data, "train"), options.epochs)

    images, labels = read_split(options.data, "t10k")
    with torch.no_grad():
        logits = model(images)
    print(f"test accuracy {100 * (logits.argmax(1) == labels).float().mean():.2f}%")
    save_file(model.state_dict(), options.output / "lenet.safetensors")
    save_file({"logits": logits[:REFERENCE_IMAGES].clone()}, options.output / "pytorch_logits.safetensors")


if __name__ == "__main__":
    main()
