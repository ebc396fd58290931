"""Feeds mutated JPEGs and random edits to sanitized kernels. `run_vision.sh` builds and starts it.

A file that we accept must have Pillow's pixels, and a crop must share the whole file's verdict.
"""

import random
import sys
import time
import warnings
from collections import Counter

import numpy as np

import tests.fuzz.sanitized  # noqa: F401

# isort: split
from feedline.dataset import vision
from feedline.engine.vision import codecs, images
from feedline.engine.vision.sources import Sources
from feedline.schema import CorruptRecordError
from tests.dataset.vision import pictures

TELLING_BYTES = [0, 1, 0x0F, 0x10, 0x11, 0x22, 0x41, 0x7F, 0xC0, 0xC4, 0xD0, 0xD9, 0xF0, 0xFE, 0xFF]
# Larger images would only slow the search down.
codecs.MAX_PIXELS = 1_000_000


def seed_files():
    small = [
        pictures.encoded(
            pictures.photo(random.randint(1, 40), random.randint(1, 40), random.choice([0, 99])),
            quality=random.randint(1, 100),
            subsampling=random.randrange(3),
            optimize=random.random() < 0.5,
            restart_marker_blocks=random.choice([0, 0, 1, 2]),
        )
        for _ in range(40)
    ]
    return [*pictures.jpegs().values(), *small]


def mutated(file, others):
    data = bytearray(file)
    for _ in range(random.choice([1, 1, 1, 2, 5])):
        marker = random.choice([b"\xff\xc0", b"\xff\xc4", b"\xff\xda", b"\xff\xdd", None, None])
        at = data.find(marker) + random.randrange(40) if marker else random.randrange(len(data))
        at = min(max(at, 3), len(data) - 1)
        other = random.choice(others)
        data[at : at + random.choice([1, 1, 1, 1, 0, 9, 200])] = random.choice(
            [
                bytes([data[at] ^ 1 << random.randrange(8)]),
                bytes([data[at] ^ 1 << random.randrange(8)]),
                bytes([random.choice(TELLING_BYTES)]),
                bytes([random.choice(TELLING_BYTES)]) * random.randrange(600),
                other[random.randrange(len(other)) :][:200],
            ]
        )
    return bytes(data[: random.choice([None] * 9 + [random.randint(3, len(data))])])


def pixels_or_none(pending):
    try:
        return pending.render()[0]
    except CorruptRecordError:
        return None


def check_file(file):
    try:
        whole = images.Images.whole(Sources.of_files([np.frombuffer(file, np.uint8).copy()]))
    except (CorruptRecordError, ValueError):
        return "refused headers"
    start = np.array([random.randrange(size) for size in whole.size[0]])
    size = np.array([random.randint(1, room) for room in whole.size[0] - start])
    everything, crop = pixels_or_none(whole), pixels_or_none(whole.crop(start, size))
    assert (everything is None) == (crop is None), file
    if everything is None:
        return "refused scans"
    assert np.array_equal(crop, everything[start[0] :, start[1] :][: size[0], : size[1]]), file
    try:
        expected = pictures.by_pillow(file)
    except OSError:
        return "files that only Pillow refuses"
    assert np.array_equal(everything, expected), file
    return "files equal to Pillow's"


def random_step():
    size = (random.randint(1, 40), random.randint(1, 40))
    padding = [random.randrange(50) for _ in range(4)]
    method, border = random.choice(list(vision.Inter)), random.choice(list(vision.Border))
    return random.choice(
        [
            vision.Resize(size, method),
            vision.RandomResizedCrop(size, (0.001, 1), (0.1, 10), method),
            vision.RandomCrop(size, random.choice([None, padding]), True, 3, border),
            vision.CenterCrop(size),
            vision.RandomHorizontalFlip(),
            vision.RandomVerticalFlip(),
            vision.Rescale(2, 1),
        ]
    )


def check_edits(files):
    shape = random.randint(1, 40), random.randint(1, 40), random.choice([1, 2, 3, 3, 3, 5])
    image = np.ones(shape, random.choice([np.uint8, np.uint8, np.int16, np.float32]))
    if random.random() < 0.3:
        image, chain = random.choice(files), vision.Decode()
    else:
        chain = random_step()
    for _ in range(random.randint(1, 4)):
        chain = chain._fuse(random_step())
    result = chain._fuse(vision.HWC2CHW())(image).transpose(1, 2, 0)
    if result.shape[2] == 3 and result.dtype != np.int16:
        vision.RandomColorAdjust(1, 1, 1, 0.5)(result)


def fuzz(seconds):
    tally, files = Counter(), seed_files()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        tally.update(check_file(mutated(random.choice(files), files)) for _ in range(10))
        check_edits(files)
        tally["chains of edits"] += 1
    return tally


if __name__ == "__main__":
    print(f"Fuzzing images for {sys.argv[2]} s with seed {sys.argv[3]}", flush=True)
    warnings.simplefilter("ignore")
    random.seed(int(sys.argv[3]))
    np.random.seed(int(sys.argv[3]))
    tally = fuzz(float(sys.argv[2]))
    print("No fault in", ", ".join(f"{count} {what}" for what, count in tally.items()))
