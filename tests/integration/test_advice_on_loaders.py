"""Mistakes with PyTorch's loaders: each is made, and then mended as its error says."""

import pytest
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from tests.rows import indexed, values


def test_a_loader_is_no_dataset_but_to_torch_gives_one():
    data = indexed(4)
    with pytest.raises(TypeError, match=r"pass data.to_torch\(as_dict=True\) as the dataset"):
        list(DataLoader(data.to_loader(as_dict=True), 2, sampler=range(4)))
    batches = DataLoader(data.to_torch(as_dict=True), 2)
    assert [batch["x"].tolist() for batch in batches] == [[0, 1], [2, 3]]


def test_workers_need_to_torch():
    data = indexed(4).batch(2)
    with pytest.raises(TypeError, match=r"Use data.to_torch\(\)"):
        list(DataLoader(data.to_loader().dataset, None, num_workers=1))
    assert values(DataLoader(data.to_torch(), None, num_workers=1)) == [[0, 1], [2, 3]]


def test_a_state_comes_from_a_stateful_loader_or_from_one_without_workers():
    dataset = indexed(4).to_torch()
    list(DataLoader(dataset, None, num_workers=1))
    with pytest.raises(RuntimeError, match=r"StatefulDataLoader.*or use num_workers=0"):
        dataset.state_dict()

    old, new = (StatefulDataLoader(indexed(4).to_torch(), None, num_workers=1) for _ in range(2))
    next(iter(old))
    new.load_state_dict(old.state_dict())
    assert values(new) == [1, 2, 3]

    old, new = (indexed(4).map(abs, num_parallel_workers=2).to_torch() for _ in range(2))
    next(iter(DataLoader(old, None, num_workers=0)))
    new.load_state_dict(old.state_dict())
    assert values(DataLoader(new, None)) == [1, 2, 3]


def test_a_state_loaded_after_persistent_workers_started_needs_a_new_loader():
    def loader():
        return DataLoader(dataset, None, num_workers=1, persistent_workers=True)

    dataset = indexed(4).to_torch()
    next(iter(dataset))
    state, started = dataset.state_dict(), loader()
    list(started)
    dataset.load_state_dict(state)
    with pytest.raises(RuntimeError, match="Make a new DataLoader"):
        list(started)
    started._iterator._shutdown_workers()
    assert values(loader()) == [1, 2, 3]
