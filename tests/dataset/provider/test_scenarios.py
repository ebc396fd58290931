"""The twelve cases by which Paddle defined its providers."""

import random

import numpy as np

from feedline.dataset import provider as dp
from feedline.dataset.provider import DataConfig, DataProvider, provider
from tests.leaks import nothing_left

ROWS = np.arange(200)[:, None]


def started(generator, shuffle=False, input_order=None, **config):
    running = DataProvider.create(DataConfig(["not opened"], generator, **config), input_order)
    if not shuffle:
        running.set_skip_shuffle()
    running.reset()
    return running


def whole_stream(generator, **config):
    batch = started(generator, **config).get_next_batch_internal(65535)
    assert batch.size == 200
    return batch.get_stream(0)


def rest(running, size):
    while batch := running.get_next_batch_internal(size):
        yield batch


@provider([dp.dense_vector(200)])
def dense(settings, filename):
    for i in range(200):
        yield [(j - 100) * (i + 1) / 200 for j in range(200)]


def test_dense_no_seq():
    running, expected = started(dense), (np.arange(200) - 100) * (ROWS + 1) / 200
    for _ in range(2):
        running.reset()
        first, second, end = (running.get_next_batch_internal(100) for _ in range(3))
        assert (first.size, second.size, end.size, bool(end)) == (100, 100, 0, False)
        for batch, rows in [(first, expected[:100]), (second, expected[100:])]:
            (stream,) = batch.streams
            assert stream.value.dtype == np.float32
            assert stream.ids is stream.sequence_start_positions is None
            np.testing.assert_allclose(stream.value, rows, rtol=0, atol=1e-5)


def test_index_no_seq():
    running = started(provider([dp.index_slot(200)])(lambda settings, filename: range(200)))
    for _ in range(2):
        running.reset()
        batch = running.get_next_batch_internal(10000)
        assert (batch.size, batch.get_stream(0).ids.tolist()) == (200, list(range(200)))


def test_init_hook():
    def keep(settings, value, **others):
        settings.value = value

    @provider([dp.dense_vector(20)], init_hook=keep)
    def repeated(settings, filename):
        return [settings.value] * 200

    value = [float(j) for j in range(20)]
    assert whole_stream(repeated, load_data_args={"value": value}).value.tolist() == [value] * 200


def test_sparse_no_value():
    @provider([dp.sparse_binary_vector(30000)])
    def columns(settings, filename):
        return ([(i + 1) * (j + 1) for j in range(10)] for i in range(200))

    matrix = whole_stream(columns).value
    assert (matrix.shape, matrix.data, matrix.row_values(0)) == ((200, 30000), None, None)
    assert np.array_equal([matrix.row_cols(i) for i in range(200)], (ROWS + 1) * np.arange(1, 11))


def test_sparse_value():
    @provider([dp.sparse_vector(30000)])
    def pairs(settings, filename):
        return ([((i + 1) * (j + 1), j / (i + 1)) for j in range(10)] for i in range(200))

    matrix = whole_stream(pairs).value
    values = np.arange(10, dtype=np.float32) / (ROWS + 1).astype(np.float32)
    assert np.array_equal([matrix.row_cols(i) for i in range(200)], (ROWS + 1) * np.arange(1, 11))
    assert np.array_equal([matrix.row_values(i) for i in range(200)], values)


def test_index_seq():
    @provider([dp.integer_value_sequence(200)])
    def prefixes(settings, filename):
        return (range(i + 1) for i in range(200))

    stream = whole_stream(prefixes)
    assert len(stream.ids) == 20100
    assert stream.ids.tolist() == [j for i in range(200) for j in range(i + 1)]
    assert stream.sequence_start_positions.tolist() == [k * (k + 1) // 2 for k in range(201)]
    assert stream.sub_sequence_start_positions is None


def test_index_sub_seq():
    @provider([dp.integer_value_sub_sequence(200)])
    def nested(settings, filename):
        return ((range(j + 1) for j in range(i + 1)) for i in range(200))

    stream = whole_stream(nested)
    lengths = [j + 1 for i in range(200) for j in range(i + 1)]
    assert (len(stream.ids), len(stream.sub_sequence_start_positions)) == (1353400, 20101)
    assert np.array_equal(stream.ids, np.concatenate([np.arange(n) for n in lengths]))
    assert np.array_equal(stream.sub_sequence_start_positions, np.cumsum([0, *lengths]))
    starts = [k * (k + 1) * (k + 2) // 6 for k in range(201)]
    assert stream.sequence_start_positions.tolist() == starts


def test_min_pool_size():
    @provider([dp.index_slot(100)], min_pool_size=1000)
    def ids(settings, filename):
        return (i % 100 for i in range(16384))

    running, left, pools = started(ids, shuffle=True), 16384, []
    running.on_pool_filled = pools.append
    for batch in rest(running, 100):
        assert pools.pop() >= min(left, 1000)
        left -= batch.size
    assert left == 0


def test_can_over_batch_size():
    lengths = random.Random(0).choices(range(100), k=1024)

    @provider(
        [dp.index_slot(100, dp.SequenceType.SEQUENCE)],
        can_over_batch_size=False,
        calc_batch_size=lambda slots: len(slots[0]),
    )
    def sequences(settings, filename):
        return map(range, lengths)

    batches = list(rest(started(sequences, shuffle=True), 100))
    assert all(batch.size == len(batch.get_stream(0).ids) <= 100 for batch in batches)
    found = [n for b in batches for n in np.diff(b.get_stream(0).sequence_start_positions)]
    assert sorted(found) == sorted(lengths)


def test_input_order():
    @provider({"input2": dp.index_slot(10), "input1": dp.index_slot(10)})
    def named(settings, filename):
        return [{"input1": 0, "input2": 1}] * 1000

    batches = rest(started(named, shuffle=True, input_order=["input1", "input2"]), 100)
    found = [[stream.ids.tolist() for stream in batch.streams] for batch in batches]
    assert found == [[[0] * 100, [1] * 100]] * 10


def test_check(recwarn, caplog):
    ids = random.Random(0).choices(range(101), k=10000)
    checked = provider([dp.index_slot(10)], "123", check=True, check_fail_continue=True)
    assert "should_shuffle" in str(recwarn.pop().message)
    caplog.set_level("ERROR", "feedline.dataset.provider")
    batches = rest(started(checked(lambda settings, filename: ids), shuffle=True), 100)
    found = [i for batch in batches for i in batch.get_stream(0).ids]
    assert sorted(found) == sorted(i for i in ids if i < 10)


def test_multi_thread():
    with nothing_left():
        running = started(dense, shuffle=True, async_load_data=True)
        assert running.get_next_batch(100).size == 100
        running.reset()
        running.close()
