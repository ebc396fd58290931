"""What every file source must do, whatever its format.

A format's tests describe it as a `Subject`, and run each check in `ALL` on it.
"""

import json
import os
import resource
import shutil
import uuid
from collections.abc import Callable
from contextlib import contextmanager
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

import fsspec
import psutil
import pytest

import feedline.dataset as ds
from tests.leaks import nothing_left

MODES = (False, ds.Shuffle.FILES, ds.Shuffle.CHUNKS, ds.Shuffle.GLOBAL)


class Subject(NamedTuple):
    """`write(path, ids)` makes a file with a row for each int, `source(paths, **arguments)` is the
    dataset, and `identify(row)` gives the int back from a dict row."""

    folder: Path
    write: Callable
    source: Callable
    identify: Callable

    def files(self, *sizes):
        """Files of these many rows, numbered from 0 in the order of their names."""
        paths = [self.folder / f"part-{number:04}" for number in range(len(sizes))]
        for path, size, end in zip(paths, sizes, accumulate(sizes), strict=True):
            self.write(path, list(range(end - size, end)))
        return paths

    def ids(self, data, epoch=0):
        with data.create_dict_iterator(output_numpy=True, first_epoch=epoch) as rows:
            return list(map(self.identify, rows))


def rows_come_file_after_file(subject):
    paths = subject.files(5, 1, 7)
    for spelling in (paths, list(map(str, reversed(paths))), str(subject.folder / "part-*")):
        with nothing_left():
            data = subject.source(spelling, shuffle=False)
            assert subject.ids(data) == list(range(13))
        assert data.get_dataset_size() == len(data) == 13
    assert subject.ids(subject.source(paths[1], shuffle=False)) == [5]


def empty_files_have_no_rows(subject):
    paths = subject.files(0, 3, 0, 2, 0)
    for mode in MODES:
        assert sorted(subject.ids(subject.source(paths, shuffle=mode))) == list(range(5))
        assert subject.ids(subject.source(paths[0], shuffle=mode)) == []


def shuffles_mix_anew_in_each_epoch(subject):
    paths = subject.files(*[6] * 8)
    ds.config.set_seed(1)
    for mode in MODES[1:]:
        data = subject.source(paths, shuffle=mode)
        first, second = subject.ids(data), subject.ids(data, epoch=1)
        assert sorted(first) == sorted(second) == list(range(48))
        assert first != second
        files_are_whole = first == [head + row for head in first[::6] for row in range(6)]
        assert files_are_whole == (mode is ds.Shuffle.FILES)
    assert subject.ids(subject.source(paths)) == first


def workers_and_blocks_change_nothing(subject):
    paths = subject.files(9, 1, 14, 6)
    ds.config.set_seed(2)
    for mode in MODES:
        data = subject.source(paths, shuffle=mode)
        with ds.config._changed(executor="inline", optimize=False):
            expected = subject.ids(data)
        for workers, block_rows in [(1, 1), (2, 4), (5, 1000)]:
            with ds.config._changed(workers=workers, block_rows=block_rows):
                assert subject.ids(subject.source(paths, shuffle=mode)) == expected


def resumes_at_every_step(subject):
    paths = subject.files(4, 1, 4)
    for mode in MODES:
        for arguments in ({}, {"num_shards": 2, "shard_id": 1, "num_samples": 4}):
            data = subject.source(paths, shuffle=mode, **arguments)
            rows = data.create_dict_iterator(output_numpy=True)
            states, expected = [rows.state_dict()], []
            for row in rows:
                expected.append(subject.identify(row))
                states.append(json.loads(json.dumps(rows.state_dict())))
            next_epoch = list(map(subject.identify, rows))
            for step, state in enumerate(states):
                resumed = data.create_dict_iterator(output_numpy=True)
                resumed.load_state_dict(state)
                assert list(map(subject.identify, resumed)) == expected[step:]
            assert list(map(subject.identify, resumed)) == next_epoch


def shards_share_out_every_row(subject):
    paths = subject.files(4, 4, 4, 4, 4, 4)
    for mode in MODES:
        shards = [subject.source(paths, shuffle=mode, num_shards=3, shard_id=i) for i in range(3)]
        assert [shard.get_dataset_size() for shard in shards] == [8, 8, 8]
        for epoch in range(2):
            found = [id for shard in shards for id in subject.ids(shard, epoch)]
            assert sorted(found) == list(range(24))


