"""`distribute` is held to one rule: the ranks' slices, end to end, are the global batch."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline.dataset as ds

BATCH = 12


def numbers(count, first=0, shuffle=True):
    return ds.NumpySlicesDataset({"x": np.arange(first, first + count)}, shuffle=shuffle)


def stream(count, first=0):
    return ds.GeneratorDataset(lambda: iter(range(first, first + count)), ["x"])


def jitter(x):
    return x + 1000 * ds.rng().integers(1, 1000)


def tokens(x):
    return np.full(1 + x % 7, x)


def odd_or_lucky(x):
    return x % 2 == 1 or ds.rng().random() < 0.5


def mixed(stop="first"):
    return ds.mix([numbers(70), stream(50, first=100)], [2, 1], stop=stop)


def indexed_mix(stop):
    return ds.mix([numbers(40).map(jitter), numbers(7, first=100).repeat(3)], [2, 1], stop=stop)


PIPELINES = {
    "indexed": lambda: numbers(53).map(jitter).batch(BATCH),
    "generator": lambda: stream(53).shuffle(7).map(jitter).batch(BATCH),
    "filter": lambda: numbers(70).filter(odd_or_lucky).map(jitter).batch(BATCH),
    "mix": lambda: mixed().map(jitter).batch(BATCH),
    "pack": lambda: numbers(130).map(jitter).map(tokens).pack(10).batch(BATCH),
    "mix, filter, pack": lambda: mixed().filter(odd_or_lucky).map(tokens).pack(8).batch(BATCH),
    "ragged": lambda: numbers(41).map(tokens).batch(BATCH, ragged=["x"]),
    "padded": lambda: numbers(41).map(tokens).padded_batch(BATCH, pad_info={}),
    "fixed padding": lambda: numbers(41).map(tokens).batch(BATCH, pad_info={"x": ([5], -1)}),
    "padded stream": lambda: stream(41).map(tokens).batch(BATCH, pad_info={"x": ([5], -1)}),
    "map of batches": lambda: numbers(41).batch(BATCH).map(lambda x: jitter(x) - x.min()),
    "repeat of batches": lambda: numbers(29).map(jitter).batch(BATCH).repeat(2),
    "shuffle of batches": lambda: numbers(53).batch(BATCH).shuffle(3).prefetch(2),
    "concat of batches": lambda: numbers(17).batch(BATCH) + stream(29, first=50).batch(BATCH),
    "mix to the last": lambda: mixed("last").batch(BATCH),
    "indexed mix": lambda: indexed_mix("first").map(jitter).rename("x", "y").batch(BATCH),
    "indexed mix to the last": lambda: indexed_mix("last").batch(BATCH),
    "mix of batches": lambda: ds.mix(
        [numbers(29).batch(BATCH), stream(29).batch(BATCH)], stop="last"
    ),
    "zip": lambda: numbers(29).zip(stream(40).rename("x", "y")).batch(BATCH),
    "split": lambda: numbers(60).split([0.5, 0.5])[1].map(jitter).batch(BATCH),
    "concatenating pack": lambda: numbers(99).map(tokens).pack(9, "concat").batch(BATCH),
    "buckets": lambda: numbers(41).map(tokens).bucket_batch_by_length(["x"], [4], [24, BATCH]),
    "by weight": lambda: numbers(41).map(tokens).batch_by_weight(40),
    "per batch map": lambda: numbers(29).batch(BATCH, per_batch_map=lambda x, info: (x[::-1],)),
    "workers": lambda: numbers(53).map(jitter, num_parallel_workers=3).batch(BATCH),
}
every_pipeline = pytest.mark.parametrize("build", PIPELINES.values(), ids=PIPELINES)


@pytest.fixture(autouse=True)
def _outside_torchrun(monkeypatch):
    for name in ("WORLD_SIZE", "RANK"):
        monkeypatch.delenv(name, raising=False)


def start(data):
    return data.create_dict_iterator(output_numpy=True)


def lists(batch):
    return {name: cell.tolist() for name, cell in batch.items()}


def ranks_of(data, world_size):
    return [start(data.distribute(world_size, r, mask_column="real")) for r in range(world_size)]


def step(ranks):
    """The next global batch without its filler, or None once all ranks have ended together."""
    slices = [next(rank, None) for rank in ranks]
    if any(part is None for part in slices):
        assert slices == [None] * len(ranks)
        return None
    assert len({len(cell) for part in slices for cell in part.values()}) == 1
    slices = [lists(part) for part in slices]
    whole = {name: [row for part in slices for row in part[name]] for name in slices[0]}
    mask = whole.pop("real")
    size = sum(mask)
    assert mask == [True] * size + [False] * (-size % len(ranks))
    for rows in whole.values():
        assert all(filler in rows[:size] for filler in rows[size:])
    return {name: rows[:size] for name, rows in whole.items()}


def epoch_of(ranks):
    return list(iter(lambda: step(ranks), None))


@every_pipeline
@pytest.mark.parametrize("world_size", [1, 3, 4])
def test_slices_join_into_the_batches_of_one_process(build, world_size):
    ds.config.set_seed(3)
    alone, ranks = start(build()), ranks_of(build(), world_size)
    for _ in range(2):
        expected = [lists(batch) for batch in alone]
        assert len(expected) > 1
        assert epoch_of(ranks) == expected


@every_pipeline
def test_all_ranks_have_one_state_that_resumes_on_any_world_size(build):
    ds.config.set_seed(3)
    data = build()
    alone = start(data)
    expected = [*map(lists, alone), None, *map(lists, alone), None]
    state = None
    for number, batch in enumerate(expected):
        ranks = ranks_of(data, (4, 3, 2, 1)[number % 4])
        for rank in ranks if state else ():
            rank.load_state_dict(json.loads(state))
        assert step(ranks) == batch
        (state,) = {json.dumps(rank.state_dict(), sort_keys=True) for rank in ranks}
        ds.config.set_seed(number)  # From here on, the seed must come from the state.


@every_pipeline
def test_states_pass_between_distributed_and_plain_runs(build):
    ds.config.set_seed(3)
    alone, ranks = start(build()), ranks_of(build(), 2)
    assert lists(next(alone)) == step(ranks)
    assert alone.state_dict() == ranks[1].state_dict()


@given(
    rows=st.integers(1, 40),
    world_size=st.integers(1, 9),
    share=st.integers(1, 4),
    streamed=st.booleans(),
    drop=st.booleans(),
)
def test_each_row_comes_once_whatever_the_sizes(rows, world_size, share, streamed, drop):
    size = world_size * share
    data = (stream(rows) if streamed else numbers(rows, shuffle=False)).batch(size, drop)
    seen = [x for batch in epoch_of(ranks_of(data, world_size)) for x in batch["x"]]
    assert seen == list(range(rows // size * size if drop else rows))


def test_masked_mean_is_exact():
    slices = [part for rank in ranks_of(numbers(10).batch(4), 4) for part in rank]
    assert sum(len(part["x"]) for part in slices) == 12
    assert np.concatenate([part["x"][part["real"]] for part in slices]).mean() == 4.5


def test_more_ranks_than_rows():
    assert epoch_of(ranks_of(numbers(3, shuffle=False).batch(8), 8)) == [{"x": [0, 1, 2]}]


def test_a_filter_that_keeps_nothing_ends_every_rank():
    assert epoch_of(ranks_of(numbers(9).filter(lambda x: False).batch(4), 4)) == []


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_uneven_files(tmp_path, compression):
    schema = ds.Schema()
    schema.add_column("x", "int64", [])
    for number, rows in enumerate([range(1), range(0), range(1, 38), range(38, 41)]):
        with ds.TFRecordWriter(tmp_path / f"{number}.rec", schema, compression=compression) as file:
            for x in rows:
                file.write({"x": x})
    data = ds.TFRecordDataset(str(tmp_path / "*.rec"), schema).filter(lambda x: x != 7).batch(BATCH)
    seen = [x for batch in epoch_of(ranks_of(data, 6)) for x in batch["x"]]
    assert sorted(seen) == [x for x in range(41) if x != 7]


def test_batches_of_varying_size_are_each_filled():
    ds.config.set_seed(1)
    data = numbers(30).batch(lambda info: 1 + info.get_batch_num())
    assert epoch_of(ranks_of(data, 4)) == [lists(batch) for batch in start(data)]


def test_text_sparse_and_dict_cells_are_sliced():
    def rows():
        for i in range(6):
            yield "w" * i, ds.Sparse([1.0], [i], [6]), {"i": i}

    data = ds.GeneratorDataset(rows, ["text", "sparse", "dict"]).batch(6)
    for batches in (data, data.map(lambda text: text, "text")):
        text, sparse, nested = next(start(batches.distribute(3, 1))).values()
        assert text.tolist() == ["ww", "www"]
        assert sparse.to_dense().argmax(axis=1).tolist() == nested["i"].tolist() == [2, 3]


def test_unseeded_ranks_agree_on_the_order():
    seen = [x for batch in epoch_of(ranks_of(numbers(48).batch(BATCH), 4)) for x in batch["x"]]
    assert seen != sorted(seen) == list(range(48))


def test_length_is_the_number_of_global_batches():
    assert {len(numbers(25).batch(BATCH).distribute(4, rank)) for rank in range(4)} == {3}


def explained(data, capsys):
    data.explain()
    return capsys.readouterr().out


class Logged:
    """A source, and a map, that note the rows that they are asked for."""

    def __init__(self):
        self.rows = []

    def __len__(self):
        return 48

    def __getitem__(self, row):
        self.rows.append(int(row))
        return row

    __call__ = __getitem__


@pytest.mark.parametrize(
    "tail",
    [
        lambda data: data,
        lambda data: data.prefetch(2),
        lambda data: data.repeat(2).take(4),
        lambda data: data.rename("x", "y").project(["y"]),
    ],
)
def test_on_indexed_input_a_rank_reads_and_maps_only_its_own_rows(tail, capsys):
    source, transform = Logged(), Logged()
    data = tail(ds.GeneratorDataset(source, ["x"]).map(transform).batch(BATCH)).distribute(4, 1)
    own = [x for batch in start(data) for cell in batch.values() for x in cell.tolist()]
    assert len(own) == 12
    assert source.rows == transform.rows == own
    assert "repeated by every rank" not in explained(data, capsys)


@pytest.mark.parametrize(("shape", "rows_read"), [([5], 12), ([None], 48), (None, 48)])
def test_a_rank_reads_other_rows_only_if_they_decide_its_padding(shape, rows_read, capsys):
    source = Logged()
    rows = ds.GeneratorDataset(source, ["x"]).map(tokens)
    data = rows.padded_batch(BATCH, pad_info={"x": (shape, 0)}).distribute(4, 1)
    assert [len(batch["x"]) for batch in start(data)] == [3] * 4
    assert len(source.rows) == rows_read
    assert ("repeated by every rank" in explained(data, capsys)) == (rows_read == 48)


def test_a_mix_of_indexed_inputs_reads_only_this_ranks_rows(capsys):
    first, second = Logged(), Logged()
    sources = [ds.GeneratorDataset(source, ["x"]) for source in (first, second)]
    data = ds.mix(sources, [3, 1], stop="last").batch(BATCH).distribute(4, 1)
    own = [x for batch in start(data) for x in batch["x"].tolist()]
    assert len(own) == 24
    assert sorted(first.rows + second.rows) == sorted(own)
    repeated = [line for line in explained(data, capsys).splitlines() if "every rank" in line]
    assert repeated
    assert not any("Logged" in line for line in repeated)


def test_behind_a_mix_of_streams_maps_run_on_own_rows():
    transform = Logged()
    data = mixed("last").map(transform).batch(BATCH).distribute(4, 1)
    assert [x for batch in start(data) for x in batch["x"].tolist()] == transform.rows
    assert len(transform.rows) == 30


def test_behind_a_filter_maps_run_on_own_rows_and_explain_shows_the_rest(capsys):
    source, transform = Logged(), Logged()
    kept = ds.GeneratorDataset(source, ["x"]).filter(lambda x: x % 2 == 0)
    data = kept.map(transform).batch(BATCH).distribute(4, 1)
    assert [x for batch in start(data) for x in batch["x"].tolist()] == transform.rows
    assert (len(transform.rows), len(source.rows)) == (6, 48)
    repeated = [
        line.lower() for line in explained(data, capsys).splitlines() if "every rank" in line
    ]
    assert "filter" in repeated[0]
    assert all("generator" in line for line in repeated[1:])
    assert len(repeated) > 1


def test_a_bad_row_is_raised_by_the_rank_that_owns_it():
    data = numbers(24, shuffle=False).map(lambda x: 1 // (int(x) - 16)).batch(BATCH)
    owner = start(data.distribute(4, 1))
    next(owner)
    with pytest.raises(ds.PipelineError, match="row 16"):
        next(owner)


def test_skipped_rows_keep_the_ranks_in_step():
    data = numbers(30, shuffle=False).map(lambda x: x + 0 // (int(x) - 16)).skip_errors(limit=1)
    with pytest.warns(RuntimeWarning, match="dropped"):
        batches = epoch_of(ranks_of(data.batch(BATCH), 4))
    assert [x for batch in batches for x in batch["x"]] == [x for x in range(30) if x != 16]


def test_defaults_come_from_torchrun(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "3")
    monkeypatch.setenv("RANK", "2")
    data = numbers(6, shuffle=False).batch(6)
    assert next(start(data.distribute()))["x"].tolist() == [4, 5]
    assert next(start(data.distribute(2, 0)))["x"].tolist() == [0, 1, 2]


def test_outside_torchrun_there_is_one_rank():
    assert next(start(numbers(3, shuffle=False).batch(3).distribute()))["x"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("arguments", "error", "named"),
    [
        ({"world_size": 0, "rank": 0}, ValueError, "world_size"),
        ({"world_size": 2, "rank": 2}, ValueError, "rank"),
        ({"world_size": 2, "rank": -1}, ValueError, "rank"),
        ({"world_size": 2}, ValueError, "rank"),
        ({"world_size": 2.0, "rank": 0}, TypeError, "world_size"),
        ({"world_size": 2, "rank": 0, "mask_column": 1}, TypeError, "mask_column"),
        ({"world_size": 5, "rank": 0}, ValueError, r"12.*5|5.*12"),
    ],
)
def test_bad_arguments(arguments, error, named):
    with pytest.raises(error, match=named):
        numbers(24).batch(BATCH).distribute(**arguments)


def test_bad_environment_is_named(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "four")
    monkeypatch.setenv("RANK", "0")
    with pytest.raises(ValueError, match="WORLD_SIZE"):
        numbers(24).batch(BATCH).distribute()


def test_rows_that_are_not_batches_are_refused():
    with pytest.raises((ValueError, ds.SchemaError), match="batch"):
        next(start(numbers(24).distribute(2, 0)))


def test_mask_may_not_replace_a_column():
    with pytest.raises(ds.SchemaError, match="'x'"):
        next(start(numbers(24).batch(BATCH).distribute(2, 0, mask_column="x")))
