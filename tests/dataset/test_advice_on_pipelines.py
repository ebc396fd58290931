"""Mistakes in pipelines: each is made, and then mended as its error or warning says."""

from functools import reduce

import numpy as np

import feedline.dataset as ds
from tests.advice_tables import check_advice, each_case
from tests.rows import indexed, streamed, values

CASES = """
stream.shuffle()  !  Use shuffle(n) to mix n rows at a time, or call cache() first
    sorted(values(stream.shuffle(2))[:2])  ->  [0, 1]
    sorted(values(stream.cache().shuffle()))  ->  [0, 1, 2, 3]
four.repeat().shuffle()  !  Shuffle before repeat()
    sorted(values(four.shuffle().repeat().take(4)))  ->  [0, 1, 2, 3]
stream.split([3, 1])  !  call cache() on it first
    stream.cache().split([3, 1], False)[0]  ->  [0, 1, 2]
four.shard(2, 0).split([1, 1])  !  split first, then shard
    four.split([3, 1], False)[0].shard(2, 0)  ->  [0, 2]
[(data := four.shuffle()).take(3), data.skip(3)]  !  Use split()
    sorted(sum(map(values, four.shuffle().split([3, 1])), []))  ->  [0, 1, 2, 3]
ds.NumpySlicesDataset(range(9)).zip(indexed(9, "y"))  !  pass shuffle=False, and shuffle after zip
    {x == y for x, y in values(indexed(9).zip(indexed(9, "y")).shuffle())}  ->  {True}
four.shuffle().cache()  !  Shuffle, mix and augment after cache()
    sorted(values(four.cache().shuffle()))  ->  [0, 1, 2, 3]
ds.mix([four, stream]).cache()  !  Shuffle, mix and augment after cache()
    sorted(values(ds.mix([four.cache(), stream.cache()], stop="last")))  ->  sorted([*range(4)] * 2)
four.shuffle().map(abs, cache=ds.DatasetCache(1))  !  shuffle, mix and augment after this map
    sorted(values(stream.map(abs, cache=ds.DatasetCache(1)).shuffle()))  ->  [0, 1, 2, 3]
four.map(abs, cache=ds.DatasetCache(1, size=9))  !  the DatasetCache size=0
    stream.map(abs, cache=ds.DatasetCache(1, size=0))[3][0].item()  ->  3
four.map(abs, cache=True)  !  call cache() on the dataset instead
    four.map(abs).cache()  ->  [0, 1, 2, 3]
four["x"]  !  Use project() for columns, and skip() and take() for a range of rows
    words.project("n")  ->  [1, 2]
    four.skip(1).take(2)  ->  [1, 2]
stream[2]  !  cache() gives it one
    stream.cache()[2][0].item()  ->  2
len(four.filter(bool))  !  get_dataset_size() counts the rows
    four.filter(bool).get_dataset_size()  ->  3
four.repeat().get_dataset_size()  !  bound it with take()
    four.repeat().take(9).get_dataset_size()  ->  9
reduce(ds.Dataset.zip, columns(502))  !  Give one zip or concat a list of datasets
    ds.zip(columns(502))  ->  [(0,) * 502, (1,) * 502]
once.repeat(2)  !  pass a function that makes a new one, or call cache() on the dataset
    ds.GeneratorDataset(lambda: iter(range(2)), "x").repeat(2)  ->  [0, 1, 0, 1]
    once.cache().repeat(2)  ->  [0, 1, 0, 1]
ds.GeneratorDataset(lambda: iter(keys), as_dict=True)  !  pass column_names to choose the keys
    ds.GeneratorDataset(lambda: iter(keys), ["a"], as_dict=True)  ->  [1, 2]
type("Own", (ds.Dataset,), METHODS)  !  read it with GeneratorDataset(Own(...), column_names)
    ds.GeneratorDataset(type("Own", (), METHODS)(), ["x"], shuffle=False)  ->  [0, 1, 4]
drawn(iter([2, 1])).repeat(2)  !  make a list of it
    drawn(list(iter([2, 1]))).repeat(2)  ->  [2, 1, 2, 1]
drawn(ds.WeightedRandomSampler([1, 1], 3, False))  !  give the sampler a smaller num_samples
    sorted(values(drawn(ds.WeightedRandomSampler([1, 1], 2, False))))  ->  [0, 1]

four.map(ds.transforms.OneHot)  !  write OneHot(...)
    indexed(2).map(ds.transforms.OneHot(2))  ->  [[1, 0], [0, 1]]
words.map(lambda text: len(text.split()))  !  cell.item() gives the str
    words.map(lambda text: len(text.item().split()))  ->  [(2, 1), (1, 2)]
words.filter(lambda n: n > 1)  !  input_columns chooses them
    words.filter(lambda n: n > 1, input_columns="n")  ->  [("c", 2)]
four.map(lambda row: {"y": row["x"]}, as_dict=True)  !  list every key in output_columns
    four.map(lambda row: {"y": row["x"]}, output_columns="y", as_dict=True)  ->  [0, 1, 2, 3]
four.map(lambda row: {"y": row["x"]}, as_dict=True, batched=True)  !  every key in output_columns
    four.map(lambda row: {"y": row["x"]}, None, "y", as_dict=True, batched=True)  ->  [0, 1, 2, 3]
four.map(lambda x: (x, -x), batched=True)  !  output_columns must name each
    indexed(2).map(lambda x: (x, -x), "x", ["x", "y"], batched=True)  ->  [(0, 0), (1, -1)]
four.map(lambda x: x + ds.rng().integers(1, 2), batched=True)  !  draw in a map without batched
    with_noise(four).map(np.add, ["x", "noise"], "x", batched=True)  ->  [1, 2, 3, 4]
words.map(str, "text", "n")  !  rename one
    words.rename("n", "m").map(str, "text", "n")  ->  [("a b", 1), ("c", 2)]
nulls.map(ds.transforms.TypeCast("int8"))  !  or filter them out
    nulls.filter(lambda x: x is not None).map(ds.transforms.TypeCast("int8"))  ->  [1, 3]

nulls.batch(3)  !  or filter or map them away
    nulls.filter(lambda x: x is not None).batch(3)  ->  [[1, 3]]
    nulls.map(lambda x: 0 if x is None else x).batch(3)  ->  [[1, 0, 3]]
lists.batch(3)  !  name the column in ragged= or pad_info=
    lists.batch(3, ragged="x")  ->  [[[1], [2, 3], [4, 5, 6]]]
    lists.batch(3, pad_info={"x": None})  ->  [[[1, 0, 0], [2, 3, 0], [4, 5, 6]]]
tagged.batch_by_weight(8, None, "n")  !  name another column, or pass a function that measures a row
    tagged.batch_by_weight(3, None, "x")  ->  [([[1, 2], [3]], [7, 8])]
    tagged.batch_by_weight(8, int, "n")  ->  [([[1, 2]], [7]), ([[3]], [8])]
bucketed(lists, [2])  !  add a boundary above the greatest length
    bucketed(lists, [2, 4])  ->  [[[2, 3, 0], [4, 5, 6]], [[1]]]
tagged.pack(3)  !  name the column in per_segment=, or project() it away
    tagged.pack(3, per_segment="n").project(["x", "n"])  ->  [([1, 2, 3], [7, 8])]
    tagged.project("x").pack(3).project("x")  ->  [[1, 2, 3]]
pairs.pack({"a": 4})  !  give it one, or project it away
    pairs.pack({"a": 4, "b": 3}).project(["a", "b"])  ->  [([1, 2, 3, 4], [5, 6, 7])]
    pairs.project("a").pack({"a": 4}).project("a")  ->  [[1, 2, 3, 4]]
pairs.pack({"a": 4}, per_segment="b")  !  take it out of per_segment
    pairs.pack({"a": 4, "b": 3}).project("b")  ->  [[5, 6, 7]]
pairs.pack(4)  !  give each column a length of its own
    pairs.pack({"a": 4, "b": 4}).project("b")  ->  [[5, 6, 7, 0]]
pairs.pack(4, "concat")  !  a length of its own, and use method='first_fit'
    pairs.pack({"a": 4, "b": 4}, "first_fit").project("b")  ->  [[5, 6, 7, 0]]
pairs.pack(4, overlong="split")  !  without overlong='split'
    pairs.pack({"a": 4, "b": 4}).project("a")  ->  [[1, 2, 3, 4]]
lists.pack(2)  !  pass overlong='split' or overlong='truncate'
    sorted(values(lists.pack(2, overlong="split").project("x")))  ->  [[1, 6], [2, 3], [4, 5]]
    lists.pack(2, overlong="truncate").project("x")  ->  [[1, 0], [2, 3], [4, 5]]
pairs.pack({"a": 2, "b": 2})  !  a pack holds 2; pass overlong='truncate'
    pairs.pack({"a": 2, "b": 2}, overlong="truncate").project("a")  ->  [[1, 2], [4, 0]]

four.distribute(2, 1)  !  call batch() before it. To deal out rows, use shard()
    four.batch(4).distribute(2, 1)  ->  [[2, 3]]
    four.shard(2, 1)  ->  [1, 3]
in_lanes(four.repeat().take(4).batch(2))  !  Put it after distribute(), where it counts steps
    in_lanes(four.repeat().batch(2)).take(2)  ->  [[1], [3]]
in_lanes(four.skip(2).repeat().batch(2))  !  Put it after distribute(), where it counts steps, or
    in_lanes(four.repeat().batch(2)).skip(1).take(1)  ->  [[3]]
    in_lanes(four.skip(2).cache().repeat().batch(2)).take(1)  ->  [[3]]
in_lanes(four.repeat().batch(2).map(np.negative))  !  call functions before batch() or after
    in_lanes(four.repeat().map(np.negative).batch(2)).take(2)  ->  [[-1], [-3]]
    in_lanes(four.repeat().batch(2)).map(np.negative).take(2)  ->  [[-1], [-3]]
in_lanes(four.repeat().batch(2).take(2))  !  Move that before the last batch(), or after distribute
    in_lanes(four.repeat().batch(2)).take(2)  ->  [[1], [3]]
in_lanes(four.repeat().batch(lambda info: 2))  !  Use batch(n) or padded_batch(n) in its place
    in_lanes(four.repeat().padded_batch(2)).take(2)  ->  [[1], [3]]
in_lanes(bucketed(lists.repeat(), [4]))  !  in its place, or leave out lanes
    bucketed(lists.repeat(), [4]).distribute(2, 1).take(1)  ->  [[[2, 3, 0]]]
in_lanes(four.repeat().batch_by_weight(2, lambda x: 1))  !  in its place, or leave out lanes
    four.repeat().batch_by_weight(2, lambda x: 1).distribute(2, 1).take(2)  ->  [[1], [3]]
in_lanes(stream.batch(2))  !  repeat() it, so that it never does
    in_lanes(stream.repeat().batch(2)).take(3)  ->  [[1], [3], [1]]
in_lanes(once.repeat().batch(2))  !  pass a function that makes a new one
    in_lanes(streamed(2).repeat().batch(2)).take(2)  ->  [[1], [1]]
"""