def num_samples_takes_the_first_rows(subject):
    paths = subject.files(3, 4, 5)
    assert subject.ids(subject.source(paths, shuffle=False, num_samples=5)) == list(range(5))
    for mode in MODES:
        assert len(set(subject.ids(subject.source(paths, shuffle=mode, num_samples=5)))) == 5
        assert subject.source(paths, shuffle=mode, num_samples=5).get_dataset_size() == 5
        assert len(subject.ids(subject.source(paths, shuffle=mode, num_samples=99))) == 12


def a_state_follows_moved_files_but_not_changed_ones(subject):
    paths = subject.files(6, 6)
    rows = subject.source(paths).create_dict_iterator(output_numpy=True)
    list(islice(rows, 5))
    state = rows.state_dict()
    rest = list(map(subject.identify, rows))

    moved = [shutil.move(path, path.with_name(f"moved-{path.name}")) for path in paths]
    resumed = subject.source(moved).create_dict_iterator(output_numpy=True)
    resumed.load_state_dict(state)
    assert list(map(subject.identify, resumed)) == rest

    os.remove(moved[0])
    subject.write(moved[0], [5, 4, 3, 2, 1, 0])
    with pytest.raises(ValueError, match="other data"):
        subject.source(moved).create_dict_iterator().load_state_dict(state)


def a_new_iterator_reads_a_rewritten_file_afresh(subject):
    (path,) = subject.files(3)
    data = subject.source(path, shuffle=False)
    assert subject.ids(data) == [0, 1, 2]
    path.unlink()
    subject.write(path, [1000, 2000, 3000, 4000])
    assert subject.ids(data) == [1000, 2000, 3000, 4000]
    path.unlink()
    with pytest.raises(ds.PipelineError, match=path.name):
        subject.ids(data)


def wrong_paths_are_named(subject):
    with pytest.raises(ValueError, match=r"absent-\*.*did not match any files"):
        subject.source(str(subject.folder / "absent-*"))
    with pytest.raises(ValueError, match=f"{subject.folder.name}.*is a folder"):
        subject.source(subject.folder)


def many_files_need_few_descriptors(subject):
    (path,) = subject.files(2)
    for number in range(1, 100):
        os.link(path, f"{path}-{number}")
    subject.ids(subject.source(path))
    with spare_descriptors(24):
        for mode in (ds.Shuffle.CHUNKS, ds.Shuffle.GLOBAL):
            found = subject.ids(subject.source(f"{path}*", shuffle=mode))
            assert sorted(found) == [0] * 100 + [1] * 100


def urls_give_the_same_rows(subject):
    paths = subject.files(7, 2, 5)
    store, folder = fsspec.filesystem("memory"), f"memory://{uuid.uuid4().hex}"
    for path in paths:
        store.pipe_file(f"{folder}/{path.name}", path.read_bytes())
    ds.config.set_seed(3)
    try:
        for mode in MODES:
            remote = subject.source(f"{folder}/part-*", shuffle=mode)
            assert subject.ids(remote) == subject.ids(subject.source(paths, shuffle=mode))
    finally:
        store.rm(folder, recursive=True)


def saved(folder, content, name="file"):
    """The path of a new file that holds this text or these bytes."""
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def values(data):
    """Each row as a tuple of Python values."""
    return list(map(_plain, data.create_tuple_iterator(output_numpy=True)))


def rows_before_error(data):
    """The `values` that come before the error, and the error."""
    rows = []
    with pytest.raises(ds.PipelineError) as caught:
        for row in data.create_tuple_iterator(output_numpy=True):
            rows.append(_plain(row))
    return rows, caught.value


def _plain(row):
    return tuple(cell.tolist() for cell in row)


@contextmanager
def spare_descriptors(count):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + count, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


ALL = [
    rows_come_file_after_file,
    empty_files_have_no_rows,
    shuffles_mix_anew_in_each_epoch,
    workers_and_blocks_change_nothing,
    resumes_at_every_step,
    shards_share_out_every_row,
    num_samples_takes_the_first_rows,
    a_state_follows_moved_files_but_not_changed_ones,
    a_new_iterator_reads_a_rewritten_file_afresh,
    wrong_paths_are_named,
    many_files_need_few_descriptors,
    urls_give_the_same_rows,
]
