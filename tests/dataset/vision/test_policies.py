"""Policies and other choices, by what they give and by how often."""

import enum
import math
from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

import feedline.dataset as ds
from feedline.dataset import transforms, vision
from feedline.dataset.vision import learned
from tests.dataset.vision.pictures import assert_identical, first_column, mapped, photo

IMAGE = photo(40, 48) // 2 + 30
ENHANCERS = ["Brightness", "Color", "Contrast", "Sharpness"]
SIGNED = ["ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate", *ENHANCERS]
FOURTEEN = ["Identity", *SIGNED, "Posterize", "Solarize", "AutoContrast", "Equalize"]


def operate(picture, name, level, sign, wide=False):
    by = level * sign
    if name in ENHANCERS:
        return getattr(ImageEnhance, name)(picture).enhance(1 + by * (0.99 if wide else 0.9))
    shear = by * (0.99 if wide else 0.3)
    x, y = (int(by * (32 if wide else 150 / 331 * side)) for side in picture.size)
    matrices = {
        "Identity": (1, 0, 0, 0, 1, 0),
        "ShearX": (1, shear, 0, 0, 1, 0),
        "ShearY": (1, 0, 0, shear, 1, 0),
        "TranslateX": (1, 0, -x, 0, 1, 0),
        "TranslateY": (1, 0, 0, 0, 1, -y),
    }
    if name in matrices:
        return picture.transform(picture.size, Image.AFFINE, matrices[name])
    if name == "Rotate":
        return picture.rotate(by * (135 if wide else 30))
    if name == "Posterize":
        return ImageOps.posterize(picture, 8 - round(level * (6 if wide else 4)))
    if name == "Solarize":
        return ImageOps.solarize(picture, round(255 * (1 - level), 6))
    return getattr(ImageOps, name.lower())(picture)


def then(chances, steps, **options):
    """The chance of each image's bytes after one of some (chance, name, level), either way."""
    after = Counter()
    for pixels, before in chances.items():
        picture = Image.frombytes("RGB", IMAGE.shape[1::-1], pixels)
        for chance, name, level in steps:
            for sign in (-1, 1):
                result = operate(picture, name, level, sign, **options)
                after[result.tobytes()] += before * chance / 2
    return after


def assert_drawn(found, chances):
    """Nothing else is found, and a chi-squared test passes."""
    counts, total = Counter(found), len(found)
    assert not counts.keys() - chances.keys()
    expected = {key: total * chance for key, chance in chances.items() if chance}
    score = sum((counts[key] - count) ** 2 / count for key, count in expected.items())
    assert score < len(expected) + 5 * math.sqrt(2 * len(expected))


def outputs(step, rows=3000, image=IMAGE):
    return [each.tobytes() for each in mapped(np.stack([image] * rows), step)]


START = {IMAGE.tobytes(): 1}


def test_rand_augment():
    steps = [(1 / 14, name, 9 / 30) for name in FOURTEEN]
    assert_drawn(outputs(vision.RandAugment()), then(then(START, steps), steps))
    assert set(outputs(vision.RandAugment(0), 9)) == set(START)


def test_trivial_augment():
    steps = [(1 / 70, name, level / 4) for name in FOURTEEN for level in range(5)]
    assert_drawn(outputs(vision.TrivialAugmentWide(5)), then(START, steps, wide=True))


@pytest.mark.parametrize("policy", vision.AutoAugmentPolicy)
def test_auto_augment(policy):
    steps, chances = learned.steps(policy), Counter()
    assert len(steps) == 50
    for pair in zip(steps[::2], steps[1::2], strict=True):
        reached = {IMAGE.tobytes(): 1 / 25}
        for name, prob, level in pair:
            reached = then(reached, [(prob, name, level), (1 - prob, "Identity", 0)])
        chances.update(reached)
    assert_drawn(outputs(vision.AutoAugment(policy)), chances)


