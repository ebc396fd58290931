import json
import os
import socket
import subprocess
import sys

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "2"

import jax
import numpy as np
import pytest

import feedline.dataset as ds
from tests.integration import jax_job
from tests.integration.loopback import only_loopback


def rows_of(*cells, device=None):
    data = ds.GeneratorDataset(lambda: ((cell,) for cell in cells), ["x"])
    return (x for (x,) in data.with_output("jax", device=device))


def delivered(cell, device=None):
    return next(rows_of(cell, device=device))


@pytest.mark.parametrize("kind", ["bool", "uint8", "int32", "uint32", "float16", "float32"])
def test_types_and_values_are_kept(kind):
    arrays = np.arange(120).reshape(20, 2, 3).astype(kind)
    for cells in (arrays, arrays[:, 0, 0], arrays[:, :0]):
        found = list(rows_of(*cells))
        assert all(isinstance(x, jax.Array) and x.dtype == kind for x in found)
        assert [x.tolist() for x in found] == cells.tolist()


@pytest.mark.parametrize("batches_in_a_block", [1, 4])
@pytest.mark.parametrize(
    "steps",
    [
        lambda data: data,
        lambda data: data.map(ds.vision.RandomHorizontalFlip(0)),
        lambda data: data.map(np.abs),
        lambda data: data.filter(lambda image: True).prefetch(),
    ],
)
def test_on_the_cpu_jax_adopts_each_batch_without_a_copy(monkeypatch, batches_in_a_block, steps):
    adopted, put = [], jax.device_put

    def watched(array, device):
        result = put(array, device)
        adopted.append(result.unsafe_buffer_pointer() == array.ctypes.data)
        return result

    monkeypatch.setattr(jax, "device_put", watched)
    ds.config._update(block_rows=batches_in_a_block)
    source = np.arange(64 * 300, dtype=np.float32).reshape(64, 10, 10, 3)
    data = steps(ds.NumpySlicesDataset(source, shuffle=False).batch(2))
    batches = list(data.with_output("jax"))
    assert adopted == [True] * 32
    expected, source[:] = source.copy(), 0
    assert np.array_equal(np.concatenate([x for (x,) in batches]), expected)
    assert np._core.multiarray.get_handler_name() == "default_allocator"


@pytest.mark.parametrize(
    "cell",
    [
        np.int64(2**31),
        np.array([0, -(2**31) - 1]),
        np.uint64(2**32),
        np.float64(1e300),
        {"inner": 2**40},
        ds.Ragged.from_rows([[1], [2**40]]),
        ds.Sparse([1.0], [2**40], [2**41]),
    ],
    ids=repr,
)
def test_a_value_that_jax_would_wrap_is_an_error(cell):
    with pytest.raises(ds.SchemaError, match=r"column 'x'.*does not fit.*jax_enable_x64"):
        delivered(cell)


def test_rows_before_a_wide_value_arrive_and_the_state_stays_on_it():
    values = [*range(20), 2**31, 21]
    data = ds.NumpySlicesDataset(values, ["id"], shuffle=False).with_output("jax")
    rows = data.create_tuple_iterator()
    assert [next(rows)[0].item() for _ in range(20)] == values[:20]
    with pytest.raises(ds.SchemaError, match="2147483648"):
        next(rows)
    with jax.enable_x64():
        resumed = data.create_tuple_iterator()
        resumed.load_state_dict(rows.state_dict())
        assert [x.item() for (x,) in resumed] == values[20:]


def test_values_that_fit_take_32_bits():
    assert delivered(2**31 - 1).dtype == np.int32
    assert np.array_equal(delivered([0.1, np.inf]), np.float32([0.1, np.inf]))


def test_text_stays_in_numpy():
    assert delivered(["a", "bc"]).tolist() == ["a", "bc"]
    words = ds.Ragged.from_rows([["a", "bc"], []])
    assert delivered(words) == words


def test_ragged_batches_of_like_size_share_one_compilation():
    traces = []

    @jax.jit
    def row_sums(rows):
        traces.append(rows.values.shape)
        return jax.ops.segment_sum(rows.values + 1, rows.row_ids, len(rows.offsets) - 1)

    batches = [[[1] * count, [], [5, 6]] for count in range(3, 7)]
    sums = [row_sums(x).tolist() for x in rows_of(*map(ds.Ragged.from_rows, batches))]
    assert sums == [[2 * count, 0, 13] for count in range(3, 7)]
    assert traces == [(8,)]


