import functools
import json
import operator

import numpy as np
import pytest

import feedline.dataset as ds
from tests.rows import both_paths, indexed, plain, streamed, values


def state_after(data, steps, **options):
    iterator = data.create_tuple_iterator(**options)
    for _ in range(steps):
        next(iterator, None)
    return json.loads(json.dumps(iterator.state_dict()))


def resumed(data, state, **options):
    iterator = data.create_tuple_iterator(**options)
    iterator.load_state_dict(state)
    return iterator


@both_paths
def test_the_two_sides_of_an_epochs_end(numbers):
    ds.config.set_seed(0)
    data = numbers(6).shuffle(6).batch(2)
    second_epoch = values(data.create_tuple_iterator(first_epoch=1))
    after_last_batch = resumed(data, state_after(data, 3))
    assert values(after_last_batch) == []
    assert values(after_last_batch) == second_epoch
    assert values(resumed(data, state_after(data, 4))) == second_epoch


def test_num_epochs_counts_the_epochs_before_the_state():
    iterator = resumed(indexed(2), state_after(indexed(2), 4), num_epochs=2)
    assert values(iterator) == [1]
    with pytest.raises(RuntimeError, match="EOF buffer"):
        next(iterator)


def test_an_unseeded_state_carries_its_seed():
    data = indexed(100).shuffle()
    iterator = data.create_tuple_iterator()
    next(iterator)
    state = iterator.state_dict()
    assert values(resumed(data, state)) == values(iterator)


def test_a_running_iterator_can_go_back():
    iterator = streamed(50).shuffle(8).prefetch().create_tuple_iterator()
    next(iterator)
    state = iterator.state_dict()
    ahead = [plain(next(iterator)) for _ in range(20)]
    iterator.load_state_dict(state)
    assert values(iterator)[:20] == ahead


def test_a_billion_rows_resume_without_running_delivered_ones():
    seen = []

    class Billion:
        def __len__(self):
            return 10**9

        def __getitem__(self, index):
            seen.append(index)
            return index

    data = ds.GeneratorDataset(Billion(), "x").batch(4)
    state = state_after(data, 3)
    state["cursor"]["at"] = 10**8
    seen.clear()
    assert plain(next(resumed(data, state))) == seen
    assert len(json.dumps(state)) < 1000


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (indexed(10).shuffle(4).batch(3), r"batch\(batch_size=2.*batch\(batch_size=3"),
        (indexed(10).shuffle(5).batch(2), "buffer_size=4.*buffer_size=5"),
        (indexed(10).shuffle(4), "where this has nothing"),
        (indexed(11).shuffle(4).batch(2), "other data.*10 rows.*11 rows"),
        (streamed(10).shuffle(4).batch(2), "another pipeline"),
    ],
)
def test_another_pipelines_state_is_refused(other, message):
    with pytest.raises(ValueError, match=message):
        resumed(other, state_after(indexed(10).shuffle(4).batch(2), 1))


def test_functions_workers_prefetch_and_output_may_differ():
    state = state_after(indexed(8).map(abs).batch(2), 2)
    data = indexed(8).map(np.negative, num_parallel_workers=3).prefetch().batch(2)
    assert values(resumed(data.distribute(2, 1).with_output("numpy"), state)) == [[-5], [-7]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3.*Upgrade"),
        ({"seed": "1"}, "'seed'"),
        ({"epoch": -1}, "'epoch'"),
        ({"cursor": {"at": 1.5}}, "'cursor'"),
        ({"cursor": {"at": 1, "input": {"at": -3}}}, "'cursor'"),
        ({"pipeline": None}, "'pipeline'"),
    ],
)
def test_a_damaged_or_newer_state_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        resumed(indexed(3), state_after(indexed(3), 1) | change)


def test_a_generator_that_has_become_too_short_raises():
    with pytest.raises(ds.PipelineError, match="state is at row 5, but the source ends at 3"):
        next(resumed(streamed(3), state_after(streamed(9), 5)))


def paths_in(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield (*path, key)
        if isinstance(item, dict | list):
            yield from paths_in(item, (*path, key))


@pytest.mark.parametrize("damage", ["fraction", "text", "absent"])
def test_damage_anywhere_in_a_cursor_is_refused(damage):
    rows = ds.mix([streamed(40).repeat(2), indexed(9) + streamed(40)]).map(lambda x: np.ones(x % 4))
    data = rows.pack(5, "concat").project("x").shuffle(3).zip(streamed(99, "y")).batch(2)
    state = state_after(data, 5)
    for *path, last in paths_in(state["cursor"]):
        broken = json.loads(json.dumps(state))
        holder = functools.reduce(operator.getitem, path, broken["cursor"])
        if damage != "absent":
            holder[last] = 1.5 if damage == "fraction" else "1"
        elif last in ("waiting", "partly") or "partly" in path[-1:] or len(holder) == 1:
            continue  # What is left is a cursor too.
        else:
            del holder[last]
        with pytest.raises(ValueError, match="'cursor' is absent or damaged"):
            resumed(data, broken)
