"""`Ragged` and `Sparse` columns, with sub-sequences, through every batching operator."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline.dataset as ds
from tests.dataset.batching.checks import exact, kinds, read, runs, source, table, trace


def matrix(steps):
    return ds.Sparse.from_dense(np.eye(4, dtype=np.float32)[list(steps)])


def nested(parts, join):
    return ds.Ragged(join([n for part in parts for n in part]), np.cumsum([0, *map(len, parts)]))


def sub_sequences(parts):
    return nested(parts, lambda steps: np.array(steps, np.int16) + 1)


def sparse_sequence(parts):
    return matrix(len(part) for part in parts)


def sparse_sub_sequences(parts):
    return nested(parts, matrix)


def sparse_vector(parts):
    return matrix([len(parts)])[0]


SEQUENCES = [sub_sequences, sparse_sequence, sparse_sub_sequences]
documents = st.lists(st.lists(st.lists(st.integers(0, 3), max_size=3), max_size=3), min_size=1)


def dense(cell):
    return cell.to_padded() if isinstance(cell, ds.Ragged) else cell.to_dense()


@given(
    documents,
    st.sampled_from([*SEQUENCES, sparse_vector]),
    st.sampled_from(
        [
            lambda data: data.batch(3),
            lambda data: data.batch(lambda info: info.get_batch_num() + 1),
            lambda data: data.batch(3, per_batch_map=lambda *columns: columns[:-1]),
            lambda data: data.padded_batch(3, pad_info={"n": None}),
            lambda data: data.batch_by_weight(4, lambda x, n: n % 3),
            lambda data: data.bucket_batch_by_length(
                ["n"], [1], [2, 3], lambda n: n % 2, {"n": None}
            ),
        ]
    ),
    kinds,
    runs,
)
def test_unbatching_gives_back_every_cell(parts, make, build, kind, run):
    rows = table(n=map(np.array, range(len(parts))), x=map(make, parts))
    data = build(source(rows, kind).project(["x", "n"])).unbatch().project(["n", "x"])
    found = sorted((row for row, _ in trace(data, **run)), key=lambda row: row[0])
    assert found == list(map(exact, rows))


@given(documents, st.sampled_from(SEQUENCES), st.booleans(), kinds, runs)
def test_padding_moves_no_value(parts, make, by_bucket, kind, run):
    cells = list(map(make, parts))
    data = source(table(x=cells), kind)
    data = data.bucket_batch_by_length(["x"], [9], [3, 3]) if by_bucket else data
    data = data if by_bucket else data.padded_batch(3, pad_info={})
    assert trace(data, **run) == trace(data, block_rows=1)
    for number, (batch,) in enumerate(data()):
        assert isinstance(batch, np.ndarray) == (make is sub_sequences)
        expected = ds.Ragged.from_rows(cells[3 * number :][:3]).to_padded()
        assert exact(batch if make is sub_sequences else dense(batch)) == exact(expected)
        assert len({len(cell) for cell in batch}) == 1


@settings(max_examples=30)
@given(documents, st.sampled_from(SEQUENCES), kinds, runs)
def test_packing_keeps_every_step(parts, make, kind, run):
    data = source(table(x=map(make, parts)), kind).pack(4, "concat")
    assert trace(data, **run) == trace(data, block_rows=1)
    packs = read(data)
    assert all(len(pack["x"]) == 4 for pack in packs)
    steps = [step for pack in packs for step in pack["x"][np.flatnonzero(pack["segment_ids"])]]
    assert list(map(exact, steps)) == [exact(step) for part in parts for step in make(part)]


def test_sub_sequences_are_padded_and_truncated_at_each_level():
    cells = [ds.Ragged.from_rows([[1, 2, 3], [4], [5]]), ds.Ragged.from_rows([[6]])]
    ((batch,),) = source(table(x=cells)).padded_batch(2, pad_info={"x": ([2, 2], -1)})()
    assert batch.tolist() == [[[1, 2], [4, -1]], [[6, -1], [-1, -1]]]


@pytest.mark.parametrize(("how", "words"), [((None, 1), "only with 0"), (([2, 5], 0), "resized")])
def test_sparse_data_is_never_made_dense(how, words):
    with pytest.raises(ds.SchemaError, match=words):
        read(source(table(x=[matrix([1])])).padded_batch(1, pad_info={"x": how}))


@pytest.mark.parametrize(
    "build",
    [
        lambda data: data.batch(2),
        lambda data: data.batch(2).unbatch(),
        lambda data: data.padded_batch(2, pad_info={}),
        lambda data: data.bucket_batch_by_length(["x"], [2], [2, 2], pad_info={"n": None}),
        lambda data: data.bucket_batch_by_length(["x"], [2], [2, 2]).distribute(2, 1),
        lambda data: data.batch_by_weight(4),
        lambda data: data.batch(2, per_batch_map=lambda n, info: (n,), input_columns="n"),
        lambda data: data.project("x").pack(4),
        lambda data: data.project("x").pack(4).batch(2),
    ],
)
@pytest.mark.parametrize("make", [*SEQUENCES, lambda parts: np.ones((len(parts), 2))])
def test_the_output_fits_its_own_schema(make, build):
    column = ds.Ragged.from_rows([make([[1]] * length) for length in (1, 3, 2)])
    data = build(ds.NumpySlicesDataset({"x": column, "n": np.arange(3)}))
    assert len(read(data.validate(data.schema))) == data.get_dataset_size() > 0
