"""Workers under tight limits, and over long runs."""

import os
import shutil
import subprocess
import sys

import numpy as np
import psutil
import pytest

import feedline.dataset as ds
from tests.processes import output_of

PROCESSES = {"num_parallel_workers": 2, "python_multiprocessing": True}
SMALL_SHM = [
    "unshare",
    "-rm",
    "sh",
    "-c",
    'mount -t tmpfs -o size=64m x /dev/shm && exec "$@"',
    "sh",
]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's accounting")


def can_shrink_shm():
    command = [*SMALL_SHM, "true"]
    return shutil.which("unshare") and not subprocess.run(command, capture_output=True).returncode


def test_every_batch_can_be_kept_with_little_shared_memory_and_few_descriptors(tmp_path):
    script = """
        import os, resource
        import numpy as np
        import feedline.dataset as ds

        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        data = ds.NumpySlicesDataset(np.arange(200), ["x"], shuffle=False).map(
            lambda x: np.full(1 << 16, x), num_parallel_workers=2, python_multiprocessing=True
        )
        kept = [x for (x,) in data.batch(2).with_output("numpy")]
        assert [row[-1] for batch in kept for row in batch] == list(range(200))
        with open("/proc/self/maps") as maps:
            shared = [line for line in maps if "/dev/shm" in line or "memfd:" in line]
        print(sum(batch.nbytes for batch in kept) >> 20, "MB kept;", len(shared), "shared")
    """
    # Where /dev/shm cannot be shrunk, the count still shows that no batch lives there.
    launcher = SMALL_SHM if can_shrink_shm() else ()
    assert output_of(tmp_path, script, launcher=launcher) == "100 MB kept; 0 shared"


def test_huge_batches_can_be_kept_with_few_descriptors(tmp_path):
    script = """
        import resource
        import numpy as np
        import feedline.dataset as ds

        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
        ds.config.set_memory_budget(64 << 20)
        data = ds.NumpySlicesDataset(np.arange(60), ["x"], shuffle=False).map(
            lambda x: np.full(1 << 18, x), num_parallel_workers=2, python_multiprocessing=True
        )
        kept = [x for (x,) in data.batch(1).with_output("numpy")]
        print([batch.mean() for batch in kept] == list(range(60)))
    """
    assert output_of(tmp_path, script) == "True"


def test_thousands_of_files_on_one_cpu_with_few_descriptors(tmp_path):
    for number in range(2000):
        (tmp_path / f"{number}.txt").write_text(f"{number}\n")
    script = """
        import os, resource
        import feedline.dataset as ds

        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        for workers in (None, 2):
            data = ds.TextFileDataset("*.txt").map(
                lambda text: int(text.item()),
                num_parallel_workers=workers,
                python_multiprocessing=True,
            )
            print(sorted(int(x) for (x,) in data.with_output("numpy")) == list(range(2000)))
    """
    assert output_of(tmp_path, script) == "True\nTrue"


def test_a_hundred_epochs_leave_memory_descriptors_and_mappings_flat(tmp_path):
    script = """
        import numpy as np, psutil
        import feedline.dataset as ds

        def usage():
            tree = [psutil.Process(), *psutil.Process().children()]
            maps = [m for p in tree for m in p.memory_maps(grouped=False) if "memfd:" in m.path]
            # Not PSS, which moves when other programs map the same libraries.
            private = sum(m.anonymous for p in tree for m in p.memory_maps())
            return len(tree), sum(p.num_fds() for p in tree), len(maps), private >> 20

        data = ds.NumpySlicesDataset(np.arange(16), ["x"]).map(
            lambda x: np.full(1 << 15, x), num_parallel_workers=2, python_multiprocessing=True
        )
        rows = data.batch(4).create_tuple_iterator()
        for epoch in range(1, 101):
            assert len(list(rows)) == 4
            if epoch in (20, 100):
                print(*usage())
    """
    early, late = np.array(output_of(tmp_path, script).split(), int).reshape(2, 4)
    # Each epoch moves 4 MB in 4 messages, so any leak would pass these by far.
    assert early[0] == late[0] == 3 and np.all(late - early <= [0, 4, 4, 24]), (early, late)


def test_a_large_array_in_a_source_is_not_copied_for_each_worker():
    class Table:
        def __init__(self):
            self.values = np.ones((8, 1 << 20))

        def __len__(self):
            return 8

        def __getitem__(self, index):
            return self.values.sum(), os.getpid()

    table = Table()
    data = ds.GeneratorDataset(table, ["total", "pid"], **PROCESSES)
    with data.create_tuple_iterator(output_numpy=True) as rows:
        totals, pids = np.array(list(rows), int).T
        assert set(totals) == {table.values.size} and os.getpid() not in pids
        for pid in set(pids.tolist()):
            private = sum(part.anonymous for part in psutil.Process(pid).memory_maps())
            assert private < table.values.nbytes * 0.75
