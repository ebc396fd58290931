import copy
import json
import os
import pickle
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset
from torchdata.stateful_dataloader import StatefulDataLoader

import feedline.dataset as ds
from tests.leaks import nothing_left

pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create",
    "ignore:.*fork.* was called",
    "ignore:'set_vital' is deprecated",
    "ignore:Sparse invariant checks",
)


def indexed(note=lambda x: None):
    def jitter(x):
        note(x)
        return x + 100 * ds.rng().integers(1000)

    return ds.NumpySlicesDataset({"x": np.arange(26)}).map(jitter).batch(4)


def streamed(note=lambda x: None):
    return indexed(note).unbatch().filter(lambda x: x % 100 != 7).batch(4)


both_kinds = pytest.mark.parametrize("build", [indexed, streamed])


def lists(batches):
    return [x.tolist() for (x,) in batches]


def loader(dataset, workers=2, kind=DataLoader, method="fork", **options):
    context = method if workers else None
    return kind(dataset, None, num_workers=workers, multiprocessing_context=context, **options)


def epochs(dataset, source, numbers):
    found = []
    for epoch in numbers:
        dataset.set_epoch(epoch)
        found.append(lists(source))
    return found


def test_it_yields_the_pipelines_epochs_as_tensors():
    ds.config.set_seed(1)
    data = indexed()
    dataset = data.to_torch()
    assert isinstance(dataset, IterableDataset)
    assert isinstance(next(iter(dataset))[0], torch.Tensor)
    assert epochs(dataset, dataset, [0, 1]) == [lists(data), lists(data)]
    assert isinstance(next(iter(data.with_output("numpy").to_torch()))[0], np.ndarray)


def test_length():
    assert len(indexed().to_torch()) == len(loader(indexed().to_torch())) == 7
    with pytest.raises(TypeError, match="unknown"):
        len(streamed().to_torch())


def test_the_seed_is_captured_once():
    dataset = indexed().to_torch()
    first = lists(dataset)
    ds.config.set_seed(5)
    assert lists(dataset) == first != lists(indexed().to_torch())
    assert lists(pickle.loads(pickle.dumps(dataset))) == first


def test_a_copy_has_an_epoch_of_its_own():
    dataset = indexed().to_torch()
    first = lists(dataset)
    copy.deepcopy(dataset).set_epoch(1)
    assert lists(dataset) == first


@both_kinds
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_repeat_neither_rows_nor_work(build, method, tmp_path):
    def note(x):
        with open(tmp_path / str(os.getpid()), "a") as log:
            print(x, file=log)

    dataset = build(note).to_torch()
    found = epochs(dataset, loader(dataset, method=method, persistent_workers=True), [0, 1])
    logs = [path.read_text().split() for path in tmp_path.iterdir()]
    assert len(logs) == (2 if build is indexed else 1)
    assert sorted(int(x) for log in logs for x in log) == sorted([*range(26)] * 2)
    assert found == epochs(dataset, dataset, [0, 1])
    assert found[0] != found[1]


def test_more_workers_than_rows():
    dataset = indexed().take(2).to_torch()
    assert lists(loader(dataset, 3)) == lists(dataset)


def test_each_rank_may_have_workers():
    ds.config.set_seed(2)
    ranks = [lists(loader(indexed().distribute(2, rank).to_torch())) for rank in range(2)]
    assert [a + b for a, b in zip(*ranks, strict=True)] == lists(indexed())


def test_the_pipelines_own_processes_run_inside_a_worker():
    data = indexed().map(np.negative, num_parallel_workers=2, python_multiprocessing=True)
    dataset = data.to_torch()
    assert lists(loader(dataset, 1)) == lists(dataset)


def test_a_dataloader_can_collate_rows():
    rows = ds.NumpySlicesDataset({"x": [1, 2, 3], "name": ["a", "b", "c"]}, shuffle=False)
    x, names = next(iter(DataLoader(rows.to_torch(), batch_size=3)))
    assert (x.tolist(), list(names)) == ([1, 2, 3], ["a", "b", "c"])


