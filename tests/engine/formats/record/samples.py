"""Small Record files, and a form of their rows that `==` compares exactly."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import feedline.dataset as ds

SCRIPTS = Path(__file__).parents[4] / "testdata/record"
GOLDEN = SimpleNamespace(**runpy.run_path(str(SCRIPTS / "write.py")))
GOLDEN_2 = SimpleNamespace(**runpy.run_path(str(SCRIPTS / "write_version_2.py")))


def schema_with(**columns):
    """Each column is a type, or a tuple of a type, a shape and perhaps more arguments."""
    schema = ds.Schema()
    for name, column in columns.items():
        kind, shape, *more = (column, []) if isinstance(column, str) else column
        schema.add_column(name, kind, shape, **(more[0] if more else {}))
    return schema


def written(path, schema, rows, compression=None):
    with ds.RecordWriter(path, schema, compression=compression) as writer:
        for row in rows:
            writer.write(row)
    return path


def read(path, **arguments):
    return rows_of(ds.RecordDataset(path, shuffle=False, **arguments))


def rows_of(data):
    return exact(list(data.create_dict_iterator(num_epochs=1, output_numpy=True)))


def exact(value):
    if isinstance(value, dict):
        return {name: exact(cell) for name, cell in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(exact, value))
    if isinstance(value, ds.Ragged):
        return "ragged", value.offsets.tolist(), exact(value.values)
    if isinstance(value, ds.Sparse):
        return (
            "sparse",
            value.shape,
            value.indptr.tolist(),
            value.indices.tolist(),
            exact(value.data),
        )
    if value is None or isinstance(value, int):
        return type(value), value
    value = np.asarray(value)
    if value.dtype.kind in "OU":
        return value.shape, value.ravel().tolist()
    return value.shape, value.dtype.name, value.tobytes()
