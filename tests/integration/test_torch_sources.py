import numpy as np
import pytest
import torch
from torch.utils import data as torch_data
from torchdata.stateful_dataloader import StatefulDataLoader

import feedline.dataset as ds


def rows(data):
    found = data.create_dict_iterator(num_epochs=1, output_numpy=True)
    return [{name: cell.tolist() for name, cell in row.items()} for row in found]


def pairs():
    return torch_data.TensorDataset(torch.arange(20.0).reshape(10, 2), torch.arange(10))


class Augmented(torch_data.Dataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        assert type(index) is int
        return {"noise": torch.rand(2), "label": index, "name": f"row {index}"}


def test_a_map_style_dataset_is_an_indexed_source():
    data = ds.GeneratorDataset(pairs(), ["x", "y"], shuffle=False)
    assert len(data) == 10
    assert data.output_types() == [np.float32, np.int64]
    assert rows(data.skip(8).batch(2)) == [{"x": [[16, 17], [18, 19]], "y": [8, 9]}]
    assert data[3][1].item() == 3


def test_subsets_and_concatenations_are_shuffled_whole():
    ds.config.set_seed(0)
    source = torch_data.Subset(pairs(), [1, 2, 3]) + pairs()
    labels = [row["y"] for row in rows(ds.GeneratorDataset(source, ["x", "y"]))]
    assert labels != sorted(labels) == sorted([1, 2, 3, *range(10)])


def test_dict_rows_name_the_columns():
    data = ds.GeneratorDataset(Augmented(), as_dict=True, shuffle=False)
    assert data.get_col_names() == ["noise", "label", "name"]
    chosen = ds.GeneratorDataset(Augmented(), ["name", "label"], as_dict=True, shuffle=False)
    assert rows(chosen)[2] == {"name": "row 2", "label": 2}


def test_pytorchs_own_draws_repeat_at_any_worker_count():
    ds.config.set_seed(0)
    ds.config.set_multiprocessing_start_method("fork")
    alone, shared = (
        ds.GeneratorDataset(Augmented(), as_dict=True, seed_global_rng=True, num_parallel_workers=n)
        for n in (1, 2)
    )
    assert rows(alone) == rows(shared)
    assert len({tuple(row["noise"]) for row in rows(alone.repeat(2))}) == 12


def test_an_iterable_dataset_is_a_stream_even_with_a_length():
    class Counting(torch_data.IterableDataset):
        def __len__(self):
            return 3

        def __iter__(self):
            return iter(torch.arange(3))

    assert rows(ds.GeneratorDataset(Counting(), ["x"])) == [{"x": 0}, {"x": 1}, {"x": 2}]


def test_writing_to_a_delivered_tensor_leaves_the_source_alone():
    source = pairs()
    for x, _ in ds.GeneratorDataset(source, ["x", "y"]).with_output("torch"):
        x.zero_()
    assert source.tensors[0].sum() == 190


@pytest.mark.parametrize(
    ("tensor", "cause"),
    [
        (torch.ones(2, dtype=torch.bfloat16), "BFloat16"),
        (torch.ones(2, requires_grad=True), "detach"),
    ],
)
def test_a_tensor_that_numpy_cannot_hold_is_named(tensor, cause):
    with pytest.raises(ds.PipelineError, match=f"row 0.*{cause}"):
        rows(ds.GeneratorDataset([(tensor,)], ["x"]))


@pytest.mark.filterwarnings("ignore:'set_vital' is deprecated")
def test_a_stateful_dataloader_resumes_its_own_shuffle():
    def start():
        loader = StatefulDataLoader(range(300), batch_size=2, shuffle=True)
        return ds.GeneratorDataset(loader, ["x"]).prefetch(8).create_tuple_iterator()

    first, second = start(), start()
    for _ in range(100):
        next(first)
    second.load_state_dict(first.state_dict())
    assert [x.tolist() for (x,) in second] == [x.tolist() for (x,) in first]


def test_a_tensor_in_an_object_column_is_what_an_array_would_be():
    schema = ds.Schema()
    schema.add_column("x", "object")
    data = ds.GeneratorDataset([(torch.arange(2),), (np.arange(2),)], schema=schema)
    assert [(type(x), x) for (x,) in data] == [(list, [0, 1])] * 2