def test_ragged_and_sparse_cross_from_a_worker():
    rows = [([1, 2], ds.Sparse([1.0], [2], [3])), ([3], ds.Sparse([2.0], [0], [3]))]
    data = ds.GeneratorDataset(rows, ["ids", "hot"], shuffle=False).batch(2, ragged=["ids"])
    ((ids, hot),) = loader(data.to_torch())
    assert ids.to_padded_tensor(0).tolist() == [[1, 2], [3, 0]]
    assert hot.to_dense().tolist() == [[0, 0, 1], [2, 0, 0]]


def test_an_error_in_a_worker_names_its_place():
    data = ds.NumpySlicesDataset([1, 1, 0], shuffle=False).map(lambda x: 1 // int(x))
    batches = iter(loader(data.to_torch()))
    assert lists(islice(batches, 2)) == [1, 1]
    for _ in range(2):
        with pytest.raises(ds.PipelineError, match=r"row 2.*ZeroDivisionError"):
            next(batches)
    batches._shutdown_workers()  # Left to the garbage collector, this takes PyTorch 5 s a worker.


@both_kinds
@pytest.mark.parametrize("steps", [0, 3, 7])
@pytest.mark.parametrize("workers", [0, 2])
def test_a_state_resumes_one_pass_with_or_without_workers(build, steps, workers):
    first = build().to_torch()
    second_epoch, third_epoch = epochs(first, first, [1, 2])
    first.set_epoch(1)
    assert lists(islice(first, steps)) == second_epoch[:steps]
    state = json.loads(json.dumps(first.state_dict()))

    resumed = build().to_torch()
    resumed.load_state_dict(state)
    assert resumed.state_dict() == state
    found = epochs(resumed, loader(resumed, workers), [1, 1, 2])
    assert found == [second_epoch[steps:], second_epoch, third_epoch]


def test_states_pass_to_and_from_iterators():
    rows = indexed().create_tuple_iterator()
    next(rows)
    dataset = indexed().to_torch()
    dataset.load_state_dict(rows.state_dict())
    assert lists(islice(dataset, 2)) == lists(islice(rows, 2))
    assert dataset.state_dict() == rows.state_dict()
    with pytest.raises(ValueError, match="another pipeline"):
        streamed().to_torch().load_state_dict(rows.state_dict())


@both_kinds
@pytest.mark.parametrize("steps", [3, 6])
@pytest.mark.parametrize("workers", [0, 2])
def test_a_stateful_dataloader_resumes_exactly(build, steps, workers):
    first = build().to_torch()
    expected = epochs(first, first, [1, 2])
    first.set_epoch(1)
    broken = loader(first, workers, StatefulDataLoader)
    assert lists(islice(broken, steps)) == expected[0][:steps]

    second = build().to_torch()
    resumed = loader(second, workers, StatefulDataLoader)
    resumed.load_state_dict(broken.state_dict())
    assert epochs(second, resumed, [1, 2]) == [expected[0][steps:], expected[1]]


def test_a_state_that_would_be_wrong_is_refused():
    dataset = indexed().to_torch()
    start, batches = dataset.state_dict(), loader(dataset, persistent_workers=True)
    list(batches)
    with pytest.raises(RuntimeError, match="StatefulDataLoader"):
        dataset.state_dict()
    dataset.load_state_dict(start)
    with pytest.raises(RuntimeError, match="new DataLoader"):
        list(batches)
    batches._iterator._shutdown_workers()


def test_a_bad_epoch_is_refused():
    with pytest.raises(ValueError, match="epoch"):
        indexed().to_torch().set_epoch(-1)


def test_leaving_the_loop_stops_the_pipeline_and_keeps_the_state():
    dataset = indexed().prefetch().to_torch()
    with nothing_left():
        for _ in dataset:
            break
    assert dataset.state_dict()["cursor"] == {"at": 1}


@both_kinds
def test_an_iterator_that_is_never_read_leaves_a_loaded_state_in_place(build):
    dataset, resumed = build().to_torch(), build().to_torch()
    batches = iter(dataset)
    next(batches)
    resumed.load_state_dict(dataset.state_dict())
    iter(resumed)
    rest = lists(batches)
    assert lists(resumed) == rest
    assert lists(resumed)[1:] == rest


def test_a_dataset_of_unknown_length_is_true():
    assert streamed().to_torch()
