"""MindSpore's own C++ operators."""

import mindspore.dataset as ds
from mindspore.dataset import vision

from . import common as c

ds.config.set_num_parallel_workers(c.WORKERS)
CROP = [vision.RandomCropDecodeResize(c.SIDE), vision.RandomHorizontalFlip()]
FINISH = [vision.Normalize(c.MEAN, c.STD), vision.HWC2CHW()]


def crop(folder):
    return c.iterator_epochs(
        ds.ImageFolderDataset(folder).map([*CROP, *FINISH], "image").batch(c.BATCH)
    )


def augment(folder):
    colours = [vision.RandomColorAdjust(c.JITTER, c.JITTER, c.JITTER), vision.RandAugment()]
    steps = [*CROP, *colours, *FINISH, vision.RandomErasing(c.ERASED_SHARE)]
    return c.iterator_epochs(ds.ImageFolderDataset(folder).map(steps, "image").batch(c.BATCH))


def detection(folder):
    """Its steps do not drop a box's label with it, so the labels are left out."""
    data = ds.CocoDataset(folder, f"{folder}/boxes.json", decode=True).project(["image", "bbox"])
    steps = [
        vision.RandomResizedCropWithBBox(c.DETECTION_SIDE, c.DETECTION_SCALE),
        vision.RandomHorizontalFlipWithBBox(),
    ]
    data = data.map(steps, ["image", "bbox"]).map(FINISH, "image")
    return c.iterator_epochs(data.padded_batch(c.DETECTION_BATCH, pad_info={"bbox": ([16, 4], 0)}))
