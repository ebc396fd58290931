import json
import os
import pickle
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import feedline.dataset as ds
from tests.leaks import nothing_left


def sized():
    return ds.NumpySlicesDataset({"x": np.arange(14)}).batch(4)


def unsized():
    return sized().filter(lambda x: True)


def lists(batches):
    return [x.tolist() for (x,) in batches]


def test_it_is_a_dataloader_whose_passes_are_the_pipelines_epochs():
    ds.config.set_seed(3)
    data, loader = sized(), sized().to_loader()
    epochs = [lists(data) for _ in range(3)]
    assert isinstance(loader, DataLoader) and len(loader) == 4
    iter(loader)
    assert [lists(loader), lists(loader)] == epochs[:2]
    assert lists(pickle.loads(pickle.dumps(loader))) == epochs[2]
    loader.set_epoch(1)
    assert lists(loader) == epochs[1]
    with pytest.raises(TypeError, match="unknown"):
        len(unsized().to_loader())


def test_dict_rows():
    for rows in (sized().to_loader(as_dict=True), sized().to_torch(as_dict=True)):
        batch = next(iter(rows))
        assert list(batch) == ["x"] and torch.is_tensor(batch["x"])


@pytest.mark.parametrize("build", [sized, unsized])
@pytest.mark.parametrize("steps", range(5))
@pytest.mark.parametrize("names_the_epoch", [False, True])
def test_a_state_gives_the_rest_of_its_pass_and_then_the_next(build, steps, names_the_epoch):
    loader, resumed = build().to_loader(), build().to_loader()
    if build is sized:
        len(loader)
    lists(loader)
    batches = iter(loader)
    lists(islice(batches, steps))
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    if names_the_epoch:
        resumed.set_epoch(1)
    assert [lists(resumed), lists(resumed)] == [lists(batches), lists(loader)]


def test_a_state_after_a_loop_gives_the_next_epoch():
    loader, resumed = sized().to_loader(), sized().to_loader()
    lists(loader)
    resumed.load_state_dict(loader.state_dict())
    assert lists(resumed) == lists(loader)


def test_a_state_may_be_adapted():
    loader = sized().to_loader()
    next(batches := iter(loader))
    state, rest = loader.state_dict(), [x for batch in lists(batches) for x in batch]
    larger = ds.NumpySlicesDataset({"x": np.arange(14)}).batch(10)
    for resumed in (larger.to_loader(), larger.to_torch()):
        with pytest.raises(ValueError, match="adapt=True"):
            resumed.load_state_dict(state)
        assert len(resumed.load_state_dict(state, adapt=True)) == 1
        assert lists(resumed) == [rest]
    resumed = larger.to_loader(adapt=True)
    resumed.load_state_dict(state)
    assert lists(resumed) == [rest]


def test_workers_last_for_a_trainer_that_stops_at_the_length():
    with nothing_left():
        data = sized().map(
            lambda x: os.getpid(), num_parallel_workers=2, python_multiprocessing=True
        )
        loader = data.to_loader()
        pids = {pid for _ in range(3) for pid in lists(islice(loader, len(loader)))}
        assert len(pids) <= 2
        del data, loader


def test_a_state_counts_rows_that_were_read_after_set_epoch():
    dataset, resumed = (sized().to_torch() for _ in range(2))
    batches = iter(dataset)
    dataset.set_epoch(0)
    next(batches)
    resumed.load_state_dict(dataset.state_dict())
    assert lists(resumed) == lists(batches)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_times_objects_and_none_pass_through_any_dataloader():
    schema, times = ds.Schema(), np.arange(2).astype("datetime64[ms]")
    schema.add_column("time", "datetime64[ms]", [])
    schema.add_column("meta", "object")
    schema.add_column("n", "int64", [], nullable=True)
    source = [(times[0], {"a": [1, None]}, None), (times[1], [{"b": "c"}], 5)]
    rows = ds.GeneratorDataset(source, schema=schema, shuffle=False)
    for loader in (rows.to_loader(), DataLoader(rows.to_torch(), None, num_workers=1)):
        assert list(map(tuple, loader)) == source
    ((batched, metas),) = DataLoader(rows.project(["time", "meta"]).batch(2).to_torch(), None)
    ((collated,),) = DataLoader(rows.project(["time"]).to_torch(), 2)
    assert batched.tolist() == collated.tolist() == times.tolist()
    assert metas == [row[1] for row in source]
