"""The pipelines whose states the first release saved. Paths are inside its unpacked files."""

import itertools
from functools import partial

import numpy as np

import feedline.dataset as ds
from feedline.dataset import vision
from tests.rows import indexed, streamed
from tests.test_golden import CASES, FILES, draw, sampled, sequences

MODES = {"in order": False, **{mode.name: mode for mode in ds.Shuffle}}
OPTIONS = {
    "whole": {},
    "shard": {"num_shards": 2, "shard_id": 0},
    "equal shard": {"num_shards": 4, "shard_id": 3, "shard_equal_rows": True},
    "num_samples": {"num_samples": 333},
    "num_samples of a shard": {"num_shards": 2, "shard_id": 1, "num_samples": 200},
}
SOURCES = {
    "tfrecord": (ds.TFRecordDataset, "x"),
    "record": (ds.RecordDataset, "x"),
    "txt": (ds.TextFileDataset, "text"),
    "csv": (ds.CSVDataset, "x"),
    "jsonl": (ds.JsonlDataset, "x"),
    "parquet": (ds.ParquetDataset, "x"),
    "tar": (ds.WebDataset, "cls"),
}
# One format for each way of reading takes every option. The others share those ways.
MAIN_FORMS = ("tfrecord", "record", "jsonl.gz", "parquet")
OTHER_FORMS = ("tfrecord.gz", "tfrecord.zlib", "txt", "txt.gz", "txt.utf16", "csv", "csv.gz")
OTHER_FORMS += ("jsonl", "tar", "tar.gz")


def files(folder, form, shuffle, **options):
    kind = form.partition(".")[0]
    source, column = SOURCES[kind]
    if kind in ("txt", "csv"):
        options.pop("shard_equal_rows", None)
    if form.endswith("utf16"):
        options["encoding"] = "utf-16"
    data = source(f"{folder}/*.{form}", shuffle=shuffle, **options).project(column)
    if kind == "txt" and folder in ("few", "many"):
        data = data.map(lambda text: int(text.item()[:4].rstrip("-")))
    return data.batch(23 if folder in ("few", "many") else 997)


def file_cases():
    chunks = ["CHUNKS"]
    for folder, form, mode, option in itertools.chain(
        itertools.product(["few"], MAIN_FORMS, MODES, OPTIONS),
        itertools.product(["many"], MAIN_FORMS, chunks, OPTIONS),
        itertools.product(["many"], MAIN_FORMS, ["FILES", "GLOBAL"], ["equal shard"]),
        itertools.product(["few"], OTHER_FORMS, ["GLOBAL"], ["whole", "equal shard"]),
        itertools.product(["few"], ["tar", "csv", "txt.gz"], ["in order", "FILES"], ["shard"]),
        itertools.product(["few"], ["tar"], chunks, ["num_samples"]),
        itertools.product(["many"], OTHER_FORMS, chunks, ["whole"]),
        itertools.product(["long", "turns"], [*MAIN_FORMS, "txt", "jsonl"], chunks, ["whole"]),
    ):
        make = partial(files, folder, form, MODES[mode], **OPTIONS[option])
        yield f"{folder} {form}, {mode}, {option}", make


def image_cases():
    sources = {
        "photos": partial(ds.ImageFolderDataset, decode=True),
        "mnist": ds.MnistDataset,
        "cifar10": ds.Cifar10Dataset,
        "cifar100": ds.Cifar100Dataset,
    }
    for folder, source in sources.items():
        yield folder, partial(source, folder)
        yield f"{folder}, shard", partial(source, folder, num_shards=3, shard_id=2, num_samples=9)
    yield "photos, PKSampler", lambda: sources["photos"]("photos", sampler=ds.PKSampler(3))
    yield (
        "photos, shuffled PKSampler",
        lambda: sources["photos"]("photos", sampler=ds.PKSampler(9, shuffle=True)),
    )
    yield "photos, RandomErasing", lambda: sources["photos"]("photos").map(erasing(), "image")


def erasing():
    return [vision.Resize(8, vision.Inter.NEAREST), vision.ToTensor(), vision.RandomErasing()]


class EveryThirdBackwards(ds.Sampler):
    def __iter__(self):
        return iter(range(self.dataset_size - 1, -1, -3))


def with_child(sampler, child):
    sampler.add_child(child)
    return sampled(sampler)


def shuffled(first):
    return ds.NumpySlicesDataset({"x": np.arange(first, first + 7)})


def mixed(stop, numbers):
    inputs = [numbers(5).shuffle(4).map(draw), shuffled(100).repeat(3), numbers(30).map(draw)]
    return ds.mix(inputs, [1, 2.5, 3], stop=stop)


def odd(x):
    return x % 2


def halves(x):
    return 60 // (int(x) % 5)


def lengths(count):
    return streamed(count).shuffle(9).map(lambda n: np.full(n % 9 + 1, n))


def two_files(form):
    return [files(folder, form, True).unbatch() for folder in ("few", "many")]


