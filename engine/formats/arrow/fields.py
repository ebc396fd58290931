"""An Arrow schema as columns. A field of a struct can be a column of its own, named `a.b`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ....schema import dtype
from ....schema.column import ColumnSpec
from ....schema.errors import SchemaError
from ....schema.types import DType
from .nested import field_of, is_list, pa, stored_type


class Field(NamedTuple):
    """`path` names the structs that lead to it, and `kind` is the Arrow type inside its lists."""

    spec: ColumnSpec
    path: tuple[str, ...]
    kind: Any

    def of(self, columns: Mapping[str, Any]) -> Any:
        """Its array, from those of a table's top-level columns."""
        return field_of(columns[self.path[0]], self.path[1:])


def fields_of(schema: Any, flatten: bool) -> dict[str, Field]:
    """All that a column can name: the fields of structs, and whole structs as objects."""
    fields: dict[str, Field] = {}
    found = (field for top in schema for field in _descend(top.type, (top.name,), ()))
    # Where two have one name, the one that is a column without a schema wins.
    for field in sorted(found, key=lambda field: not _is_inferred(field, flatten)):
        if not flatten and pa().types.is_null(field.kind):
            # Nulls and empty lists do not show what later files hold.
            field = field._replace(spec=ColumnSpec(field.spec.name, dtype.object_, ()))
        first = fields.setdefault(field.spec.name, field)
        if first is not field and _is_inferred(field, flatten):
            raise SchemaError("there are two columns of this name", column=field.spec.name)
    return fields


def inferred(fields: dict[str, Field], flatten: bool) -> tuple[ColumnSpec, ...]:
    return tuple(field.spec for field in fields.values() if _is_inferred(field, flatten))


def numpy_type(kind: Any) -> DType | None:
    """The type that reads a flat Arrow array's buffer as it is, if there is one."""
    if (number := _numbers_by_id().get(kind.id)) is not None:
        return number
    types = pa().types
    if types.is_timestamp(kind) or types.is_date(kind):
        unit = "D" if types.is_date32(kind) else getattr(kind, "unit", "ms")
        return np.dtype(f"datetime64[{unit}]")
    if types.is_duration(kind) or types.is_time(kind):
        return np.dtype(f"timedelta64[{kind.unit}]")
    return None


@cache
def _numbers_by_id() -> dict[int, DType]:
    kinds = [getattr(dtype, name) for name in dtype.__all__]
    return {pa().from_numpy_dtype(kind).id: kind for kind in kinds if kind.kind in "biuf"}


def _is_inferred(field: Field, flatten: bool) -> bool:
    return not pa().types.is_struct(field.kind) if flatten else len(field.path) == 1


def _descend(kind: Any, path: tuple[str, ...], sizes: tuple[int, ...]) -> Iterator[Field]:
    """`sizes` are those of the lists around a value of this type, with -1 where they vary."""
    types = pa().types
    if isinstance(kind, pa().FixedShapeTensorType) and _is_in_order(kind.permutation or []):
        yield from _descend(kind.value_type, path, (*sizes, *kind.shape))
    elif is_list(kind := stored_type(kind)):
        size = kind.list_size if types.is_fixed_size_list(kind) else -1
        yield from _descend(kind.field(0).type, path, (*sizes, size))
    else:
        yield Field(_spec(".".join(path), _column_type(kind), sizes), path, kind)
        for field in kind if types.is_struct(kind) else ():
            yield from _descend(field.type, (*path, field.name), sizes)


def _is_in_order(axes: list[int]) -> bool:
    return axes == sorted(axes)


def _spec(name: str, kind: DType, sizes: tuple[int, ...]) -> ColumnSpec:
    """A plain list is an array of any length. Lists of lists may be uneven, so they are ragged."""
    if kind == dtype.object_:
        return ColumnSpec(name, kind, ())
    depth = max((n for n, size in enumerate(sizes, 1) if size == -1), default=0)
    if depth > 1:
        return ColumnSpec(name, kind, sizes[depth:], ragged_rank=depth)
    return ColumnSpec(name, kind, sizes)


def _column_type(kind: Any) -> DType:
    if pa().types.is_date(kind):
        return np.dtype("datetime64[D]")
    if (found := numpy_type(kind)) is not None:
        return found
    if pa().types.is_nested(kind) or pa().types.is_interval(kind):
        return dtype.object_
    return dtype.bytes if "binary" in str(kind) else dtype.string