def test_nested_ragged():
    outer = delivered(ds.Ragged.from_rows([[[1], [2, 3]], [], [[4, 5]]]))
    inner = outer.values
    assert inner.offsets.tolist() == [0, 1, 3, 5, 5]
    sums = jax.ops.segment_sum(inner.values + 1, inner.row_ids, len(inner.offsets) - 1)
    assert jax.ops.segment_sum(sums, outer.row_ids, 3).tolist() == [9, 0, 11]


def test_sparse_is_a_bcoo_that_jit_accepts():
    matrix = ds.Sparse(np.float32([1, 2, 4, 8, 16]), [3, 0, 3, 1, 2], (3, 4), [0, 3, 3, 5])
    product = jax.jit(lambda x: x @ np.eye(4, dtype=np.float32))(delivered(matrix))
    assert product.tolist() == matrix.to_dense().tolist()
    assert delivered(matrix[0]).todense().tolist() == [2, 0, 0, 5]
    assert delivered(matrix[1]).todense().tolist() == [0, 0, 0, 0]
    sequences = delivered(ds.Ragged(matrix, [0, 1, 3]))
    assert sequences.values.todense().tolist() == [*matrix.to_dense().tolist(), [0] * 4]


def test_device_may_be_a_name_a_device_or_a_sharding():
    second = jax.devices()[1]
    assert delivered(1, "cpu:1").device == delivered(1, second).device == second
    mesh = jax.sharding.Mesh(jax.devices(), ["batch"])
    split = delivered(np.arange(4), jax.NamedSharding(mesh, jax.sharding.PartitionSpec("batch")))
    assert [shard.data.tolist() for shard in split.addressable_shards] == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("device", "error"), [("abacus", ValueError), ("cpu:9", ValueError), (1.5, TypeError)]
)
def test_a_bad_device_is_refused_at_the_call(device, error):
    with pytest.raises(error, match="device"):
        ds.NumpySlicesDataset([1]).with_output("jax", device=device)


@pytest.mark.parametrize("rows", [[[1, 2], [3], [4], [5, 6]], [[7], [], [], []]])
def test_ragged_and_sparse_batches_take_a_sharding(rows):
    sharding = jax_job.sharding([0, 1], "batch")
    ids = delivered(ds.Ragged.from_rows(rows), sharding)
    assert ids.values.sharding == ids.row_ids.sharding == sharding
    assert jax.ops.segment_sum(ids.values, ids.row_ids, 4).tolist() == list(map(sum, rows))
    dense = np.diag(np.float32(list(map(len, rows))))
    assert delivered(ds.Sparse.from_dense(dense), sharding).todense().tolist() == dense.tolist()


def test_times_objects_and_none_stay_as_they_are():
    schema, row = ds.Schema(), (np.datetime64(1, "ms"), {"a": [1, None]}, None)
    schema.add_column("time", "datetime64[ms]", [])
    schema.add_column("meta", "object")
    schema.add_column("n", "int64", [], nullable=True)
    assert list(ds.GeneratorDataset([row], schema=schema).with_output("jax")) == [row]


def test_two_processes_train_on_global_arrays():
    variables = {name: v for name, v in os.environ.items() if "proxy" not in name.lower()}
    with only_loopback():
        with socket.create_server(("127.0.0.1", 0)) as free:
            command = [sys.executable, jax_job.__file__, f"127.0.0.1:{free.getsockname()[1]}"]
        jobs = [
            subprocess.Popen([*command, rank], env=variables, stdout=subprocess.PIPE)
            for rank in "01"
        ]
    try:
        found, other = (json.loads(job.communicate()[0].splitlines()[-1]) for job in jobs)
    finally:
        for job in jobs:
            job.kill()

    assert found == other
    first, second = np.reshape(found["unbroken"], (2, -1)).tolist()
    assert sorted(first) == sorted(second) == [*range(jax_job.ROWS)] and first != second
    assert found["resumed"] == found["unbroken"][1:]
    assert found["whole"] == found["advised"] == found["unbroken"][:2]
    for name in ("interleaved", "shards"):
        assert sorted(np.ravel(found[name])) == sorted(first)
    assert "call distribute() with" in found["replicated"]
