"""Small sources and readers, spelled the way a script written for MindSpore spells them."""

import numpy as np

import feedline.dataset as ds


def numbers(count=6, name="x", **options):
    return ds.NumpySlicesDataset({name: np.arange(count)}, **{"shuffle": False, **options})


def abc():
    return ds.NumpySlicesDataset({"a": [1, 2, 3], "b": [4, 5, 6], "c": [7, 8, 9]}, shuffle=False)


def stream(rows, names="x", **options):
    return ds.GeneratorDataset(lambda: iter(rows), names, **options)


def dicts(data):
    return list(data.create_dict_iterator(num_epochs=1, output_numpy=True))


def first(data):
    """The first row, as (column, value) pairs in order."""
    return [(name, cell.tolist()) for name, cell in dicts(data)[0].items()]


def epochs(data, count):
    """The first column's values, for each epoch of one iterator."""
    rows = data.create_tuple_iterator(num_epochs=count, output_numpy=True)
    return [[row[0].tolist() for row in rows] for _ in range(count)]


def values(data):
    return epochs(data, 1)[0]