@pytest.mark.parametrize(
    ("random", "chances"),
    [
        (vision.RandomInvert(0.2), {vision.Invert(): 0.2, None: 0.8}),
        (vision.RandomEqualize(), {vision.Equalize(): 0.5, None: 0.5}),
        (vision.RandomAutoContrast(5, prob=0.9), {vision.AutoContrast(5): 0.9, None: 0.1}),
        (vision.RandomAdjustSharpness(3), {vision.AdjustSharpness(3): 0.5, None: 0.5}),
        (vision.RandomGrayscale(), {vision.Grayscale(3): 0.1, None: 0.9}),
        (vision.RandomPosterize((2, 5)), {vision.Posterize(bits): 0.25 for bits in range(2, 6)}),
        (
            vision.RandomSolarize((90, 91)),
            {vision.Solarize(90): 0.25, vision.Solarize(91): 0.25, vision.Solarize((90, 91)): 0.5},
        ),
    ],
)
def test_random_forms(random, chances):
    results = {(step or np.asarray)(IMAGE).tobytes(): chance for step, chance in chances.items()}
    assert_drawn(outputs(random, 500), results)


def assert_uniform(values, lowest, highest):
    places = (np.sort(values) - lowest) / (highest - lowest)
    assert np.abs(places - np.linspace(0, 1, len(places))).max() < 2 / math.sqrt(len(places))


def test_random_factors_are_uniform():
    spot = np.full((1000, 3, 3, 3), 100, np.uint8)
    spot[:, 1, 1, 0] = 160
    grey = int(vision.Grayscale()(spot[0])[1, 1, 0])
    reds = np.stack(mapped(spot, vision.RandomColor((0.5, 2))))[:, 1, 1, 0]
    assert_uniform((reds + 0.5 - grey) / (160 - grey), 0.5, 2)
    reds = np.stack(mapped(spot, vision.RandomSharpness((0, 3))))[:, 1, 1, 0]
    assert_uniform((reds + 0.5 - 123) / 37, 0, 3)
    line = np.tile(np.float32(np.arange(21) == 10), (1000, 1, 1))
    blurred = np.stack(mapped(line, vision.GaussianBlur((17, 1), sigma_range=(1, 2))))[:, 0]
    assert_uniform(np.sqrt(blurred @ (np.arange(21) - 10) ** 2), 1, 2)


def moved_points(step):
    """Where the middle goes, and steps of a pixel right and down from it, as complex numbers."""
    points = np.tile(np.float32([[[20, 10, 1], [21, 10, 1], [20, 11, 1]]]), (1000, 1, 1, 1))
    data = ds.NumpySlicesDataset({"points": points, "image": np.zeros((1000, 20, 40), np.uint8)})
    ds.config.set_seed(0)
    data = data.map(vision.Joint(step, ["keypoints", "image"]), ["points", "image"])
    middle, right, down = (np.stack(first_column(data))[:, 0] @ [1, 1j, 0]).T
    return middle - (20 + 10j), right - middle, down - middle


def test_random_warps_are_uniform():
    assert_uniform(np.angle(moved_points(vision.RandomRotation((10, 50)))[1], True), -50, -10)
    shift, right, _ = moved_points(vision.RandomAffine(30, (-0.1, 0.2, 0, 0.3), (0.5, 2)))
    assert_uniform(np.angle(right, True), -30, 30)
    assert_uniform(np.abs(right), 0.5, 2)
    assert_uniform(shift.real, -4, 8)
    assert_uniform(shift.imag, 0, 6)
    assert_uniform(np.angle(moved_points(vision.RandomAffine(0, shear=15))[2], True), 75, 105)


def test_scale_jitter_is_uniform():
    images = mapped(np.zeros((500, 2, 4), np.uint8), vision.ScaleJitter((100, 80), (0.5, 2)))
    assert all(abs(image.shape[1] - 2 * len(image)) < 2 for image in images)
    assert_uniform([image.shape[1] for image in images], 40, 160)


