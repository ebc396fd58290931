"""JPEG crops of scikit-image's sample photographs, at ImageNet's usual size."""

import io
from collections.abc import Iterator

import numpy as np
import skimage.data
from PIL import Image


def photographs(count: int, rng: np.random.Generator) -> Iterator[bytes]:
    names = ["astronaut", "coffee", "chelsea", "rocket", "immunohistochemistry"]
    photos = [Image.fromarray(getattr(skimage.data, name)()) for name in names]
    for i in range(count):
        photo = photos[i % len(photos)]
        left, top = rng.integers(0, 40, 2).tolist()
        size = (500, 375) if i % 4 else (375, 500)
        picture = photo.resize(size, Image.LANCZOS, box=(left, top, *photo.size))
        encoded = io.BytesIO()
        picture.save(encoded, "JPEG", quality=96, subsampling=0 if i % 3 else 2)
        yield encoded.getvalue()
