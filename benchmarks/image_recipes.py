"""Image recipes from JPEG files to normalized batches, each beside its fastest peers.

Usage: python benchmarks/image_recipes.py [RECIPE...]. The contestants are in `recipes/`.
"""

import importlib
import sys
from functools import partial

import harness
from recipes import common

# For each contestant, its environment.
CONTESTANTS = {
    "feedline": None,
    "opencv": "albumentations",
    "albumentations": "albumentations",
    "pillow": "albumentations",
    "dali": "dali",
    "torchvision": "tv",
    "mindspore": "ms",
}
# For each recipe, the contestants' function, its photographs and its peers.
RECIPES = {
    "crop": ("crop", "quality-96", "opencv dali torchvision mindspore"),
    "crop-80": ("crop", "quality-80", "opencv dali torchvision mindspore"),
    "augment": ("augment", "quality-96", "dali torchvision mindspore"),
    "detection": ("detection", "coco", "opencv albumentations dali torchvision mindspore"),
    "evaluation": ("evaluation", "quality-96", "pillow"),
}


def write_data(folder):
    common.write_data(folder)


def measure(contestant, function, folder):
    """Each epoch gives batches of images, and for detection their boxes."""
    epoch = getattr(importlib.import_module(f"recipes.with_{contestant}"), function)(folder)
    speed = harness.rate(lambda: sum(len(images) for images, *_ in epoch()))
    common.check(function, folder, epoch)
    return speed


def run():
    root = harness.data_folder("recipes", partial(harness.call, write_data, environment="tf"))
    for recipe in sys.argv[1:] or RECIPES:
        function, photos, peers = RECIPES[recipe]
        contestants = {
            name: partial(
                harness.call, measure, name, function, root / photos, environment=CONTESTANTS[name]
            )
            for name in ["feedline", *peers.split()]
        }
        harness.compare(recipe, contestants, rounds=2)


if __name__ == "__main__":
    harness.main(run)
