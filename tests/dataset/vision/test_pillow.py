"""Each deterministic step gives Pillow's bytes."""

import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps
from scipy import ndimage

from feedline.dataset import transforms, vision
from feedline.dataset.vision import Inter
from tests.dataset.vision.pictures import assert_identical, by_pillow, encoded, mapped, photo

FILTERS = {
    Inter.NEAREST: Image.NEAREST,
    Inter.ANTIALIAS: Image.LANCZOS,
    Inter.LINEAR: Image.BILINEAR,
    Inter.CUBIC: Image.BICUBIC,
    Inter.AREA: Image.BOX,
    Inter.PILCUBIC: Image.BICUBIC,
}
sides = st.integers(1, 60)
samplers = st.sampled_from([Inter.NEAREST, Inter.LINEAR, Inter.CUBIC])
factors = st.floats(0, 3)


@st.composite
def images(draw):
    """Grey or RGB, over the whole range of levels or a part of it."""
    image = photo(draw(sides), draw(sides), draw(st.sampled_from([0, 12, 200])))
    image = image // draw(st.sampled_from([1, 1, 3])) if draw(st.booleans()) else image | 64
    return image if draw(st.booleans()) else image[..., 1].copy()


def check(step, image, by):
    assert_identical(step(image), np.asarray(by(Image.fromarray(image))))


@pytest.mark.parametrize("method", Inter)
@given(images(), sides, sides)
@example(photo(900, 3), 50, 7)
@example(photo(375, 500), 256, 341)
def test_antialiased_resizing(method, image, height, width):
    step = vision.Resize((height, width), method, antialias=True)
    check(step, image, lambda picture: picture.resize((width, height), FILTERS[method]))


@pytest.mark.parametrize("method", [Inter.PILCUBIC, Inter.ANTIALIAS])
def test_the_evaluation_recipe_on_a_jpeg(method):
    file = encoded(photo(150, 200))
    (found,) = mapped([file], [vision.Decode(), vision.Resize(48, method), vision.CenterCrop(32)])
    expected = Image.fromarray(by_pillow(file)).resize((64, 48), FILTERS[method])
    assert_identical(found, np.asarray(expected)[8:40, 16:48])


def test_antialiased_floats():
    image = photo()[..., 0].astype(np.float32)
    expected = Image.fromarray(image).resize((30, 90), Image.BICUBIC)
    np.testing.assert_allclose(vision.Resize((90, 30), Inter.PILCUBIC)(image), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "expected"), [((30, 40), (20, 26)), ((90, 31), (32, 11)), ((1, 500), (1, 32))]
)
def test_max_size_holds_the_long_side(shape, expected):
    assert vision.Resize(20, max_size=32)(np.zeros(shape, np.uint8)).shape == expected


@given(images(), st.floats(-400, 400) | st.sampled_from([0, 90, -90, 180]), samplers, st.booleans())
def test_rotation(image, degrees, method, expand):
    fill = (9, 80, 200) if image.ndim == 3 else 9
    step = vision.Rotate(degrees, method, expand, fill_value=fill)
    check(step, image, lambda p: p.rotate(degrees, FILTERS[method], expand, fillcolor=fill))


def test_rotation_about_a_point():
    check(vision.Rotate(25, center=(10, 60)), photo(), lambda p: p.rotate(25, center=(10, 60)))


@pytest.mark.parametrize("method", [Inter.NEAREST, Inter.LINEAR, Inter.CUBIC])
@pytest.mark.parametrize(
    ("amounts", "matrix"),
    [
        ((0, (0.25, -0.125), 1, 0), (1, 0, -16, 0, 1, 4)),
        ((0, (0, 0), 2, 0), (0.5, 0, 16, 0, 0.5, 8)),
        ((0, (0, 0), 1, 20), (1, (k := math.tan(math.radians(20))), -16 * k, 0, 1, 0)),
    ],
)
def test_affine(method, amounts, matrix):
    found = vision.Affine(*amounts, method)(image := photo(32, 64))
    expected = Image.fromarray(image).transform((64, 32), Image.AFFINE, matrix, FILTERS[method])
    assert_identical(found, np.asarray(expected))


