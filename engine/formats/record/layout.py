"""How a chunk stores its columns: the streams of each, and the groups that share pages."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from ....schema.column import ColumnSpec

# The shape of a cell's innermost array. -1 is a size that varies, and None a rank that does.
Dims: TypeAlias = "tuple[int, ...] | None"

VARIABLE = -1
LENGTH = np.dtype("<u4")
INDEX = np.dtype("<i8")
CHECKSUM_BYTES = 4


class Stored(NamedTuple):
    """A column, and what all its cells in a chunk have in common. A sparse one has no `dims`."""

    spec: ColumnSpec
    dims: Dims

    @property
    def nesting(self) -> int:
        """How many streams of lengths come before the innermost array."""
        return max(self.spec.ragged_rank - 1, 0)

    @property
    def has_strings(self) -> bool:
        return self.spec.dtype.kind in "SUO"

    @property
    def has_nulls(self) -> bool:
        """Whether it ends with a stream of nulls. To an object column, None is just a value."""
        return self.spec.nullable and self.spec.dtype.kind != "O"

    @property
    def widths(self) -> list[int]:
        """Each stream's bytes in a row, or `VARIABLE`."""
        spec, dims = self
        widths = [VARIABLE] * self.nesting
        if spec.sparse:
            widths += [VARIABLE if spec.ragged_rank else LENGTH.itemsize, VARIABLE, VARIABLE]
            return widths + [VARIABLE] * self.has_nulls
        widths.append(VARIABLE if dims is None else dims.count(-1) * LENGTH.itemsize)
        item = LENGTH.itemsize if self.has_strings else spec.dtype.itemsize
        widths.append(VARIABLE if dims is None or -1 in dims else math.prod(dims) * item)
        return widths + [VARIABLE] * (self.has_strings + self.has_nulls)

    def fits(self, spec: ColumnSpec) -> bool:
        """Whether every cell that is stored so is sure to fit `spec`."""
        own, dims = self
        if (own.dtype, own.ragged_rank, own.sparse) != (spec.dtype, spec.ragged_rank, spec.sparse):
            return False
        if own.nullable and spec.default != own.default:
            return False
        if self.has_nulls and not spec.nullable:
            return False
        if spec.sparse:
            return own.shape == spec.shape
        if spec.shape is None:
            return True
        wanted = (-1, *spec.shape) if spec.ragged_rank else spec.shape
        return dims is not None and widened(wanted, dims) == wanted


@dataclass(frozen=True, eq=False)
class Group:
    """Columns that share pages."""

    columns: tuple[Stored, ...]

    @cached_property
    def streams(self) -> list[slice]:
        """Which of the group's streams each column owns."""
        bounds = np.cumsum([0, *(len(column.widths) for column in self.columns)]).tolist()
        return list(map(slice, bounds, bounds[1:]))

    @cached_property
    def widths(self) -> list[int]:
        return [width for column in self.columns for width in column.widths]

    @cached_property
    def is_fixed(self) -> bool:
        return VARIABLE not in self.widths

    @cached_property
    def least_row_bytes(self) -> int:
        """The size of any row if the group is fixed, and otherwise of an empty one."""
        return sum(LENGTH.itemsize if width == VARIABLE else width for width in self.widths)


@dataclass(frozen=True, eq=False)
class Layout:
    groups: tuple[Group, ...]

    @cached_property
    def columns(self) -> dict[str, Stored]:
        return {column.spec.name: column for group in self.groups for column in group.columns}


def widened(first: Dims, second: Dims) -> Dims:
    """The narrowest dims that cover both."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(a if a == b else -1 for a, b in zip(first, second, strict=True))
