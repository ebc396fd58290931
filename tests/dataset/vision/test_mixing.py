import numpy as np
import pytest
from scipy import stats

import feedline.dataset as ds
from feedline.dataset import transforms, vision
from feedline.dataset.vision import ImageBatchFormat

LEVELS = np.arange(8) * 30


def batches(step, dtype=np.float32, shape=(12, 16, 3), count=400):
    """Each image is all one level, which its label tells."""
    images = (np.ones((8, *shape)).T * LEVELS).T.astype(dtype)
    data = ds.NumpySlicesDataset({"image": images, "label": np.arange(8)})
    data = data.map(transforms.OneHot(8), "label").batch(8).repeat(count)
    ds.config.set_seed(0)
    rows = data.map(step, ["image", "label"]).create_tuple_iterator(output_numpy=True)
    return map(np.stack, zip(*rows, strict=True))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(
    ("step", "shape"),
    [
        (vision.MixUpBatch(), (12, 16, 3)),
        (vision.CutMixBatch(ImageBatchFormat.NHWC), (12, 16, 3)),
        (vision.CutMixBatch(ImageBatchFormat.NCHW), (2, 3, 12, 16)),
    ],
)
def test_labels_have_the_shares_of_the_pixels(step, shape, dtype):
    images, labels = batches(step, dtype, shape, count=20)
    assert (images.dtype, labels.dtype, images.shape[2:]) == (dtype, np.float32, shape)
    means = images.reshape(20, 8, -1).mean(axis=2)
    np.testing.assert_allclose(means, labels @ LEVELS, atol=0.51 if dtype == np.uint8 else 1e-3)
    np.testing.assert_allclose(labels.sum(axis=2), 1, atol=1e-6)
    assert (labels.max(axis=2) < 1).mean() > 0.7


@pytest.mark.parametrize("alpha", [0.2, 1, 8])
def test_shares_follow_the_beta_distribution(alpha):
    _, labels = batches(vision.MixUpBatch(alpha), shape=(1, 1, 1))
    smaller = np.sort(labels, axis=2)[..., -2].max(axis=1)
    assert stats.kstest(2 * stats.beta.cdf(smaller, alpha, alpha), "uniform").pvalue > 0.001


def test_cut_mix_pastes_one_box_as_often_as_asked():
    images, labels = batches(vision.CutMixBatch(ImageBatchFormat.NHWC, prob=0.4), count=200)
    # One image in eight is its own partner.
    assert (labels.max(axis=2) < 1).mean() == pytest.approx(0.4 * 7 / 8, abs=0.04)
    for image in images[:20].reshape(-1, 12, 16, 3)[..., 0]:
        parts = [image == level for level in np.unique(image)]
        assert any(np.array_equal(np.outer(p.any(axis=1), p.any(axis=0)), p) for p in parts)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ((np.ones((8, 8, 3)), np.eye(8)[0]), "after batch"),
        ((np.ones((4, 8, 8, 3)), np.arange(4)), "OneHot"),
        ((np.ones((4, 8, 8, 3)),), "two columns"),
        ((np.ones((4, 3, 8, 8)), np.eye(4)), "other format"),
    ],
)
def test_mistakes_are_named(cells, message):
    with pytest.raises(ds.PipelineError, match=message):
        vision.CutMixBatch(ImageBatchFormat.NHWC)(*cells)
