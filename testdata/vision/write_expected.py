"""Writes what MindSpore's transforms make of `photo.png` to `mindspore.npz`.

Run it with MindSpore 2.10. Each key is a call, which the tests make too. The photo is NASA's
public-domain portrait of Eileen Collins, cropped and shrunk.
"""

from pathlib import Path

import numpy as np
from PIL import Image

HERE = Path(__file__).parent
MEAN_AND_STD = "[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]"
BORDERS = [f"Border.{name}" for name in ("CONSTANT", "EDGE", "REFLECT", "SYMMETRIC")]
METHODS = [f"Inter.{name}" for name in ("NEAREST", "LINEAR", "CUBIC", "AREA")]
SIZES = ["13", "(15, 20)", "(11, 50)", "(37, 47)"]

CALLS = [
    *(f"Resize({size}, {method})(rgb)" for size in SIZES for method in METHODS),
    *(f"Resize((9, 13), {method})({image})" for image in ("grey", "floats") for method in METHODS),
    *(f"CenterCrop({size})(rgb)" for size in ("9", "(8, 13)", "(33, 7)", "(6, 45)")),
    *(f"Pad((1, 2, 3, 45), (7, 8, 9), {border})(rgb[:, :6])" for border in BORDERS),
    "Pad((1, 3), 5)(grey)",
    "RandomCrop((36, 42), (1, 3), fill_value=(1, 2, 3))(rgb)",
    "RandomResizedCrop((9, 12), (5, 5), (0.5, 0.6))(rgb)",
    "RandomResizedCrop((9, 12), (5, 5), (2, 3))(rgb)",
    "RandomHorizontalFlip(1)(rgb[:6])",
    "RandomVerticalFlip(1)(rgb[:, :6])",
    "HWC2CHW()(rgb[:6])",
    "HWC2CHW()(grey[:6])",
    "ToTensor()(rgb[:6])",
    "ToTensor()(grey[:6])",
    "Rescale(1 / 255, -0.5)(rgb[:6])",
    f"Normalize({MEAN_AND_STD})(rgb[:6])",
    f"Normalize({MEAN_AND_STD}, False)(HWC2CHW()(rgb[:6]))",
    "Normalize([100], [50])(rgb[:6])",
    "Normalize([0.1], [0.3])(grey[:6])",
    *(
        f"RandomColorAdjust({name}=({amount}, {amount}))(rgb[::2])"
        for name in ("brightness", "contrast", "saturation")
        for amount in (0.4, 1.5)
    ),
    *(f"RandomColorAdjust(hue=({turn}, {turn}))(rgb[::2])" for turn in (-0.2, 0.1, 0.5)),
]


def evaluate(call, vision):
    rgb = np.array(Image.open(HERE / "photo.png"))
    images = {"rgb": rgb, "grey": rgb[..., 1].copy(), "floats": rgb.astype(np.float32) / 255}
    return eval(call, {**vars(vision), **images})


def kept_boxes(ds):
    """The top, left, height and width of boxes that `RandomResizedCrop` keeps of 90 x 120."""
    places = np.dstack([*np.indices((90, 120)), np.zeros((90, 120))]).astype(np.uint8)
    crop = ds.vision.RandomResizedCrop((90, 120), interpolation=ds.vision.Inter.NEAREST)
    ends = np.array([image[[0, -1], [0, -1], :2] for image in _draws(ds, crop, places)])
    return np.hstack([ends[:, 0], ends[:, 1] - ends[:, 0] + 1])


def erased_boxes(ds):
    """The same for what `RandomErasing` paints over."""
    boxes = []
    for image in _draws(ds, ds.vision.RandomErasing(1), np.ones((3, 90, 120), np.uint8)):
        rows, columns = (np.flatnonzero(image[0].min(axis) == 0) for axis in (1, 0))
        if len(rows):
            boxes.append([rows[0], columns[0], len(rows), len(columns)])
    return np.array(boxes, np.uint8)


def _draws(ds, transform, image):
    ds.config.set_seed(0)
    data = ds.NumpySlicesDataset(image[None], shuffle=False).repeat(1500).map(transform)
    return (row[0] for row in data.create_tuple_iterator(num_epochs=1, output_numpy=True))


if __name__ == "__main__":
    import mindspore.dataset.vision

    results = {call: evaluate(call, mindspore.dataset.vision) for call in CALLS}
    boxes = {draw.__name__: draw(mindspore.dataset) for draw in (kept_boxes, erased_boxes)}
    np.savez_compressed(HERE / "mindspore.npz", **results, **boxes)
