"""What `adapt=True` does with each kind of change, and what it refuses."""

import json
import os
from collections import defaultdict
from itertools import chain, islice

import numpy as np
import pytest

import feedline.dataset as ds
from tests.rows import both_paths, indexed, streamed, values


@pytest.fixture(autouse=True)
def _seeded():
    ds.config.set_seed(3)


def start(data):
    return data.create_tuple_iterator(output_numpy=True)


def run(data, steps, state=None):
    """Some rows, the state after them, and the changes that were accepted."""
    rows = start(data)
    changes = state and rows.load_state_dict(json.loads(json.dumps(state)), adapt=True)
    return values(islice(rows, steps)), rows.state_dict(), changes


def corpus(first, numbers=indexed):
    return numbers(300).map(lambda x: x + first)


def mixed(numbers=indexed, **weights):
    firsts = {"a": 0, "b": 1000, "c": 2000}
    return ds.mix({name: corpus(firsts[name], numbers) for name in weights}, weights, stop="last")


def test_an_unchanged_pipeline_goes_on_exactly_and_keeps_its_version():
    data = streamed(99).filter(lambda x: x % 3).shuffle(10).batch(2)
    _, state, _ = run(data, 7)
    rest, later, changes = run(data, 5, state)
    assert (rest, changes, later["version"]) == (run(data, 12)[0][7:], [], 1)


@both_paths
def test_waiting_rows_come_first_and_then_the_new_weights_hold(numbers):
    unbroken = run(mixed(numbers, a=1, b=1).shuffle(50), 50)[0]
    _, state, _ = run(mixed(numbers, a=1, b=1).shuffle(50), 20)
    rest, _, changes = run(mixed(numbers, a=0, b=1).shuffle(50), 130, state)
    assert sorted(rest[:30]) == sorted(unbroken[20:]) and min(rest[30:]) >= 1000
    assert changes == ["The weights of mix went from {'a': 1.0, 'b': 1.0} to {'a': 0.0, 'b': 1.0}."]


def test_the_weights_of_a_list_can_change_too():
    def data(weights):
        return ds.mix([corpus(0), corpus(1000)], weights, stop="last").shuffle(16)

    head, state, _ = run(data([1, 1]), 21)
    assert sorted(head + run(data([1, 9]), 999, state)[0]) == sorted(values(data([1, 1])))


def test_a_removed_dataset_keeps_its_place_until_it_returns():
    first, state, _ = run(mixed(a=1, b=1).shuffle(50), 20)
    second, state, changes = run(mixed(b=1, c=1).shuffle(50), 70, state)
    assert {"The dataset 'a' was removed from mix.", "The dataset 'c' was added to mix."} == {
        *changes
    }
    assert min(second) >= 1000
    plain = start(mixed(b=1, c=1).shuffle(50))
    plain.load_state_dict(state)
    third = values(islice(plain, 33))
    rest = run(mixed(a=1, b=1, c=1).shuffle(50), 999, plain.state_dict())[0]
    assert sorted(first + second + third + rest) == sorted(values(mixed(a=1, b=1, c=1)))


@pytest.mark.parametrize("world_size", [1, 3])
@both_paths
def test_another_batch_size_cuts_the_same_rows_anew(numbers, world_size):
    rows = numbers(20).shuffle(8).repeat(3)
    head, state, _ = run(rows.batch(4), 5)
    jobs = [run(rows.batch(6).distribute(world_size, n), 4, state) for n in range(world_size)]
    tail = [x for step in zip(*(job[0] for job in jobs), strict=True) for own in step for x in own]
    assert [*np.ravel(head), *tail] == run(rows, 44)[0]
    assert all(job[1] == jobs[0][1] for job in jobs) and jobs[0][1]["version"] == 2


