"""Functions that take whole columns: `map` and `filter` with `batched=True`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from ...schema import dtype
from ...schema.column import ColumnSpec
from ...schema.errors import PipelineError, SchemaError
from ...schema.ragged import value_type
from ..blocks import cells
from ..blocks import columns as column_math
from ..blocks.batches import column_from
from ..blocks.columns import Column
from ..blocks.exporting import export_cell
from ..runtime.control import Stopped, current_control
from ..runtime.draws import RowScope
from .base import Operator
from .user_code import Failures, bad_value, user_error, values_by_key

_STRINGS = (dtype.string, dtype.bytes)


class Form(Enum):
    """How a function gets a column. It must not depend on which rows share a call."""

    ARRAY = auto()
    LIST = auto()
    ARRAY_IF_SCALARS = auto()

    @classmethod
    def of(cls, spec: ColumnSpec | None) -> Form:
        if spec is None:
            return cls.ARRAY_IF_SCALARS
        if spec.nullable or spec.ragged_rank or spec.sparse or spec.dtype.kind in "SUO":
            return cls.LIST
        return cls.ARRAY_IF_SCALARS if spec.shape is None or -1 in spec.shape else cls.ARRAY


def forms_of(source: Operator, names: Sequence[str]) -> list[Form]:
    return [Form.of(source.declared.get(name)) for name in names]


class WrongResult(SchemaError):
    """The function's result as a whole is wrong. Fewer rows at a time could hide the mistake."""


def by_halves(
    apply: Callable[[list[Column], slice], list[Column]], values: list[Column]
) -> tuple[list[Column], dict[int, Exception]]:
    """Apply to all rows at once or, if that fails, to halves, down to the bad rows."""
    count, control = len(values[0]), current_control()
    parts: list[list[Column]] = []
    failures: dict[int, Exception] = {}
    pending = [(0, count)]
    while pending:
        control.check()
        start, stop = pending.pop()
        inputs = values if stop - start == count else [column[start:stop] for column in values]
        try:
            parts.append(apply(inputs, slice(start, stop)))
        except (ImportError, MemoryError, Stopped):
            raise
        except WrongResult as error:
            failures |= {
                row: SchemaError(error.args[0], column=error.column) for row in range(start, stop)
            }
        except Exception as error:
            middle = (start + stop) // 2
            if middle == start:
                failures[start] = error
            else:
                pending += [(middle, stop), (start, middle)]
    return [column_math.concat(column) for column in zip(*parts, strict=True)], failures


@dataclass(frozen=True)
class BatchedCall:
    """Calls `function` on columns of these `forms`, and takes a column for each of `writes`.

    With `keys`, it gets and returns a dict of columns. `writes` is None if any number will do.
    """

    function: Callable[..., Any]
    forms: Sequence[Form]
    writes: tuple[str, ...] | None
    intakes: Mapping[str, cells.Intake]
    keys: tuple[str, ...] | None = None

    def __call__(self, values: list[Column]) -> tuple[list[Column], Failures]:
        with _NoRow(0):
            columns, failures = by_halves(self._apply, values)
        return columns, {row: _as_failure(error) for row, error in failures.items()}

    def _apply(self, values: list[Column], rows: slice) -> list[Column]:
        inputs = list(map(_argument, values, self.forms))
        try:
            if self.keys is None:
                result = self.function(*inputs)
            else:
                result = self.function(dict(zip(self.keys, inputs, strict=True)))
        except WrongResult:
            raise
        except Exception as error:
            raise user_error(error) from error
        if self.keys is not None:
            result = values_by_key(self.writes or (), "list every key in output_columns", result)
        batches = result if isinstance(result, tuple) else (result,)
        names = self.writes or ("",) * len(batches)
        if len(batches) != len(names):
            problem = f"expected a column for each of {list(names)}, but found {len(batches)}"
            raise WrongResult(f"{problem}; output_columns must name each")
        count = rows.stop - rows.start
        pairs = zip(batches, names, strict=True)
        return [_result(batch, name, self.intakes.get(name), count) for batch, name in pairs]


class _NoRow(RowScope):
    def generator(self) -> np.random.Generator:
        raise RuntimeError(
            "a function with batched=True cannot draw, since which rows share a call may change; "
            "draw in a map without batched, and pass the numbers as a column"
        )


def _as_failure(error: Exception) -> PipelineError:
    return error if isinstance(error, PipelineError) else bad_value(error)


def _argument(column: Column, form: Form) -> Any:
    if form is not Form.LIST and isinstance(column, list):
        if len({_scalar_type(cell) for cell in column}) > 1:
            raise TypeError("no array holds these rows unchanged, so they are passed in parts")
        column = column_math.from_cells(column)
    if form is Form.ARRAY and (flat := column_math.ragged_array(column)) is not None:
        return flat.values.reshape(len(flat), flat.lengths[0], *flat.values.shape[1:]).copy()
    if isinstance(column, list):
        return list(map(_item, column))
    if value_type(column) in _STRINGS:
        return column.tolist() if isinstance(column, np.ndarray) else list(map(_item, column))
    if isinstance(column, np.ndarray) and column.ndim == 1 and not column.dtype.hasobject:
        return list(column) if form is Form.LIST else column.copy()
    return list(cells.export(column))


def _scalar_type(cell: Any) -> object:
    is_number = isinstance(cell, np.ndarray) and not cell.ndim and cell.dtype.kind not in "SUO"
    return cell.dtype.str if is_number else None


def _item(cell: Any) -> Any:
    """A cell in a list: text and bytes are Python's own, and a single number is NumPy's."""
    if isinstance(cell, dict):
        return {key: _item(value) for key, value in cell.items()}
    if isinstance(cell, np.ndarray) and value_type(cell) in _STRINGS:
        return cell.tolist()
    return cell[()] if _scalar_type(cell) else export_cell(cell)


def _result(batch: Any, name: str, intake: cells.Intake | None, count: int) -> Column:
    if isinstance(batch, Mapping):
        # Each list is a column of its own, as in a tokenizer's output, whose rows differ in length.
        inner = cells.Intake(nullable=True)
        parts = [column_math.views(_result(part, name, inner, count)) for part in batch.values()]
        return [
            {key: next(part) for key, part in zip(batch, parts, strict=True)} for _ in range(count)
        ]
    is_scalar = isinstance(batch, str | bytes) or getattr(batch, "shape", None) == ()
    if is_scalar or not isinstance(batch, Sized):
        found = f"a single {type(batch).__name__}"
    elif len(column := column_from(batch, name, intake)) != count:
        found = f"{len(column)}"
    else:
        return column
    problem = f"with batched=True, expected a result for each of {count} rows, but found {found}"
    raise WrongResult(problem, column=name or None)
