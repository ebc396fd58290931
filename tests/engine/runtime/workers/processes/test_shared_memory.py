import os
from contextlib import closing

import numpy as np
import psutil
import pytest

import feedline.dataset as ds
from feedline.engine.runtime.workers.pickling import Pickler
from feedline.engine.runtime.workers.processes import shared_memory
from feedline.engine.runtime.workers.processes.message import Message
from feedline.engine.runtime.workers.processes.shared_memory import MAPPED_BYTES, Segments


def passed(segments, value):
    """The value as a reader gets it, and the files that it came in."""
    with closing(Message.pack(Pickler().pickled(value), segments)) as message:
        files = [os.fstat(descriptor).st_ino for descriptor in message.descriptors]
        return message.unpack().load(), files


def large(value, times=1):
    return np.full(times * MAPPED_BYTES, value, np.uint8)


@pytest.mark.parametrize("size", [MAPPED_BYTES // 8, MAPPED_BYTES])
def test_a_file_is_used_again_once_its_array_is_dropped(size):
    segments = Segments()
    assert len({passed(segments, np.full(size, n, np.uint8))[1][0] for n in range(5)}) == 1


def test_kept_arrays_keep_their_values_and_what_is_written_to_them():
    segments, kept = Segments(), []
    for n in range(40):
        kept.append(passed(segments, large(n))[0][5:])
        kept[-1][0] = 200
        assert (passed(segments, large(255))[0] == 255).all()
    del segments
    assert all(array[0] == 200 and (array[1:] == n).all() for n, array in enumerate(kept))


def test_what_a_reader_wrote_is_not_in_the_next_array():
    segments = Segments()
    passed(segments, large(1))[0][:] = 9
    assert (passed(segments, large(2))[0] == 2).all()


def test_a_column_that_was_collected_in_a_file_is_sent_without_a_copy():
    segments = Segments()
    column = segments.allocate(MAPPED_BYTES)[:MAPPED_BYTES]
    column[:] = 3
    (first, second), _ = passed(segments, (column, column[:]))
    column[:] = 4
    assert (first == 4).all() and (second == 3).all()


def test_more_large_arrays_than_a_message_has_descriptors():
    arrays, _ = passed(Segments(), [large(n, 1 + n % 2) for n in range(12)])
    assert all(np.array_equal(array, large(n, 1 + n % 2)) for n, array in enumerate(arrays))


def test_past_the_limit_on_mappings_arrays_are_copies(monkeypatch):
    monkeypatch.setattr(shared_memory, "_MOST_MAPPINGS", 0)
    segments = Segments()
    (first, files), (second, again) = (passed(segments, large(n)) for n in (1, 2))
    assert files == again and (first == 1).all() and (second == 2).all()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_an_array_that_a_fork_holds_is_never_overwritten():
    segments, (wait, go) = Segments(), os.pipe()
    array, _ = passed(segments, large(1))
    if not (child := os.fork()):
        os.read(wait, 1)
        os._exit(int(array.max()))
    del array
    passed(segments, large(2))
    os.write(go, b"!")
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
    for end in (wait, go):
        os.close(end)


def test_batches_outlast_their_loop_and_hold_no_descriptor():
    rows = ds.NumpySlicesDataset({"n": np.arange(200)}, shuffle=False)
    workers = {"num_parallel_workers": 2, "python_multiprocessing": True}
    data = rows.map(lambda n: np.full(2**17, n, np.int32), **workers).batch(4)
    before = psutil.Process().num_fds()
    batches = data.create_tuple_iterator(num_epochs=1, output_numpy=True)
    kept = [batch for step, (batch,) in enumerate(batches) if step % 3 == 0]
    assert psutil.Process().num_fds() <= before
    for batch in kept:
        batch += 1
    assert [np.unique(b).tolist() for b in kept] == [
        [*range(n + 1, n + 5)] for n in range(0, 200, 12)
    ]
