import gc
import itertools
import random
import threading
import time
import weakref
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline.dataset import provider as dp
from feedline.dataset.provider import DataConfig, DataProvider, provider
from feedline.schema import SchemaError
from tests.leaks import nothing_left
from tests.processes import eventually

ID = dp.integer_value(1000)
floats, columns = st.floats(-9, 9, width=32), st.integers(0, 2)
STEPS = {
    dp.dense_vector: st.lists(floats, min_size=3, max_size=3),
    dp.integer_value: columns,
    dp.sparse_binary_vector: st.lists(columns, unique=True),
    dp.sparse_float_vector: st.lists(st.tuples(columns, floats), unique_by=lambda pair: pair[0]),
}


def create(generate, types=(ID,), files=("f",), config=None, **options):
    declared = provider(types, **{"should_shuffle": False, **options})
    source = generate if callable(generate) else lambda name: generate
    generator = declared(lambda settings, name: source(name))
    return DataProvider.create(DataConfig(files, generator, **config or {}))


def one_pass(running, size):
    running.reset()
    while batch := running.get_next_batch(size):
        yield batch


def ids(running, size=1000):
    return [i for batch in one_pass(running, size) for i in batch.get_stream(0).ids.tolist()]


def unpacked(stream):
    """A stream's samples, as the plain lists that went in."""
    matrix = stream.value
    if matrix is None or isinstance(matrix, np.ndarray):
        rows = (stream.ids if matrix is None else matrix).tolist()
    else:
        rows = [matrix.row_cols(i).tolist() for i in range(matrix.shape[0])]
        if matrix.data is not None:
            rows = [list(zip(r, matrix.row_values(i), strict=True)) for i, r in enumerate(rows)]
    return rows


def flattened(samples, depth):
    for _ in range(depth):
        samples = [item for sample in samples for item in sample]
    return samples


def starts(groups, depth):
    return [0, *itertools.accumulate(len(flattened([group], depth)) for group in groups)]


@pytest.mark.parametrize("depth", [0, 1, 2])
@pytest.mark.parametrize("kind", STEPS)
@given(data=st.data())
def test_streams_hold_the_samples_that_went_in(kind, depth, data):
    values = STEPS[kind]
    for _ in range(depth + 1):
        values = st.lists(values, max_size=3)
    samples = data.draw(values)
    batches = one_pass(create(samples, [kind(3, depth)], check=True), 2)
    for batch, group in zip(batches, filter(None, [samples[:2], samples[2:]]), strict=True):
        stream = batch.get_stream(0)
        assert unpacked(stream) == flattened(group, depth)
        if depth:
            assert stream.sequence_start_positions.tolist() == starts(group, depth)
        if depth == 2:
            assert stream.sub_sequence_start_positions.tolist() == starts(flattened(group, 1), 1)


