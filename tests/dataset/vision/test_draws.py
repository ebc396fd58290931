"""What the random transforms draw."""

import colorsys

import numpy as np
import pytest
from scipy import stats

import feedline.dataset as ds
from feedline.dataset import vision
from tests.dataset.vision.pictures import assert_identical, encoded, first_column, photo

ROWS = 4000
UNLIKELY = 0.001


def draws(transform, image, rows=ROWS):
    ds.config.set_seed(0)
    data = ds.NumpySlicesDataset(np.broadcast_to(image, (rows, *image.shape)), shuffle=False)
    return first_column(data.map(transform).batch(rows))[0]


def test_every_corner_of_a_crop_is_equally_likely():
    places = np.arange(6 * 8, dtype=np.uint8).reshape(6, 8)
    corners, counts = np.unique(draws(vision.RandomCrop(3), places)[:, 0, 0], return_counts=True)
    assert corners.tolist() == places[:4, :6].ravel().tolist()
    assert stats.chisquare(counts).pvalue > UNLIKELY


def test_a_crop_reaches_all_of_its_padding():
    found = draws(vision.RandomCrop(3, pad_if_needed=True), np.ones((1, 1), np.uint8))
    assert (found.sum(axis=(1, 2)) == 1).all()
    assert stats.chisquare(found.sum(axis=0).ravel().astype(int)).pvalue > UNLIKELY


def test_flips_have_their_probabilities_and_are_independent():
    steps = [vision.RandomHorizontalFlip(0.2), vision.RandomVerticalFlip()]
    first_pixels = draws(steps, np.uint8([[0, 1], [2, 3]]))[:, 0, 0]
    expected = np.array([0.4, 0.1, 0.4, 0.1]) * ROWS
    assert stats.chisquare(np.bincount(first_pixels), expected).pvalue > UNLIKELY


def test_resized_crops_have_uniform_areas_and_log_uniform_ratios():
    places = np.dstack(np.indices((64, 64))).astype(np.uint8)
    # Stretched back to the image's size, a box shows its first and last pixels.
    crop = vision.RandomResizedCrop(64, (0.15, 0.45), (0.5, 2), vision.Inter.NEAREST)
    found = draws(crop, places, 1000)
    height, width = (found[:, -1, -1] - found[:, 0, 0] + 1.0).T
    assert stats.kstest(height * width / 64**2, stats.uniform(0.15, 0.3).cdf).pvalue > UNLIKELY
    assert stats.kstest(np.log2(width / height), stats.uniform(-1, 2).cdf).pvalue > UNLIKELY


def test_colour_factors_are_uniform_and_their_order_varies():
    found = draws(vision.RandomColorAdjust(brightness=0.4), np.ones((1, 1, 3), np.float32))
    assert stats.kstest(found[:, 0, 0, 0], stats.uniform(0.6, 0.8).cdf).pvalue > UNLIKELY
    # Brightening first clips both pixels to white; flattening first leaves them at their mean.
    both = vision.RandomColorAdjust(brightness=(2, 2), contrast=(0, 0))
    levels = draws(both, np.uint8([[[0] * 3, [200] * 3]]))[:, 0, 0, 0]
    values, counts = np.unique(levels, return_counts=True)
    assert values.tolist() == [128, 200]
    assert stats.chisquare(counts).pvalue > UNLIKELY


@pytest.mark.parametrize("turn", [-0.5, -0.3, 0.05, 0.5])
def test_hue_turns_as_in_hsv(turn):
    def turned(pixel):
        hue, saturation, value = colorsys.rgb_to_hsv(*pixel)
        return colorsys.hsv_to_rgb((hue + turn) % 1, saturation, value)

    image = photo(20, 20, noise=255)
    found = vision.RandomColorAdjust(hue=(turn, turn))(image)
    assert np.abs(found - np.apply_along_axis(turned, 2, image.astype(float))).max() < 0.501


def test_erasing_has_its_probability_colour_and_noise():
    blank = np.zeros((3, 12, 12), np.float32)
    painted = draws(vision.RandomErasing(0.3, value=(1, 2, 3)), blank).max(axis=(2, 3))
    assert np.unique(painted, axis=0).tolist() == [[0, 0, 0], [1, 2, 3]]
    assert stats.binomtest(int(painted[:, 0].sum()), ROWS, 0.3).pvalue > UNLIKELY
    noise = draws(vision.RandomErasing(1, value="random"), blank, 100)
    assert stats.kstest(noise[noise != 0], "norm").pvalue > UNLIKELY


def test_an_image_and_its_mask_get_one_draw():
    images = np.stack([photo(20, 30, noise=99)] * 30)
    steps = [
        vision.RandomCrop(16, 2),
        vision.RandomResizedCrop(9, interpolation=vision.Inter.NEAREST),
        vision.RandomHorizontalFlip(),
        vision.RandomVerticalFlip(),
    ]
    data = ds.NumpySlicesDataset({"image": images, "mask": images[..., 1].astype(np.int64)})
    pairs = list(data.map(steps, ["image", "mask"]).create_tuple_iterator(output_numpy=True))
    assert len({mask.tobytes() for _, mask in pairs}) > 25
    for image, mask in pairs:
        assert_identical(mask, image[..., 1].astype(np.int64))


@pytest.fixture
def augmented():
    steps = [
        vision.RandomCropDecodeResize(12),
        vision.RandomHorizontalFlip(),
        vision.RandomColorAdjust(0.4, 0.4, 0.4, 0.1),
        vision.ToTensor(),
        vision.RandomErasing(value="random"),
    ]
    return ds.NumpySlicesDataset({"image": [encoded(photo())] * 10}).map(steps).batch(4)


def test_draws_depend_on_neither_workers_nor_resuming(augmented):
    ds.testing.check_same_output(augmented)
    ds.testing.check_resume(augmented)


def test_each_row_and_epoch_draws_anew(augmented):
    rows = augmented.create_tuple_iterator(num_epochs=2, output_numpy=True)
    assert len({image.tobytes() for _ in range(2) for (batch,) in rows for image in batch}) == 20


def test_direct_calls_follow_the_seed():
    def three_crops():
        ds.config.set_seed(5)
        return [vision.RandomCrop(9)(photo()).tobytes() for _ in range(3)]

    assert three_crops() == three_crops()
    assert len(set(three_crops())) == 3
