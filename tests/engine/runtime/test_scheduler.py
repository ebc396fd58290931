"""What runs when: work goes on outside `next`, stops with its loop, and never runs too far."""

import itertools
import queue
import threading
import time

import numpy as np
import pytest

import feedline.dataset as ds
from tests.processes import eventually, output_of
from tests.rows import both_paths, indexed, plain, values

THREADS = {"num_parallel_workers": 2, "python_multiprocessing": False}


def test_a_block_moves_from_stage_to_stage_while_the_consumer_is_away():
    gate, finished = threading.Event(), []
    data = indexed(6).map(lambda x: x if x == 0 or gate.wait(30) else -1, **THREADS)
    with data.map(lambda x: finished.append(1) or x, **THREADS)() as rows:
        next(rows)
        gate.set()
        eventually(lambda: len(finished) > 1)


@pytest.mark.parametrize("seconds", [0.02, 0.4])
@pytest.mark.parametrize("place", ["prefetch", "prefetch below", "threads", "filter", "generator"])
def test_no_user_code_runs_after_its_loop(place, seconds):
    running, calls, size = [], [], 16 if seconds < 0.1 else 1

    def slow(x):
        running.append(x)
        time.sleep(seconds)
        calls.append(running.pop())
        return True

    data = {
        "prefetch": indexed(999).map(slow).batch(size).prefetch(),
        "prefetch below": indexed(999).map(slow).prefetch(100).batch(size),
        "threads": indexed(999).map(slow, **THREADS).batch(size),
        "filter": indexed(999).filter(slow, **THREADS).batch(size),
        "generator": ds.GeneratorDataset(lambda: map(slow, range(999)), "x").batch(size).prefetch(),
    }[place]
    for _ in data:
        break
    count = len(calls)
    assert not running
    time.sleep(0.05)
    assert not running and len(calls) == count


@pytest.mark.parametrize("depth", [400, 4000])
@both_paths
def test_prefetch_keeps_its_depth_below_a_batch(numbers, depth):
    made = []
    ds.config.set_seed(0)
    with ds.config._changed(block_rows=8):
        rows = numbers(10**5).map(lambda x: made.append(1) or x).prefetch(depth).batch(8)()
    with rows:
        # A busy machine looks like a slow input, which puts off reading ahead for a block.
        for _ in range(17):
            next(rows)
        eventually(lambda: len(made) >= depth)
        time.sleep(0.05)
        assert len(made) < depth + 400


