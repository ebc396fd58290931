"""Seeded orders and saved states outlive releases. `testdata/golden/` holds ours, for good.

`python -m tests.test_golden` records cases that are new, and leaves the others as they are.
"""

import itertools
import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.dataset import vision
from tests.rows import indexed, streamed, values

DATA = Path(__file__).parent.parent / "testdata"
GOLDEN = DATA / "golden"
RECORDED = GOLDEN / "states-version-1.jsonl"
SEED, STEPS, ROWS_AFTER = 2024, 7, 9

pytestmark = pytest.mark.filterwarnings("ignore:.*(dropped failed row|the same in every epoch)")


def sampled(sampler):
    return ds.NumpySlicesDataset({"x": range(100)}, sampler=sampler)


def sequences():
    return indexed(90).shuffle().map(lambda n: np.full(n % 5 + 1, n))


def pictures(transform):
    image = np.arange(192, dtype=np.uint8).reshape(1, 8, 8, 3)
    return ds.NumpySlicesDataset(image).repeat().map([transform, lambda x: x[::3, ::3].sum(axis=2)])


def draw(x):
    return ds.rng().bit_generator.random_raw() % 1000


def files(source, pattern, column, shuffle, **options):
    return source(DATA / pattern, shuffle=shuffle, **options).project(column)


CASES = {
    "shuffle": lambda: indexed(10**6).shuffle(),
    "shuffle of few": lambda: indexed(40).shuffle(),
    "shuffle(n) of a stream": lambda: streamed(500).shuffle(100),
    "repeat": lambda: indexed(5).shuffle().repeat(4).batch(2),
    "repeat of a stream": lambda: streamed(5).shuffle(3).repeat().skip(1).take(30),
    "shard and rng": lambda: streamed(99).shard(3, 1).map(draw),
    "zip": lambda: streamed(30).zip(indexed(30, "y").map(draw)),
    "concat": lambda: streamed(4).shuffle(4) + indexed(30).shuffle(),
    "mix": lambda: ds.mix([streamed(3), indexed(50).shuffle()], [3, 1], stop="last"),
    "filter": lambda: indexed(99).filter(lambda x: draw(x) % 2),
    "skip_errors": lambda: indexed(40).map(lambda x: 6 // (int(x) % 4)).skip_errors(),
    "flat_map": lambda: indexed(9).flat_map(lambda x: indexed(x + 1).shuffle()),
    "interleave": lambda: indexed(9).interleave(lambda x: streamed(x).shuffle(4), 3, 2),
    "split": lambda: indexed(100).shuffle().split([0.3, 0.7])[1],
    "cache": lambda: streamed(30).shuffle(9).cache().shuffle(),
    "unbatch": lambda: streamed(30).batch(4).unbatch().rename("x", "y"),
    "batch of varying size": lambda: indexed(99).batch(lambda info: info.get_batch_num() % 3 + 1),
    "distribute": lambda: streamed(99).shuffle(8).batch(4).distribute(2, 1),
    "padded_batch": lambda: sequences().padded_batch(2, pad_info={}),
    "bucket": lambda: sequences().bucket_batch_by_length(["x"], [3], [3, 2]),
    "batch_by_weight": lambda: sequences().batch_by_weight(7),
    "pack first_fit": lambda: sequences().pack(6, open_packs=4).project("x"),
    "pack concat": lambda: sequences().pack(6, "concat").project("x"),
    "items in shards": lambda: ds.GeneratorDataset(range(99), "x", num_shards=2, shard_id=1),
    "RandomSampler": lambda: sampled(ds.RandomSampler(replacement=True)),
    "SubsetRandomSampler": lambda: sampled(ds.SubsetRandomSampler(list(range(0, 99, 3)))),
    "WeightedRandomSampler": lambda: sampled(ds.WeightedRandomSampler(list(range(100)))),
    "weights without replacement": lambda: sampled(
        ds.WeightedRandomSampler([1, 9] * 20, 30, False)
    ),
    "RandomCrop": lambda: pictures(vision.RandomCrop(4, padding=1)),
    "RandomResizedCrop": lambda: pictures(vision.RandomResizedCrop(4)),
    "RandomHorizontalFlip": lambda: pictures(vision.RandomHorizontalFlip()),
    "RandomVerticalFlip": lambda: pictures(vision.RandomVerticalFlip()),
    "RandomColorAdjust": lambda: pictures(vision.RandomColorAdjust(0.4, 0.4, 0.4, 0.1)),
}
FILES = {
    "TFRecord": (ds.TFRecordDataset, "digits/train-*", "label"),
    "Record": (ds.RecordDataset, "golden/*.record", "x"),
    "text": (ds.TextFileDataset, "golden/*.csv", "text"),
    "CSV": (ds.CSVDataset, "golden/*.csv", "x"),
    "gzip JSONL": (ds.JsonlDataset, "golden/*.jsonl.gz", "x"),
    "Parquet": (ds.ParquetDataset, "golden/*.parquet", "x"),
    "WebDataset": (ds.WebDataset, "golden/*.tar", "cls"),
}
for (kind, where), mode in itertools.product(FILES.items(), ds.Shuffle):
    CASES[f"{kind} {mode.name}"] = partial(files, *where, mode)
CASES["CSV in shards"] = partial(files, *FILES["CSV"], True, num_shards=4, shard_id=3)


def some(iterator, count):
    return json.loads(json.dumps(values(itertools.islice(iterator, count)), default=repr))


def run(name):
    ds.config.set_seed(SEED)
    iterator = CASES[name]().create_tuple_iterator(first_epoch=1)
    first, state = some(iterator, STEPS), iterator.state_dict()
    return {"name": name, "first": first, "state": state, "after": some(iterator, ROWS_AFTER)}


def recorded():
    return {case["name"]: case for case in map(json.loads, RECORDED.read_text().splitlines())}


@pytest.mark.parametrize("name", CASES)
def test_a_seed_gives_the_recorded_rows(name):
    case, found = recorded()[name], run(name)
    assert found["first"] + found["after"] == case["first"] + case["after"]


@pytest.mark.parametrize("name", CASES)
def test_a_recorded_state_resumes(name):
    case = recorded()[name]
    ds.config.set_seed(SEED)  # `split` and `cache` take it as they are built.
    iterator = CASES[name]().create_tuple_iterator()
    iterator.load_state_dict(case["state"])
    assert some(iterator, ROWS_AFTER) == case["after"] != []


if __name__ == "__main__":
    known = recorded()
    with RECORDED.open("a") as file:
        file.writelines(json.dumps(run(name)) + "\n" for name in CASES if name not in known)
