"""Puts arrays on JAX's devices, which may belong to several processes."""

from __future__ import annotations

import math
import pickle
from functools import cached_property
from typing import Any

import numpy as np

from ...schema import ragged
from ...schema.errors import import_extra
from ...schema.types import Array

jax = import_extra("jax", "jax")


class Placement:
    """A device or sharding, for a process that has one of `parts` slices of each global batch."""

    def __init__(self, device: Any, parts: int) -> None:
        self._device = self._by_rows = self._everywhere = device
        self._parts = parts
        # Among how many devices the first dimension is divided.
        self.shards = 1
        if isinstance(device, jax.sharding.NamedSharding):
            first = next(iter(device.spec), None)
            self._by_rows, self._everywhere = (
                jax.sharding.NamedSharding(device.mesh, jax.sharding.PartitionSpec(*spec))
                for spec in ([first], [])
            )
            axes = first if isinstance(first, tuple) else (first,) * (first is not None)
            self.shards = math.prod(device.mesh.shape[axis] for axis in axes)

    def put_rows(self, array: Array) -> Any:
        if self._is_slice:
            shape = (len(array) * self._parts, *array.shape[1:])
            return jax.make_array_from_process_local_data(self._device, array, shape)
        return self._put(array, self._device)

    def put_items(self, array: Array) -> Any:
        """The items of a ragged or sparse batch, whose later dimensions are not the batch's."""
        return self._put(array, self._by_rows)

    def put_everywhere(self, array: Array) -> Any:
        return self._put(array, self._everywhere)

    def gathered(self, cell: Any) -> Any:
        """The global batch of a `Ragged` or `Sparse`. No process could tell its shape alone."""
        if not self._is_slice:
            return cell
        own = self._own_rows(len(cell) * self._parts)
        rows, cells = zip(*_from_every_process((own, cell)), strict=True)
        return ragged.join(cells)[np.unique(np.concatenate(rows), return_index=True)[1]]

    @cached_property
    def _is_slice(self) -> bool:
        """Whether this process has just the rows that its devices hold."""
        is_global = not getattr(self._device, "is_fully_addressable", True)
        held = len(self._own_rows(self.shards)) if is_global else 0
        return self._parts > 1 and held * self._parts == self.shards

    def _own_rows(self, length: int) -> Array:
        spans = self._by_rows.addressable_devices_indices_map((length,)).values()
        return np.unique(np.concatenate([np.arange(length)[span] for span in spans]))

    def _put(self, array: Array, device: Any) -> Any:
        try:
            return jax.device_put(array, device)
        except AssertionError as error:
            raise ValueError(
                "the processes have different batches, which are not the slices that the sharding "
                "gives them; call distribute() with the number of groups of processes that hold "
                "different rows, and this one's place among them"
            ) from error


def _from_every_process(value: object) -> list[Any]:
    gather = import_extra("jax.experimental.multihost_utils", "jax").process_allgather
    own = pickle.dumps(value)
    # Rounded up, since each new size is compiled.
    size = 1 << int(gather(np.int32(len(own))).max()).bit_length()
    return [pickle.loads(row) for row in gather(np.frombuffer(own.ljust(size), np.uint8))]
