"""Mistakes that take several steps: each is made, and then mended as its message says."""

import os
import threading
from itertools import islice

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.dataset import provider, reader, testing
from tests.rows import indexed, values

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_more_epochs_need_a_new_iterator_or_a_larger_num_epochs():
    data = indexed(2)
    rows = data.create_tuple_iterator(num_epochs=1)
    values(rows)
    with pytest.raises(RuntimeError, match="Make a new one, or pass a larger num_epochs"):
        values(rows)
    assert values(data.create_tuple_iterator(num_epochs=1)) == [0, 1]
    rows = data.create_tuple_iterator(num_epochs=2)
    assert values(rows) + values(rows) == [0, 1, 0, 1]


def test_an_initial_step_resumes_once_both_runs_set_the_seed():
    def run(step):
        data = indexed(30).shuffle()
        data.set_init_step(step)
        return values(data)

    with pytest.warns(UserWarning, match="Call config.set_seed in both"):
        run(3)
    ds.config.set_seed(1)
    assert run(3) == run(0)[3:]


def test_shards_inside_a_flat_map_need_a_seed_or_move_outside():
    def inner(rank):
        return values(indexed(1).flat_map(lambda _: indexed(30).shuffle().shard(2, rank)))

    def outer(rank):
        parts = indexed(2).shard(2, rank)
        return values(parts.flat_map(lambda n: indexed(30).skip(15 * int(n)).take(15).shuffle()))

    with pytest.warns(UserWarning, match="Call config.set_seed, or shard the outer dataset"):
        inner(0)
    assert sorted(outer(0) + outer(1)) == [*range(30)]
    ds.config.set_seed(1)
    assert sorted(inner(0) + inner(1)) == [*range(30)]


def test_a_mix_that_takes_a_dict_can_gain_a_dataset():
    a, b, c = (indexed(4).map(lambda x, n=n: x + n) for n in (0, 4, 8))

    def resumed(old, new):
        first, second = (ds.mix(data, stop="last").create_tuple_iterator() for data in (old, new))
        head = values(islice(first, 3))
        second.load_state_dict(first.state_dict(), adapt=True)
        return head + values(second)

    with pytest.raises(ValueError, match="a mix that takes a dict can come and go"):
        resumed([a, b], [a, b, c])
    assert sorted(resumed({"a": a, "b": b}, {"a": a, "b": b, "c": c})) == [*range(12)]


def test_the_states_of_every_rank_merge():
    batches = indexed(8).repeat().batch(2)
    ranks = [batches.distribute(2, rank, lanes=2).create_tuple_iterator() for rank in range(2)]
    states = [next(rows) and rows.state_dict() for rows in ranks]
    with pytest.raises(ValueError, match="Pass the state of every rank"):
        ds.merge_states(states[:1])
    whole = batches.distribute(1, 0, lanes=2).create_tuple_iterator()
    whole.load_state_dict(ds.merge_states(states))
    assert values([next(whole)]) == [[next(rows)[0].item() for rows in ranks]]


