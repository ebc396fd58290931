"""Pipelines on a real Ray cluster of two nodes."""

import os
import signal
import sys
import threading
import time
import traceback
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import pytest

import feedline.dataset as ds
from feedline.dataset import vision
from tests.integration.ray_cluster import loopback_cluster
from tests.processes import eventually, first_time

DIGITS = Path(__file__).parents[2] / "testdata/digits"
WORKERS = {"python_multiprocessing": True}


@pytest.fixture(scope="module")
def ray():
    with loopback_cluster() as connected:
        yield connected


@pytest.fixture
def on_ray(ray):
    ds.config.set_seed(5)
    ds.config.set_executor("ray")


def digits():
    return ds.TFRecordDataset(str(DIGITS / "train-*.tfrecord"), DIGITS / "schema.json")


def numbers(count=100):
    return ds.NumpySlicesDataset(np.arange(count), ["x"], shuffle=False)


def start(data, executor="ray"):
    ds.config.set_executor(executor)
    return data.create_tuple_iterator(num_epochs=2, output_numpy=True)


def as_bytes(rows):
    return [[(cell.dtype, cell.shape, cell.tobytes()) for cell in row] for row in rows]


def both_epochs(rows):
    return as_bytes(rows) + as_bytes(rows)


def augmented(hook=lambda: None):
    def noise(image):
        hook()
        return (image.reshape(8, 8, 1) + ds.rng().integers(9) + np.random.randint(9)).astype("u1")

    data = digits().map(noise, "image", seed_global_rng=True, **WORKERS)
    return data.map([vision.RandomCrop(8, padding=1), vision.HWC2CHW()], "image")


@pytest.mark.parametrize(
    "finish",
    [
        lambda data: data.batch(32),
        lambda data: data.filter(lambda image, label: label != 3, **WORKERS).shuffle(99).batch(32),
        lambda data: data.batch(32).distribute(4, 1).prefetch(),
    ],
    ids=["indexed", "streamed", "one rank"],
)
def test_output_is_the_same_as_inline(on_ray, finish):
    data = finish(augmented())
    assert both_epochs(start(data)) == both_epochs(start(data, "inline"))


def test_workers_on_both_nodes_do_the_work(on_ray, ray, tmp_path):
    def meet(x):
        (tmp_path / ray.get_runtime_context().get_node_id()).touch()
        eventually(lambda: len(list(tmp_path.iterdir())) == 2)
        return x

    assert len(list(start(numbers(4).map(meet, **WORKERS)))) == 4
    assert {path.name for path in tmp_path.iterdir()} == {node["NodeID"] for node in ray.nodes()}


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's accounting")
def test_workers_read_the_files_themselves(on_ray, tmp_path, monkeypatch):
    schema = ds.Schema()
    schema.add_column("blob", "uint8", [-1])
    with ds.TFRecordWriter(tmp_path / "blobs.tfrecord", schema) as writer:
        for number in range(100):
            writer.write({"blob": np.full(300_000, number, np.uint8)})
    monkeypatch.chdir(tmp_path)
    data = ds.TFRecordDataset("blobs.tfrecord", schema, shuffle=False)
    data = data.map(lambda blob: blob[-1], **WORKERS)
    rows = start(data)
    list(rows)  # The index is made here, once.

    before = psutil.Process().io_counters().read_chars
    assert [int(x) for (x,) in rows] == list(range(100))
    assert psutil.Process().io_counters().read_chars - before < 1_000_000
    assert {stage.executor for stage in rows.profile().stages} == {"ray"}


def test_a_killed_worker_changes_nothing(on_ray, tmp_path):
    def die_once():
        if ds.rng().random() < 0.01 and first_time(tmp_path / "died"):
            os.kill(os.getpid(), signal.SIGKILL)

    data = augmented(die_once).batch(32)
    found = both_epochs(start(data))
    assert (tmp_path / "died").exists()
    assert found == both_epochs(start(data, "inline"))


def test_a_task_that_always_dies_names_its_stage_and_rows(on_ray):
    def deadly(x):
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(ds.PipelineError, match=r"deadly.*Ray gave up on row 0"):
        next(start(numbers(1).map(deadly, **WORKERS)))


def test_a_state_saved_under_ray_resumes_without_it_and_back(on_ray):
    data = augmented().batch(32)
    seen, state = [], None
    for executor, steps in [("ray", 7), ("auto", 9), ("ray", None)]:
        with start(data, executor) as rows:
            if state:
                rows.load_state_dict(state)
            seen += as_bytes(islice(rows, steps))
            state = rows.state_dict()
    assert seen == as_bytes(start(data, "inline"))


def test_an_error_comes_after_the_good_rows_with_its_traceback(on_ray):
    def fragile(x):
        return x + 0 // int(x - 37)

    rows = start(numbers().map(fragile, **WORKERS))
    assert [int(x) for (x,) in islice(rows, 37)] == list(range(37))
    with pytest.raises(ds.PipelineError, match=r"fragile.*row 37") as caught:
        next(rows)
    assert "0 // int(x - 37)" in "".join(traceback.format_exception(caught.value))


def test_what_cannot_be_pickled_is_named(on_ray):
    lock = threading.Lock()
    with pytest.raises(ds.PipelineError, match="variable 'lock'") as caught:
        next(start(numbers().map(lambda x: lock.locked(), **WORKERS)))
    assert "fork" not in str(caught.value)


def test_large_arrays_arrive_writable(on_ray):
    data = numbers(6).map(lambda x: np.full(10_000_000, x, np.uint8), **WORKERS)
    kept = [x for (x,) in start(data)]
    assert [x[-1] for x in kept] == list(range(6)) and all(x.flags.writeable for x in kept)


def test_a_function_may_write_to_its_own_scratch_array(on_ray):
    scratch = np.empty(1000)
    data = numbers(6).map(lambda x: np.add(x, np.ones(1000), out=scratch).sum(), **WORKERS)
    assert [x for (x,) in start(data)] == [1000 * (x + 1) for x in range(6)]


def test_a_stuck_task_times_out_and_gives_its_cpu_back(on_ray, ray):
    ds.config.set_worker_timeout(1)
    with (
        pytest.warns(RuntimeWarning, match="may be stuck"),
        pytest.raises(ds.PipelineError, match="worker timeout"),
    ):
        next(start(numbers().map(lambda x: time.sleep(600), **WORKERS)))
    eventually(lambda: ray.available_resources().get("CPU") == 2)