@pytest.mark.parametrize("is_hwc", [True, False])
def test_cut_out_has_its_centre_anywhere(is_hwc):
    image, chances = np.ones((4, 5, 2) if is_hwc else (2, 4, 5), np.float32), Counter()
    for y, x in np.ndindex(4, 5):
        cut = image.copy()
        (cut if is_hwc else cut.transpose(1, 2, 0))[
            max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2
        ] = 0
        chances[cut.tobytes()] += 1 / 20
    assert_drawn(outputs(vision.CutOut(3, is_hwc=is_hwc), 500, image), chances)
    assert (vision.CutOut(1, 5)(np.ones((300, 300))) == 0).sum() in (4, 5)


def appending(digit, is_built_in):
    return vision.Rescale(10, digit) if is_built_in else lambda x: x * 10 + digit


@pytest.mark.parametrize("is_built_in", [True, False])
def test_choices(is_built_in):
    def drawn(step):
        return [int(x) for x in mapped(np.zeros(600, np.float32), step)]

    one, two, three = (appending(digit, is_built_in or digit == 2) for digit in (1, 2, 3))
    assert_drawn(drawn(transforms.RandomApply([one, two], 0.3)), {12: 0.3, 0: 0.7})
    choice = transforms.RandomChoice(
        [transforms.Compose([one, two]), transforms.RandomApply([three])]
    )
    assert_drawn(drawn(choice), {12: 0.5, 3: 0.25, 0: 0.25})
    orders = dict.fromkeys([123, 132, 213, 231, 312, 321], 1 / 6)
    assert_drawn(drawn(transforms.RandomOrder([one, two, three])), orders)
    assert choice(np.float32(0)) in (12, 3, 0)


def test_choices_repeat_at_any_worker_count_and_after_resuming():
    crops = transforms.RandomChoice([vision.RandomCrop(9), vision.RandomResizedCrop(9)])
    steps = [transforms.RandomOrder([crops, vision.RandAugment()])]
    steps.append(transforms.RandomApply([np.flipud, vision.RandomRotation(30)]))
    data = ds.NumpySlicesDataset({"image": [IMAGE] * 6}).map(steps)
    ds.testing.check_same_output(data)
    ds.testing.check_resume(data)


def pairs(set_seed):
    def flip_both(a, b):
        seed = int(ds.rng().integers(2**31))
        set_seed(seed)
        a = vision.RandomCrop(9)(a)
        set_seed(seed)
        return a, vision.RandomCrop(9)(b)

    data = ds.NumpySlicesDataset({"a": [IMAGE] * 20, "b": [IMAGE] * 20}).map(flip_both, ["a", "b"])
    return list(data.create_tuple_iterator(num_epochs=1, output_numpy=True))


@pytest.mark.filterwarnings("error")
def test_one_seed_before_each_transform_keeps_a_pair_aligned_or_warns():
    rows = pairs(ds.config.set_seed)
    assert len({a.tobytes() for a, _ in rows}) > 10
    for a, b in rows:
        assert_identical(a, b)
    with pytest.warns(UserWarning, match="config.set_seed before each"):
        pairs(np.random.seed)
    ds.config.set_seed(0)
    assert not all(np.array_equal(a, b) for a, b in pairs(lambda seed: None))


def test_mindspores_own_options_are_accepted():
    theirs = enum.IntEnum("Inter", {"PILCUBIC": 5}), enum.Enum("Border", {"EDGE": "edge"}, type=str)
    found = vision.Pad(2, 0, theirs[1].EDGE)(vision.Resize(9, theirs[0].PILCUBIC)(IMAGE))
    expected = vision.Resize(9, vision.utils.Inter.PILCUBIC)(IMAGE)
    assert_identical(found, vision.Pad(2, 0, vision.utils.Border.EDGE)(expected))
