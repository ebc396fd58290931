"""An Arrow array taken apart into flat values and the lists around them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ....schema import offsets as offset_math
from ....schema.errors import import_extra
from ....schema.types import Array

_NONE = np.empty(0, np.int64)


@cache
def pa() -> Any:
    return import_extra("pyarrow", "arrow")


class Nested(NamedTuple):
    """`levels` holds the offsets of each depth of lists, outermost first. A null list is empty.

    `nulls` are the rows that are null, and `holed` those with a null list inside them.
    """

    values: Any
    levels: list[Array]
    nulls: Array
    holed: Array

    @staticmethod
    def of(array: Any, fields: Sequence[str]) -> Nested:
        """Goes through any lists, and into these fields of the structs on the way."""
        levels: list[Array] = []
        names, nulls, holed = iter(fields), _NONE, _NONE
        while True:
            kind = array.type
            if isinstance(kind, pa().BaseExtensionType):
                array = array.storage
            elif pa().types.is_dictionary(kind):
                array = array.dictionary_decode()
            elif pa().types.is_struct(kind):
                array = array.flatten()[kind.get_field_index(next(names))]
            elif is_list(kind):
                if levels:
                    holed = np.union1d(holed, _rows_of(null_positions(array), levels))
                else:
                    nulls = null_positions(array)
                array, bounds = _unlisted(array)
                levels.append(bounds)
            else:
                return Nested(array, levels, nulls if levels else null_positions(array), holed)

    @property
    def rows(self) -> int:
        return len(self.levels[0]) - 1 if self.levels else len(self.values)

    def rows_of(self, positions: Array) -> Array:
        """The row that each of these values lies in."""
        return _rows_of(positions, self.levels)


def is_list(kind: Any) -> bool:
    return bool(pa().types.is_nested(kind) and not pa().types.is_struct(kind))


def unwrapped(kind: Any) -> Any:
    """The type of what an extension or dictionary type stores."""
    if isinstance(kind, pa().BaseExtensionType):
        return unwrapped(kind.storage_type)
    return kind.value_type if pa().types.is_dictionary(kind) else kind


def null_positions(array: Any) -> Array:
    if not array.null_count:
        return _NONE
    return np.flatnonzero(array.is_null().to_numpy(zero_copy_only=False))


def _unlisted(array: Any) -> tuple[Any, Array]:
    if pa().types.is_map(array.type):
        array = array.view(pa().list_(array.type.field(0)))
    lengths = array.value_lengths()
    return array.flatten(), offset_math.from_lengths(
        lengths.fill_null(0) if lengths.null_count else lengths
    )


def _rows_of(positions: Array, levels: list[Array]) -> Array:
    for bounds in reversed(levels):
        positions = bounds.searchsorted(positions, "right") - 1
    return positions
