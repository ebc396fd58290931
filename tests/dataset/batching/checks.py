"""Rows of varying length, sources that hold them, and the checks that all batching shares."""

import json

import numpy as np
from hypothesis import strategies as st

import feedline.dataset as ds
from feedline.dataset import config

# How a pipeline is run. None of it may show in the output or in a state.
runs = st.fixed_dictionaries(
    {
        "block_rows": st.sampled_from([1, 2, 3, 7, 100, None]),
        "optimize": st.booleans(),
        "executor": st.sampled_from(["inline", "inline", "auto"]),
    }
)
kinds = st.sampled_from(["arrays", "items", "stream"])


def lengths(most=9):
    return st.lists(st.integers(0, most), min_size=1, max_size=24)


def sequences(sizes, dtype=np.int32, item=()):
    """Arrays of these lengths, in which no value repeats and none is 0."""
    values = np.arange(1, sum(sizes) * int(np.prod(item)) + 1).reshape(-1, *item).astype(dtype)
    cells = np.split(values, np.cumsum(sizes)[:-1])
    return [np.array(cell.tolist(), dtype).reshape(cell.shape) for cell in cells]


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def numbered(sizes, **more):
    return table(x=sequences(sizes), n=map(np.array, range(len(sizes))), **more)


def source(rows, kind="stream"):
    names = list(rows[0])
    if kind == "arrays":
        columns = {name: _column([row[name] for row in rows]) for name in names}
        return ds.NumpySlicesDataset(columns, shuffle=False)
    tuples = [tuple(row.values()) for row in rows]
    return ds.GeneratorDataset(
        tuples if kind == "items" else lambda: iter(tuples), names, shuffle=False
    )


def _column(cells):
    if isinstance(cells[0], ds.Ragged | ds.Sparse):
        return (ds.Sparse if len(cells[0].shape) == 1 else ds.Ragged).from_rows(cells)
    return cells


def exact(value):
    """A value as plain data, with every type, shape and order of keys."""
    if isinstance(value, dict):
        return [(key, exact(item)) for key, item in value.items()]
    if isinstance(value, ds.Ragged):
        return "ragged", value.offsets.tolist(), exact(value.values)
    if isinstance(value, ds.Sparse):
        return "sparse", exact(value.to_dense())
    kind = "text" if value.dtype.kind == "U" else str(value.dtype)
    return kind, value.shape, value.tolist()


def trace(data, state=None, **settings):
    """Each row, with the state after it."""
    with config._changed(seed=1, **settings):
        rows = data.create_dict_iterator(num_epochs=1, output_numpy=True)
    with rows:
        if state is not None:
            rows.load_state_dict(json.loads(json.dumps(state)))
        return [(exact(row), rows.state_dict()) for row in rows]


def check(data, expected, run=None):
    """The output is right, its states are the same at any block size, and each one resumes."""
    steps = trace(data, **run or {})
    assert [row for row, _ in steps] == list(map(exact, expected))
    assert trace(data, block_rows=4, executor="inline") == steps
    for done in range(1, len(steps) + 1, len(steps) // 6 + 1):
        assert trace(data, steps[done - 1][1], block_rows=5, executor="inline") == steps[done:]


def read(data):
    return list(data.create_dict_iterator(num_epochs=1, output_numpy=True))


def failing_at(data, *bad):
    """The rows of `numbered`, but those with these numbers fail."""

    def check_number(n):
        if n in bad:
            raise ValueError(f"bad row {n}")
        return n

    return data.map(check_number, "n")
