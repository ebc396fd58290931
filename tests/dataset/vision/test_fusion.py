"""However transforms are grouped, the bytes are the same."""

import os
import subprocess
import sys
import threading
import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline.dataset as ds
from feedline.dataset import vision
from feedline.dataset.vision import Border, Inter
from feedline.engine.kernels import pixels
from tests.dataset.vision.pictures import (
    FOLDER,
    assert_identical,
    encoded,
    first_column,
    jpegs,
    mapped,
    photo,
)

sizes = st.integers(1, 30) | st.tuples(st.integers(1, 30), st.integers(1, 30))
paddings = st.tuples(*[st.integers(0, 12)] * 4)
borders, methods = st.sampled_from(Border), st.sampled_from(Inter)
WARPING = [Inter.NEAREST, Inter.LINEAR, Inter.CUBIC]
EFFECTS = [
    vision.RandAugment(3, 20, interpolation=Inter.LINEAR, fill_value=9),
    vision.AutoAugment(),
    vision.RandomAutoContrast(5),
    vision.RandomSolarize(),
    vision.RandomColor(),
    vision.RandomSharpness(),
    vision.AdjustContrast(1.3),
    vision.GaussianBlur(5, sigma_range=(0.1, 2)),
    vision.CutOut(6, 2),
    ds.transforms.RandomApply([vision.Grayscale(3), vision.RandomCrop(9, pad_if_needed=True)]),
]
transforms = st.one_of(
    st.builds(vision.Resize, sizes, methods, antialias=st.booleans()),
    st.builds(vision.RandomRotation, st.just(99), st.sampled_from(WARPING), st.booleans()),
    st.sampled_from(EFFECTS),
    st.builds(vision.CenterCrop, sizes),
    st.builds(vision.Pad, paddings, st.sampled_from([0, 9, (1, 2, 3)]), borders),
    st.builds(vision.RandomCrop, sizes, st.none() | paddings, st.just(True), st.just(7), borders),
    st.builds(vision.RandomResizedCrop, sizes, interpolation=methods),
    st.sampled_from([vision.RandomHorizontalFlip(), vision.RandomVerticalFlip()]),
    st.sampled_from(
        [
            vision.Normalize([1, 50, 99], [2, 3, 70]),
            vision.Normalize([1, 50, 99], [2, 3, 70], is_hwc=False),
            vision.Rescale(0.3, 1),
            vision.ToTensor(),
            vision.ToTensor(np.float16),
            vision.HWC2CHW(),
            vision.RandomColorAdjust(0.3, 0.3, 0.3, 0.1),
            vision.RandomErasing(value="random"),
        ]
    ),
)
PHOTOS = [photo(20, 33), photo(41, 18), photo(20, 33, noise=99)]
INPUTS = {
    "one size": np.stack(PHOTOS[::2]),
    "many sizes": PHOTOS,
    "many kinds": [PHOTOS[0][..., 0], PHOTOS[1].astype(np.float32), PHOTOS[2].astype(np.int16)],
    "clips": np.stack([PHOTOS[::2]] * 2),
    "files": [encoded(photo()), encoded(PHOTOS[0], "PNG"), encoded(PHOTOS[1], subsampling=0)],
}


def outcome(cells, steps, **settings):
    data = ds.NumpySlicesDataset({"image": cells, "row": range(len(cells))}, shuffle=False)
    with ds.config._changed(seed=0, executor="inline", **settings):
        rows = data.map(steps, "image").skip_errors().create_tuple_iterator(output_numpy=True)
        return [(int(row), image.dtype, image.shape, image.tobytes()) for image, row in rows]


@pytest.mark.filterwarnings("ignore:.*skip", "ignore:.*has put the channels first")
@settings(max_examples=settings.default.max_examples * 4)
@given(st.sampled_from(list(INPUTS)), st.lists(transforms, min_size=1, max_size=6))
def test_fused_blocks_equal_single_steps_on_single_rows(kind, steps):
    steps = [vision.Decode(), *steps] if kind == "files" else steps
    expected = outcome(INPUTS[kind], steps, optimize=False, block_rows=1)
    assert outcome(INPUTS[kind], steps, block_rows=8) == expected


