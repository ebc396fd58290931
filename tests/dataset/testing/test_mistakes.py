"""Twenty mistakes that users make, planted for `check_all` to find. It finds all but two."""

import itertools
import random
import tempfile
import threading
import time
import uuid

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.dataset import testing
from feedline.dataset.testing import leaks

WORDS = ["owl", "hare", "newt", "carp", "wren", "mole", "toad", "lynx", "owl", "newt"]


def numbers(count=10):
    return ds.NumpySlicesDataset({"x": np.arange(count)})


def words():
    return ds.NumpySlicesDataset({"x": WORDS})


def numpys_global_generator():
    return numbers().map(lambda x: x + np.random.rand())


def shuffling_with_random_in_a_generator():
    return ds.GeneratorDataset(lambda: iter(random.sample(range(10), 10)), "x")


def one_seeded_generator_for_all_rows():
    generator = np.random.default_rng(0)
    return numbers().map(lambda x: x + generator.random())


def ids_from_a_counter():
    counter = itertools.count()
    return numbers().map(lambda x: next(counter))


def ids_from_uuid():
    return numbers().map(lambda x: uuid.uuid4().hex)


def a_vocabulary_that_grows_as_it_reads():
    known = {}
    return words().map(lambda word: known.setdefault(word.item(), len(known)))


def duplicates_removed_through_a_set():
    seen = set()
    return words().filter(lambda word: word.item() not in seen and not seen.add(word.item()))


def a_batched_function_that_takes_the_mean():
    return numbers().map(lambda x: x - x.mean(), batched=True)


def one_cursor_shared_by_threads():
    class Rows:
        def __len__(self):
            return 10

        def __getitem__(self, at):
            self.position = at
            time.sleep(0.003)
            return self.position

    return ds.GeneratorDataset(Rows(), "x", python_multiprocessing=False)


def hashed_text():
    return words().map(lambda word: hash(word.item()) % 1000)


def labels_numbered_in_a_sets_order():
    labels = list(set(WORDS))
    return words().map(lambda word: labels.index(word.item()))


def a_function_that_holds_a_lock():
    lock = threading.Lock()
    return numbers().map(lambda x: lock and x)


def a_file_that_stays_open_after_a_break():
    def rows():
        OPENED.append(file := tempfile.TemporaryFile())  # noqa: SIM115
        yield from range(20)
        file.close()

    return ds.GeneratorDataset(rows, "x")


def an_empty_list_that_has_no_type():
    return numbers().map(lambda x: list(range(x)))


def a_filter_after_the_shards(world_size, rank):
    data = ds.NumpySlicesDataset({"x": np.arange(12)}, shuffle=False).shard(world_size, rank)
    return data.filter(lambda x: x % 2 or x < 2).batch(2)


def a_seed_for_each_rank_before_the_shards(world_size, rank):
    ds.config.set_seed(rank)
    return numbers().shard(world_size, rank)


def a_remainder_that_no_rank_reads(world_size, rank):
    share = 11 // world_size
    return ds.NumpySlicesDataset({"x": np.arange(11)[rank * share :][:share]})


def a_batch_size_for_one_rank_before_distribute(world_size, rank):
    return numbers(16).batch(2 * world_size).distribute(world_size, rank)


def the_same_draws_for_every_row():
    return numbers().map(lambda x: x + np.random.default_rng(0).random())


def labels_that_were_sorted_apart_from_their_rows():
    return ds.NumpySlicesDataset({"x": WORDS, "label": sorted(map(len, WORDS))})


OPENED = []
TOKENS = ds.Schema()
TOKENS.add_column("x", "int64", [-1])
RANKS = {"world_size": 2}
FOUND = [
    (numpys_global_generator, {}, "On a second run"),
    (shuffling_with_random_in_a_generator, {}, "On a second run"),
    (one_seeded_generator_for_all_rows, {}, "With . workers|On worker|Resumed after"),
    (ids_from_a_counter, {}, "With . workers|On worker|Resumed after"),
    (ids_from_uuid, {}, "On a second run"),
    (a_vocabulary_that_grows_as_it_reads, {}, "With . workers|On worker|Resumed after"),
    (duplicates_removed_through_a_set, {}, "With . workers|On worker|Resumed after"),
    (a_batched_function_that_takes_the_mean, {}, "differs: column 'x'"),
    (one_cursor_shared_by_threads, {}, "With . workers"),
    (hashed_text, {}, "In a fresh process, epoch 0, step . differs"),
    (labels_numbered_in_a_sets_order, {}, "In a fresh process, epoch 0, step . differs"),
    (a_function_that_holds_a_lock, {}, "cannot be sent to a worker process"),
    (a_file_that_stays_open_after_a_break, {}, "left behind: descriptor"),
    (an_empty_list_that_has_no_type, {"schema": TOKENS}, "found float64 of shape"),
    (a_filter_after_the_shards, RANKS, r"the shards take \[1, 3\] steps"),
    (a_seed_for_each_rank_before_the_shards, RANKS, "repeats shard 0"),
    (a_remainder_that_no_rank_reads, RANKS, "None of the 2 shards has the row {'x': 10}"),
    (a_batch_size_for_one_rank_before_distribute, RANKS, "has 2 rows of 2, not 1"),
]
# These repeat exactly, and only their author knows that they are wrong.
MISSED = [the_same_draws_for_every_row, labels_that_were_sorted_apart_from_their_rows]


@pytest.mark.parametrize(("build", "options", "words"), FOUND, ids=[f[0].__name__ for f in FOUND])
def test_this_is_found(build, options, words, monkeypatch):
    if build is a_file_that_stays_open_after_a_break:
        monkeypatch.setattr(leaks, "_PATIENCE_SECONDS", 0.1)
    # New interpreters are slow to start, so only the mistakes that need them get them.
    needs_one = "process" in words
    with pytest.raises(AssertionError, match=words):
        testing.check_all(build, fresh_process=needs_one, **options)
    while OPENED:
        OPENED.pop().close()


@pytest.mark.parametrize("build", MISSED)
def test_this_is_missed(build):
    testing.check_all(build, fresh_process=False)
