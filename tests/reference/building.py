"""Turns the interpreter's steps into real datasets."""

import itertools
import uuid
import warnings
from functools import partial

import numpy as np

import feedline.dataset as ds

from . import writing

COLUMNS = ["a", "v", "t"]


def build(root):
    built = {}

    def visit(step):
        if step not in built:
            built[step] = BUILDERS[step.kind](*map(visit, step.inputs), **step.args)
        return built[step]

    with warnings.catch_warnings(action="ignore"):  # Random trees make every known mistake.
        return visit(root)


def plain(row):
    return {name: cell.tolist() for name, cell in row.items()}


def cells(row):
    return np.int64(row["a"]), np.array(row["v"], np.int64), row["t"]


def arrays(rows, sampler=None):
    columns = dict(zip(COLUMNS, map(list, zip(*map(cells, rows), strict=True)), strict=True))
    return ds.NumpySlicesDataset(
        columns, sampler=sampler, shuffle=False if sampler is None else None
    )


class Reversed(ds.Sampler):
    def __len__(self):
        return self.dataset_size

    def __iter__(self):
        return reversed(range(self.dataset_size))


SAMPLERS = {
    "sequential": ds.SequentialSampler,
    "subset": ds.SubsetSampler,
    "subset_random": ds.SubsetRandomSampler,
    "random": ds.RandomSampler,
    "weighted": ds.WeightedRandomSampler,
    "distributed": ds.DistributedSampler,
    "reversed": Reversed,
}


def sampled(rows, samplers):
    def made(kind, **args):
        return SAMPLERS[kind](**args)

    links = [made(**sampler) for sampler in samplers]
    for child, parent in itertools.pairwise(links):
        parent.add_child(child)
    return arrays(rows, links[-1])


def items(rows):
    source = list(map(cells, rows))
    return ds.GeneratorDataset(source, COLUMNS, shuffle=False, python_multiprocessing=False)


def generator(rows):
    return ds.GeneratorDataset(partial(map, cells, rows), COLUMNS)


def map_(data, function):
    reads, writes = function.reads, function.reads + function.adds

    def on_cells(*values):
        row = function(plain(dict(zip(reads, values, strict=True))), ds.rng)
        return tuple(row[name] for name in writes)

    return data.map(on_cells, reads, writes)


def filter_(data, function):
    return data.filter(lambda a: function({"a": int(a)}, ds.rng), "a")


def interleave(data, function, cycle_length, block_length):
    def expand(a, *_):
        return build(function({"a": int(a)}, ds.rng))

    if cycle_length == block_length == 1:
        return data.flat_map(expand)
    return data.interleave(expand, cycle_length, block_length)


def validate(data):
    schema = ds.Schema()
    schema.add_column("a", "int64", [])
    schema.add_column("v", "int64", [-1])
    return data.validate(schema)


def split(data, sizes, part, randomize, reshuffles, seed):
    with ds.config._changed(seed=seed):
        return data.split(sizes, randomize)[part]


def cache(data, seed, on_disk):
    with ds.config._changed(seed=seed):
        return data.cache(writing.folder_for(uuid.uuid4().hex) if on_disk else None)


BUILDERS = {
    "arrays": arrays,
    "items": items,
    "generator": generator,
    "files": writing.files,
    "sampled": sampled,
    "cache": cache,
    "map": map_,
    "transform": lambda data, width: data.map(ds.transforms.PadEnd([width], 7), "v"),
    "filter": filter_,
    "skip_errors": ds.Dataset.skip_errors,
    "prefetch": ds.Dataset.prefetch,
    "validate": validate,
    "project": lambda data, names: data.project(names),
    "rename": lambda data, names: data.rename(list(names), list(names.values())),
    "take": ds.Dataset.take,
    "skip": ds.Dataset.skip,
    "shard": ds.Dataset.shard,
    "shuffle": lambda data, window: data.shuffle(window),
    "repeat": ds.Dataset.repeat,
    "split": split,
    "zip": ds.Dataset.zip,
    "concat": lambda first, *others: first.concat(others),
    "mix": lambda *inputs, weights, stop: ds.mix(inputs, weights, stop=stop),
    "interleave": interleave,
    "batch": lambda data, size, drop_remainder: data.batch(size, drop_remainder, ragged="v"),
    "padded_batch": lambda data, size: data.padded_batch(size, pad_info={}),
    "bucket": lambda data, boundaries, sizes: data.bucket_batch_by_length(["v"], boundaries, sizes),
    "by_weight": lambda data, budget: data.batch_by_weight(budget, input_columns="v"),
    "pack": partial(ds.Dataset.pack, overlong="split"),
    "unbatch": ds.Dataset.unbatch,
    "distribute": lambda data, world_size, rank: data.distribute(
        world_size, rank, mask_column="real"
    ),
}
