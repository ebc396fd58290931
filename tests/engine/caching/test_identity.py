"""What docs/cache.md says makes a new file, and what it says does not."""

import operator
import os
import re
import sqlite3
import subprocess
import sys
from argparse import Namespace
from collections import deque, namedtuple
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from PIL import Image

import feedline.dataset as ds
from feedline.dataset import transforms, vision
from feedline.dataset.nodes.planning import plan_of
from feedline.engine.caching.identity import identify
from tests.engine.formats.record.samples import GOLDEN, schema_with
from tests.rows import indexed, streamed, values

pytestmark = pytest.mark.filterwarnings("error")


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
    digest, unseen = identify(root.columns, root)
    assert not unseen
    return digest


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
    (tmp_path / "class").mkdir()
    Image.new("RGB", (4, 4)).save(tmp_path / "class/a.png")
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    for data in (
        streamed(3).map(abs).flat_map(lambda x: indexed(2)),
        ds.GeneratorDataset([1, 2], "x").map(partial(np.add, 1)),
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


DEFINITIONS = {
    "an attribute with a setter": """
class F:
    def __init__(self, k): self.k = k
    def set(self, k): self.k = k
    def __call__(self, x): return x * self.k
f = F(K)""",
    "a class's attribute": "class Config: k = K\nf = lambda x: x * Config.k",
    "a base class": "class A:\n def k(self): return K\nclass B(A): pass\nf = lambda x: x * B().k()",
    "a static method": "class A:\n k = staticmethod(lambda: K)\nf = lambda x: x * A.k()",
    "a property": "class A:\n k = property(lambda self: K)\nf = lambda x: x * A().k",
    "a slot": "class A: __slots__ = 'k'\na = A()\na.k = K\nf = lambda x: x * a.k",
    "an enum": "import enum\nclass A(enum.Enum): k = K\nf = lambda x: x * A.k.value",
    "a list that is added to": "k = [K]\nf = lambda x: k.append(0) or x * k[0]",
    "a logger's neighbour": "import logging\nc = [K, logging.root]\nf = lambda x: x * c[0]",
    "a cached function": "import functools\nk = functools.cache(lambda: K)\nf = lambda x: x * k()",
    "a function's attribute": "f = lambda x: x * f.k\nf.k = K",
    "an Arrow array": "import pyarrow\nk = pyarrow.array([K])\nf = lambda x: x * k[0].as_py()",
    "a mask": "import numpy\nk = numpy.ma.masked_less([3, 3, 2], 5 - K)\n"
    "f = lambda x: x * k.count()",
}


@pytest.mark.parametrize("text", DEFINITIONS.values(), ids=DEFINITIONS)
def test_a_changed_definition_is_never_served_the_old_rows(text, tmp_path):
    for factor in (2, 3, 2):
        exec(text.replace("K", str(factor)), script := {"__name__": "script"})
        assert values(indexed(2).map(script["f"]).cache(tmp_path)) == [0, factor]
    assert len(os.listdir(tmp_path)) == 2


def test_what_cannot_be_pickled_is_named_until_there_is_a_key(tmp_path):
    with closing(sqlite3.connect(":memory:")) as database:
        data = indexed(2).map(lambda x: x * database.execute("select 3").fetchone()[0])
        with pytest.warns(match="a sqlite3.Connection in 'database'.*Pass key="):
            assert values(data.cache(tmp_path)) == [0, 3]
        assert values(data.cache(tmp_path, key="v1")) == [0, 3]


def test_an_open_file_is_seen(tmp_path):
    for text in ("a", "bc"):
        (tmp_path / "lines").write_text(text)
        with (tmp_path / "lines").open() as lines:
            data = ds.GeneratorDataset((line for line in lines), "x")
            assert values(data.cache(tmp_path / "cache")) == [text]


JOB = """
import dataclasses, logging, sys, threading
from random import random
import numpy as np
import feedline.dataset as ds
import project.settings
from project.steps import scale

@dataclasses.dataclass
class Options:
    check: object = lambda x: x in {"a", "b", "c"}

project.settings.offset = int(sys.argv[1])
log, words, loop, lock = logging.getLogger("job"), {"a", "b", "c", "d"}, [], threading.Lock()
loop.append(loop)
steps = [lambda x: (log, words, loop, lock, random, Options, x)[-1], np.vectorize(abs), scale]
print(*(x.item() for x, in ds.GeneratorDataset((n for n in [1]), "x").map(steps).cache("cache")))
"""
STEPS = """
from . import settings

def scale(x):
    from .late import factor
    return x * factor + settings.offset
"""


def test_another_run_finds_the_same_file_until_one_of_the_users_modules_changes(tmp_path):
    def run(hash_seed, offset=0):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        command = [sys.executable, "-B", "-W", "error", "job.py", str(offset)]
        row = subprocess.check_output(command, env=environment, cwd=tmp_path)
        return int(row), len(os.listdir(tmp_path / "cache"))

    (tmp_path / "project").mkdir()
    modules = {"steps": STEPS, "settings": "", "late": "from .deep import *", "deep": "factor = 2"}
    for name, text in modules.items():
        (tmp_path / "project" / f"{name}.py").write_text(text)
    (tmp_path / "job.py").write_text(JOB)
    assert run("1") == (2, 1)
    (tmp_path / "job.py").write_text(f"learning_rate = 0.1\n{JOB}")
    assert run("2") == (2, 1)
    (tmp_path / "project/deep.py").write_text("factor = 3")
    assert [run("1"), run("1", offset=10)] == [(3, 2), (13, 3)]