@pytest.mark.parametrize("head_start", [0, 600])
@pytest.mark.parametrize(
    ("steps", "size"),
    [
        (lambda data: data, 1),
        (lambda data: data.map(abs).skip_errors().filter(lambda x: True), 1),
        (lambda data: data.prefetch(), 1),
        (lambda data: data.batch(3), 3),
        (lambda data: data.map(abs).batch(3).prefetch(), 3),
        (lambda data: data.prefetch().batch(3), 3),
        (lambda data: data.shuffle(3).batch(3).unbatch().batch(3), 3),
        (lambda data: data.zip(indexed(10**6, "y")).padded_batch(3, pad_info={}), 3),
    ],
)
def test_a_generator_can_wait_for_the_consumer(steps, size, head_start):
    replies = queue.SimpleQueue()

    def rows():
        yield from range(head_start)
        while replies.get(timeout=30):
            yield from range(size)

    with steps(ds.GeneratorDataset(rows, "x"))() as iterator:
        for _ in range(head_start // size):
            next(iterator)
        for _ in range(20):
            replies.put(True)
            next(iterator)
        replies.put(False)
        assert list(iterator) == []


@pytest.mark.parametrize(
    "steps",
    [
        lambda data: data.prefetch(),
        lambda data: data.skip(3),
        lambda data: data.shard(2, 1),
        lambda data: data.shuffle(4),
        lambda data: data.zip(indexed(10**6, "y")),
        lambda data: indexed(10**6, "y").zip(data),
        lambda data: indexed(1).flat_map(lambda _: data),
        lambda data: indexed(2).interleave(lambda _: data, 2),
    ],
)
def test_a_batch_reads_a_generator_in_bulk_and_no_further_than_it_must(steps):
    def waiting(count, gate):
        def rows():
            yield from range(count)
            assert gate.wait(5)

        return ds.GeneratorDataset(rows, "x")

    gate = threading.Event()
    gate.set()
    batches = len(values(steps(waiting(1203, gate)).batch(100, drop_remainder=True)))
    gate.clear()
    with steps(waiting(1203, gate)).batch(100)() as rows:
        for _ in range(batches):
            next(rows)
        gate.set()
        list(rows)
        assert len(rows.profile()._spans) < 500


def test_flat_map_does_not_wait_for_input_rows_that_it_has_no_use_for_yet():
    gate = threading.Event()

    def numbers():
        yield from range(3)
        assert gate.wait(5)

    with ds.GeneratorDataset(numbers, "x").flat_map(lambda _: indexed(2))() as rows:
        assert len(list(itertools.islice(rows, 6))) == 6
        gate.set()
        assert list(rows) == []


def test_blocks_grow_again_after_an_error_that_passes():
    failures = []

    class Flaky:
        def __len__(self):
            if failures:
                raise failures.pop()
            return 10**5

        def __getitem__(self, index):
            return index

    late = ds.GeneratorDataset(Flaky(), "x", shuffle=False, python_multiprocessing=False)
    with (indexed(100) + late)() as rows:
        seen = [next(rows)]
        failures += [OSError("try again")] * 3
        assert len(seen + list(rows)) == 100 + 10**5
        assert not failures and len(rows.profile()._spans) < 1000


@pytest.mark.parametrize("workers", [{}, THREADS], ids=["inline", "threads"])
@pytest.mark.parametrize("batch", [None, 2])
@both_paths
def test_a_block_whose_rows_turn_huge_is_made_in_parts(numbers, batch, workers):
    counter, held, most_held = itertools.count(), [0], [0]

    def grow(x):
        held[0] += x >= 600
        most_held[0] = max(*most_held, *held)
        return np.full(2**14 if x >= 600 else 1, x)

    ds.config.set_memory_budget(2**22)
    data = numbers(1000).shuffle(2).map(lambda x: x + 0 * next(counter)).map(grow, **workers)
    seen = []
    for (x,) in (data.batch(batch) if batch else data)():
        seen += x[..., 0].ravel().tolist()
        held[0] -= (x[..., 0] >= 600).sum()
    assert sorted(seen) == list(range(1000))
    # The budget holds 32 of the 400 large rows, and no function is called twice for a row.
    assert most_held[0] < 64 and next(counter) == 1000


@pytest.mark.parametrize(
    "steps",
    [
        lambda data, count, grow: data.map(count).map(grow).prefetch(),
        lambda data, count, grow: data.map(grow).map(count).map(abs, **THREADS),
        lambda data, count, grow: data.map(grow, **THREADS).map(count).map(abs, **THREADS),
        lambda data, count, grow: data.map(count).prefetch().map(grow),
    ],
)
def test_a_function_sees_rows_in_order_when_a_block_is_made_again(steps):
    seen = []

    def count(x):
        seen.append(x.flat[0])
        time.sleep(1e-4)
        return x

    def grow(x):
        return np.full(2**14 if 200 <= x < 240 else 1, x)

    ds.config.set_memory_budget(2**22)
    assert [x.flat[0] for (x,) in steps(indexed(900), count, grow)()] == seen


@pytest.mark.parametrize("steps", [lambda data: data, lambda data: data.shuffle(64).batch(1)])
def test_a_generator_object_goes_on_after_an_interrupt(steps):
    interrupts = {100, 700}

    def interrupt(x):
        if x.item() in interrupts:
            interrupts.remove(x.item())
            raise KeyboardInterrupt
        return x

    rows, seen = steps(ds.GeneratorDataset((n for n in range(999)), "x")).map(interrupt)(), []
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            seen.extend(map(plain, rows))
    assert sorted(np.ravel(seen + values(rows))) == list(range(999))


def test_a_generator_object_that_an_interrupt_has_ended_does_not_end_in_silence():
    def numbers():
        yield from range(3)
        raise KeyboardInterrupt

    rows = ds.GeneratorDataset(numbers(), "x")()
    with pytest.raises(KeyboardInterrupt):
        list(rows)
    with pytest.raises(ds.PipelineError, match="an interrupt ended the generator"):
        next(rows)


def test_signals_at_any_point_inside_next_lose_no_row(tmp_path):
    script = """
        import signal
        import numpy as np
        import feedline.dataset as ds

        def interrupt(_, frame):
            if armed and "feedline" in frame.f_code.co_filename and armed.pop():
                raise KeyboardInterrupt

        ds.config.set_executor("inline")
        rows = ds.NumpySlicesDataset(np.arange(50_000), shuffle=False)()
        armed, seen = [], [next(rows)]
        signal.signal(signal.SIGALRM, interrupt)
        while len(seen) < 50_000:
            try:
                if not armed:
                    armed.append(True)
                    signal.setitimer(signal.ITIMER_REAL, 0.003, 0.0005)
                row = next(rows)
            except KeyboardInterrupt:
                continue
            seen.append(row)
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(np.array_equal(np.ravel(seen), np.arange(50_000)))
    """
    assert output_of(tmp_path, script) == "True"


def test_both_branches_of_a_zip_share_the_zips_below():
    calls = []
    data = indexed(4).map(lambda x: calls.append(1) or x)
    for _ in range(30):
        data = data.zip(data.rename("x", "y")).project("x")
    assert values(data) == [0, 1, 2, 3] and len(calls) <= 4 * 2 * 30


def test_a_stream_that_stays_empty_is_not_repeated_for_ever():
    with pytest.raises(ds.PipelineError, match="empty for 1000 passes"):
        list(indexed(1).filter(lambda x: False).repeat(10**9))
    assert values(indexed(1).filter(lambda x: False).repeat(1000)) == []
