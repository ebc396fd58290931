"""Bad arguments raise at the call, and bad images when their row is due."""

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.dataset import vision
from tests.dataset.vision.pictures import encoded, photo


@pytest.mark.parametrize(
    ("call", "error", "name"),
    [
        ("Resize(0)", ValueError, "size"),
        ("Resize(2.5)", TypeError, "size"),
        ("Resize((1, 2, 3))", TypeError, "size"),
        ("Resize(8, 'linear')", TypeError, "interpolation"),
        ("CenterCrop(True)", TypeError, "size"),
        ("Pad(-1)", ValueError, "padding"),
        ("Pad(1, 256)", ValueError, "fill_value"),
        ("Pad(1, 0, 'wrap')", TypeError, "padding_mode"),
        ("RandomCrop(8, pad_if_needed=1)", TypeError, "pad_if_needed"),
        ("RandomResizedCrop(8, (1, 0.5))", ValueError, "scale"),
        ("RandomResizedCrop(8, (0, 0))", ValueError, "scale"),
        ("RandomResizedCrop(8, ratio=(0, 1))", ValueError, "ratio"),
        ("RandomCropDecodeResize(8, max_attempts=0)", ValueError, "max_attempts"),
        ("RandomHorizontalFlip(1.5)", ValueError, "prob"),
        ("RandomVerticalFlip(float('nan'))", ValueError, "prob"),
        ("Normalize([1, 2], [1])", ValueError, "mean and std"),
        ("Normalize([1], [0])", ValueError, "std"),
        ("Normalize(1, [1])", TypeError, "mean"),
        ("Normalize([1e300], [1])", ValueError, "mean"),
        ("Rescale(1, -1e300)", ValueError, "shift"),
        ("Rescale('1', 0)", TypeError, "rescale"),
        ("ToTensor(str)", TypeError, "output_type"),
        ("RandomColorAdjust(-1)", ValueError, "brightness"),
        ("RandomColorAdjust(hue=0.6)", ValueError, "hue"),
        ("RandomErasing(value='noise')", ValueError, "value"),
        ("Decode(rgb=False)", ValueError, "rgb"),
        ("Decode(mode='L')", ValueError, "mode"),
        ("Resize((8, 8), max_size=9)", ValueError, "max_size"),
        ("Resize(8, max_size=7)", ValueError, "max_size"),
        ("RandAugment(magnitude=31)", ValueError, "magnitude"),
        ("AutoAugment('imagenet')", TypeError, "policy"),
        ("Rotate(9, Inter.ANTIALIAS)", ValueError, "resample"),
        ("RandomAffine(9, (0.1, 0.2, 0.3))", ValueError, "translate"),
        ("Affine(0, (0, 0), 0, 0)", ValueError, "scale"),
        ("GaussianBlur(4)", ValueError, "kernel_size"),
        ("GaussianBlur(3, 1, sigma_range=(1, 2))", ValueError, "sigma_range"),
        ("RandomPosterize((2.5, 4))", TypeError, "bits"),
        ("MixUpBatch(0)", ValueError, "alpha"),
    ],
)
def test_a_bad_argument_is_named(call, error, name):
    with pytest.raises(error, match=name):
        eval(call, dict(vars(vision)))


@pytest.mark.parametrize(
    ("transform", "cells", "message"),
    [
        (vision.Resize(8), [encoded(photo())], "needs Decode first"),
        (vision.Resize(8), [np.zeros(99, np.uint8)], "needs Decode first"),
        (vision.Resize(8), [np.zeros((0, 4, 3))], r"shape \(0, 4, 3\)"),
        (vision.Resize(9000), [photo()], "over the limit"),
        (vision.Resize(300), [np.zeros((1, 1000), np.uint8)], "over the limit"),
        (vision.Pad(50_000), [photo()], "over the limit"),
        (vision.Pad(1, (1, 2, 3)), [np.zeros((2, 2, 4))], "fill_value has 3 values"),
        (vision.Pad(1, 200), [np.zeros((2, 2), np.int8)], "200"),
        (vision.RandomCrop(80), [photo()], "80 x 80 pixels does not fit an image of 75 x 101"),
        (vision.RandomCrop(2), [photo(), photo(9, 9)], r"\(75, 101\) and \(9, 9\)"),
        (vision.Normalize([1, 2], [1, 2]), [photo()], "has 3 channels"),
        (vision.Rescale(1, 0), [photo(), photo()], "takes one column"),
        (vision.RandomColorAdjust(), [photo()[..., 0]], r"\(height, width, 3\)"),
        (vision.RandomErasing(), [photo()[..., 0]], r"\(channels, height, width\)"),
        (vision.RandAugment(), [photo() / 255], "before Normalize"),
        (vision.Equalize(), [photo().transpose(2, 0, 1)], "101 channels"),
        (vision.Equalize(), [np.zeros((2, 2, 4), np.uint8)], "Drop the alpha"),
        (vision.ToPIL(), [photo() / 255], r"cannot hold float64 of shape \[75, 101, 3\]"),
        (vision.RandomHorizontalFlip(), [photo(), [10, 20, 30, 40]], "use vision.Joint"),
        (vision.Resize(8), [photo(), np.zeros((0, 4))], "use vision.Joint"),
        (
            vision.Joint(vision.Pad(1), ["image", "mask"], mask_fill=-1),
            [photo(), photo()[..., 0]],
            r"uint8 cannot hold the fill \[-1\]",
        ),
        (vision.Affine(0, (0, 0), 1, 90), [photo()], "flattens the image"),
        (vision.RandomErasing(), [photo()], "HWC2CHW or ToTensor first"),
    ],
)
def test_a_bad_image_is_described(transform, cells, message):
    with pytest.raises(ds.PipelineError, match=message):
        transform(*cells)


def test_a_bad_row_fails_alone_and_after_those_before_it():
    files = [encoded(photo())] * 9
    files[5] = files[5][:-200]
    data = ds.NumpySlicesDataset({"image": files}, shuffle=False)
    data = data.map([vision.RandomCropDecodeResize(8), vision.HWC2CHW()])
    with ds.config._changed(block_rows=9):
        rows = iter(data)
        assert [next(rows)[0].shape for _ in range(5)] == [(3, 8, 8)] * 5
        with pytest.raises(ds.CorruptRecordError, match="RandomCropDecodeResize") as caught:
            next(rows)
    assert (caught.value.record, caught.value.column) == (5, "image")
