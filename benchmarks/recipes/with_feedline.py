"""Feedline, as its manual writes each recipe."""

import feedline.dataset as ds
from feedline.dataset import vision

from . import common as c

ds.config.set_num_parallel_workers(c.WORKERS)
CROP = [vision.RandomCropDecodeResize(c.SIDE), vision.RandomHorizontalFlip()]
FINISH = [vision.Normalize(c.MEAN, c.STD), vision.HWC2CHW()]


def classified(folder, steps, shuffle=True):
    return c.iterator_epochs(
        ds.ImageFolderDataset(folder, shuffle=shuffle).map(steps, "image").batch(c.BATCH)
    )


def crop(folder):
    return classified(folder, [*CROP, *FINISH])


def augment(folder):
    colours = [vision.RandomColorAdjust(c.JITTER, c.JITTER, c.JITTER), vision.RandAugment()]
    return classified(folder, [*CROP, *colours, *FINISH, vision.RandomErasing(c.ERASED_SHARE)])


def evaluation(folder):
    resize = vision.Resize(c.SHORT_SIDE, vision.Inter.PILCUBIC)
    steps = [vision.Decode(), resize, vision.CenterCrop(c.SIDE), *FINISH]
    return classified(folder, steps, shuffle=False)


def detection(folder):
    data = ds.CocoDataset(folder, f"{folder}/boxes.json", targets=["boxes"])
    steps = [vision.RandomCropDecodeResize(c.DETECTION_SIDE, c.DETECTION_SCALE), CROP[1], *FINISH]
    names = ["image", "boxes", "category_id"]
    data = data.map(vision.Joint(steps, ["image", "boxes", "per_box"]), names).project(names)
    return c.iterator_epochs(data.batch(c.DETECTION_BATCH, as_list=names[1:]))
