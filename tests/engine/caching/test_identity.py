"""What docs/cache.md says makes a new file, and what it says does not."""

import operator
import os
import re
import subprocess
import sys
from argparse import Namespace
from collections import deque, namedtuple
from functools import partial

import numpy as np
import pytest
from PIL import Image

import feedline.dataset as ds
from feedline.dataset import transforms, vision
from feedline.dataset.nodes.planning import plan_of
from feedline.engine.caching.identity import digest
from tests.engine.formats.record.samples import GOLDEN, schema_with
from tests.rows import indexed, streamed, values


class Scale:
    def __init__(self, factor):
        self.factor, self.calls, self.seen = factor, 0, []

    def __call__(self, x):
        self.calls += 1
        self.seen.append(x)
        return x * self.factor


def count_to(stop):
    yield from range(stop)


def with_global(value):
    return eval("lambda x: x * FACTOR", {"FACTOR": value, "__name__": "script"})


def with_helper(value):
    script = {"__name__": "script"}
    exec(f"def helper(x): return x * {value}\ndef main(x): return helper(x)", script)
    return script["main"]


def enclosing(value):
    return indexed(3).map(lambda x: (x, value)[0])


class Rows:
    def __init__(self, rows):
        self.rows, self.reads = rows, {}

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, at):
        self.reads[at] = True
        return self.rows[at]


def named(data):
    root = plan_of(data).root
    return digest(root.columns, root)


PIPELINES = {
    "an array's values": lambda n: ds.NumpySlicesDataset(np.array([0, n, 0]), shuffle=False),
    "text": lambda n: ds.NumpySlicesDataset(["a", "b" * n], shuffle=False),
    "ragged values": lambda n: ds.NumpySlicesDataset([[0], [n, 0]], shuffle=False),
    "a list of rows": lambda n: ds.GeneratorDataset([(0, n)], ["a", "b"], shuffle=False),
    "a generator's argument": lambda n: ds.GeneratorDataset(count_to(n), "x"),
    "a closure": streamed,
    "code": lambda n: indexed(3).map((lambda x: x + 1) if n == 1 else (lambda x: x + 2)),
    "a default": lambda n: indexed(3).map(lambda x, by=n: x * by),
    "a global": lambda n: indexed(3).map(with_global(n)),
    "a partial": lambda n: indexed(3).map(partial(np.add, n)),
    "a ufunc": lambda n: indexed(3).map(np.sin if n == 1 else np.cos),
    "a joined function": lambda n: indexed(3).map([abs, lambda x: x * n]),
    "an attribute": lambda n: indexed(3).map(Scale(n)),
    "a method's object": lambda n: indexed(3).map(Scale(n).__call__),
    "a transform": lambda n: indexed(3).map(vision.Resize(n)),
    "a transform's array": lambda n: indexed(3).map(vision.Normalize([0.0], [float(n)])),
    "a composed transform": lambda n: indexed(3).map(
        transforms.Compose([transforms.OneHot(n + 3)])
    ),
    "a sampler": lambda n: ds.NumpySlicesDataset([1, 2, 3], sampler=ds.SubsetSampler([n])),
    "a shard": lambda n: indexed(3).shard(3, n),
    "a name": lambda n: indexed(3).rename("x", f"x{n}"),
    "a schema": lambda n: ds.RecordDataset(GOLDEN.PATH, schema_with(id=f"int{32 * n}")),
    "an earlier cache's input": lambda n: streamed(n).cache(),
    "an earlier cache's key": lambda n: streamed(3).cache("never filled", key=str(n)),
    "a source's list": lambda n: ds.GeneratorDataset(Rows([n]), "x", shuffle=False),
    "named tuples": lambda n: ds.GeneratorDataset([namedtuple("Row", "x")(n)], "x"),
    "a list's subclass": lambda n: enclosing(type("Own", (list,), {"get": with_global(n)})()),
    "a deque": lambda n: ds.GeneratorDataset(deque([n]), "x"),
    "a generator expression": lambda n: ds.GeneratorDataset((x for x in range(n)), "x"),
    "an iterator": lambda n: ds.GeneratorDataset(map(abs, [n]), "x"),
    "an enclosed dict": lambda n: enclosing({"files": [f"part-{n}"]}),
    "enclosed arguments": lambda n: enclosing(Namespace(length=n)),
    "an enclosed pattern": lambda n: enclosing(re.compile("a" * 300 + str(n))),
    "an enclosed function": lambda n: enclosing(with_global(n)),
    "an enclosed transform": lambda n: enclosing(vision.Resize(n)),
    "a helper in the same module": lambda n: indexed(3).map(with_helper(n)),
    "a partial's list": lambda n: indexed(3).map(partial(np.isin, test_elements=[n])),
    "a NumPy function": lambda n: indexed(3).map(np.sum if n == 1 else np.max),
    "a vectorized function": lambda n: indexed(3).map(np.vectorize(with_global(n))),
    "an item getter": lambda n: indexed(3).map(operator.itemgetter(n)),
    "a built-in method's object": lambda n: indexed(3).map({0: n}.get),
    "a dataset as a source": lambda n: ds.GeneratorDataset(indexed(3).map(Scale(n)), "x"),
}


@pytest.mark.parametrize("build", PIPELINES.values(), ids=PIPELINES)
def test_this_is_seen(build):
    assert named(build(1)) == named(build(1)) != named(build(2))


def test_running_a_pipeline_does_not_change_it(tmp_path):
    calls, totals = 0, {"rows": 0}

    def counting(x):
        nonlocal calls
        calls += 1
        totals["rows"] += 1
        return x

    def noting(log, x):
        log.append(x)
        return x

    (tmp_path / "class").mkdir()
    Image.new("RGB", (4, 4)).save(tmp_path / "class/a.png")
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    for data in (
        streamed(3).map([Scale(2), counting]).flat_map(lambda x: indexed(2)),
        ds.GeneratorDataset(Rows([1, 2]), "x").map(partial(noting, [])),
        ds.RecordDataset(GOLDEN.PATH, columns_list="id").take(2),
        ds.CSVDataset(tmp_path / "a.csv"),
        ds.ImageFolderDataset(tmp_path, decode=True).map([vision.Resize(2), vision.HWC2CHW()]),
    ):
        before = named(data)
        assert values(data.with_output("numpy"))
        assert named(data) == before


def test_a_file_that_changed_only_in_the_middle_is_seen(tmp_path):
    path = tmp_path / "lines.txt"
    names = set()
    for time, middle in enumerate("ab"):
        path.write_text("line\n" * 2000 + middle + "line\n" * 2000)
        os.utime(path, (time, time))
        names.add(named(ds.TextFileDataset(path)))
    assert len(names) == 2


def test_another_run_finds_the_same_file(tmp_path):
    script = """
import logging, sys
import numpy as np
import feedline.dataset as ds

log, words, loop = logging.getLogger("job"), {"a", "b", "c", "d"}, []
loop.append(loop)
steps = [lambda x: (log, words, loop, x)[-1], np.vectorize(abs), np.sum]
assert len(list(ds.GeneratorDataset((n for n in range(3)), "x").map(steps).cache(sys.argv[1]))) == 3
"""
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", script, tmp_path], env=environment, check=True)
    assert len(list(tmp_path.iterdir())) == 1
