"""What a pass leaves behind when it ends early, even with no help from the garbage collector."""

import gc

import pytest

import feedline.dataset as ds
from feedline.engine.blocks.block import Block
from tests.rows import indexed

THREADS = {"num_parallel_workers": 2, "python_multiprocessing": False}

pytestmark = pytest.mark.filterwarnings("ignore:.*dropped failed row")


@pytest.fixture(autouse=True)
def no_collector():
    gc.disable()
    yield
    gc.enable()


def picky(x):
    if x % 10 == 3:
        raise ValueError
    return x


@pytest.mark.parametrize(
    "steps",
    [
        lambda data: data.map(picky).skip_errors(),
        lambda data: data.map(abs, **THREADS).map(picky).skip_errors(),
        lambda data: data.map(picky).skip_errors().prefetch(),
        lambda data: data.map(abs, **THREADS).map(abs, **THREADS).prefetch(200).skip_errors(),
    ],
)
def test_a_stream_that_is_cut_short_closes_its_generator_and_frees_its_budget(steps):
    running = []

    def numbers():
        running.append(True)
        try:
            yield from range(10**9)
        finally:
            running.pop()

    data = steps(ds.GeneratorDataset(numbers, "x")).take(50).repeat(3)
    with data.create_tuple_iterator() as rows:
        assert len(list(rows)) == 150 and not running
        runtime = rows._delivery.runtime
        assert runtime.has_room(runtime.settings.memory_budget) and not runtime.open_streams


@pytest.mark.parametrize("workers", [{}, THREADS], ids=["inline", "threads"])
def test_the_report_of_skipped_rows_keeps_no_blocks(workers):
    def blocks():
        gc.collect()
        return sum(type(item) is Block for item in gc.get_objects())

    before = blocks()
    with ds.config._changed(block_rows=10):
        rows = indexed(1000).map(picky, **workers).skip_errors().create_tuple_iterator()
    with rows:
        assert len(list(rows)) == 900 and len(rows.skipped()) == 100
        assert blocks() - before < 10


def test_a_generator_that_fails_as_it_is_closed_costs_no_rows():
    def numbers():
        try:
            yield from range(100)
        finally:
            raise OSError("no such lock")

    with pytest.warns(RuntimeWarning, match="as it was closed: OSError: no such lock"):
        assert len(list(ds.GeneratorDataset(numbers, "x").take(3).repeat(2))) == 6
