"""Images of unequal size, batched as lists."""

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.dataset import transforms, vision

IMAGES = [np.full((2 + row, 9 - row, 3), row, np.uint8) for row in range(5)]
SHAPES = [image.shape for image in IMAGES]


def images():
    return ds.GeneratorDataset(
        list(zip(IMAGES, range(5), strict=True)), ["image", "row"], shuffle=False
    )


def shapes(data):
    return [[tuple(image.shape) for image in batch] for batch, *_ in data]


def test_the_advice_for_unequal_images_works():
    with pytest.raises(ds.PipelineError, match="as_list="):
        list(images().batch(2))
    data = images().batch(2, as_list="image")
    assert shapes(data) == [SHAPES[:2], SHAPES[2:4], SHAPES[4:]]
    batch, rows = next(data.create_tuple_iterator(output_numpy=True))
    assert isinstance(batch, list) and rows.tolist() == [0, 1]
    assert np.array_equal(batch[1], IMAGES[1])


def test_lists_pass_through_later_steps():
    data = images().batch(4, as_list="image")
    assert [image.shape for image, _ in data.unbatch()] == SHAPES
    assert shapes(data.distribute(2, 1)) == [SHAPES[2:4], SHAPES[4:]]
    for later in (
        data.cache(),
        data.map(lambda batch: batch),
        data.prefetch(),
        data + data.take(1),
    ):
        assert shapes(later)[:2] == shapes(data)
    assert shapes(data.cache().distribute(2, 1)) == [SHAPES[2:4], SHAPES[4:]]
    assert [list(map(len, lists)) for (lists,) in data.project("image").batch(2)] == [[4, 1]]
    ds.testing.check_same_output(data.map(lambda batch: batch))


def test_a_file_takes_the_rows_and_not_the_lists(tmp_path):
    with pytest.raises(ds.PipelineError, match=r"cache before batch\(\)"):
        list(images().batch(5, as_list="image").cache(tmp_path))
    assert shapes(images().cache(tmp_path).batch(5, as_list="image")) == [SHAPES]


@pytest.mark.parametrize(
    "step",
    [
        lambda data: data.padded_batch(2, pad_info={"image": ([9, 9, 3], 0)}),
        lambda data: data.bucket_batch_by_length(["image"], [3], [2, 2]),
        lambda data: data.map(transforms.TypeCast("float32")),
        lambda data: data.map(vision.Resize(4)),
    ],
)
def test_a_step_that_needs_arrays_goes_before_the_lists(step):
    rows = images().project("image").map(vision.Resize((4, 4)))
    with pytest.raises(ds.PipelineError, match="put this step before that batch"):
        list(step(rows.batch(2, as_list="image")))
    assert list(step(rows).batch(2, as_list="image"))


def test_a_column_is_batched_in_one_way():
    with pytest.raises(ValueError, match="as_list"):
        images().batch(2, ragged="image", as_list="image")
    with pytest.raises(ds.PipelineError, match="no such column"):
        list(images().batch(2, as_list="picture"))
