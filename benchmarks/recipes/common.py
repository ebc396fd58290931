"""The photographs, the recipes' sizes, and what a right epoch looks like."""

import json
import random
from pathlib import Path

import numpy as np

PHOTOS, WORKERS, BATCH, SIDE = 512, 2, 64, 224
JITTER, ERASED_SHARE, SHORT_SIDE = 0.4, 0.25, 256
DETECTION_BATCH, DETECTION_SIDE, DETECTION_SCALE = 16, 512, (0.3, 1.0)
MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]


def write_data(root):
    """Real photographs at the usual sizes of ImageNet and of COCO, with made-up boxes."""
    import skimage.data
    from PIL import Image

    rng, images, annotations = np.random.default_rng(0), [], []
    names = ["astronaut", "coffee", "chelsea", "rocket", "immunohistochemistry"]
    originals = [Image.fromarray(getattr(skimage.data, name)()) for name in names]
    for number in range(PHOTOS):
        original, name = originals[number % len(names)], f"photos/{number:03}.jpg"
        box, way = (*rng.integers(40, size=2).tolist(), *original.size), 1 if number % 4 else -1
        for folder, size, options in [
            ("quality-96", (500, 375), {"quality": 96, "subsampling": 0 if number % 3 else 2}),
            ("quality-80", (500, 375), {"quality": 80}),
            ("coco", (640, 480), {"quality": 96, "subsampling": 0 if number % 3 else 2}),
        ]:
            (path := Path(root, folder, name)).parent.mkdir(parents=True, exist_ok=True)
            original.resize(size[::way], Image.LANCZOS, box=box).save(path, **options)
        width, height = (640, 480)[::way]
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        for _ in range(rng.integers(1, 14)):
            box = [*rng.integers(280, size=2).tolist(), *rng.integers(20, 200, 2).tolist()]
            entry = {"id": len(annotations), "image_id": number, "category_id": 1, "iscrowd": 0}
            annotations.append(entry | {"bbox": box})
    categories = [{"id": 1, "name": "thing", "supercategory": "thing"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    Path(root, "coco", "boxes.json").write_text(json.dumps(document))


def paths(folder):
    return sorted(map(str, Path(folder).glob("photos/*.jpg")))


def objects(folder):
    """Each photograph's path, its boxes as corners, and their labels."""
    boxes = [[] for _ in range(PHOTOS)]
    for entry in json.loads(Path(folder, "boxes.json").read_text())["annotations"]:
        left, top, width, height = entry["bbox"]
        boxes[entry["image_id"]].append([left, top, left + width, top + height])
    pairs = zip(paths(folder), boxes, strict=True)
    return [(path, np.float32(own), np.ones(len(own), np.int64)) for path, own in pairs]


def on_threads(make_batch, rows, size, shuffle=True):
    """Epochs in which each thread makes whole batches."""
    from concurrent.futures import ThreadPoolExecutor

    def epoch():
        order = random.sample(rows, len(rows)) if shuffle else rows
        with ThreadPoolExecutor(WORKERS) as pool:
            yield from pool.map(
                make_batch, (order[at : at + size] for at in range(0, PHOTOS, size))
            )

    return epoch


def iterator_epochs(batches):
    """For Feedline and MindSpore, whose iterators start their next epoch by themselves."""
    iterator = batches.create_tuple_iterator(num_epochs=-1, output_numpy=True)
    return lambda: iterator


def evaluated(path):
    """The recipe that pretrained weights are evaluated with, but for the normalizing."""
    from PIL import Image

    picture = Image.open(path)
    size = [side * SHORT_SIDE // min(picture.size) for side in picture.size]
    left, top = ((side - SIDE) // 2 for side in size)
    return np.asarray(picture.resize(size, Image.BICUBIC))[top : top + SIDE, left : left + SIDE]


def check(function, folder, epoch):
    side, rows, boxes = DETECTION_SIDE if function == "detection" else SIDE, 0, 0
    for images, *targets in epoch():
        images = np.asarray(images)
        assert (images.shape[1:], images.dtype) == ((3, side, side), np.float32)
        assert abs(images.mean()) < 1 and images.std() > 0.5
        if function == "evaluation":
            found = np.rint(images[0].transpose(1, 2, 0) * STD + MEAN)
            assert np.array_equal(found, evaluated(paths(folder)[rows]))
        if function == "detection":
            boxes += sum(np.count_nonzero(np.asarray(own).any(axis=1)) for own in targets[0])
        rows += len(images)
    assert rows == PHOTOS and (function != "detection" or boxes > 2 * PHOTOS)
