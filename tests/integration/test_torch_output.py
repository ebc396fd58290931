import threading

import numpy as np
import pytest
import torch

import feedline.dataset as ds
from tests.leaks import nothing_left
from tests.processes import eventually

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
# PyTorch's "meta" device keeps shapes alone, and takes the same road as a GPU up to the copy.
devices = pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=needs_cuda)])


def delivered(cell, device=None):
    data = ds.GeneratorDataset(lambda: [(cell,)], ["x"]).with_output("torch", device=device)
    return next(iter(data))[0]


@pytest.mark.parametrize(
    "kind", ["bool", "uint8", "int16", "uint32", "int64", "uint64", "float16", "float64"]
)
def test_types_and_values_are_kept(kind):
    array = np.arange(6).reshape(2, 3).astype(kind)
    tensor = delivered(array)
    assert tensor.dtype == getattr(torch, kind)
    assert tensor.tolist() == array.tolist()
    assert delivered(array[1, 1]).shape == ()


def test_on_the_cpu_a_tensor_is_the_batch_itself():
    """NumPy's memory cannot be resized by PyTorch; a copy of PyTorch's own could."""
    source = np.zeros((8, 100), np.float32)
    kept = [x for (x,) in ds.NumpySlicesDataset(source).batch(2).with_output("torch")]
    for number, tensor in enumerate(kept):
        assert not tensor.untyped_storage().resizable()
        assert tensor.untyped_storage().nbytes() == 800
        tensor += number
    assert [tensor.mean() for tensor in kept] == [0, 1, 2, 3]
    assert not source.any()


def test_text_becomes_python_strings_and_dicts_are_entered():
    assert delivered("é") == "é"
    assert delivered([b"a\0", b""]) == [b"a\0", b""]
    assert torch.equal(delivered({"inner": [1, 2]})["inner"], torch.tensor([1, 2]))


def test_output_numpy_overrides_it():
    data = ds.NumpySlicesDataset([1]).with_output("torch")
    assert type(next(data.create_tuple_iterator(output_numpy=True))[0]) is np.ndarray


def test_ragged_is_a_jagged_tensor_that_layers_accept():
    rows = [[1, 2], [], [3, 4, 5]]
    jagged = delivered(ds.Ragged.from_rows(rows))
    assert jagged.layout == torch.jagged
    assert jagged.to_padded_tensor(0).tolist() == [[1, 2, 0], [0, 0, 0], [3, 4, 5]]
    bag = torch.nn.EmbeddingBag.from_pretrained(torch.arange(6.0)[:, None], mode="sum")
    assert bag(jagged).flatten().tolist() == [3, 0, 12]


def test_ragged_that_no_tensor_can_hold_is_values_and_offsets():
    nested = delivered(ds.Ragged.from_rows([[[1], [2, 3]], [[4]]]))
    assert nested.offsets.tolist() == [0, 2, 3]
    assert [row.tolist() for row in nested.values.unbind()] == [[1], [2, 3], [4]]
    words, offsets = delivered(ds.Ragged.from_rows([["a", "bc"], ["d"]]))
    assert (words, offsets.tolist()) == (["a", "bc", "d"], [0, 2, 3])


def test_sparse_is_a_coo_tensor_even_with_unsorted_and_repeated_indices():
    matrix = ds.Sparse(np.float32([1, 2, 4, 8]), [3, 0, 3, 1], (3, 4), [0, 3, 3, 4])
    assert (delivered(matrix) @ torch.eye(4)).tolist() == matrix.to_dense().tolist()
    assert delivered(matrix[0]).to_dense().tolist() == [2, 0, 0, 5]
    assert delivered(matrix[1]).to_dense().tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("device", "error"), [("gpu", ValueError), ("cuda:99", ValueError), (1.5, TypeError)]
)
def test_a_bad_device_is_refused_at_the_call(device, error):
    with pytest.raises(error, match="device"):
        ds.NumpySlicesDataset([1]).with_output("torch", device=device)


class Growing:
    """Row `i` has 2**18 + `i` values: its shape names it, and it nearly fills a block."""

    def __init__(self, broken=None):
        self.broken, self.readers = broken, {}

    def __len__(self):
        return 8

    def __getitem__(self, row):
        self.readers[row] = threading.current_thread()
        if row == self.broken:
            raise OSError("unreadable")
        return np.zeros(2**18 + row, np.complex128).real


def growing(source, device):
    data = ds.GeneratorDataset(source, ["x"], shuffle=False)
    return data.with_output("torch", device=device).create_tuple_iterator()


def number_of(row):
    return len(row[0]) - 2**18


@devices
def test_every_form_reaches_the_device(device):
    for cell in (np.ones(3), ds.Ragged.from_rows([[1], [2, 3]]), ds.Sparse([1.0], [2], [4])):
        assert delivered(cell, device).device.type == device
    assert delivered("text", device) == "text"
    assert ds.NumpySlicesDataset([1]).with_output("torch", device)[0][0].device.type == device


@devices
def test_the_next_block_is_under_way_but_the_state_is_not_ahead(device):
    source = Growing()
    rows, plain = growing(source, device), growing(Growing(), "cpu")
    plain.load_state_dict(rows.state_dict())
    for number in range(8):
        assert number_of(next(rows)) == number_of(next(plain)) == number
        assert min(number + 1, 7) in source.readers
        assert rows.state_dict() == plain.state_dict()
    assert set(source.readers.values()) == {threading.current_thread()}


@devices
def test_an_error_waits_for_the_rows_before_it(device):
    def dying():
        yield from (Growing()[row] for row in range(3))
        raise OSError("unreadable")

    for source in (Growing(broken=3), dying):
        rows = growing(source, device)
        assert [number_of(next(rows)) for _ in range(3)] == [0, 1, 2]
        with pytest.raises(ds.PipelineError, match="unreadable"):
            next(rows)


@devices
def test_the_copying_thread_ends_with_the_iterator(device):
    delivered(1, device)
    with nothing_left():
        threads, rows = threading.active_count(), growing(Growing(), device)
        next(rows)
        eventually(lambda: threading.active_count() > threads)
        del rows


@needs_cuda
def test_values_on_a_busy_gpu_are_not_overwritten_by_later_copies():
    source = np.arange(64, dtype=np.float32).repeat(2**20).reshape(64, -1)
    data = ds.NumpySlicesDataset(source, shuffle=False).with_output("torch", device="cuda")
    work, means = torch.ones(4096, 4096, device="cuda"), []
    for (row,) in data:
        work @ work
        means.append(row.double().mean())
    assert torch.stack(means).tolist() == list(range(64))