@pytest.mark.parametrize("has_map", [True, False])
def test_another_pack_length_cuts_the_same_tokens_anew(has_map):
    documents = [np.arange(10 * n, 10 * n + n % 7) for n in range(60)]
    rows = ds.GeneratorDataset(documents, "x", shuffle=False, python_multiprocessing=False)
    rows = rows.map(np.copy) if has_map else rows
    head, state, _ = run(rows.pack(5, "concat").project("x"), 7)
    tail = run(rows.pack(8, "concat").project("x"), 9, state)[0]
    assert [*np.ravel(head), *np.ravel(tail)] == np.concatenate(documents)[:107].tolist()

    head, state, _ = run(rows.pack(6, open_packs=5, pad_value=-1).project("x"), 7)
    tail = run(rows.pack(9, open_packs=5, pad_value=-1).project("x"), 99, state)[0]
    tokens = np.concatenate(head + tail)
    assert sorted(tokens[tokens >= 0]) == np.concatenate(documents).tolist()


@both_paths
def test_a_filter_applies_from_here_on(numbers):
    def data(filters):
        rows = numbers(10).filter(lambda x: x % 2) if filters else numbers(10)
        return (rows.repeat(2) + numbers(3)).take(99)

    head, state, _ = run(data(False), 14)
    middle, state, changes = run(data(True), 2, state)
    assert changes[0].startswith("A filter was added after")
    assert head[10:] + middle + run(data(False), 99, state)[0] == [0, 1, 2, 3, 5, 7, 8, 9, 0, 1, 2]


@both_paths
def test_a_filter_can_be_added_below_an_open_window(numbers):
    head, state, _ = run(numbers(45).shuffle(20), 27)
    tail = run(numbers(45).filter(lambda x: x % 2).shuffle(20), 99, state)[0]
    assert sorted(tail) == [x for x in range(1, 45, 2) if x not in head]


def test_buckets_keep_their_waiting_rows():
    def data(**weights):
        rows = mixed(**weights).map(lambda x: np.full(1 + x % 5, x))
        return rows.bucket_batch_by_length(["x"], [2, 4], [7, 3, 2])

    head, state, _ = run(data(a=1, b=1), 11)
    rows = [row[0] for batch in head + run(data(a=5, b=1), 999, state)[0] for row in batch]
    assert sorted(rows) == sorted(values(mixed(a=1, b=1)))


def test_a_skip_at_the_end_passes_over_the_next_steps():
    batches = indexed(40).batch(2)
    _, state, _ = run(batches.take(9), 3)
    rest, state, changes = run(batches.skip(2).take(9), 2, state)
    assert (rest, changes) == ([[10, 11], [12, 13]], ["A skip of 2 was added at the end."])
    assert run(batches.skip(2).skip(2).take(9), 99, state)[0] == [
        [18, 19],
        [20, 21],
        [22, 23],
        [24, 25],
    ]


@pytest.mark.parametrize("added", [["e", "f"], ["a"], ["a", "c", "e"]])
@pytest.mark.parametrize("shuffles", [False, True])
def test_added_files_are_read_before_any_old_row_comes_again(tmp_path, added, shuffles):
    def write(names):
        for name in names:
            (tmp_path / name).write_text("".join(f"{name}{n}\n" for n in range(5)))
            os.utime(tmp_path / name, (0, 0))
        rows = ds.TextFileDataset(str(tmp_path / "*"), shuffle=False)
        return (rows.shuffle() if shuffles else rows).repeat(), values(rows)

    head, state, _ = run(write("bd")[0], 13)
    data, everything = write(added)
    tail, _, changes = run(data, 2 * len(everything) - 3, state)
    assert changes[0].endswith("added to TextFileDataset.")
    assert sorted((head + tail)[10:][: len(everything)]) == everything
    assert sorted(tail[-len(everything) :]) == everything


