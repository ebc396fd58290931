"""Pillow on threads. OpenCV normalizes, since it does that quicker than NumPy."""

import numpy as np

from . import common as c
from .with_opencv import normalize


def evaluation(folder):
    def batch(paths):
        images = np.empty((len(paths), 3, c.SIDE, c.SIDE), np.float32)
        for out, path in zip(images, paths, strict=True):
            normalize(c.evaluated(path), out)
        return (images,)

    return c.on_threads(batch, c.paths(folder), c.BATCH, shuffle=False)