def test_affine_turns_clockwise():
    assert_identical(vision.Affine(90, (0, 0), 1, 0)(photo(9, 9)), np.rot90(photo(9, 9), -1).copy())


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_warps_take_other_types_and_channels(dtype):
    image = np.dstack([photo(), photo()[::-1]])
    for step in (vision.Rotate(20, Inter.LINEAR, fill_value=7), vision.Rotate(20, expand=True)):
        found = step(image.astype(dtype))
        assert found.dtype == dtype
        np.testing.assert_allclose(found, step(image), atol=1)
        assert_identical(step(image)[..., :3].copy(), step(photo()))


@given(images(), st.floats(0, 49.9), st.sampled_from([None, 64, [0, 255, 70]]))
def test_auto_contrast(image, cutoff, ignore):
    step = vision.AutoContrast(cutoff, ignore)
    check(step, image, lambda picture: ImageOps.autocontrast(picture, cutoff, ignore))


@given(images(), st.integers(0, 255), st.integers(1, 8))
def test_tables(image, threshold, bits):
    check(vision.Equalize(), image, ImageOps.equalize)
    check(vision.Invert(), image, ImageOps.invert)
    check(vision.Solarize(threshold), image, lambda picture: ImageOps.solarize(picture, threshold))
    check(vision.Posterize(bits), image, lambda picture: ImageOps.posterize(picture, bits))


def test_solarize_between_two_levels():
    assert vision.Solarize((2, 3))(np.uint8([[1, 2, 3, 4]])).tolist() == [[1, 253, 252, 4]]


@given(images(), factors)
def test_enhancements(image, factor):
    for step, kind in [
        (vision.AdjustBrightness, ImageEnhance.Brightness),
        (vision.AdjustContrast, ImageEnhance.Contrast),
        (vision.AdjustSaturation, ImageEnhance.Color),
        (vision.AdjustSharpness, ImageEnhance.Sharpness),
    ]:
        check(step(factor), image, lambda picture, kind=kind: kind(picture).enhance(factor))


def test_tables_in_a_row_equal_pillows_in_a_row():
    steps = [vision.Posterize(5), vision.Solarize(99), vision.Equalize(), vision.AutoContrast(9)]
    picture = ImageOps.solarize(ImageOps.posterize(Image.fromarray(photo()), 5), 99)
    expected = ImageOps.autocontrast(ImageOps.equalize(picture), 9)
    assert_identical(mapped([photo()], steps)[0], np.asarray(expected))


def test_grey():
    grey = np.asarray(Image.fromarray(photo()).convert("L"))[..., None]
    assert_identical(vision.Grayscale()(photo()), grey)
    assert_identical(vision.Grayscale(3)(photo()), grey.repeat(3, axis=2))
    assert_identical(vision.Grayscale(3)(grey[..., 0]), grey.repeat(3, axis=2))
    assert_identical(vision.RandomGrayscale(1)(photo()), grey.repeat(3, axis=2))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("shape", [(20, 30), (2, 1)])
def test_blur_equals_scipys(dtype, shape):
    """Pillow's blur is not a true Gaussian."""
    image = photo(*shape).astype(dtype)
    expected = ndimage.gaussian_filter(image * 1.0, (0.7, 2, 0), mode="mirror", radius=(1, 4, 0))
    found = vision.GaussianBlur((9, 3), (2, 0.7))(image)
    assert found.dtype == dtype
    np.testing.assert_allclose(found, expected, atol=0.5001 if dtype == np.uint8 else 1e-4)


def test_the_frames_of_a_clip_share_one_draw():
    steps = [
        vision.RandomColorAdjust(0.4, 0.4, 0.4, 0.1),
        vision.RandAugment(4),
        vision.RandomAffine(20, resample=Inter.LINEAR),
        transforms.RandomApply([vision.GaussianBlur(5, sigma_range=(0.1, 2))], 0.9),
        vision.CutOut(9),
        vision.ToTensor(),
        vision.RandomErasing(1, value=(1, 2, 3)),
        vision.RandomErasing(1, value="random"),
    ]
    frames = [photo(30, 40), photo(30, 40, noise=90)]
    clips = mapped(np.stack([frames] * 8), steps)
    for index, frame in enumerate(frames):
        assert_identical(np.stack(clips)[:, index], np.stack(mapped(np.stack([frame] * 8), steps)))