def test_files_added_under_lanes_need_the_states_of_all_ranks(tmp_path):
    def batches(count):
        for number in range(count):
            (tmp_path / str(number)).write_text(f"{number}\n" * 9)
        return ds.TextFileDataset(str(tmp_path / "*")).repeat().batch(2)

    states = [run(batches(2).distribute(2, rank, lanes=2), 3)[1] for rank in range(2)]
    with pytest.raises(ValueError, match=r"merge_states\(\) first"):
        run(batches(3).distribute(2, 0, lanes=2), 1, states[0])
    assert run(batches(3).distribute(2, 0, lanes=2), 1, ds.merge_states(states))[2]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            lambda: indexed(20).shuffle(4),
            lambda: indexed(20).shuffle(5),
            r"shuffle\(buffer_size=4\) where",
        ),
        (lambda: indexed(20), lambda: indexed(21), "20 rows, where this reads 21 rows"),
        (lambda: indexed(20).repeat(2), lambda: indexed(20), r"it has repeat\(count=2\)"),
        (
            lambda: indexed(20).batch(2),
            lambda: indexed(20).skip(1).batch(2),
            r"where this has skip",
        ),
        (
            lambda: ds.mix([indexed(9)] * 2),
            lambda: ds.mix([indexed(9)] * 3),
            "a mix that takes a dict",
        ),
        (
            lambda: indexed(20).shard(2, 0),
            lambda: indexed(20).filter(bool).shard(2, 0),
            "input of shard",
        ),
    ],
)
def test_any_other_change_is_refused_and_named(old, new, words):
    state = run(old(), 3)[1]
    with pytest.raises(ValueError, match=words):
        run(new(), 1, state)


def test_batches_in_an_open_window_can_change_only_at_its_end():
    def data(size):
        return indexed(40).batch(size).shuffle(4)

    with pytest.raises(ValueError, match="saved when no rows were waiting"):
        run(data(3), 1, run(data(2), 3)[1])
    head, state, _ = run(data(2), 4)
    assert sorted(np.concatenate(head + run(data(3), 99, state)[0])) == list(range(40))


def test_packs_in_an_open_window_are_packed_again_unless_a_step_has_gone():
    def data(**weights):
        rows = mixed(**weights).map(lambda x: np.arange(3 * x, 3 * x + 3))
        return rows.pack(4, "concat", pad_value=-1).project("x").shuffle(10)

    def tokens(rows):
        return sorted(x for row in rows for x in row if x >= 0)

    head, state, _ = run(data(a=1, b=1), 14)
    assert tokens(head + run(data(a=9, b=1), 999, state)[0]) == tokens(values(data(a=1, b=1)))
    with pytest.raises(ValueError, match=r"'a' was removed.*when that window had just ended"):
        run(data(b=1), 1, state)
    assert run(data(b=1), 1, run(data(a=1, b=1), 20)[1])[2]


def test_a_state_without_ids_is_adapted_after_a_step():
    def data(weights):
        rows = ds.mix([corpus(0), corpus(1000)], weights).map(lambda x: np.full(1 + x % 5, x))
        return rows.bucket_batch_by_length(["x"], [3], [7, 2])

    state = run(data([1, 1]), 2)[1]
    del state["cursor"]["delivered"], state["cursor"]["waiting"]
    with pytest.raises(ValueError, match="Resume it unchanged, and adapt a later state"):
        run(data([1, 2]), 1, state)
    assert run(data([1, 2]), 1, run(data([1, 1]), 1, state)[1])[2]


def test_a_plain_load_points_to_adapt():
    state, rows = run(indexed(9).batch(2), 1)[1], start(indexed(9).batch(3))
    with pytest.raises(ValueError, match="adapt=True"):
        rows.load_state_dict(state)
    rows.load_state_dict(state, adapt=True)
    assert values(rows) == [[2, 3, 4], [5, 6, 7], [8]] and rows.state_dict()["version"] == 1


def test_a_schedule_is_shown_with_its_names():
    def data(weights):
        return ds.mix({"a": corpus(0)}, weights)

    state = run(data({"a": 1}), 3)[1]
    [change] = run(data([(0, {"a": 1}), (9, {"a": 2})]), 1, state)[2]
    assert change.endswith("from {'a': 1.0} to [(0, {'a': 1.0}), (9, {'a': 2.0})].")


