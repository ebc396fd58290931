import copy
import pickle

import numpy as np
import pytest

from feedline.schema import Tensor, dtype


def test_it_wraps_without_a_copy():
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    tensor = Tensor(array)
    assert tensor.asnumpy() is tensor.numpy() is array
    assert np.shares_memory(np.asarray(tensor), array)
    assert np.shares_memory(np.from_dlpack(tensor), array)
    assert not np.shares_memory(np.array(tensor), array)
    assert (tensor.shape, tensor.ndim, tensor.size, len(tensor)) == ((2, 3), 2, 6, 2)
    assert tensor.dtype == dtype.float32


def test_a_scalar_acts_as_a_number():
    three = Tensor(np.array(3))
    assert (three.item(), int(three), float(three), bool(three)) == (3, 3, 3.0, True)
    assert "abcd"[three] == "d"
    assert f"{three:02d} {three}" == "03 3"
    assert three == 3
    with pytest.raises(TypeError):
        len(three)


def test_arithmetic_gives_tensors():
    tensor = Tensor([1, 2])
    for result in (tensor + tensor, 2 * tensor, np.array([1, 2]) + tensor, tensor << 1):
        assert isinstance(result, Tensor)
        assert result.tolist() == [2, 4]
    assert [part.tolist() for part in divmod(tensor, 2)] == [[0, 1], [1, 0]]
    assert np.sum(tensor) == 3
    tensor += 1
    assert tensor.tolist() == [2, 3]


def test_indexing_reshaping_and_casting():
    tensor = Tensor(range(4), "int8").reshape(2, 2)
    assert [row.tolist() for row in tensor] == [[0, 1], [2, 3]]
    assert tensor[tensor > 1].tolist() == [2, 3]
    assert tensor[1, 0].item() == 2
    assert tensor.astype(dtype.float16).dtype == np.float16
    assert repr(tensor[0]) == "Tensor(shape=[2], dtype=int8, value=[0 1])"


def test_lists_of_tensors_become_arrays():
    assert np.array([Tensor(1), Tensor(2)]).tolist() == [1, 2]
    assert np.stack([Tensor([1]), Tensor([2])]).tolist() == [[1], [2]]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_it_can_be_copied_and_pickled(clone):
    assert clone(Tensor([1.5])).tolist() == [1.5]
