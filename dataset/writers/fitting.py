"""`conform` for one column, with short cuts for the values that plainly fit it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...schema.column import ColumnSpec, conform


def fitter(spec: ColumnSpec) -> Callable[[Any], Any]:
    """A function that turns a value into a cell of the column, or raises `SchemaError`."""
    kind, shape = spec.dtype, spec.shape
    if kind.kind not in "iuf" or spec.ragged_rank or spec.sparse:
        return lambda value: conform(value, spec)
    number, limits = (float, np.finfo(kind)) if kind.kind == "f" else (int, np.iinfo(kind))
    low, high = number(limits.min), number(limits.max)

    def fit(value: Any) -> Any:
        if type(value) is np.ndarray:
            if value.dtype == kind and shape in (None, value.shape):
                return value
        elif type(value) is number:
            if not shape and low <= value <= high:
                return np.array(value, kind)
        elif type(value) is list and value and shape in (None, (-1,), (len(value),)):
            is_plain = set(map(type, value)) == {number}
            if is_plain and low <= min(value) and max(value) <= high:
                return np.array(value, kind)
        return conform(value, spec)

    return fit
