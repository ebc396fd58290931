import pytest

from feedline.engine.runtime.block_sizer import BlockSizer
from feedline.engine.runtime.settings import Settings
from feedline.engine.runtime.workers.base import INLINE
from feedline.engine.runtime.workers.processes.pool import ProcessExecutor
from feedline.engine.runtime.workers.threads import ThreadExecutor


def settled(row_seconds, row_bytes, executor=INLINE, **settings):
    sizer = BlockSizer(Settings(**settings))
    for _ in range(10):
        sizer.observe(sizer.rows, sizer.rows * row_seconds, sizer.rows * row_bytes, [executor])
    return sizer


def test_it_starts_at_one_row_and_grows_in_steps():
    sizer, sizes = BlockSizer(Settings()), []
    for _ in range(4):
        sizes.append(sizer.rows)
        sizer.observe(sizer.rows, 0, 0)
    assert sizes == [1, 8, 64, 512]


@pytest.mark.parametrize("executor", [INLINE, ThreadExecutor(2), ProcessExecutor(2)])
def test_a_block_is_as_much_work_as_its_executor_wants(executor):
    assert settled(1e-4, 8, executor).rows == pytest.approx(executor.task_seconds / 1e-4, abs=1)


def test_a_row_that_is_too_slow_or_too_large_goes_alone():
    assert settled(60, 8).rows == settled(0, 2**40).rows == 1


def test_a_smaller_budget_gives_smaller_blocks():
    assert settled(0, 1024).rows == 16384
    assert settled(0, 1024, memory_budget=2**20).rows == 64


def test_large_rows_are_believed_at_once_and_forgotten_slowly():
    sizer = settled(0, 8)
    sizer.observe(1, 0, 2**20)
    assert sizer.rows == 16
    sizer.observe(4, 0, 32)
    assert sizer.rows < 40


def test_the_last_blocks_of_a_pass_shrink():
    sizer, left, sizes = settled(1e-3, 8, ProcessExecutor(4)), 2000, []
    while left:
        sizes.append(sizer.share_of(min(left, sizer.horizon)))
        left -= sizes[-1]
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[0] == sizer.rows and sum(sizes[-4:]) < sizer.rows / 3 and len(sizes) < 30


def test_a_fixed_size_is_never_tuned():
    sizer = settled(1, 2**30, ProcessExecutor(4), block_rows=7)
    assert [sizer.rows, sizer.share_of(100), sizer.share_of(8), sizer.share_of(3)] == [7, 7, 7, 3]


def test_the_cost_of_many_columns_is_shared_by_many_rows():
    sizer = BlockSizer(Settings())
    for _ in range(4):
        sizer.observe(sizer.rows, 0.2, sizer.rows * 3200, columns=3200)
    assert sizer.rows == 100