def test_a_rank_reads_only_its_own_lanes_windows_again():
    seen = set()

    def tokens(x):
        seen.add(int(x))
        return np.full(2, x)

    def data(weights, world_size, rank):
        rows = ds.mix({"a": corpus(0).repeat(), "b": corpus(1000).repeat()}, weights).map(tokens)
        packs = rows.pack(2, "concat").project("x").shuffle(4)
        return packs.batch(2).distribute(world_size, rank, lanes=2)

    batches, state, _ = run(data({"a": 1, "b": 1}, 1, 0), 2)
    changed = [run(data({"a": 1, "b": 2}, 2, rank), 0, state)[1] for rank in range(2)]
    assert ds.merge_states(changed) == run(data({"a": 1, "b": 2}, 1, 0), 0, state)[1]
    seen.clear()
    run(data({"a": 1, "b": 2}, 2, 1), 0, state)
    assert batches[0][1][0] in seen and batches[0][0][0] not in seen


@pytest.mark.parametrize("is_renamed", [False, True])
def test_added_files_among_many_of_one_size_must_be_the_newest_or_sort_last(
    tmp_path, monkeypatch, is_renamed
):
    def with_files(numbers):
        for number in numbers:
            (tmp_path / str(number)).write_text(f"{number}\n")
            os.utime(tmp_path / str(number), (number, number))
        return ds.TextFileDataset(str(tmp_path / "*"))

    monkeypatch.setattr("feedline.engine.adapting.added_files._MOST_FILES_HASHED", 999)
    state = run(with_files(range(10, 90, 2)), 3)[1]
    with pytest.raises(ValueError, match="give them names that sort last"):
        run(with_files([21, 41]), 1, state)
    for path in (tmp_path / "21", tmp_path / "41"):
        path.rename(tmp_path / f"new-{path.name}") if is_renamed else os.utime(path)
    assert run(with_files([]), 1, state)[2] == ["2 files were added to TextFileDataset."]


@pytest.mark.parametrize("steps", [4, 5, 9])
def test_lanes_in_different_passes_read_added_files_once_before_they_are_dealt_anew(
    tmp_path, steps
):
    def batches(sizes):
        for number, size in enumerate(sizes):
            (tmp_path / str(number)).write_text("".join(f"{number}-{n}\n" for n in range(size)))
        rows = ds.TextFileDataset(str(tmp_path / "*"))
        return rows.repeat().batch(3).distribute(1, 0, lanes=3), sorted(values(rows))

    def read(data, count, state=None):
        for _ in range(count):
            [batch], state, _ = run(data, 1, state)
            for line, cursor in zip(batch, state["cursor"]["input"]["lanes"].values(), strict=True):
                passes[cursor["pass"]].append(line)
        return state

    passes, (data, old) = defaultdict(list), batches([5, 4, 4])
    state = read(data, steps)
    stop = len(passes)
    data, everything = batches([5, 4, 4, 3, 2])
    read(data, 18, state)
    assert all(len(lines) == len(set(lines)) for lines in passes.values())
    assert sorted(chain(*map(passes.get, range(stop)))) == sorted(everything + old * (stop - 1))
    assert sorted(passes[stop]) == everything


@pytest.mark.parametrize("steps", range(1, 9))
def test_lanes_that_have_left_a_source_lose_and_repeat_nothing_when_it_grows(tmp_path, steps):
    def batches(sizes):
        for number, size in enumerate(sizes):
            (tmp_path / f"a{number}").write_text("".join(f"{number}-{n}\n" for n in range(size)))
        (tmp_path / "b").write_text("".join(f"b-{n}\n" for n in range(6)))
        rows = ds.TextFileDataset(str(tmp_path / "a*")) + ds.TextFileDataset(str(tmp_path / "b"))
        return rows.repeat().batch(3).distribute(1, 0, lanes=3), set(values(rows))

    def read(data, count, state=None):
        for _ in range(count):
            [batch], state, _ = run(data, 1, state)
            for line, cursor in zip(batch, state["cursor"]["input"]["lanes"].values(), strict=True):
                passes[cursor["pass"]].append(line)
        return state

    passes, (data, old) = defaultdict(list), batches([6, 3, 2])
    state = read(data, steps)
    stop = len(passes)
    data, everything = batches([6, 3, 2, 3, 2])
    read(data, 30, state)
    assert all(len(lines) == len(set(lines)) for lines in passes.values())
    assert all(set(passes[number]) >= old for number in range(stop))
    assert set(passes[stop]) == everything
