import pickle

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.engine.blocks import cells
from feedline.engine.blocks.block import Block, Fault, Origin
from feedline.engine.blocks.gathering import Excerpt, gather
from feedline.schema import Ragged, SchemaError, arrays


def block(draws, number):
    """Columns of every form. Some change their form or type from one block to the next."""
    rows = int(draws.integers(1, 40))
    values, lengths = draws.integers(0, 99, (rows, 3)), draws.integers(0, 4, rows)
    lists = Ragged(draws.random((lengths.sum(), 2)), np.append(0, lengths.cumsum()))
    columns = {kind: values[:, 0].astype(kind) for kind in ("?", "i2", "f4", "i8", "M8[s]")} | {
        "wide": values,
        "strided": values[:, 1],
        "lists": lists,
        "sometimes even": lists if number % 2 else draws.random((rows, 2, 2)),
        "two types": values[:, 2].astype("i4" if number % 2 else "f4"),
        "text": arrays.as_array(list(map(str, values[:, 0]))),
        "nulls": [None if value % 2 else np.array(value) for value in values[:, 0]],
    }
    origin = Origin(np.full(rows, f"file {number}", object), np.arange(rows))
    return Block(columns, rows, [Fault(rows // 2, SchemaError(f"{number}"))], origin)


def contents(block):
    columns = {name: repr(list(cells.export(c))) for name, c in block.columns.items()}
    faults = [(fault.row, str(fault.error)) for fault in block.faults]
    return columns, faults, block.origin.paths.tolist(), block.origin.records.tolist()


@pytest.mark.parametrize("seed", range(20))
def test_gathering_is_joining_and_then_taking(seed):
    draws, plain, lazy = np.random.default_rng(seed), [], []
    for number in range(draws.integers(1, 6)):
        whole = block(draws, number)
        start = int(draws.integers(len(whole)))
        plain.append(whole.slice(start, len(whole)))
        lazy.append(Excerpt(whole, start, len(whole), 8) if draws.random() < 0.5 else plain[-1])
    joined = Block.concat(plain)
    positions = draws.integers(0, len(joined), draws.choice([1, 5, len(joined)]))
    for batch_rows in (0, 1, 4):
        assert contents(gather(lazy, positions, batch_rows)) == contents(joined.take(positions))
    assert contents(Block.concat(pickle.loads(pickle.dumps(lazy)))) == contents(joined)


@pytest.mark.parametrize("size", [256, 300, 1024])
def test_a_stream_is_shuffled_straight_into_batches_of_their_own(size):
    rows = {"n": np.arange(2500), "wide": np.arange(7500.0).reshape(-1, 3), "text": ["a"] * 2500}
    stream = ds.NumpySlicesDataset(rows, shuffle=False).filter(lambda n: n >= 0, "n", batched=True)
    data = stream.shuffle(1024).batch(size).with_output("numpy")
    ds.testing.check_same_output(data)
    ds.testing.check_resume(data)
    batches = list(data)
    assert all(np.array_equal(wide[:, 0], 3 * n) and wide.flags.writeable for n, wide, _ in batches)
    assert sorted(np.concatenate([n for n, *_ in batches])) == list(range(2500))


def shuffled_lists():
    lists = [np.full(n % 5, n) for n in range(700)]
    return ds.GeneratorDataset(lambda: zip(lists), ["ids"], shuffle=False).shuffle(512)


@pytest.mark.parametrize(
    "how", [{"ragged": "ids"}, {"pad_info": {"ids": None}}, {"as_list": "ids"}]
)
def test_shuffled_lists_are_batched_as_if_a_step_came_between(how):
    ds.config.set_seed(3)
    rows = shuffled_lists()
    direct, apart = (data.batch(256, **how) for data in (rows, rows.map(lambda ids: ids)))
    with np.printoptions(threshold=10**6):
        assert repr(list(direct.with_output("numpy"))) == repr(list(apart.with_output("numpy")))


def test_ragged_batches_share_no_memory():
    batches = [ids for (ids,) in shuffled_lists().batch(256, ragged="ids").with_output("numpy")]
    assert [len(ids) for ids in batches] == [256, 256, 188]
    for ids in batches:
        assert ids.values.flags.owndata and ids.offsets.flags.owndata and ids.offsets[0] == 0
        assert all(set(row.tolist()) <= set(range(len(row), 700, 5)) for row in ids)