def test_a_limit_allows_more_failures_in_a_row_and_skipped_lists_them(monkeypatch):
    monkeypatch.setattr("feedline.engine.operators.filters._MOST_IN_A_ROW", 50)  # For speed.
    failing = indexed(52).map(lambda x: 1 // int(x == 51)).repeat()
    with pytest.warns(RuntimeWarning, match=r"dropped failed row") as caught:
        with pytest.raises(ds.PipelineError, match="a limit can allow more"):
            next(failing.skip_errors()())
        rows = failing.skip_errors(limit=51).create_tuple_iterator()
        assert values([next(rows)]) == [1]
    assert "see the iterator's skipped() for further ones" in str(caught[-1].message)
    assert rows.skipped()[-1].error.record == 50


def test_a_size_that_varies_is_declared_or_refused():
    def schema(size):
        result = ds.Schema()
        result.add_column("x", "int64", [size])
        return result

    def source(size):
        return ds.GeneratorDataset(lambda: [(np.arange(2),), (np.arange(3),)], schema=schema(size))

    with pytest.warns(UserWarning, match=r"Declare -1 .* or have validate\(\) refuse it"):
        values(source(2))
    assert values(source(-1)) == [[0, 1], [0, 1, 2]]
    with pytest.raises(ds.SchemaError, match="row 1"):
        values(source(-1).validate(schema(2)))


def test_a_second_child_goes_to_the_first():
    parent, child = ds.SequentialSampler(1, 2), ds.SequentialSampler(1, 4)
    parent.add_child(child)
    with pytest.raises(RuntimeError, match="add the new one to that child"):
        parent.add_child(ds.SequentialSampler(1, 6))
    parent.get_child().add_child(ds.SequentialSampler(1, 6))
    assert values(ds.NumpySlicesDataset(range(9), sampler=parent)) == [3, 4]


def test_distribute_gives_the_equal_steps_that_shards_lack():
    rows = indexed(9)
    with pytest.raises(AssertionError, match=r"With batch\(...\).distribute\(\), all take"):
        testing.check_shards(lambda *part: rows.shard(*part).batch(2), 2, equal_steps=True)
    found = [values(rows.batch(4).distribute(2, rank)) for rank in range(2)]
    assert found == [[[0, 1], [4, 5], [8]], [[2, 3], [6, 7], [8]]]


class Unloadable:
    def __call__(self, x):
        return x + 1

    def __reduce__(self):
        return int, ("not a number",)


def test_what_a_worker_cannot_unpickle_is_made_there_inherited_or_left_to_threads():
    def run(function, processes=True):
        return values(indexed(2).map(function, "x", "x", 2, processes))

    with pytest.raises(ds.PipelineError, match=r"unpickle.*inside the function.*threads.*fork"):
        run(Unloadable())
    assert run(Unloadable(), processes=False) == [1, 2]
    assert run(lambda x: Unloadable()(x)) == [1, 2]
    ds.config.set_multiprocessing_start_method("fork")
    assert run(Unloadable()) == [1, 2]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_makes_a_new_iterator():
    data = indexed(3).map(abs, num_parallel_workers=2)
    rows = data.create_tuple_iterator()
    values(rows)
    if not (child := os.fork()):
        is_right = False
        try:
            with pytest.raises(RuntimeError, match="make a new iterator"):
                values(rows)
            is_right = values(data.create_tuple_iterator()) == [0, 1, 2]
        finally:
            os._exit(not is_right)
    assert os.waitpid(child, 0)[1] == 0


def test_an_interrupted_generator_goes_on_if_a_function_makes_it():
    def interrupted(source_of):
        once = threading.Lock()

        def numbers():
            yield from range(2)
            if once.acquire(blocking=False):
                raise KeyboardInterrupt
            yield 2

        rows, head = ds.GeneratorDataset(source_of(numbers), "x")(), []
        with pytest.raises(KeyboardInterrupt):
            head.extend(rows)
        return values([*head, *rows])

    with pytest.raises(ds.PipelineError, match="pass a function that makes a new one"):
        interrupted(lambda function: function())
    assert interrupted(lambda function: function) == [0, 1, 2]


def test_a_reader_is_passed_without_calling_it():
    def numbers():
        yield from range(3)

    with pytest.raises(TypeError, match="Pass the function itself, without calling it"):
        reader.firstn(numbers(), 2)
    assert list(reader.firstn(numbers, 2)()) == [0, 1]


def feeder(iterable):
    made = reader.PyReader([reader.data("x", [None, 1], "int64")], 2, iterable=iterable)
    with pytest.raises(RuntimeError, match="call one of its decorate_ methods"):
        iter(made) if iterable else made.start()
    made.decorate_sample_generator(lambda: [([1],), ([2],)], 1, places=reader.cpu_places())
    return made


def test_an_iterable_py_reader_is_looped_over():
    looped = feeder(iterable=True)
    with pytest.raises(RuntimeError, match="loop over this PyReader instead"):
        looped.start()
    assert [batch["x"].tolist() for (batch,) in looped] == [[[1]], [[2]]]


def test_any_other_py_reader_is_started_read_and_reset():
    started = feeder(iterable=False)
    with pytest.raises(RuntimeError, match=r"use start\(\), read\(\) and reset\(\)"):
        iter(started)
    with pytest.raises(RuntimeError, match=r"call start\(\) first"):
        started.read()
    started.start()
    assert started.read()["x"].tolist() == [[1]]
    with pytest.raises(RuntimeError, match=r"call reset\(\) first"):
        started.start()
    started.reset()
    started.start()
    assert started.read()["x"].tolist() == [[1]]
    started.reset()


def test_a_provider_is_reset_before_its_first_batch():
    @provider.provider([provider.integer_value(9)], should_shuffle=False)
    def samples(settings, name):
        yield from range(3)

    with provider.DataProvider(provider.DataConfig(["file"], samples)) as running:
        with pytest.raises(RuntimeError, match=r"call reset\(\) first"):
            running.get_next_batch(3)
        running.reset()
        assert running.get_next_batch(3).get_stream(0).ids.tolist() == [0, 1, 2]
