"""Sources with `state_dict` and `load_state_dict` of their own."""

import json
import random
from itertools import islice

import numpy as np
import pytest

import feedline.dataset as ds


class Counter:
    """Holds its position itself, and goes back to the start after a whole pass."""

    def __init__(self, extra=None, length=100):
        self.extra, self.length, self.position, self.made = extra, length, 0, 0

    def __iter__(self):
        while self.position < self.length:
            self.position += 1
            self.made += 1
            yield {"x": self.position - 1, "noise": ds.rng().integers(1000)}
        self.position = 0

    def state_dict(self):
        return {"at": self.position, "extra": self.extra}

    def load_state_dict(self, state):
        self.position, self.loaded = state["at"], state["extra"]


class Cursor:
    """An iterator that holds the position, for an iterable that has no state."""

    def __init__(self):
        self.position = 0

    def __iter__(self):
        return self

    def __next__(self):
        if self.position == 20:
            raise StopIteration
        self.position += 1
        return self.position

    def state_dict(self):
        return {"position": self.position}

    def load_state_dict(self, state):
        self.position = state["position"]


def pipeline(source):
    return ds.GeneratorDataset(source, as_dict=True).prefetch(50)


def state_after(rows, source):
    iterator = pipeline(source).create_tuple_iterator(output_numpy=True)
    assert [x for x, _ in islice(iterator, rows)] == [*range(rows)]
    return json.loads(json.dumps(iterator.state_dict())), list(iterator)


def resumed(state, source):
    iterator = pipeline(source).create_tuple_iterator(output_numpy=True)
    iterator.load_state_dict(state)
    return iterator


@pytest.mark.parametrize("rows", [0, 1, 37, 100])
def test_no_row_is_made_again_although_the_engine_read_ahead(rows):
    state, rest = state_after(rows, Counter())
    iterator = resumed(state, source := Counter())
    assert list(iterator) == rest and source.made == 100 - rows
    assert len(list(iterator)) == 100


def test_a_large_state_is_taken_now_and_then_and_comes_back_as_it_was():
    plain = [random.Random(1).getstate(), {1: b"x", (2, 3): 2**100, "at": "text"}]
    arrays = [np.arange(3, dtype=np.uint8), np.float32(2)]
    state, rest = state_after(70, Counter([plain, arrays]))
    assert list(resumed(state, source := Counter([plain, arrays]))) == rest
    assert 30 <= source.made < 62
    assert source.loaded[0] == plain and repr(source.loaded[1]) == repr(arrays)


def test_a_state_that_is_not_plain_data_is_replayed():
    state, rest = state_after(70, Counter(object()))
    assert list(resumed(state, source := Counter(object()))) == rest and source.made == 100


def test_a_state_that_holds_no_position_is_replayed():
    forgetful = type("Forgetful", (Counter,), {"state_dict": lambda _: {"at": 0, "extra": None}})
    for rows in (1, 70):
        state, rest = state_after(rows, forgetful())
        assert list(resumed(state, forgetful())) == rest


def test_a_state_with_only_a_count_of_rows_is_replayed_once():
    state, rest = state_after(70, Counter())
    del state["cursor"]["own"]
    iterator = resumed(state, Counter())
    assert next(iterator) == rest[0]
    assert list(resumed(iterator.state_dict(), source := Counter())) == rest[1:]
    assert source.made == 29


@pytest.mark.parametrize("damage", [{"state": "AAAA"}, {"state": 5}, {"at": 71}])
def test_a_damaged_state_is_refused(damage):
    state, _ = state_after(70, Counter())
    state["cursor"]["own"] |= damage
    with pytest.raises((ds.PipelineError, ValueError), match="damaged"):
        next(resumed(state, Counter()))


def test_a_source_that_has_lost_its_methods_is_refused():
    state, _ = state_after(5, Counter())
    with pytest.raises(ds.PipelineError, match="load_state_dict, not a generator"):
        next(resumed(state, lambda: iter(Counter())))


@pytest.mark.parametrize(
    "build",
    [
        lambda: ds.GeneratorDataset(Counter(length=14), as_dict=True).shuffle(4).batch(3),
        lambda: ds.GeneratorDataset(lambda: Counter("x" * 200, 40), as_dict=True).repeat(2),
        lambda: ds.GeneratorDataset(Cursor, ["x"]).filter(lambda x: x % 3 > 0),
        lambda: ds.GeneratorDataset(type("Rows", (), {"__iter__": lambda _: Cursor()})(), ["x"]),
    ],
)
def test_every_step_resumes(build):
    ds.testing.check_resume(build)
