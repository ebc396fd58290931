"""On random trees, the engine does what the reference interpreter does, however it is run."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline.dataset as ds
from feedline.engine.files import plan

from .building import build, plain
from .interpreter import FAILED, interpret
from .sources import WINDOW_ROWS
from .trees import is_indexed, kinds_in, mismatched_trees, trees, until_failure

pytestmark = pytest.mark.filterwarnings("ignore:.*dropped failed row")

# These properties cover every operator, so they get more examples than the profile's.
thorough = settings(max_examples=max(300, settings().max_examples))
seeds, epochs = st.integers(0, 2**32 - 1), st.integers(0, 3)
engines = st.fixed_dictionaries(
    {
        "block_rows": st.none() | st.integers(1, 9),
        "forced_workers": st.sampled_from([None, 2, 3]),
        "workers": st.sampled_from([1, 2, 5]),
        "executor": st.sampled_from(["threads", "inline"]),
        "optimize": st.booleans(),
    }
)


@pytest.fixture(autouse=True, scope="module")
def _small_windows():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "_WINDOW_ROWS", WINDOW_ROWS)
        yield


def iterate(tree, engine, seed, epoch=0):
    with ds.config._changed(seed=seed, **engine):
        return build(tree).create_dict_iterator(output_numpy=True, first_epoch=epoch)


def read(iterator, count=None):
    rows = []
    try:
        while len(rows) != count:
            rows.append(plain(next(iterator)))
    except StopIteration:
        pass
    except ds.PipelineError as error:
        assert isinstance(error.__cause__, ZeroDivisionError) or error.column == "w", error
        rows.append(FAILED)
    return rows


def rows_and_states(iterator):
    """An epoch's rows, and the state before each of them and at their end."""
    rows, states = [], [iterator.state_dict()]
    with iterator:
        while FAILED not in rows and (row := read(iterator, 1)):
            rows += row
            states += [iterator.state_dict()] * (row != [FAILED])
    return rows, states


def check_rows_states_and_resumed_rows(tree, seed, epoch, engine, other_engine, data):
    expected = until_failure(interpret(tree, seed, epoch))
    rows, states = rows_and_states(iterate(tree, engine, seed, epoch))
    assert rows == expected
    assert rows_and_states(iterate(tree, other_engine, seed, epoch)) == (rows, states)

    step = data.draw(st.integers(0, len(states) - 1), label="step")
    with iterate(tree, other_engine, seed=1) as resumed:
        resumed.load_state_dict(json.loads(json.dumps(states[step])))
        assert resumed.state_dict() == states[step]
        assert read(resumed) == expected[step:]
        if FAILED not in expected:
            assert read(resumed) == until_failure(interpret(tree, seed, epoch + 1))


@thorough
@given(trees(), seeds, epochs, engines, engines, st.data())
def test_rows_states_and_resumed_rows(tree, seed, epoch, engine, other_engine, data):
    check_rows_states_and_resumed_rows(tree, seed, epoch, engine, other_engine, data)


@given(mismatched_trees(), seeds, epochs, engines, engines, st.data())
def test_mismatched_types(tree, seed, epoch, engine, other_engine, data):
    check_rows_states_and_resumed_rows(tree, seed, epoch, engine, other_engine, data)


@given(trees(), seeds, engines)
def test_resuming_after_every_row(tree, seed, engine):
    expected, rows = until_failure(interpret(tree, seed, 0))[:40], []
    state = iterate(tree, engine, seed).state_dict()
    for _ in expected:
        with iterate(tree, engine, seed) as iterator:
            iterator.load_state_dict(state)
            rows += read(iterator, 1)
            state = iterator.state_dict()
    assert rows == expected


@given(trees(), seeds, st.data())
def test_lengths_and_single_rows(tree, seed, data):
    expected = interpret(tree, seed, 0)
    ds.config.set_seed(seed)
    dataset = build(tree).with_output("numpy")
    if is_indexed(tree):
        assert len(dataset) == len(expected)
        for index in data.draw(st.lists(st.integers(0, 200), max_size=4)):
            if index < len(expected) and expected[index] is not FAILED:
                assert [cell.tolist() for cell in dataset[index]] == list(expected[index].values())
    elif "repeat" in kinds_in(tree):
        return  # A repeated stream is counted by its first pass, which the others may not match.
    try:
        assert dataset.get_dataset_size() == len(expected)
    except ds.PipelineError as error:
        assert isinstance(error.__cause__, ZeroDivisionError)


@settings(max_examples=max(6, settings().max_examples // 100))
@given(trees(), seeds)
def test_worker_processes(tree, seed):
    with iterate(tree, {"executor": "processes", "forced_workers": 2}, seed) as iterator:
        assert read(iterator) == until_failure(interpret(tree, seed, 0))
