"""A dataset's rows as dicts of plain Python values, and schemas in a line."""

import pytest

import feedline.dataset as ds


def schema_of(**columns):
    """Each column is `(type, shape)`, or `(type, shape, keyword arguments)`."""
    schema = ds.Schema()
    for name, (kind, shape, *options) in columns.items():
        schema.add_column(name, kind, shape, **dict(*options))
    return schema


def rows_of(data):
    return list(_rows(data))


def rows_until_error(data, kind):
    """The rows before an error of this kind, which must come, and the error."""
    rows = []
    with pytest.raises(kind) as caught:
        rows.extend(_rows(data))
    return rows, caught.value


def _rows(data):
    with data.create_dict_iterator(num_epochs=1, output_numpy=True) as rows:
        for row in rows:
            yield {name: _plain(cell) for name, cell in row.items()}


def _plain(cell):
    return cell.tolist() if hasattr(cell, "tolist") else cell
