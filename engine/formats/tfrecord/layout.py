"""How a column's cells lie in features, which are flat lists of one of three kinds."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from math import prod
from typing import NamedTuple

from ....schema import dtype
from ....schema.column import ColumnSpec
from ....schema.types import DType
from ...kernels.framing import LARGEST_RECORD

ANY_COUNT = -1
NO_STEPS = 0


class Kind(IntEnum):
    """The fields of a `Feature`."""

    BYTES_LIST = 1
    FLOAT_LIST = 2
    INT64_LIST = 3


class ExampleLayout(NamedTuple):
    """What the parser needs to know of a column."""

    key: bytes
    dtype: DType
    kinds: tuple[Kind, ...]
    cell_count: int
    """Values in a cell, or `ANY_COUNT`."""
    item_count: int
    """Any count is still a multiple of this."""
    step_count: int
    """Values in each step of a feature list; `ANY_COUNT`; or `NO_STEPS` if it cannot be one."""
    has_default: bool
    is_sequence: bool


def cell_shape(spec: ColumnSpec) -> tuple[int, ...]:
    """The shape of a cell's innermost arrays, with -1 for the size that the data decides."""
    if spec.ragged_rank:
        return (-1, *(spec.shape or ()))
    return (-1,) if spec.shape is None else spec.shape


def check_storable(specs: Iterable[ColumnSpec]) -> None:
    """Raise `ValueError` for a column that features cannot hold."""
    for spec in specs:
        shape = cell_shape(spec)
        if spec.sparse:
            problem = "is sparse; store its indices and values as columns"
        elif spec.dtype.kind in "OMm":
            problem = f"has the type {spec.dtype}, and features hold only numbers, text and bytes"
        elif spec.ragged_rank > 2:
            problem = "has a ragged_rank above 2, the most that a SequenceExample has"
        elif shape.count(-1) > 1 or (-1 in shape and 0 in shape):
            problem = (
                f"has the shape {list(shape)}, which a flat list of values cannot settle; steps "
                "of different lengths need ragged_rank=2"
            )
        elif abs(prod(shape)) > LARGEST_RECORD:
            problem = f"has the shape {list(shape)}, which is more than a record can hold"
        else:
            continue
        raise ValueError(f"Argument schema does not fit TFRecord: column {spec.name!r} {problem}.")


def layout_of(spec: ColumnSpec) -> ExampleLayout:
    """The layout of a column that is storable."""
    shape = cell_shape(spec)
    known = prod(size for size in shape if size != -1)
    has_steps = spec.ragged_rank or (spec.shape or ())[:1] == (-1,)
    return ExampleLayout(
        key=spec.name.encode(errors="surrogateescape"),
        dtype=spec.dtype,
        kinds=_accepted_kinds(spec.dtype),
        cell_count=ANY_COUNT if -1 in shape else known,
        item_count=known,
        step_count=ANY_COUNT if spec.ragged_rank == 2 else known if has_steps else NO_STEPS,
        has_default=spec.takes_none,
        is_sequence=spec.ragged_rank > 0,
    )


def _accepted_kinds(kind: DType) -> tuple[Kind, ...]:
    if kind in (dtype.string, dtype.bytes):
        return (Kind.BYTES_LIST,)
    return tuple(Kind) if kind in (dtype.uint8, dtype.int8) else (Kind.FLOAT_LIST, Kind.INT64_LIST)
