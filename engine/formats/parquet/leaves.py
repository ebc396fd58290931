"""An Arrow schema as columns. Each field of a struct is a column of its own, named `a.b`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ....schema import dtype
from ....schema.column import ColumnSpec
from ....schema.errors import SchemaError
from ....schema.types import DType
from .nested import Nested, is_list, pa, unwrapped


class Leaf(NamedTuple):
    """`path` names the fields that lead to it, and `selector` is what pyarrow is asked for."""

    spec: ColumnSpec
    path: tuple[str, ...]
    selector: str

    def extract(self, batch: Any) -> Nested:
        return Nested.of(batch.column(self.path[0]), self.path[1:])


def leaves_of(schema: Any) -> dict[str, Leaf]:
    leaves: dict[str, Leaf] = {}
    for field in schema:
        for leaf in _descend(field.type, (field.name,), (), field.name):
            if leaves.setdefault(leaf.spec.name, leaf) is not leaf:
                raise SchemaError("the file has two columns of this name", column=leaf.spec.name)
    return leaves


def _descend(
    kind: Any, path: tuple[str, ...], sizes: tuple[int, ...], selector: str
) -> Iterator[Leaf]:
    """`sizes` are those of the lists around a value of this type, with -1 where they vary."""
    types = pa().types
    if isinstance(kind, pa().FixedShapeTensorType) and _is_in_order(kind.permutation or []):
        yield from _descend(kind.value_type, path, (*sizes, *kind.shape), selector)
    elif is_list(kind := unwrapped(kind)):
        size = kind.list_size if types.is_fixed_size_list(kind) else -1
        yield from _descend(kind.field(0).type, path, (*sizes, size), selector)
    elif types.is_struct(kind):
        for field in kind:
            # Writers name the items of lists differently, so lists are read whole.
            inner = selector if sizes else f"{selector}.{field.name}"
            yield from _descend(field.type, (*path, field.name), sizes, inner)
    else:
        yield Leaf(_spec(".".join(path), _value_type(kind), sizes), path, selector)


def _is_in_order(axes: list[int]) -> bool:
    return axes == sorted(axes)


def _spec(name: str, kind: DType, sizes: tuple[int, ...]) -> ColumnSpec:
    """A plain list is an array of any length. Lists of lists may be uneven, so they are ragged."""
    depth = max((n for n, size in enumerate(sizes, 1) if size == -1), default=0)
    if depth > 1:
        return ColumnSpec(name, kind, sizes[depth:], ragged_rank=depth)
    return ColumnSpec(name, kind, sizes)


def _value_type(kind: Any) -> DType:
    types = pa().types
    found: DType
    if types.is_floating(kind):
        found = np.dtype(f"float{kind.bit_width}")
    elif types.is_integer(kind) or types.is_boolean(kind):
        found = np.dtype(str(kind))  # In older Arrows, `to_pandas_dtype` needs pandas.
    elif types.is_timestamp(kind):
        found = np.dtype(f"datetime64[{kind.unit}]")
    elif types.is_date(kind):
        found = np.dtype("datetime64[D]")
    elif types.is_duration(kind) or types.is_time(kind):
        found = np.dtype(f"timedelta64[{kind.unit}]")
    else:
        found = dtype.bytes if "binary" in str(kind) else dtype.string
    return found
