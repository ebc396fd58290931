"""simplejpeg and OpenCV by hand, on threads that write straight into their batches."""

import math
import random
from pathlib import Path

import cv2
import numpy as np
from simplejpeg import decode_jpeg

from . import common as c

cv2.setNumThreads(1)


def decode(path):
    return decode_jpeg(Path(path).read_bytes())


def normalize(image, out):
    for plane, mean, std, target in zip(cv2.split(image), c.MEAN, c.STD, out, strict=True):
        cv2.addWeighted(plane, 1 / std, plane, 0, -mean / std, dst=target, dtype=cv2.CV_32F)


def crop_into(out, path, scale):
    """Returns the (x, y) corner and size of the box, and whether it was flipped."""
    image = decode(path)
    height, width = image.shape[:2]
    size = width + 1, height + 1
    while size[0] > width or size[1] > height:
        area, ratio = height * width * random.uniform(*scale), (4 / 3) ** random.uniform(-1, 1)
        size = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
    left, top = random.randint(0, width - size[0]), random.randint(0, height - size[1])
    image = cv2.resize(image[top : top + size[1], left : left + size[0]], out.shape[1:])
    is_flipped = random.random() < 0.5
    normalize(cv2.flip(image, 1) if is_flipped else image, out)
    return (left, top), size, is_flipped


def crop(folder):
    def batch(paths):
        images = np.empty((len(paths), 3, c.SIDE, c.SIDE), np.float32)
        for out, path in zip(images, paths, strict=True):
            crop_into(out, path, (0.08, 1))
        return (images,)

    return c.on_threads(batch, c.paths(folder), c.BATCH)


def detection(folder):
    side = c.DETECTION_SIDE

    def batch(rows):
        images, targets = np.empty((len(rows), 3, side, side), np.float32), []
        for out, (path, boxes, labels) in zip(images, rows, strict=True):
            corner, size, is_flipped = crop_into(out, path, c.DETECTION_SCALE)
            boxes = ((boxes - corner * 2) / (size * 2)).clip(0, 1) * side
            if is_flipped:
                boxes[:, [0, 2]] = side - boxes[:, [2, 0]]
            kept = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
            targets.append((boxes[kept], labels[kept]))
        return images, *zip(*targets, strict=True)

    return c.on_threads(batch, c.objects(folder), c.DETECTION_BATCH)
