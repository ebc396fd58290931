"""A cell as users get it."""

from __future__ import annotations

import sys
from typing import Any, NoReturn

import numpy as np

from ...schema import arrays, dtype, ragged
from ...schema.ragged import Ragged
from ...schema.types import Array, Text
from ..kernels.objects import ContentBuffer, copy_plain, text_cell


class Bytes(ContentBuffer, np.ndarray[Any, np.dtype[np.object_]]):
    """An object array of `bytes`. Where NumPy would give a pointer's bytes, it gives the content.

    So `np.frombuffer(cell, ...)`, `io.BytesIO(cell)` and `cell.tobytes()` work on a single value.
    """

    def tobytes(self, order: Any = "C", /) -> bytes:
        if not self.dtype.hasobject:
            return np.asarray(self).tobytes(order)
        if self.size != 1:
            raise TypeError(f"This array holds {self.size} byte strings. Take one, as in cell[0].")
        content: bytes = self.item()
        return content

    def __array_wrap__(self, array: Array, context: Any = None, scalar: bool = False, /) -> Any:
        # What is computed from it, such as a comparison, is plain NumPy data.
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


LISTED_ADVICE = "a batch made with as_list is a list, not an array; put this step before that batch"


class CellList(list[Any]):
    """A batch whose cells were left as they are, so that their shapes may differ."""

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def dtype(self) -> NoReturn:
        """Whatever pads, casts or packs a cell asks for this first."""
        raise AttributeError(LISTED_ADVICE)


def export_cell(cell: Any) -> Any:
    """A copy that its receiver may keep and write to."""
    if cell is None:
        return None
    if isinstance(cell, dict):
        return {key: export_cell(item) for key, item in cell.items()}
    if isinstance(cell, CellList):
        return CellList(map(export_cell, cell))
    if cell.dtype.hasobject and ragged.value_type(cell) == dtype.object_:
        return export_object(cell.tolist())
    if isinstance(cell, Ragged):
        return ragged.trusted(export_cell(cell.values), cell.offsets.copy())
    if isinstance(cell, Text):
        return arrays.as_plain(cell) if cell.ndim else text_cell(cell.item())
    return cell.copy().view(Bytes) if cell.dtype.hasobject else cell.copy()


def export_object(value: Any) -> Any:
    # Its depth was checked when it came in, and batching may have added to it.
    return copy_plain(value, sys.maxsize)
