"""Readers, providers and datasets, each as the other's input."""

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.dataset import provider as dp
from feedline.dataset import reader as rd
from tests.leaks import nothing_left
from tests.rows import indexed, until_error, values

DECORATORS = [
    lambda reader: reader,
    lambda reader: rd.buffered(reader, 2),
    lambda reader: rd.xmap_readers(lambda sample: sample, reader, 2, 2, order=True),
    lambda reader: rd.multiprocess_reader([reader]),
    lambda reader: rd.compose(rd.chain(rd.firstn(reader, -1))),
]


def pairs():
    for n in range(5):
        yield [n, n], n


def endless():
    while True:
        yield 1, 2


@pytest.mark.parametrize("decorate", DECORATORS)
def test_a_reader_is_a_source_in_every_epoch_and_resumes(decorate):
    data = ds.GeneratorDataset(decorate(pairs), ["x", "y"])
    assert values(data()) == values(data()) == list(pairs())
    with data() as first, data() as second:
        next(first)
        second.load_state_dict(first.state_dict())
        assert values(second) == list(pairs())[1:]


@pytest.mark.parametrize("decorate", DECORATORS)
def test_a_readers_workers_end_with_the_datasets_iterator(decorate):
    with nothing_left():
        rows = ds.GeneratorDataset(decorate(endless), ["x", "y"])()
        next(rows)
        rows.release()


@pytest.mark.parametrize("decorate", DECORATORS)
def test_a_dataset_is_a_reader(decorate):
    data = ds.GeneratorDataset(pairs, ["x", "y"]).batch(2)
    with nothing_left():
        samples = list(decorate(data)())
    assert {type(cell) for sample in samples for cell in sample} == {np.ndarray}
    assert [y.tolist() for _, y in samples] == [[0, 1], [2, 3], [4]]


@pytest.mark.parametrize("decorate", DECORATORS)
def test_each_pass_of_a_dataset_is_its_next_epoch(decorate):
    ds.config.set_seed(1)
    reader, twin = decorate(indexed(30).shuffle()), indexed(30).shuffle()
    passes = [values(reader()) for _ in range(3)]
    assert passes == [values(twin()) for _ in range(3)]
    assert passes[0] != passes[1] != passes[2]


@pytest.mark.parametrize("decorate", DECORATORS)
def test_a_datasets_error_passes_through_a_decorator(decorate):
    delivered, error = until_error(decorate(indexed(4).map(lambda x: 1 // (2 - int(x))))())
    assert (delivered, error.record) == ([0, 1], 2)


def test_a_dataset_feeds_a_feeder():
    feeds = [rd.data("x", [None, 2]), rd.data("y", [None, 1], "int32")]
    data, feeder = ds.GeneratorDataset(pairs, ["x", "y"]), rd.PyReader(feeds, 2)
    feeder.decorate_sample_generator(data, 2)
    from_samples = [batch["y"].tolist() for (batch,) in feeder]
    feeder.decorate_batch_generator(data.batch(2, True))
    assert from_samples == [batch["y"].tolist() for (batch,) in feeder] == [[[0], [1]], [[2], [3]]]


def test_a_datasets_ragged_batches_feed_sequences():
    column = ds.Ragged.from_rows([[1], [], [2, 3]])
    feeder = rd.PyReader([rd.data("x", [None], "int64", lod_level=1)], 2, return_list=True)
    feeder.decorate_batch_generator(ds.NumpySlicesDataset(column, shuffle=False).batch(3))
    assert list(feeder) == [[[column]]]


def provided(generate, files=("a",), **options):
    config = dp.DataConfig(list(files), dp.provider(**options)(generate), for_test=True)
    return dp.DataProvider.create(config)


@pytest.mark.parametrize("depth", [0, 1, 2])
@pytest.mark.parametrize(
    ("slot", "step", "kind", "shape", "dense"),
    [
        (dp.dense_vector, [1, 2, 3], "float32", (3,), [1, 2, 3]),
        (dp.integer_value, 2, "int64", (), 2),
        (dp.sparse_binary_vector, [2], "float32", (3,), [0, 0, 1]),
        (dp.sparse_float_vector, [(1, 0.5)], "float32", (3,), [0, 0.5, 0]),
    ],
)
def test_a_provider_gives_a_dataset_with_its_schema(slot, step, kind, shape, dense, depth):
    def samples(step):
        return [[step] * 2, [[step], [], [step] * 2], [[[step], []], [], [[step] * 2]]][depth]

    source = provided(lambda settings, name: samples(step), input_types=[slot(3, depth)])
    data, expected = source.to_dataset(), ds.Schema()
    sparse = "sparse" in slot.__name__
    expected.add_column("slot_0", kind, shape, ragged_rank=depth, sparse=sparse)
    assert data.schema.to_json() == expected.to_json()
    ((batch,),) = data.batch(3)()
    assert (batch.to_dense() if isinstance(batch, ds.Sparse) else batch).tolist() == samples(dense)


@pytest.mark.parametrize("overshoot", [False, True])
def test_batch_by_weight_makes_a_providers_batches(overshoot):
    source = provided(
        lambda settings, name: (range(n * 7 % 11) for n in range(40)),
        files="ab",
        input_types=[dp.integer_value_sequence(11)],
        calc_batch_size=lambda slots: len(slots[0]),
        can_over_batch_size=overshoot,
    )
    with source:
        source.reset()
        for (words,) in source.to_dataset().batch_by_weight(9, can_over_batch_size=overshoot)():
            stream = source.get_next_batch(9).get_stream(0)
            assert words == ds.Ragged(stream.ids, stream.sequence_start_positions)
        assert not source.get_next_batch(9)


def test_a_providers_checks_hold_in_its_dataset():
    options = {"input_types": {"id": dp.integer_value(5)}, "check": True}
    lenient = provided(lambda settings, name: [1, 7, 2], check_fail_continue=True, **options)
    assert values(lenient.to_dataset()()) == [1, 2]
    strict = provided(lambda settings, name: [1, 7, 2], **options)
    delivered, error = until_error(strict.to_dataset()())
    assert delivered == [1]
    assert "file 'a', record 1, column 'id'" in str(error)
