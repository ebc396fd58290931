"""Train a convolutional network in PyTorch on augmented handwritten digits.

    python examples/image_classifier.py

The images are from "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI
Machine Learning Repository, CC BY 4.0).
"""

import argparse
from pathlib import Path

import torch
from torch import nn

import feedline.dataset as ds
from feedline.dataset import vision

DATA = Path(__file__).resolve().parent.parent / "testdata" / "digits"
SIZE = 16
BATCH_SIZE = 32


def digits(split: str, training: bool, device: str) -> ds.Dataset:
    files = sorted(DATA.glob(f"{split}-*.tfrecord"))
    data = ds.TFRecordDataset(files, DATA / "schema.json", shuffle=training)
    framing = vision.RandomResizedCrop(SIZE, scale=(0.7, 1.0)) if training else vision.Resize(SIZE)
    # Built-in transforms run on background threads. Pixels go up to 16 here, not 255.
    data = data.map([framing, vision.ToTensor(), vision.Rescale(255 / 16, 0)], "image")
    return data.batch(BATCH_SIZE).with_output("torch", device=device)


def network() -> nn.Module:
    def halving(before: int, after: int) -> list[nn.Module]:
        convolution = nn.Conv2d(before, after, 3, padding=1)
        return [convolution, nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2)]

    classifier = nn.Linear(32 * (SIZE // 4) ** 2, 10)
    return nn.Sequential(*halving(1, 16), *halving(16, 32), nn.Flatten(), classifier)


@torch.no_grad()
def accuracy(model: nn.Module, data: ds.Dataset) -> float:
    model.eval()
    hits = [model(images).argmax(dim=1) == labels for images, labels in data]
    return torch.cat(hits).float().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()

    ds.config.set_seed(0)
    torch.manual_seed(0)
    train, test = digits("train", True, options.device), digits("test", False, options.device)
    model = network().to(options.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)

    for epoch in range(1, options.epochs + 1):
        model.train()
        for images, labels in train:  # Each loop has a new order and new crops.
            loss = nn.functional.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"Epoch {epoch}: held-out accuracy {accuracy(model, test):.1%}")


if __name__ == "__main__":
    main()
