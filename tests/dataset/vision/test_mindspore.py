"""Agreement with what MindSpore 2.10 gave for the same calls, within the manual's tolerances."""

import importlib

import numpy as np
import pytest
from scipy import stats

import feedline.dataset as ds
from feedline.dataset import vision
from testdata.vision import write_expected
from tests.dataset.vision.pictures import FOLDER


@pytest.fixture(scope="module")
def expected():
    with np.load(FOLDER / "mindspore.npz") as results:
        return dict(results)


def tolerance(call, dtype):
    if dtype.kind == "f":
        return 2e-6
    if "hue=" in call:
        return 8
    is_interpolated = "Resize" in call and "NEAREST" not in call
    return 1 if is_interpolated or "RandomColorAdjust" in call else 0


@pytest.mark.parametrize("call", write_expected.CALLS)
def test_values_agree(call, expected):
    found = write_expected.evaluate(call, vision)
    assert (found.dtype, found.shape) == (expected[call].dtype, expected[call].shape)
    difference = np.abs(found.astype(float) - expected[call])
    assert difference.max() <= tolerance(call, found.dtype)
    assert difference.mean() < 0.7


@pytest.mark.parametrize("draw", [write_expected.kept_boxes, write_expected.erased_boxes])
def test_boxes_have_the_same_distribution(draw, expected):
    def measures(boxes):
        top, left, height, width = boxes.T.astype(float)
        return top, left, height, width, height * width, width / height

    for ours, theirs in zip(measures(draw(ds)), measures(expected[draw.__name__]), strict=True):
        assert stats.ks_2samp(ours, theirs, method="asymp").pvalue > 0.001


@pytest.mark.parametrize("alias", ["c_transforms", "transforms"])
def test_older_module_names(alias):
    module = importlib.import_module(f"feedline.dataset.vision.{alias}")
    assert module is getattr(vision, alias)
    assert all(getattr(module, name) is getattr(vision, name) for name in vision.__all__)