def table(**columns):
    return ds.GeneratorDataset(lambda: zip(*columns.values(), strict=True), list(columns))


def names():
    return {
        "ds": ds,
        "np": np,
        "reduce": reduce,
        "indexed": indexed,
        "streamed": streamed,
        "values": values,
        "four": indexed(4),
        "stream": streamed(4),
        "once": ds.GeneratorDataset(iter(range(2)), "x"),
        "lists": table(x=[[1], [2, 3], [4, 5, 6]]),
        "pairs": table(a=[[1, 2, 3], [4]], b=[[5], [6, 7]]),
        "tagged": table(x=[[1, 2], [3]], n=[7, 8]),
        "words": table(text=["a b", "c"], n=[1, 2]),
        "nulls": ds.NumpySlicesDataset({"x": [1, None, 3]}, shuffle=False),
        "keys": [{"a": 1}, {"a": 2, "b": 3}],
        "__name__": __name__,
        "columns": lambda count: [indexed(2, f"x{n}") for n in range(count)],
        "METHODS": {"__len__": lambda self: 3, "__getitem__": lambda self, index: index**2},
        "drawn": lambda sampler: ds.NumpySlicesDataset(range(4), sampler=sampler),
        "with_noise": lambda data: data.map(
            lambda x: (x, ds.rng().integers(1, 2)), "x", ["x", "noise"]
        ),
        "bucketed": lambda data, bounds: data.bucket_batch_by_length(
            ["x"], bounds, [2] * (len(bounds) + 1), None, {"x": ([None], 0)}, True
        ),
        "in_lanes": lambda batches: batches.distribute(2, 1, lanes=2),
    }


@each_case(CASES)
def test_following_the_advice_gives_the_right_rows(case):
    check_advice(case, names)