@given(
    weights=st.lists(st.integers(0, 9), max_size=25),
    size=st.integers(1, 12),
    pool_size=st.integers(-1, 15),
    min_pool_size=st.integers(-1, 20),
    switches=st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_every_sample_comes_once_within_the_budget(
    weights, size, pool_size, min_pool_size, switches
):
    shuffle, may_overshoot, ahead = switches
    running = create(
        range(len(weights)),
        config={"async_load_data": ahead},
        should_shuffle=shuffle,
        pool_size=pool_size,
        min_pool_size=min_pool_size,
        can_over_batch_size=may_overshoot,
        calc_batch_size=lambda slots: weights[slots[0]],
    )
    batches, seen = list(one_pass(running, size)), []
    for batch in batches:
        seen += (members := batch.get_stream(0).ids.tolist())
        heavy = [weights[i] for i in members if weights[i]]
        assert batch.size == sum(heavy)
        assert heavy or batch is batches[-1]
        if may_overshoot:
            assert sum(heavy[:-1]) < size and (batch.size >= size or batch is batches[-1])
        else:
            assert batch.size <= size or len(heavy) == 1
            if batch.size < size and not shuffle and len(seen) < len(weights):
                assert batch.size + weights[len(seen)] > size
    assert (sorted(seen) if shuffle else seen) == list(range(len(weights)))


def test_the_pool_is_capped():
    read = []
    running = create(lambda name: (read.append(i) or i for i in itertools.count()), pool_size=20)
    running.reset()
    for size, total in [(5, 25), (5, 30), (50, 80)]:
        assert running.get_next_batch(size).size == size
        eventually(lambda total=total: len(read) >= total)
        time.sleep(0.02)
        assert len(read) == total


def test_a_draw_waits_only_for_the_minimum():
    drawn = threading.Event()

    def slow(name):
        yield from range(4)
        yield int(drawn.wait(30))

    batches = one_pass(create(slow, min_pool_size=4), 2)
    assert next(batches).get_stream(0).ids.tolist() == [0, 1]
    drawn.set()
    assert [batch.get_stream(0).ids.tolist() for batch in batches] == [[2, 3], [1]]


@pytest.mark.parametrize(
    ("should_shuffle", "for_test", "shuffled"),
    [(None, False, True), (None, True, False), ("On", True, True), (1, True, True),
     ("T", True, True), ("FALSE", False, False), (0, False, False), ("off", False, False)],
)  # fmt: skip
def test_shuffling_follows_the_option_or_else_training(should_shuffle, for_test, shuffled):
    running = create(range(50), should_shuffle=should_shuffle, config={"for_test": for_test})
    assert (ids(running) != list(range(50))) == shuffled


def test_shuffles_are_uniform_and_follow_the_global_random():
    running = create(range(3), should_shuffle=True)
    random.seed(1)
    orders = [tuple(ids(running)) for _ in range(120)]
    assert len(set(orders)) == 6 and max(map(orders.count, orders)) < 35
    random.seed(1)
    assert [tuple(ids(running)) for _ in range(9)] == orders[:9]


def test_shuffled_files_are_mixed_but_few_are_open():
    opened, most = set(), []

    def read(name):
        opened.add(name)
        most.append(len(opened))
        yield from [int(name)] * 5
        opened.remove(name)

    found = ids(
        create(read, files=[str(n) for n in range(100)], should_shuffle=True, pool_size=1), 1
    )
    assert sorted(found) == sorted([*range(100)] * 5)
    assert len(list(itertools.groupby(found))) > 300 and max(most) <= 16


def test_files_and_provider_may_be_given_by_name(tmp_path, monkeypatch):
    (tmp_path / "listed_provider.py").write_text(
        "from feedline.dataset.provider import *\n"
        "@provider([integer_value(99)], False)\n"
        "def lengths(settings, name): yield len(name)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "train.list").write_bytes("\ufeffa\r\n\r\nb é \r\ncc".encode())
    config = DataConfig(tmp_path / "train.list", "lengths", "listed_provider")
    assert ids(DataProvider.create(config)) == [1, 3, 2]


def test_the_hook_runs_once_and_may_set_types_and_options():
    calls = []

    def hook(settings, **arguments):
        calls.append(arguments)
        settings.input_types, settings.should_shuffle = {"b": ID, "a": ID, "unused": ID}, "off"

    @provider(init_hook=hook)
    def pairs(settings, name):
        return ({"a": i, "b": -i} for i in range(30))

    config = DataConfig(["x"], pairs, load_data_args={"extra": 1})
    running = DataProvider.create(config, ["a", "b"])
    assert ids(running) == ids(running) == list(range(30))
    assert calls == [{"file_list": ["x"], "is_train": True, "input_order": ["a", "b"], "extra": 1}]


def test_only_a_complete_pass_is_cached():
    runs = []
    running = create(
        lambda name: runs.append(name) or range(20),
        pool_size=2,
        cache=dp.CacheType.CACHE_PASS_IN_MEM,
    )
    next(one_pass(running, 1))
    for batch in one_pass(running, 1):
        batch.get_stream(0).ids[:] = 0
    assert ids(running) == ids(running) == list(range(20))
    assert len(runs) == 2


def test_a_generator_may_reuse_its_buffers():
    def reusing(name):
        vector, sequence = np.zeros(1, np.float32), np.zeros(1, np.int64)
        for vector[0] in range(3):
            sequence[:] = vector
            yield vector, sequence

    (batch,) = one_pass(create(reusing, [dp.dense_vector(1), dp.integer_value_sequence(3)]), 9)
    assert [unpacked(stream) for stream in batch.streams] == [[[0], [1], [2]], [0, 1, 2]]


def test_a_batch_prepared_ahead_follows_a_change_of_size():
    running, draws = create(range(10), config={"async_load_data": True}), []
    running.on_pool_filled = draws.append
    running.reset()
    found = [running.get_next_batch(2)]
    eventually(lambda: draws == [10, 8])
    found += [
        running.get_next_batch(3),
        running.get_next_batch_internal(3),
        running.get_next_batch(9),
    ]
    assert [unpacked(b.get_stream(0)) for b in found] == [[0, 1], [2, 3, 4], [5, 6, 7], [8, 9]]


BAD = [
    (dp.dense_vector(2), np.ones(2), [1.0], r"shape \[2\], found .* \[1\]", False),
    (dp.dense_vector(1), [1], ["a"], "float32, found string", False),
    (dp.integer_value(5), np.int8(4), None, "None", False),
    (dp.integer_value(5), 4, 1.5, "found (1.5|float64)", False),
    (dp.integer_value(5), 4, 5, "0 to 4, found 5", True),
    (dp.integer_value_sequence(5), np.arange(5), [0, -1], "0 to 4, found -1", True),
    (dp.integer_value_sub_sequence(5), [[1]], [1], "expected a list", False),
    (dp.sparse_binary_vector(5), np.array([4, 0]), [1, 1], "twice", True),
    (dp.sparse_binary_vector(5), {1}, [5], "0 to 4, found 5", False),
    (dp.sparse_vector(5), [(np.int32(1), np.float32(2))], [1, 2], "pairs", False),
]


@pytest.mark.parametrize(("slot", "good", "bad", "words", "passes_unchecked"), BAD)
def test_bad_samples_are_named_or_dropped(slot, good, bad, words, passes_unchecked, caplog):
    def sizes(**options):
        return [batch.size for batch in one_pass(create([good, bad, good], [slot], **options), 9)]

    place = f"file 'f', record 1, column 'slot_0': .*{words}"
    with pytest.raises(AssertionError, match=place):
        sizes(check=True)
    assert sizes(check=True, check_fail_continue=True) == [2]
    assert caplog.text.count("record 1") == 2
    if passes_unchecked:
        assert sizes() == [3]
    else:
        with pytest.raises(SchemaError, match=place):
            sizes()


@pytest.mark.parametrize(
    ("sample", "options", "words"),
    [
        ([1, 2, 3], {}, "expected 2 slots, found 3"),
        ({"a": 1}, {}, "must be a dict too"),
        ([1, 2], {"calc_batch_size": lambda slots: -1}, "calc_batch_size"),
    ],
)
def test_malformed_samples_are_named(sample, options, words):
    with pytest.raises(SchemaError, match=f"record 0: .*{words}"):
        ids(create([sample], [ID, ID], **options))


@pytest.mark.parametrize("ahead", [False, True])
def test_an_error_follows_full_batches_and_is_never_the_end(ahead):
    def failing(name):
        yield from range(5)
        raise OSError("disk")

    running, seen = create(failing, min_pool_size=0, config={"async_load_data": ahead}), []
    with pytest.raises(OSError, match="disk"):
        seen.extend(one_pass(running, 2))
    assert len(seen) == 2
    with pytest.raises(OSError, match="disk"):
        running.get_next_batch(2)


def test_threads_end_with_a_block_or_with_the_object():
    options = {"pool_size": 4, "config": {"async_load_data": True}}
    with nothing_left():
        with create(lambda name: itertools.count(), **options) as running:
            next(one_pass(running, 2))
        next(one_pass(create(lambda name: itertools.count(), **options), 2))
    with pytest.raises(RuntimeError, match=r"reset\(\)"):
        running.get_next_batch(1)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: dp.dense_vector(0), ValueError, "dim"),
        (lambda: dp.dense_vector(1, 3), ValueError, "seq_type"),
        (lambda: provider(lambda settings, name: []), TypeError, "input_types"),
        (lambda: create([], None), TypeError, "input_types"),
        (lambda: create([], cache=2), ValueError, "cache"),
        (lambda: create([], files="absent.list"), ValueError, "absent.list"),
        (lambda: create([], config={"type": "proto"}), ValueError, "type"),
        (lambda: create([]).get_next_batch(0), ValueError, "size"),
        (lambda: DataProvider(DataConfig([], print)), TypeError, "load_data_object"),
        (lambda: DataProvider(DataConfig([], "name")), ValueError, "load_data_module"),
        (lambda: DataProvider(DataConfig([], provider({"a": ID})(zip)), ["b"]), ValueError, "'b'"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("ahead", [False, True])
@pytest.mark.parametrize("last", [7, "no id"])
def test_a_provider_is_freed_after_its_generator_has_ended_or_failed(ahead, last):
    def draw_and_drop():
        running = create([1, 2, 3, last], pool_size=2, config={"async_load_data": ahead})
        with suppress(SchemaError):
            list(one_pass(running, 1))
        return weakref.ref(running)

    with nothing_left():
        dropped = draw_and_drop()
        gc.collect()
        assert dropped() is None
