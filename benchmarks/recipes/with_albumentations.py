"""albumentations on threads, between the quickest decoding and normalizing that OpenCV has."""

import os

import numpy as np

from . import common as c
from .with_opencv import decode, normalize


def detection(folder):
    # Otherwise its import asks the internet for a newer version.
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations as a

    side = c.DETECTION_SIDE

    def batch(rows):
        steps = a.Compose(
            [a.RandomResizedCrop((side, side), scale=c.DETECTION_SCALE), a.HorizontalFlip()],
            a.BboxParams("pascal_voc", label_fields=["labels"]),
        )
        images, targets = np.empty((len(rows), 3, side, side), np.float32), []
        for out, (path, boxes, labels) in zip(images, rows, strict=True):
            result = steps(image=decode(path), bboxes=boxes, labels=labels)
            normalize(result["image"], out)
            targets.append((np.reshape(result["bboxes"], (-1, 4)), result["labels"]))
        return images, *zip(*targets, strict=True)

    return c.on_threads(batch, c.objects(folder), c.DETECTION_BATCH)
