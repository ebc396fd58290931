"""Each check passes a sound pipeline, and says where a faulty one goes wrong."""

import itertools
import subprocess
import sys
import threading

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.dataset import testing
from feedline.dataset.testing import leaks
from feedline.dataset.testing.differences import identity, row_difference


def numbers(count=10, **options):
    return ds.NumpySlicesDataset({"x": np.arange(count)}, **options)


def sound():
    return numbers().map(lambda x: x + ds.rng().random(), num_parallel_workers=2).batch(3)


def schema_of(kind, shape):
    schema = ds.Schema()
    schema.add_column("x", kind, shape)
    return schema


CHECKS = [
    testing.check_same_output,
    testing.check_resume,
    testing.check_no_leaks,
    lambda data, **options: testing.check_schema(data, schema_of("float64", [-1]), **options),
]


@pytest.mark.parametrize("check", CHECKS)
def test_a_sound_pipeline_passes_and_the_settings_are_kept(check):
    before = ds.config._current()
    check(sound())
    check(sound)
    assert ds.config._current() == before


@pytest.mark.parametrize("check", CHECKS)
def test_an_endless_pipeline_needs_a_limit(check):
    check(sound().repeat(), max_steps=6)
    with pytest.raises(ValueError, match="endless; pass max_steps"):
        check(sound().repeat())


@pytest.mark.parametrize("check", CHECKS)
def test_bad_arguments_are_named(check):
    with pytest.raises(TypeError, match="Argument data"):
        check([1, 2])
    with pytest.raises(ValueError, match="Argument max_steps"):
        check(sound(), max_steps=0)


def test_a_global_generator_is_found():
    data = numbers().map(lambda x: x + np.random.rand())
    with pytest.raises(AssertionError, match="second run, epoch 0, step 0 differs: column 'x'"):
        testing.check_same_output(data)


def test_dependence_on_workers_is_found():
    def on_main_thread(x):
        return [0, x < 7 or threading.current_thread() is threading.main_thread()]

    data = numbers(shuffle=False).map(on_main_thread)
    words = r"With 2 workers, epoch 0, step 7 differs: column 'x' at \[1\]: expected 1, found 0"
    with pytest.raises(AssertionError, match=words):
        testing.check_same_output(data)


def test_a_failure_under_one_setting_names_it():
    local = threading.local()
    local.offset = 1
    with pytest.raises(AssertionError, match=r"With 2 workers, epoch 0, step 0 fails: .*offset"):
        testing.check_same_output(numbers().map(lambda x: x + local.offset))


def test_state_outside_the_pipeline_is_found_by_resuming():
    def numbered():
        counter = itertools.count()
        return numbers(shuffle=False).map(lambda x: next(counter))

    words = "epoch 0, step 1 differs: column .x.: expected 1, found 0"
    with pytest.raises(AssertionError, match=words):
        testing.check_resume(numbered)


def test_shards_that_cover_the_rows_pass():
    testing.check_shards(lambda count, own: numbers().shard(count, own), 3)
    testing.check_shards(lambda count, own: numbers().repeat(2).shard(count, own), 3)
    testing.check_shards(
        lambda count, own: numbers().batch(4).distribute(count, own, mask_column="real").unbatch(),
        4,
        mask_column="real",
    )


def test_rows_can_be_told_apart_by_some_columns():
    def noisy(count, own):
        return numbers().shard(count, own).map(lambda x: (x, ds.rng().random()), "x", ["x", "y"])

    testing.check_shards(noisy, 2, columns="x")
    with pytest.raises(AssertionError, match="is not in the whole"):
        testing.check_shards(noisy, 2)


def test_a_repeated_row_is_found():
    words = r"shard 1 of 3, epoch 0, step 3, the row {'x': 0} repeats shard 0 of 3, epoch 0, step 0"
    with pytest.raises(AssertionError, match=words):
        testing.check_shards(lambda n, own: numbers(shuffle=False, num_shards=n, shard_id=own), 3)


