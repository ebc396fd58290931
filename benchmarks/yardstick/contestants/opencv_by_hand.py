"""simplejpeg and OpenCV on two threads, each of which writes whole batches."""

import math
import random
from itertools import chain

import cv2
import numpy as np
import workloads as w
from simplejpeg import decode_jpeg
from tfrecord.reader import tfrecord_loader

from .by_hand import chunks, in_any_order, on_threads

cv2.setNumThreads(1)


def random_crop(image):
    while True:
        area = image.shape[0] * image.shape[1] * random.uniform(0.08, 1)
        stretch = math.sqrt((4 / 3) ** random.uniform(-1, 1))
        rows, columns = round(math.sqrt(area) / stretch), round(math.sqrt(area) * stretch)
        spare_rows, spare_columns = image.shape[0] - rows, image.shape[1] - columns
        if min(spare_rows, spare_columns) >= 0:
            top, left = random.randint(0, spare_rows), random.randint(0, spare_columns)
            return image[top : top + rows, left : left + columns]


def batch(rows):
    images = np.empty((len(rows), 3, 224, 224), np.float32)
    for (content, _), target in zip(rows, images, strict=True):
        image = cv2.resize(random_crop(decode_jpeg(content)), (224, 224))
        planes = cv2.split(cv2.flip(image, 1) if random.getrandbits(1) else image)
        for plane, mean, std, out in zip(planes, w.MEAN, w.STD, target, strict=True):
            # Of the calls that Python has, this one converts, scales and shifts in a single pass.
            cv2.addWeighted(plane, 1 / std, plane, 0, -mean / std, dst=out, dtype=cv2.CV_32F)
    return {"image": images, "label": np.array([label for _, label in rows])}


def epochs(read, paths, name):
    def epoch():
        windows = chunks(chain.from_iterable(map(read, in_any_order(paths))), 256)
        rows = chain.from_iterable(map(in_any_order, windows))
        return on_threads(batch, chunks(rows, w.WORKLOADS[name].batch))

    return epoch


def jpeg():
    def read(path):
        return ((row["image"], row["label"].item()) for row in tfrecord_loader(path, None))

    return epochs(read, w.shards("jpeg"), "jpeg")


def shards():
    def contents(path):
        """`tarfile` would cost several times as much."""
        with open(path, "rb") as archive:
            while (header := archive.read(512))[0]:
                yield archive.read(size := int(header[124:135], 8))
                archive.seek(-size % 512, 1)

    def read(path):
        return ((image, int(label)) for label, image in chunks(contents(path), 2))

    return epochs(read, w.files("shards", "*.tar"), "shards")
