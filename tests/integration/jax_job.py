"""A job for test_jax.py: `jax_job.py ADDRESS PROCESS`. Each of two processes has two devices."""

import json
import sys

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

import feedline.dataset as ds

ROWS = 16


def batches(**options):
    rows = [(x, np.full(x % 4, x)) for x in range(ROWS)]
    return ds.GeneratorDataset(rows, ["x", "ids"], **options)


def sharding(devices, *spec):
    mesh = jax.sharding.Mesh(np.array(jax.devices())[devices], ["batch"])
    return jax.NamedSharding(mesh, jax.sharding.PartitionSpec(*spec))


@jax.jit
def step(weight, x, ids):
    sums = jax.ops.segment_sum(ids.values, ids.row_ids, len(ids.offsets) - 1)
    gradient = jax.grad(lambda weight: ((weight * x - sums) ** 2).mean())(weight)
    return weight - gradient / 1000, (sums == x * (x % 4)).all()


def train(rows, epochs):
    """The global batches, and the state after the first."""
    weight, seen, state = 0.0, [], None
    for _ in range(epochs):
        for x, ids in rows:
            weight, are_paired = step(weight, x, ids)
            assert are_paired
            seen.append(process_allgather(x, tiled=True).tolist())
            state = state or rows.state_dict()
    return seen, state


def main(address, process):
    jax.distributed.initialize(
        address,
        2,
        int(process),
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
    )
    by_rows, sliced = sharding([0, 1, 2, 3], "batch"), batches().batch(8, ragged=["ids"])

    def start(data, placement=by_rows):
        return data.with_output("jax", placement).create_tuple_iterator()

    found = {}
    found["unbroken"], state = train(start(sliced.distribute()), 2)
    resumed = start(sliced.distribute())
    resumed.load_state_dict(state)
    found["resumed"] = train(resumed, 2)[0]
    found["interleaved"] = train(start(sliced.distribute(), sharding([0, 2, 1, 3], "batch")), 1)[0]
    shards = batches(num_shards=2, shard_id=int(process)).batch(4, ragged=["ids"])
    found["shards"] = train(start(shards), 1)[0]
    found["whole"] = train(start(sliced.distribute(1, 0)), 1)[0]
    try:
        next(start(sliced.distribute(), sharding([0, 1, 2, 3])))
    except ds.SchemaError as error:
        found["replicated"] = str(error)
    found["advised"] = train(start(sliced.distribute(1, 0), sharding([0, 1, 2, 3])), 1)[0]
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
