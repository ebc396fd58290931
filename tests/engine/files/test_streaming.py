"""How parts are read ahead, and what is said when they cannot be mixed."""

import gzip
import re
import threading
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline.dataset as ds
from feedline.engine.files import RUN_BYTES, SpanFormat
from feedline.engine.files.schedule import Schedule


@pytest.fixture
def reads(monkeypatch):
    """The file, the thread and the size that was asked for, of every run that is read."""
    seen, read = [], SpanFormat.read

    def spy(self, file, part):
        for run in read(self, file, part):
            seen.append((file.name, threading.current_thread(), RUN_BYTES.get()))
            yield run

    monkeypatch.setattr(SpanFormat, "read", spy)
    return seen


def shards(folder, count):
    content = gzip.compress((b"x" * 999 + b"\n") * 2000, 1)
    for number in range(count):
        (folder / f"{number:02}.gz").write_bytes(content)
    return folder / "*.gz"


def test_files_are_inflated_off_the_callers_thread(reads, tmp_path):
    assert sum(1 for _ in ds.TextFileDataset(shards(tmp_path, 2), shuffle=False).batch(1000)) == 4
    assert reads and threading.current_thread() not in {thread for _, thread, _ in reads}


def test_runs_shrink_so_that_all_open_files_fit_in_the_budget(reads, tmp_path):
    data = ds.TextFileDataset(shards(tmp_path, 16)).batch(16_000)
    data.get_col_names()
    for budget, sizes in ((1 << 30, range(1 << 20, 1 << 25)), (16 << 20, range(1 << 18))):
        with ds.config._changed(memory_budget=budget):
            reads.clear()
            assert sum(1 for _ in data) == 2
        assert max(size for _, thread, size in reads if thread.daemon) in sizes


def test_only_the_first_files_of_a_pass_start_with_short_runs(reads, tmp_path):
    ds.config.set_num_parallel_workers(2)
    data = ds.TextFileDataset(shards(tmp_path, 8), shuffle=False).batch(1000)
    assert sum(1 for _ in data) == 16
    first_sizes = {name[-5:]: size for name, thread, size in reversed(reads) if thread.daemon}
    assert first_sizes["00.gz"] <= 1 << 16 and first_sizes["07.gz"] >= 1 << 20


def test_the_next_row_groups_are_started_in_step_with_the_rows_that_go_out(monkeypatch, tmp_path):
    started, start, rows = [], Schedule._start, 1 << 15
    monkeypatch.setattr(Schedule, "_start", lambda *args: started.append(1) or start(*args))
    pq.write_table(pa.table({"n": np.zeros(40 * rows, np.int8)}), tmp_path / "a.parquet", rows)
    ds.config.set_num_parallel_workers(2)
    batches = iter(ds.ParquetDataset(tmp_path / "a.parquet").batch(rows))
    counts = [next(batches) and len(started) for _ in range(14)]
    assert 16 < counts[0] < counts[6] < counts[-1] == 32


def test_one_sorted_row_group_gives_a_warning_whose_remedies_work(tmp_path):
    table, path = pa.table({"label": np.arange(200_000) // 20_000}), tmp_path / "a.parquet"
    ds.config.set_seed(1)

    def labels_in_a_batch(data):
        return len(np.unique(next(iter(data.batch(1000)))[0]))

    pq.write_table(table, path)
    with pytest.warns(UserWarning, match="can hardly shuffle") as caught:
        assert labels_in_a_batch(ds.ParquetDataset(path)) == 1
    found = re.search(
        r"at most (\d+), or pass shuffle=False and call .shuffle\((\d+)", str(caught[0].message)
    )
    group_size, window = map(int, found.groups())
    with warnings.catch_warnings(action="error"):
        assert labels_in_a_batch(ds.ParquetDataset(path, shuffle=False).shuffle(window)) == 10
        pq.write_table(table, path, group_size)
        assert labels_in_a_batch(ds.ParquetDataset(path)) >= 7
