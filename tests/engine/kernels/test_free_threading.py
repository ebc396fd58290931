"""The kernels need no GIL. These tests also run on `python3.14t`, where there is none."""

import sysconfig
from concurrent.futures import ThreadPoolExecutor

import pytest

import feedline.dataset as ds
from feedline.dataset import vision
from tests.processes import output_of
from tests.rows import values

IMPORT_ALL = """
import importlib, pkgutil, sys
from feedline.engine import kernels
for module in pkgutil.iter_modules(kernels.__path__):
    importlib.import_module(f"{kernels.__name__}.{module.name}")
print(sys._is_gil_enabled())
"""


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="there is always a GIL")
def test_no_kernel_turns_the_gil_back_on(tmp_path):
    assert output_of(tmp_path, IMPORT_ALL) == "False"


def digits():
    data = ds.TFRecordDataset("testdata/digits/test-*", "testdata/digits/schema.json")
    data = data.map([vision.RandomCrop(6), vision.Rescale(0.5, 0)], "image")
    return data.map(lambda label: label + ds.rng().integers(9), "label", num_parallel_workers=4)


@pytest.mark.parametrize(
    "make",
    [
        digits,
        lambda: ds.MindDataset("testdata/mindrecord/set.mindrecord0", ["id", "name"]),
        lambda: ds.JsonlDataset("testdata/golden/part-*.jsonl.gz"),
        lambda: ds.RecordDataset("testdata/golden/part-*.record"),
    ],
)
def test_threads_that_share_a_new_dataset_each_get_the_same_rows(make):
    def read(data):
        return values(data.create_tuple_iterator(num_epochs=1))

    ds.config.set_seed(0)
    ds.config.set_num_parallel_workers(4)
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(read, [make()] * 6)) == [read(make())] * 6
