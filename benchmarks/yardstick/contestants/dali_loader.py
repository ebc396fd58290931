"""NVIDIA DALI on the CPU. It decodes only the crop, and flips as it normalizes."""

from pathlib import Path

import functions as f
import numpy as np
import workloads as w
from nvidia import dali
from nvidia.dali import fn, tfrecord
from nvidia.dali.auto_aug import rand_augment

MIXING = {"random_shuffle": True, "initial_fill": 256}


def epochs(name, describe, as_labels=np.asarray, has_branches=False):
    size, rows = w.WORKLOADS[name].batch, w.WORKLOADS[name].rows
    define = dali.pipeline_def(describe, enable_conditionals=has_branches)
    pipeline = define(batch_size=size, num_threads=w.WORKERS, device_id=None)

    def step(_):
        images, labels = (np.asarray(output.as_tensor()) for output in pipeline.run())
        return {"image": images, "label": as_labels(labels)}

    # The pipeline is endless, so an epoch is a number of steps.
    return lambda: map(step, range(rows // size))


def decoded(contents):
    return fn.resize(fn.decoders.image_random_crop(contents), size=[224, 224], antialias=False)


def finished(images, **options):
    return fn.crop_mirror_normalize(images, mean=w.MEAN, std=w.STD, **options)


def offsets_file(path):
    """The reader needs each record's offset and size, as text."""
    content, lines, at = np.memmap(path, mode="r"), [], 0
    while at < len(content):
        size = int.from_bytes(content[at : at + 8].tobytes(), "little") + 16
        lines.append(f"{at} {size}\n")
        at += size
    index = w.HOME / "dali" / f"{Path(path).stem}.idx"
    index.write_text("".join(lines))
    return str(index)


def jpeg():
    def describe():
        image = tfrecord.FixedLenFeature([], tfrecord.string, "")
        features = {"image": image, "label": tfrecord.FixedLenFeature([1], tfrecord.int64, 0)}
        paths = w.shards("jpeg")
        rows = fn.readers.tfrecord(
            path=paths, index_path=list(map(offsets_file, paths)), features=features, **MIXING
        )
        return finished(decoded(rows["image"]), mirror=fn.random.coin_flip()), rows["label"]

    return epochs("jpeg", describe)


def shards():
    def describe():
        paths = w.files("shards", "*.tar")
        contents, digits = fn.readers.webdataset(paths=paths, ext=["jpg", "cls"], **MIXING)
        return finished(decoded(contents), mirror=fn.random.coin_flip()), digits

    return epochs("shards", describe, lambda digits: (digits - ord("0")) @ 10 ** np.arange(8)[::-1])


def augment():
    def describe():
        contents, labels = fn.readers.file(file_root=str(w.folder("augment") / "classes"), **MIXING)
        images = fn.flip(decoded(contents), horizontal=fn.random.coin_flip())
        spread = [1 - f.JITTER, 1 + f.JITTER]
        names = ("brightness", "contrast", "saturation")
        images = fn.color_twist(images, **{name: fn.random.uniform(range=spread) for name in names})
        images = finished(
            rand_augment.rand_augment(images, n=2, m=9, shape=[224, 224], fill_value=0)
        )
        if fn.random.uniform(range=[0, 1]) < f.ERASING_CHANCE:
            sides = fn.random.uniform(range=[0.15, 0.6], shape=[2])
            anchor = (1 - sides) * fn.random.uniform(range=[0, 1], shape=[2])
            images = fn.erase(images, anchor=anchor, shape=sides, axis_names="HW", normalized=True)
        return images, labels

    return epochs("augment", describe, has_branches=True)
