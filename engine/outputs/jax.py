"""Delivers cells as JAX arrays, in shapes that `jit` can reuse and with no integer wrapped."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...schema import arrays
from ...schema.errors import SchemaError, import_extra
from ...schema.ragged import Ragged
from ...schema.sparse import Sparse
from ...schema.types import Array
from ..blocks import cells
from ..blocks.block import Block
from ..blocks.columns import Column
from ..blocks.exporting import CellList
from ..kernels.alignment import aligned_next
from ..operators.base import Piece
from ..runtime.runtime import Runtime
from . import Output
from .jax_sharding import Placement

jax = import_extra("jax", "jax")

_STAGE = "with_output"

Item = TypeVar("Item")


class RaggedArrays(NamedTuple):
    """A `Ragged` as a pytree: row `i` is `values[offsets[i]:offsets[i + 1]]`.

    Zeros fill `values` up to a power of two, so that `jit` meets few shapes. `row_ids` has each
    value's row; the filler's is one past the last row, which `jax.ops.segment_sum` drops.
    """

    values: Any
    offsets: Any
    row_ids: Any


class JaxOutput(Output):
    def __init__(self, device: Any = None, parts: int = 1) -> None:
        self.device = _usable(device)
        self._placement = Placement(self.device, parts)

    def of_part(self, parts: int) -> Output:
        return JaxOutput(self.device, parts)

    def staged(self, pieces: Iterator[Piece], runtime: Runtime) -> Iterator[Piece]:
        return _made_aligned(pieces)

    def rows(self, block: Block) -> Iterator[tuple[Any, ...]]:
        columns = (self._cells(name, column) for name, column in block.columns.items())
        return _made_aligned(zip(*columns, strict=True))

    def _cells(self, name: str, column: Column) -> Iterator[Any]:
        try:
            yield from map(self._convert, cells.give_away(column))
        except ValueError as error:
            raise SchemaError(str(error), stage=_STAGE, column=name) from error

    def _convert(self, cell: Any) -> Any:
        if isinstance(cell, CellList):
            return list(map(self._convert, cell))
        if isinstance(cell, dict):
            return {key: self._convert(item) for key, item in cell.items()}
        if not isinstance(cell, np.ndarray | Ragged | Sparse) or cell.dtype.kind not in "biuf":
            return cell
        if isinstance(cell, np.ndarray):
            return self._placement.put_rows(_narrowed(cell))
        cell = self._placement.gathered(cell)
        return self._items(cell, len(cell))

    def _items(self, cell: Array | Ragged | Sparse, length: int) -> Any:
        """`length` is what to fill the first dimension up to."""
        if isinstance(cell, Ragged):
            return self._ragged(cell, length)
        if isinstance(cell, Sparse):
            return self._sparse(cell, (length, *cell.shape[1:]))
        return self._placement.put_items(_filled(cell, length, 0))

    def _ragged(self, cell: Ragged, rows: int) -> RaggedArrays:
        place, size = self._placement, self._room_for(len(cell.values))
        return RaggedArrays(
            self._items(cell.values, size),
            place.put_everywhere(_filled(cell.offsets, rows + 1, len(cell.values))),
            place.put_items(_filled(_row_ids(cell.offsets), size, rows)),
        )

    def _sparse(self, cell: Sparse, shape: tuple[int, ...]) -> Any:
        size = self._room_for(len(cell.data))
        indices = np.stack([_row_ids(cell.indptr), cell.indices][-len(shape) :], axis=1)
        # BCOO ignores entries whose indices are out of bounds.
        parts = _filled(cell.data, size, 0), _filled(indices, size, shape)
        sparse = import_extra("jax.experimental.sparse", "jax")
        return sparse.BCOO(tuple(map(self._placement.put_items, parts)), shape=shape)

    def _room_for(self, items: int) -> int:
        """A power of two for each device that shares them."""
        shards = self._placement.shards
        return shards << max(-(-items // shards) - 1, 0).bit_length()


def _filled(array: Array, length: int, filler: Any) -> Array:
    padding = np.full((length - len(array), *array.shape[1:]), filler, array.dtype)
    return _narrowed(np.concatenate([array, padding]))


def _made_aligned(items: Iterator[Item]) -> Iterator[Item]:
    """On the CPU, JAX adopts the memory of an aligned array, and copies any other."""
    return map(aligned_next, repeat(items))


def _narrowed(array: Array) -> Array:
    """The values in the type that JAX would give them, which by default has 32 bits."""
    kind = jax.dtypes.canonicalize_dtype(array.dtype)
    narrow, misfits = arrays.cast(array, kind)
    if misfits is not None:
        raise ValueError(
            f"{array[misfits][0]} does not fit {kind}, which JAX uses for {array.dtype}; "
            'call jax.config.update("jax_enable_x64", True), or map the column to smaller values'
        )
    return narrow


def _row_ids(offsets: Array) -> Array:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def _usable(device: Any) -> Any:
    if isinstance(device, jax.Device | jax.sharding.Sharding | None):
        return device
    if not isinstance(device, str):
        raise TypeError(
            f"Argument device must be a jax.Device, a Sharding or a name such as 'gpu:0', "
            f"not {device!r}."
        )
    platform, _, index = device.partition(":")
    try:
        known = jax.local_devices(backend=platform)
    except RuntimeError as error:
        raise ValueError(f"Argument device is {device!r}, which JAX refuses: {error}") from error
    if index not in ("", *map(str, range(len(known)))):
        raise ValueError(f"Argument device is {device!r}, but JAX has only {known}.")
    return known[int(index or 0)]