def test_a_lost_row_is_found():
    def floored(count, own):
        return numbers(shuffle=False).skip(10 // count * own).take(10 // count)

    with pytest.raises(AssertionError, match=r"None of the 3 shards has the row \{'x': 9\}"):
        testing.check_shards(floored, 3)


def test_a_row_that_does_not_fit_is_found():
    words = r"epoch 0, step 3 .*'x': expected float64 of shape \[3\], found float64 of shape \[1\]"
    with pytest.raises(AssertionError, match=words):
        testing.check_schema(sound(), schema_of("float64", [3]))
    with pytest.raises(AssertionError, match=r"columns \['x'\], found \['y'\]"):
        testing.check_schema(sound().rename("x", "y"), schema_of("float64", [-1]))


def test_a_file_left_open_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(leaks, "_PATIENCE_SECONDS", 0.1)
    (tmp_path / "lines.txt").write_text("a\n" * 100)
    opened = []

    def lines():
        opened.append((tmp_path / "lines.txt").open())
        for line in opened[-1]:  # noqa: UP028
            yield line
        opened[-1].close()

    with pytest.raises(AssertionError, match="left after one step left behind: descriptor"):
        testing.check_no_leaks(ds.GeneratorDataset(lines, "x"))
    for file in opened:
        file.close()


def test_threads_and_processes_left_running_are_found(monkeypatch):
    monkeypatch.setattr(leaks, "_PATIENCE_SECONDS", 0.1)
    done, children = threading.Event(), []

    def careless():
        threading.Thread(target=done.wait, name="reader").start()
        children.append(subprocess.Popen(["sleep", "60"]))
        yield 1

    try:
        with pytest.raises(AssertionError, match=r"ran to its end .*process \d+, thread 'reader'"):
            testing.check_no_leaks(ds.GeneratorDataset(careless, "x"))
    finally:
        done.set()
        for child in children:
            child.kill()
            child.wait()


@pytest.mark.parametrize(
    ("expected", "found", "words"),
    [
        (np.array(0.0), np.array(-0.0), ": expected 0.0, found -0.0"),
        (np.eye(2), np.tri(2), " at [1, 0]: expected 0.0, found 1.0"),
        (np.ones(1, "i1"), np.ones(1, "u1"), ": expected int8 of shape [1], found uint8 of"),
        (np.array([b"a\0"], object), np.array([b"a"], object), " at [0]: expected b'a\\x00'"),
        (np.array(["a"], "U1"), np.array(["a"], "U2"), ": expected the dtype <U1, found <U2"),
        ({"k": np.array(1)}, {"k": np.array(2)}, "['k']: expected 1, found 2"),
        ({"k": np.array(1)}, {}, ": expected the keys ['k'], found []"),
        (ds.Ragged([1], [0, 1]), ds.Ragged([2], [0, 1]), ".values at [0]: expected 1, found 2"),
        (ds.Sparse([1], [0], [2]), ds.Sparse([1], [1], [2]), ".indices at [0]: expected 0"),
        (ds.Ragged([1], [0, 1]), np.array([[1]]), ": expected ragged int64"),
    ],
)
def test_the_first_difference_in_words(expected, found, words):
    assert row_difference({"x": expected}, {"x": found}).startswith(f"column 'x'{words}")
    assert row_difference({"x": expected}, {"x": expected}) is None
    assert identity(expected) != identity(found)


def test_nan_equals_itself_and_an_early_end_differs():
    row = {"x": np.array([np.nan])}
    assert row_difference(row, {"x": np.array([np.nan])}) is None
    assert row_difference(row, None) == "expected {'x': [nan]}, found the end of the epoch"


def test_the_checks_need_no_hypothesis():
    script = """
import sys
sys.modules["hypothesis"] = None
import feedline.dataset as ds
ds.testing.check_resume(ds.NumpySlicesDataset([1, 2]))
ds.testing.schemas()
"""
    errors = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "line 6" in errors and 'pip install ".[testing]"' in errors


def test_a_sound_pipeline_passes_every_check_also_in_fresh_processes():
    testing.check_all(sound(), schema=schema_of("float64", [-1]))


def test_a_resume_in_a_fresh_process_finds_hashed_text():
    data = numbers().map(lambda x: hash(str(x)))
    testing.check_resume(data)
    with pytest.raises(AssertionError, match="Resumed in a fresh process after 0 steps"):
        testing.check_resume(data, fresh_process=True)


def test_a_dataset_that_cannot_be_pickled_is_named():
    lock = threading.Lock()
    with pytest.raises(AssertionError, match=r"cannot be sent to another process.*lock"):
        testing.check_same_output(numbers().map(lambda x: lock and x), fresh_process=True)


def test_equal_steps_are_counted_in_batches_and_distribute_gives_them():
    def sharded(size):
        return lambda count, own: numbers(9).shard(count, own).batch(size).unbatch()

    def distributed(count, own):
        return numbers(9).batch(8).distribute(count, own, mask_column="real").unbatch()

    testing.check_shards(sharded(3), 2, equal_steps=True)
    testing.check_shards(sharded(4), 2)
    with pytest.raises(AssertionError, match=r"take \[2, 1\] steps.*distribute"):
        testing.check_shards(sharded(4), 2, equal_steps=True)
    testing.check_shards(distributed, 2, mask_column="real", equal_steps=True)


def cells_of_every_kind(x):
    return "é" * int(x), np.arange(x), ds.Sparse([x], [x], [20]), {"k": x}, [{"role": None}]


def test_sound_ranks_pass_at_every_world_size():
    def rank(world_size, rank):
        data = numbers(17).filter(lambda x: ds.rng().random() < 0.9)
        data = data.map(cells_of_every_kind, "x", list("abcde")).batch(6, ragged="b")
        return data.distribute(world_size, rank, mask_column="real")

    testing.check_world_sizes(rank, (1, 3, 2))
    testing.check_all(
        lambda n, own: numbers().shard(n, own).batch(2), world_size=2, fresh_process=False
    )


def test_lanes_pass_at_every_world_size_unless_they_share_a_counter():
    def packed(world_size, rank, token=lambda x: x):
        documents = numbers(40).repeat().filter(lambda x: ds.rng().random() < 0.8)
        packs = documents.map(lambda x: np.full(x % 5 + 1, token(x))).pack(6, "concat")
        return packs.batch(12).distribute(world_size, rank, lanes=4)

    def counting(world_size, rank):
        counter = itertools.count()
        return packed(world_size, rank, lambda x: next(counter))

    testing.check_world_sizes(packed, (1, 3, 4), max_steps=4)
    testing.check_world_sizes(lambda *job: packed(*job).take(2), (2, 4))
    with pytest.raises(AssertionError, match=r"On \d ranks?, epoch 0, step \d of rank \d differs"):
        testing.check_all(counting, world_size=2, max_steps=3)


def test_ranks_that_disagree_are_found():
    def seeded(world_size, rank):
        ds.config.set_seed(rank)
        return numbers().batch(4).distribute(world_size, rank)

    def counting(world_size, rank):
        counter = itertools.count()
        rows = ds.GeneratorDataset(lambda: iter(range(8)), "x")
        return rows.filter(lambda x: next(counter) % 3).batch(2).distribute(world_size, rank)

    with pytest.raises(
        AssertionError, match="On 2 ranks, epoch 0, step 0 of rank 1 differs in row"
    ):
        testing.check_world_sizes(seeded)
    with pytest.raises(AssertionError, match=r"Saved on 1 rank after \d steps and resumed on 2"):
        testing.check_world_sizes(counting, (1, 2))
