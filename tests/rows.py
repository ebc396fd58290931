"""Short ways to make small datasets and to read them as plain Python."""

import numpy as np
import pytest

import feedline.dataset as ds


def indexed(count, name="x"):
    return ds.NumpySlicesDataset({name: np.arange(count)}, shuffle=False)


def streamed(count, name="x"):
    return ds.GeneratorDataset(lambda: iter(range(count)), name)


both_paths = pytest.mark.parametrize("numbers", [indexed, streamed])


def plain(row):
    """A row's cells as lists and scalars. A row of one cell is that cell."""
    cells = tuple(cell.tolist() for cell in row)
    return cells[0] if len(cells) == 1 else cells


def values(rows):
    return [plain(row) for row in rows]


def until_error(rows, kind=ds.PipelineError):
    """The rows that come before an error, and the error."""
    delivered = []
    with pytest.raises(kind) as raised:
        for row in rows:
            delivered.append(plain(row))
    return delivered, raised.value