TREES = {
    "SequentialSampler": lambda: sampled(ds.SequentialSampler(10, 50)),
    "SubsetSampler": lambda: sampled(ds.SubsetSampler([9, 3, 3, 70, 1, 0, 99, 8])),
    "RandomSampler of some": lambda: sampled(ds.RandomSampler(num_samples=30)),
    "DistributedSampler": lambda: sampled(ds.DistributedSampler(3, 2)),
    "DistributedSampler with offset": lambda: sampled(ds.DistributedSampler(3, 0, False, offset=1)),
    "sampler with a child": lambda: with_child(ds.DistributedSampler(2, 1), ds.RandomSampler()),
    "sampler of the user's": lambda: sampled(EveryThirdBackwards()),
    "list as sampler": lambda: sampled([5, 4, 80, 2, 2, 61]),
    "generator with num_samples": lambda: ds.GeneratorDataset(
        lambda: iter(range(50)), "x", num_samples=20
    ),
    "two windows": lambda: streamed(200).shuffle(16).filter(odd).shuffle(7).batch(3).shuffle(4),
    "whole stream shuffled": lambda: streamed(40).filter(odd).shuffle(1000).repeat(2),
    "repeats of repeats": lambda: streamed(6).shuffle(4).repeat(2).skip(3).repeat(3).take(22),
    "zip of streams": lambda: streamed(60).filter(odd).zip(streamed(40, "y").shuffle(6)).batch(4),
    "concat of streams": lambda: (streamed(9).filter(odd) + shuffled(20) + streamed(0)).repeat(2),
    "concat of concats": lambda: shuffled(0) + (shuffled(10) + streamed(9).shuffle(4)),
    "concat of files": lambda: ds.Dataset.concat(*two_files("parquet")).shuffle(50),
    "mix of files": lambda: ds.mix(two_files("jsonl.gz"), [1, 3]).batch(8).distribute(4, 2),
    "mix of mixes": lambda: ds.mix([mixed("last", streamed), mixed("first", indexed)], stop="last"),
    "mix, then distribute": lambda: mixed("last", indexed).batch(6).distribute(3, 1),
    "mix, then skip and shard": lambda: mixed("last", streamed).skip(4).shard(2, 1),
    "errors in a shuffle": lambda: streamed(70).map(halves).shuffle(8).skip_errors().batch(3),
    "interleave of filters": lambda: (
        streamed(12)
        .shuffle(5)
        .interleave(lambda x: indexed(x + 1).shuffle().filter(odd), 4)
        .batch(2)
    ),
    "flat_map in a repeat": lambda: streamed(5).flat_map(lambda x: streamed(x).map(draw)).repeat(3),
    "interleave of files": lambda: indexed(3).interleave(
        lambda x: ds.RecordDataset(f"few/0{x}.record", columns_list=["x"]), 2, 5
    ),
    "packs, shuffled": lambda: lengths(80).pack(12, open_packs=3).shuffle(5).batch(2),
    "packs across ranks": lambda: lengths(80).pack(7, "concat").batch(4).distribute(2, 0),
    "split sequences": lambda: lengths(60).pack(5, overlong="split", open_packs=2),
    "buckets, repeated": lambda: (
        lengths(50).bucket_batch_by_length(["x"], [3, 6], [4, 3, 2]).repeat(2)
    ),
    "batches by weight, unbatched": lambda: lengths(50).batch_by_weight(15).unbatch().map(len),
    "ragged batches": lambda: sequences().filter(lambda x: odd(x[0])).batch(4, ragged=["x"]),
    "per_batch_map": lambda: streamed(40).batch(
        3, per_batch_map=lambda x, info: ([n + draw(n) for n in x],), input_columns=["x"]
    ),
    "masked ranks": lambda: indexed(45).shuffle().batch(8).distribute(4, 3, mask_column="real"),
    "cache of files": lambda: files("few", "tar", True).unbatch().cache().shuffle(40),
    "prefetch in a stream": lambda: (
        streamed(90).shuffle(8).prefetch().map(draw).batch(4).prefetch()
    ),
}
for numbers, stop in itertools.product([indexed, streamed], ["first", "last"]):
    TREES[f"mix of {numbers.__name__} to the {stop}"] = partial(mixed, stop, numbers)

# Later releases may start these in another order, but their states go on as they would have.
REORDERED = {
    "prefetch between concats": lambda: (shuffled(0) + shuffled(10)).prefetch() + shuffled(20),
    "with_output between concats": lambda: (
        (shuffled(0) + shuffled(10)).with_output("numpy") + shuffled(20)
    ),
    "prefetch between concats of streams": lambda: (
        (streamed(6).shuffle(4) + streamed(9).map(draw)).prefetch() + streamed(8).shuffle(8)
    ).repeat(2),
}

# Files have larger cases here, and the last bit of a colour may differ from one CPU to another.
LEFT_OUT = (*FILES, "RandomColorAdjust")
SINGLE_STEPS = {name: make for name, make in CASES.items() if not name.startswith(LEFT_OUT)}
FILE_CASES = dict(file_cases())
PIPELINES = SINGLE_STEPS | TREES | REORDERED | dict(image_cases()) | FILE_CASES
