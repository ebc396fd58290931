"""NVIDIA DALI on the CPU. It decodes only the crop, and flips while it normalizes."""

import numpy as np
from nvidia.dali import fn, types
from nvidia.dali.auto_aug import rand_augment
from nvidia.dali.pipeline import pipeline_def

from . import common as c


def epochs(graph, size, **options):
    pipeline = pipeline_def(batch_size=size, num_threads=c.WORKERS, device_id=None, **options)(
        graph
    )()
    pipeline.build()

    def epoch():
        for _ in range(c.PHOTOS // size):
            images, *targets = pipeline.run()
            lists = ([np.asarray(cell) for cell in column] for column in targets)
            yield np.asarray(images.as_tensor()), *lists

    return epoch


def cropped(folder):
    files, _ = fn.readers.file(file_root=folder, shuffle_after_epoch=True)
    return fn.resize(fn.decoders.image_random_crop(files), size=[c.SIDE] * 2, antialias=False)


def finished(image, mirror=0):
    return fn.crop_mirror_normalize(image, mean=c.MEAN, std=c.STD, mirror=mirror)


def crop(folder):
    return epochs(lambda: finished(cropped(folder), fn.random.coin_flip()), c.BATCH)


def augment(folder):
    def graph():
        spread = [1 - c.JITTER, 1 + c.JITTER]
        image = fn.color_twist(
            fn.flip(cropped(folder), horizontal=fn.random.coin_flip()),
            brightness=fn.random.uniform(range=spread),
            contrast=fn.random.uniform(range=spread),
            saturation=fn.random.uniform(range=spread),
        )
        image = rand_augment.rand_augment(image, n=2, m=9, fill_value=0, max_translate_abs=100)
        image = finished(image)
        if fn.random.coin_flip(probability=c.ERASED_SHARE, dtype=types.BOOL):
            corner = fn.random.uniform(range=[0, 0.6 * c.SIDE], shape=[2])
            image = fn.erase(image, anchor=corner, shape=[0.4 * c.SIDE] * 2, axis_names="HW")
        return image

    return epochs(graph, c.BATCH, enable_conditionals=True)


def detection(folder):
    def graph():
        files, boxes, labels = fn.readers.coco(
            file_root=folder,
            annotations_file=f"{folder}/boxes.json",
            ltrb=True,
            ratio=True,
            shuffle_after_epoch=True,
        )
        corner, size, boxes, labels = fn.random_bbox_crop(
            boxes,
            labels,
            scaling=[share**0.5 for share in c.DETECTION_SCALE],
            aspect_ratio=[3 / 4, 4 / 3],
            allow_no_crop=False,
            bbox_layout="xyXY",
        )
        image = fn.decoders.image_slice(files, corner, size)
        image = fn.resize(image, size=[c.DETECTION_SIDE] * 2, antialias=False)
        flip = fn.random.coin_flip()
        return finished(image, flip), fn.bb_flip(boxes, ltrb=True, horizontal=flip), labels

    return epochs(graph, c.DETECTION_BATCH)
