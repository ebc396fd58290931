"""Train a small segmenter in PyTorch on generated discs and squares.

    python examples/segmenter.py

`vision.Joint` gives each image and its mask the same random crop, turn and flip.
"""

import argparse

import numpy as np
import torch
from torch import nn

import feedline.dataset as ds
from feedline.dataset import vision

BACKGROUND, DISC, SQUARE = range(3)
# The label of what a turn uncovers, which the loss passes over.
UNKNOWN = 255
SIZE = 32


def scene(seed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Reddish discs and bluish squares on noise, and the class of each pixel."""
    rng = np.random.default_rng(seed.item())
    height, width = rng.integers(48, 80, 2)
    mask, (ys, xs) = np.zeros((height, width), np.int64), np.ogrid[:height, :width]
    for kind in rng.choice([DISC, SQUARE], 3):
        dy, dx = abs(ys - rng.integers(height)), abs(xs - rng.integers(width))
        distance = np.hypot(dy, dx) if kind == DISC else np.maximum(dy, dx)
        mask[distance < rng.integers(8, 16)] = kind
    colours = np.array([(110, 110, 110), (170, 100, 90), (90, 110, 170)])
    image = colours[mask] + rng.normal(0, 45, (height, width, 3))
    return image.clip(0, 255).astype(np.uint8), mask


def scenes(seeds: range, training: bool, device: str) -> ds.Dataset:
    data = ds.NumpySlicesDataset({"seed": seeds}, shuffle=training)
    data = data.map(scene, "seed", ["image", "mask"])
    steps = [vision.Resize((SIZE, SIZE))]
    if training:
        steps = [
            vision.RandomResizedCrop(SIZE, scale=(0.5, 1.0)),
            vision.RandomHorizontalFlip(),
            vision.RandomRotation(20, vision.Inter.LINEAR),
            vision.RandomColorAdjust(0.2, 0.2),
        ]
    joint = vision.Joint([*steps, vision.ToTensor()], ["image", "mask"], mask_fill=UNKNOWN)
    return data.map(joint, ["image", "mask"]).batch(16).with_output("torch", device=device)


def network() -> nn.Module:
    def layer(before: int, after: int, dilation: int) -> list[nn.Module]:
        convolution = nn.Conv2d(before, after, 3, padding=dilation, dilation=dilation)
        return [convolution, nn.BatchNorm2d(after), nn.ReLU()]

    return nn.Sequential(*layer(3, 12, 1), *layer(12, 12, 2), nn.Conv2d(12, 3, 1))


@torch.no_grad()
def mean_iou(model: nn.Module, data: ds.Dataset) -> float:
    model.eval()
    pairs = [(model(images).argmax(dim=1), masks) for images, masks in data]
    found, true = (torch.cat(column) for column in zip(*pairs, strict=True))
    overlaps = [
        ((found == kind) & (true == kind)).sum() / ((found == kind) | (true == kind)).sum()
        for kind in (BACKGROUND, DISC, SQUARE)
    ]
    return torch.stack(overlaps).mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()

    ds.config.set_seed(0)
    torch.manual_seed(0)
    train = scenes(range(400), True, options.device)
    test = scenes(range(400, 464), False, options.device)
    model = network().to(options.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)

    for epoch in range(1, options.epochs + 1):
        model.train()
        for images, masks in train:
            loss = nn.functional.cross_entropy(model(images), masks, ignore_index=UNKNOWN)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"Epoch {epoch}: held-out mean IoU {mean_iou(model, test):.1%}")


if __name__ == "__main__":
    main()