@given(paddings, borders, st.sampled_from([np.uint8, np.int16, np.float64]), st.integers(1, 5))
def test_padding_and_flips_equal_numpys(padding, border, dtype, channels):
    image = np.arange(3 * 4 * channels, dtype=dtype).reshape(3, 4, channels)
    left, top, right, bottom = padding
    padded = np.pad(image[::-1], [(top, bottom), (left, right), (0, 0)], border.value)
    steps = [
        vision.RandomVerticalFlip(1),
        vision.Pad(padding, 0, border),
        vision.RandomHorizontalFlip(1),
        vision.HWC2CHW(),
    ]
    assert_identical(mapped(image[None], steps)[0], padded[:, ::-1].transpose(2, 0, 1))


@pytest.mark.parametrize("width", [7, 8, 31, 32, 33, 64, 77])
@pytest.mark.parametrize("flip", [0, 1])
@pytest.mark.parametrize("margin", [0, 5])
def test_normalized_planes_equal_numpys(width, flip, margin):
    image = np.random.default_rng(0).integers(256, size=(40, width, 3), dtype=np.uint8)
    mean, std = np.float32([120, 110, 100]), np.float32([58.4, 57.1, 57.4])
    padded = np.pad(image, [(margin, margin), (margin, margin), (0, 0)], constant_values=9)
    expected = ((padded[:, :: -1 if flip else 1] - mean) / std).transpose(2, 0, 1)
    steps = [vision.Pad(margin, 9), vision.RandomHorizontalFlip(flip), vision.Normalize(mean, std)]
    assert_identical(mapped(image[None], [*steps, vision.HWC2CHW()])[0], expected)


def test_decoding_a_crop_is_decoding_and_then_cropping():
    files = list(jpegs().values())
    with ds.config._changed(optimize=False):
        expected = mapped(files, [vision.Decode(), vision.RandomResizedCrop(24)])
    assert_identical(np.stack(mapped(files, vision.RandomCropDecodeResize(24))), np.stack(expected))


def test_separate_maps_fuse_and_write_only_the_batch(capsys):
    data = ds.NumpySlicesDataset({"image": [encoded(photo())] * 16}, shuffle=False)
    for step in (
        vision.Decode(),
        vision.Resize(256),
        vision.RandomCrop(224),
        vision.RandomHorizontalFlip(),
        vision.Normalize([128], [64]),
        vision.HWC2CHW(),
    ):
        data = data.map(step)
    data = data.batch(16)
    data.explain()
    assert "Resize, RandomCrop, RandomHorizontalFlip, Normalize, HWC2CHW are fused" in (
        capsys.readouterr().out
    )
    first_column(data)
    tracemalloc.start()
    try:
        (batch,) = first_column(data)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert batch.shape == (16, 3, 224, 224)
    assert peak < batch.nbytes * 1.15


def test_pixel_work_lets_other_threads_run(monkeypatch):
    """With no forced switches, this thread can only see the kernel at work if that lets go."""
    inside, render, seen = threading.Event(), pixels.render, False

    def watched(*args, **keywords):
        inside.set()
        render(*args, **keywords)
        inside.clear()

    def work():
        for _ in range(500):
            if not seen:
                vision.RandomCropDecodeResize(1000)(file)

    monkeypatch.setattr(pixels, "render", watched)
    file, interval, worker = (
        encoded(photo()),
        sys.getswitchinterval(),
        threading.Thread(target=work),
    )
    sys.setswitchinterval(100)
    try:
        worker.start()
        while worker.is_alive() and not (seen := inside.is_set()):
            time.sleep(0.0001)
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert seen


def test_portable_kernels_give_the_same_bytes():
    script = "from tests.dataset.vision.test_fusion import *; sys.stdout.buffer.write(samples())"
    environment = {**os.environ, "FEEDLINE_PORTABLE_KERNELS": "1"}
    environment["PYTHONPATH"] = str(FOLDER.parents[1])
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.stdout == samples(), done.stderr


def samples():
    crops = [vision.RandomCropDecodeResize(50, interpolation=method) for method in Inter]
    rest = [*EFFECTS[:-1], vision.RandomRotation(30, Inter.CUBIC)]
    rest += [vision.RandomColorAdjust(0.5, 0.5, 0.5, 0.5), vision.ToTensor()]
    batches = [mapped(list(jpegs().values()), [crop, *rest]) for crop in crops]
    return np.array(batches).tobytes()


def test_neither_input_nor_earlier_output_is_written_to():
    original = np.stack(PHOTOS[::2]).transpose(0, 3, 1, 2)
    images = original.copy()
    images.flags.writeable = False
    for step in (vision.RandomErasing(1, inplace=True), vision.Pad(0), vision.HWC2CHW()):
        for output in mapped(images, step):
            output[...] = 0
    assert np.array_equal(images, original)
