"""Any user code runs in worker processes, and gives what it gives inline."""

import os
import sqlite3
import threading
from contextlib import closing

import numpy as np
import pytest

import feedline.dataset as ds
from tests.processes import output_of

PROCESSES = {"num_parallel_workers": 2, "python_multiprocessing": True}


def two_epochs(data):
    with data.create_tuple_iterator(num_epochs=2, output_numpy=True) as rows:
        return [[(c.dtype, c.shape, c.tolist()) for c in row] for _ in "12" for row in rows]


def test_every_kind_of_user_code_runs_in_processes_that_last_across_epochs(tmp_path):
    def note(kind):
        (tmp_path / f"{kind} {os.getpid()}").touch()

    class Items:
        def __len__(self):
            return 60

        def __getitem__(self, index):
            note("source")
            return np.full(5_000, index, np.float32), b"%d\0" % index, "é" * (index % 3)

    def scale(x):
        note("map")
        x *= ds.rng().random()
        return x

    def keep(x):
        note("filter")
        return ds.rng().random() < 0.7

    def centre(xs, info):
        note("batch")
        return ([x[:3] - np.mean(xs) + info.get_batch_num() for x in xs],)

    def pipeline(**workers):
        data = ds.GeneratorDataset(Items(), ["x", "raw", "text"], shuffle=True, **workers)
        data = data.map(scale, "x", **workers).filter(keep, ["x"], **workers)
        return data.batch(4, per_batch_map=centre, input_columns=["x"], **workers)

    ds.config.set_seed(3)
    found = two_epochs(pipeline(**PROCESSES))
    kinds, pids = map(set, zip(*(path.name.split() for path in tmp_path.iterdir()), strict=True))
    assert kinds == {"source", "map", "filter", "batch"}
    assert len(pids) <= 2 and str(os.getpid()) not in pids
    assert found == two_epochs(pipeline(num_parallel_workers=1))


def test_a_script_with_threads_and_no_main_guard_runs_once(tmp_path):
    (tmp_path / "dataset.py").write_text("def triple(x):\n    return 3 * x\n")
    script = """
        import logging, threading
        import numpy as np
        import feedline.dataset as ds
        from dataset import triple

        print("started")
        OFFSET = 100

        class Shift:
            def __call__(self, x):
                return x + OFFSET

        def times(factor):
            return lambda x: x * factor

        def chatty(x):
            # A fork would wait for ever here, for the lock that the thread below holds.
            import dataset
            with dataset.__dict__.setdefault("lock", threading.Lock()):
                return x

        import dataset
        dataset.lock = threading.Lock()
        threading.Thread(target=dataset.lock.acquire).start()
        data = ds.NumpySlicesDataset(np.arange(4), ["x"], shuffle=False).map(
            [Shift(), times(2), triple, chatty], num_parallel_workers=2, python_multiprocessing=True
        )
        print([int(x) for (x,) in data.with_output("numpy")])
    """
    assert output_of(tmp_path, script) == "started\n[600, 606, 612, 618]"


def test_what_cannot_be_pickled_is_named_and_both_remedies_work():
    lock = threading.Lock()

    def guarded(x):
        with lock:
            return x + 1

    data = ds.NumpySlicesDataset(np.arange(5), ["x"], shuffle=False)
    with pytest.raises(ds.PipelineError, match=r"variable 'lock' of .*guarded") as caught:
        next(iter(data.map(guarded, **PROCESSES)))
    assert "guarded" in caught.value.stage and "threads" in str(caught.value)
    assert 'config.set_multiprocessing_start_method("fork")' in str(caught.value)

    expected = two_epochs(data.map(guarded))
    assert two_epochs(data.map(guarded, num_parallel_workers=2)) == expected
    ds.config.set_multiprocessing_start_method("fork")
    assert two_epochs(data.map(guarded, **PROCESSES)) == expected


def test_without_workers_a_function_may_use_what_is_bound_to_the_callers_thread():
    with closing(sqlite3.connect(":memory:")) as database:
        data = ds.NumpySlicesDataset(np.arange(50), ["x"], shuffle=False)
        data = data.map(lambda x: database.execute("select ? + 1", [int(x)]).fetchone())
        assert [int(x) for (x,) in data.with_output("numpy")] == list(range(1, 51))
