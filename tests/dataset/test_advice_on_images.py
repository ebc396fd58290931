"""Mistakes with images: each is made, and then mended as its error or warning says."""

from pathlib import Path

import numpy as np

import feedline.dataset as ds
from feedline.dataset import transforms, vision
from tests.advice_tables import check_advice, each_case
from tests.dataset.vision.pictures import FOLDER, by_pillow, encoded

RGB = np.arange(6 * 8 * 3, dtype=np.uint8).reshape(6, 8, 3)

CASES = """
run(png, flip)  !  An encoded image needs Decode first
    run(png, Decode(), flip)  ->  rgb[:, ::-1].tolist()
run(np.frombuffer(png, np.uint8), flip)  !  An encoded image needs Decode first
    run(np.frombuffer(png, np.uint8), Decode(), flip)  ->  rgb[:, ::-1].tolist()
run(path, flip)  !  If it is a path, map it to the file's bytes, and Decode those
    run(path, read, Decode(), flip)  ->  by_pillow(read(path))[:, ::-1].tolist()
run(tiff, Decode())  !  Decode(mode="UNCHANGED") gives them as they are
    np.ravel(run(tiff, Decode(mode="UNCHANGED"))).tolist()  ->  [-1.5, 300]
run(rgb, RandomCrop(9))  !  Resize it first, or pass pad_if_needed=True
    run(rgb, Resize((9, 9)), RandomCrop(9))  ->  run(rgb, Resize((9, 9)))
    np.shape(run(rgb, RandomCrop(9, pad_if_needed=True)))  ->  (9, 9, 3)
run(rgb, HWC2CHW(), flip)  !  Crop, resize and flip before HWC2CHW
    run(rgb, flip, HWC2CHW())  ->  planes[..., ::-1].tolist()
run(rgb, HWC2CHW(), Normalize([0, 0, 0], [2, 2, 2]))  !  Pass is_hwc=False after ToTensor or HWC2CHW
    run(rgb, HWC2CHW(), Normalize([0, 0, 0], [2, 2, 2], is_hwc=False))  ->  (planes / 2).tolist()
run(grey, Normalize([0, 0, 0], [2, 2, 2]))  !  Give one value, or one for each channel
    run(grey, Normalize([0], [2]))  ->  (grey / 2).tolist()
run(rgb, RandomErasing(1))  !  Put HWC2CHW or ToTensor first
    np.max(run(rgb, HWC2CHW(), RandomErasing(1, value=255, max_attempts=99)))  ->  255
    np.min(run(rgb + 1, ToTensor(), RandomErasing(1, max_attempts=99)))  ->  0
run(rgb, HWC2CHW(), CutOut(99))  !  CutOut needs is_hwc=False
    run(rgb, HWC2CHW(), CutOut(99, is_hwc=False))  ->  (planes * 0).tolist()
run(rgb, CutOut(99, is_hwc=False))  !  Pass is_hwc=True
    run(rgb, CutOut(99, is_hwc=True))  ->  (rgb * 0).tolist()
run(rgb, Rescale(2, 0), Invert())  !  Put this step before Normalize, Rescale, ToTensor and HWC2CHW
    run(rgb, Invert(), Rescale(2, 0))  ->  ((255 - rgb) * 2.0).tolist()
run(rgba, Invert())  !  Drop the alpha channel first, as Decode() does
    run(rgba, lambda image: image[..., :3], Invert())  ->  (255 - rgb).tolist()
    run(encoded(rgba, "PNG"), Decode(), Invert())  ->  (255 - rgb).tolist()
run(deep, Invert())  !  Map the pixels to uint8 levels from 0 to 255 first
    run(deep, lambda image: (image >> 8).astype(np.uint8), Invert())  ->  (255 - rgb).tolist()

Rescale(2, 0)(rgb, grey)  !  For an image with its targets, use vision.Joint(steps, roles)
    Joint(Rescale(2, 0), ["image", "mask"])(rgb, grey)[1].tolist()  ->  grey.tolist()
Joint([flip, np.negative], ["image"])  !  put a function of your own before or after it
    run(rgb, Joint(flip, ["image"]), np.negative)  ->  (-rgb[:, ::-1]).tolist()
Joint([flip, ToPIL()], ["image"])  !  put it before or after
    run(rgb, Joint(flip, ["image"]), ToPIL(), np.asarray)  ->  rgb[:, ::-1].tolist()
boxes(Pad(1, padding_mode=Border.REFLECT), [1, 2, 3, 4])  !  Use Border.CONSTANT
    boxes(Pad(1, padding_mode=Border.CONSTANT), [1, 2, 3, 4])  ->  [[2, 3, 4, 5]]
boxes(flip, [5, 3, 2, 1])  !  add its left and top to those first
    boxes(flip, [5, 3, 5 + 2, 3 + 1])  ->  [[1, 3, 3, 4]]

mixed(twice(rgb).map(one_hot, "label"))  !  Put it after batch()
    mixed(twice(rgb).map(one_hot, "label").batch(2))  ->  ((2, 6, 8, 3), [[0, 1], [0, 1]])
mixed(twice(rgb).batch(2))  !  Apply transforms.OneHot(num_classes) to them before batch()
    mixed(twice(rgb).map(one_hot, "label").batch(2))  ->  ((2, 6, 8, 3), [[0, 1], [0, 1]])
mixed(twice(grey).map(one_hot, "label").batch(2))  !  give grey images a channel axis of size 1
    mixed(twice(grey[..., None]).map(one_hot, "label").batch(2))[0]  ->  (2, 6, 8, 1)
"""


def run(image, *steps):
    [(result,)] = ds.GeneratorDataset(lambda: [(image,)], "image").map(list(steps))()
    return result.tolist()


def boxes(step, box):
    return vision.Joint(step, ["image", "boxes"])(RGB, np.array([box]))[1].tolist()


def mixed(data):
    [(images, labels)] = data.map(vision.MixUpBatch(), ["image", "label"])()
    return images.shape, labels.round(5).tolist()


def names():
    return {
        **{name: getattr(vision, name) for name in vision.__all__},
        **globals(),
        "by_pillow": by_pillow,
        "rgb": RGB,
        "grey": RGB[..., 0],
        "planes": RGB.transpose(2, 0, 1),
        "rgba": np.dstack([RGB, np.full((6, 8), 255, np.uint8)]),
        "deep": RGB.astype(np.uint16) << 8,
        "png": encoded(RGB, "PNG"),
        "tiff": encoded(np.float32([[-1.5, 300]]), "TIFF"),
        "path": str(FOLDER / "photo.png"),
        "read": lambda path: Path(str(path)).read_bytes(),
        "flip": vision.RandomHorizontalFlip(1),
        "one_hot": transforms.OneHot(2),
        "twice": lambda image: ds.GeneratorDataset(lambda: [(image, 1)] * 2, ["image", "label"]),
    }


@each_case(CASES)
def test_following_the_advice_gives_the_right_pixels(case):
    check_advice(case, names)
