"""The image sources under their usual recipes, beside MindSpore running the same code."""

import importlib
from functools import partial
from pathlib import Path

import harness
from yardstick.workloads import MEAN, STD

PHOTOS, CIFAR_FILES = 512, 2


def write_data(folder):
    """Crops of real photographs at ImageNet's usual size, and CIFAR files of noise."""
    import numpy as np
    import skimage.data
    from PIL import Image

    rng = np.random.default_rng(0)
    names = ["astronaut", "coffee", "chelsea", "rocket"]
    photos = [Image.fromarray(getattr(skimage.data, name)()) for name in names]
    for number in range(PHOTOS):
        path = Path(folder, "photos", names[number % 4], f"{number}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        box = (*rng.integers(40, size=2).tolist(), *photos[number % 4].size)
        photo = photos[number % 4].resize((500, 375), Image.LANCZOS, box=box)
        photo.save(path, quality=95, subsampling=0 if number % 3 else 2, optimize=number % 5 < 2)
    for number in range(CIFAR_FILES):
        records = rng.integers(256, size=(10_000, 3073), dtype=np.uint8)
        records[:, 0] %= 10
        records.tofile(Path(folder, f"data_batch_{number + 1}.bin"))


def training(ds, vision, folder):
    steps = [
        vision.RandomCropDecodeResize(224),
        vision.RandomHorizontalFlip(),
        vision.RandomColorAdjust(0.4, 0.4, 0.4),
    ]
    return ds.ImageFolderDataset(f"{folder}/photos"), steps


def evaluation(ds, vision, folder):
    data = ds.ImageFolderDataset(f"{folder}/photos", shuffle=False, decode=True)
    return data, [vision.Resize(256), vision.CenterCrop(224)]


def cifar(ds, vision, folder):
    steps = [vision.RandomCrop(32, padding=4), vision.RandomHorizontalFlip()]
    return ds.Cifar10Dataset(folder, "train"), steps


def measure(library, recipe, folder):
    ds = importlib.import_module(f"{library}.dataset")
    vision = importlib.import_module(f"{library}.dataset.vision")
    ds.config.set_num_parallel_workers(2)
    data, steps = globals()[recipe](ds, vision, folder)
    data = data.map([*steps, vision.Normalize(MEAN, STD), vision.HWC2CHW()], "image").batch(64)
    batches = data.create_tuple_iterator(num_epochs=-1, output_numpy=True)
    return harness.rate(lambda: sum(len(labels) for _, labels in batches))


def run():
    folder = harness.data_folder("images", partial(harness.call, write_data, environment="tf"))
    for recipe in ("training", "evaluation", "cifar"):
        contestants = {
            "feedline": partial(harness.call, measure, "feedline", recipe, folder),
            "mindspore": partial(
                harness.call, measure, "mindspore", recipe, folder, environment="ms"
            ),
        }
        harness.compare(f"images: {recipe}", contestants, rounds=2)


if __name__ == "__main__":
    harness.main(run)
