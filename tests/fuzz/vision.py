"""Feeds mutated JPEGs and random edits to sanitized kernels. `run_vision.sh` builds and starts it.

A file that we accept must have Pillow's pixels, and a crop must share the whole file's verdict.
"""

import random
import sys
import time
import warnings
from collections import Counter

import numpy as np
from PIL import features

import tests.fuzz.sanitized  # noqa: F401

# isort: split
from feedline.dataset import transforms, vision
from feedline.engine.vision import codecs, images
from feedline.engine.vision.sources import Sources
from feedline.schema import CorruptRecordError, PipelineError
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
    if random.random() < 0.05:
        data[-2:-2] = random.randbytes(random.randrange(300)).replace(b"\xff", b"")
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


def amount(usual, *extremes):
    return random.choice([usual, usual, usual, *extremes])


def random_movement():
    size = (random.randint(1, 40), random.randint(1, 40))
    padding = [random.randrange(50) for _ in range(4)]
    method, border = random.choice(list(vision.Inter)), random.choice(list(vision.Border))
    antialias, sampling = random.random() < 0.5, vision.Inter(random.choice([0, 2, 3]))
    degrees, shear = amount(random.uniform(-180, 180), 0, 90), amount(20, 0, 89.99, -89.999)
    centre = random.choice([None, (amount(5, -1e9, 1e12), amount(9, 1e6))])
    return random.choice(
        [
            vision.Resize(size, method, antialias=antialias),
            vision.RandomResizedCrop(size, (0.001, 1), (0.1, 10), method, antialias=antialias),
            vision.RandomCrop(size, random.choice([None, padding]), True, 3, border),
            vision.CenterCrop(size),
            vision.RandomHorizontalFlip(),
            vision.RandomVerticalFlip(),
            vision.Rotate(degrees, sampling, random.random() < 0.5, centre, 7),
            vision.Affine(degrees, (amount(0.2, 1), -0.1), amount(1.3, 2e-5, 1e9), shear, sampling),
            vision.GaussianBlur((amount(3, 1, 101), amount(7, 1, 99)), amount(1, 1e-300, 1e300)),
            vision.CutOut(amount(5, 1, 10**6), 3),
        ]
    )


def random_level_change():
    factor = amount(random.uniform(0, 2), 0, 2**20)
    return random.choice(
        [
            vision.AutoContrast(amount(5, 0, 50), amount(None, 0, list(range(256)))),
            vision.Equalize(),
            vision.RandomSolarize(),
            vision.Posterize(random.randint(0, 8)),
            vision.AdjustBrightness(factor),
            vision.AdjustContrast(factor),
            vision.AdjustSaturation(factor),
            vision.AdjustSharpness(factor),
            vision.TrivialAugmentWide(),
        ]
    )


def check_edits(files):
    """Returns whether the chain took its image. What it refuses is no fault."""
    frames, channels = amount((), (2,), (0,)), random.choice([1, 2, 3, 3, 3, 5])
    shape = *frames, random.randint(1, 40), random.randint(1, 40), channels
    dtype = random.choice([np.uint8, np.uint8, np.uint8, np.int16, np.float32, np.float64])
    image, steps = np.random.randint(amount(256, 1), size=shape).astype(dtype), []
    if random.random() < 0.3:
        image, steps, dtype, channels = random.choice(files), [vision.Decode()], np.uint8, 3
    kinds = [random_movement] * 2
    if dtype == np.uint8 and channels in (1, 3):
        kinds.append(random_level_change)
    if dtype in (np.uint8, np.float32) and channels == 3:
        kinds.append(lambda: vision.RandomColorAdjust(1, 1, 1, 0.5))
    steps += [random.choice(kinds)() for _ in range(random.randint(1, 5))]
    last = [vision.Rescale(2, 1), vision.HWC2CHW(), vision.RandomErasing(1)]
    try:
        # A branch fuses its steps, as a `map` does.
        transforms.RandomApply([*steps, *last[: random.randint(0, 3)]], 1)(image)
    except PipelineError as error:
        assert "flattens" in str(error) or "channels last" in str(error), error
        return False
    return True


def bind_libjpeg(may_walk):
    codecs._VERIFIED_LIBJPEG_TURBO = [features.version("libjpeg_turbo")] * may_walk
    codecs._has_libjpeg.cache_clear()


def fuzz(seconds):
    tally, files = Counter(), seed_files()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        bind_libjpeg(may_walk=random.random() < 0.7)
        tally.update(check_file(mutated(random.choice(files), files)) for _ in range(10))
        tally.update(
            "chains of edits" if check_edits(files) else "refused chains" for _ in range(5)
        )
    return tally


if __name__ == "__main__":
    print(f"Fuzzing images for {sys.argv[2]} s with seed {sys.argv[3]}", flush=True)
    warnings.simplefilter("ignore")
    random.seed(int(sys.argv[3]))
    np.random.seed(int(sys.argv[3]))
    tally = fuzz(float(sys.argv[2]))
    print("No fault in", ", ".join(f"{count} {what}" for what, count in tally.items()))
