"""Images and pipelines that the tests of vision share."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

import feedline.dataset as ds

FOLDER = Path(__file__).parents[3] / "testdata" / "vision"


def photo(height=75, width=101, noise=12):
    """A photograph, with grain so that its JPEG blocks are long."""
    pixels = np.asarray(Image.open(FOLDER / "photo.png").resize((width, height)))
    grain = np.random.default_rng(0).integers(-noise, noise + 1, pixels.shape)
    return (pixels + grain).clip(0, 255).astype(np.uint8)


def encoded(image, format="JPEG", **options):
    out = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(out, format, **options)
    return out.getvalue()


def by_pillow(file):
    return np.asarray(Image.open(io.BytesIO(file)).convert("RGB"))


def jpegs():
    """One file of each kind, by name."""
    image = Image.fromarray(photo())
    extremes = np.random.default_rng(0).choice(np.uint8([0, 255]), (40, 56, 3))
    return {
        "4:4:4": encoded(image, quality=96, subsampling=0),
        "4:2:2": encoded(image, quality=80, subsampling=1),
        "4:2:0": encoded(image, quality=90, subsampling=2),
        "coarse": encoded(image, quality=5),
        "extremes": encoded(extremes, quality=100, subsampling=0),
        "own tables": encoded(image, quality=98, optimize=True),
        "restarts": encoded(image, restart_marker_blocks=3),
        "progressive": encoded(image, progressive=True),
        "rgb": encoded(image, keep_rgb=True),
        "grey": encoded(image.convert("L")),
        "cmyk": encoded(image.convert("CMYK")),
        **{path.stem: path.read_bytes() for path in sorted(FOLDER.glob("*.jpg"))},
    }


def mapped(cells, operations):
    """The output of `map` for each cell, under a fixed seed."""
    ds.config.set_seed(0)
    return first_column(ds.NumpySlicesDataset({"image": cells}, shuffle=False).map(operations))


def first_column(data):
    return [row[0] for row in data.create_tuple_iterator(num_epochs=1, output_numpy=True)]


def assert_identical(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.tobytes() == expected.tobytes()
