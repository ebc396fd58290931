"""The memory of images: what is used again, and what counts against the budget."""

import weakref

import numpy as np

import feedline.dataset as ds
from feedline.dataset import vision


def batches():
    images = np.arange(60, dtype=np.uint8).reshape(60, 1, 1, 1)
    data = ds.NumpySlicesDataset({"image": images}, shuffle=False)
    data = data.map(vision.Resize(1024, vision.Inter.NEAREST)).batch(1)
    return (batch for (batch,) in data.create_tuple_iterator(num_epochs=1, output_numpy=True))


def test_a_view_keeps_its_batch_from_being_overwritten():
    with ds.config._changed(block_rows=2):
        corners = [memoryview(batch[0, 0, :1]) for batch in batches()]
    assert [corner[0, 0] for corner in corners] == list(range(60))


def test_dropped_batches_give_their_memory_to_later_ones():
    with ds.config._changed(block_rows=2):
        owners = [weakref.ref(batch.base) for batch in batches()]
    # An object that is still alive has only one plain weak reference.
    assert len(set(map(id, owners))) < 30
    assert not any(owner() is not None for owner in owners)


def test_a_function_may_call_a_transform_on_rows_that_suddenly_grow():
    def enlarged(side):
        return vision.Resize(int(side))(np.zeros((2, 2), np.uint8)).size

    data = ds.NumpySlicesDataset({"side": [2] * 5 + [1000] * 3}, shuffle=False).map(enlarged)
    with ds.config._changed(memory_budget=2**14):
        assert [int(size) for (size,) in data] == [4] * 5 + [10**6] * 3
