"""`filters=`: the files, row groups and rows that a condition keeps. pyarrow evaluates it."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....schema.errors import SchemaError, import_extra
from ....schema.types import Array
from ..arrow.nested import null_positions, pa, raw
from .footer import Footer

_FORMS = "a pyarrow expression, a list of (column, operator, value), or a list of such lists"


@dataclass(frozen=True, eq=False)
class Filter:
    """`terms` are the conditions if they were given as lists: any list, and all that is in it.

    `schema` has the columns that it uses, once `bound`. A `partition` is a file's values by key,
    each an Arrow array of one item.
    """

    expression: Any
    terms: tuple[tuple[Any, ...], ...] | None = None
    schema: Any = None

    @staticmethod
    def of(filters: Any) -> Filter:
        if isinstance(filters, _datasets().Expression):
            return Filter(filters)
        try:
            lists = [filters] if isinstance(filters[0][0], str) else filters
            terms = tuple(tuple(map(_term, some)) for some in lists)
            return Filter(_expression(terms), terms)
        except (TypeError, ValueError, LookupError, pa().ArrowException) as error:
            raise ValueError(f"Argument filters is not {_FORMS}: {error}") from None

    @property
    def fingerprint(self) -> str:
        text = str(self.expression) if self.terms is None else repr(self.terms)
        # pyarrow prints only the ends of a long list of values.
        is_cut = self.terms is None and "..." in text
        content = pickle.dumps(self.expression, 4) if is_cut else text.encode()
        return text if len(text) < 200 and not is_cut else hashlib.sha256(content).hexdigest()[:16]

    def on_partitions(self, schema: Any) -> Filter | None:
        """What it asks of these columns alone, if that can be told without the others' types."""
        part = Filter(self.expression)
        if self.terms is not None:
            terms = [[term for term in some if term[0] in schema.names] for some in self.terms]
            part = Filter(_expression(terms) if all(terms) else _datasets().scalar(True))
        return None if part._problem(schema) else part.bound(schema)

    def bound(self, schema: Any) -> Filter:
        """This filter for a table of these columns. Raises `SchemaError` if it does not fit."""
        fitted = self
        if self.terms is not None:
            terms = [[(_path(name, schema), *rest) for name, *rest in some] for some in self.terms]
            fitted = replace(self, expression=_expression(terms))
        if problem := fitted._problem(schema):
            problem = self._mismatch(schema) or problem
            raise SchemaError(f"filters does not fit the columns {schema.names}: {problem}")
        text = str(fitted.expression)
        if not fitted._problem(named := pa().schema(f for f in schema if f.name in text)):
            schema = named
        # An expression does not tell which columns it uses, but fails without one of them.
        used = [field for n, field in enumerate(schema) if fitted._problem(schema.remove(n))]
        return replace(fitted, schema=pa().schema(used))

    def may_keep(self, partition: Mapping[str, Any]) -> bool:
        """Whether a file in this partition can have any row that is kept."""
        datasets, fragment = _datasets(), _fragment(b"", partition)
        table = datasets.FileSystemDataset([fragment], self.schema, fragment.format)
        return bool(list(table.get_fragments(self.expression)))

    def row_groups(self, footer: Footer, partition: Mapping[str, Any]) -> list[int]:
        """The row groups whose statistics allow a row that is kept."""
        content = pa().BufferOutputStream()
        footer.metadata.write_metadata_file(content)
        stored = footer.schema
        schema = pa().schema(
            stored.field(f.name) if f.name in stored.names else f for f in self.schema
        )
        if problem := self._problem(schema):
            raise SchemaError(f"filters does not fit this file's columns: {problem}")
        kept = _fragment(content.getvalue(), partition).subset(self.expression, schema)
        return [group.id for group in kept.row_groups]

    def rows(self, stored: Mapping[str, Any], count: int, partition: Mapping[str, Any]) -> Array:
        """Which of `count` rows are kept. A column that is not stored or a partition's is null."""
        columns = {}
        for field in self.schema:
            if field.name in stored:
                columns[field.name] = stored[field.name]
            elif field.name in partition:
                columns[field.name] = pa().repeat(partition[field.name][0], count)
            else:
                columns[field.name] = pa().nulls(count, field.type)
        answer = self._evaluated(pa().table(columns or {"": pa().nulls(count)})).combine_chunks()
        mask = raw(answer, np.dtype(bool))
        mask[null_positions(answer)] = False
        return np.flatnonzero(mask)

    def _evaluated(self, table: Any) -> Any:
        acero = import_extra("pyarrow.acero", "arrow")
        source = acero.Declaration("table_source", acero.TableSourceNodeOptions(table))
        plan = acero.Declaration("project", acero.ProjectNodeOptions([self.expression]), [source])
        return plan.to_table(use_threads=False).column(0)

    def _mismatch(self, schema: Any) -> str | None:
        """Names the first condition whose value is of another type than its column."""
        for name, operator, value in (term for some in self.terms or () for term in some):
            alone = Filter(_expression([[(name, operator, value)]]))
            if name in schema.names and alone._problem(schema):
                return (
                    f"{name!r} is {schema.field(name).type}, which cannot be compared with "
                    f"{value!r:.100}; give a value of the column's type"
                )
        return None

    def _problem(self, schema: Any) -> str | None:
        try:
            # pyarrow compares time zones only once it has a row.
            row = [pa().nulls(1, field.type) for field in schema]
            kind = self._evaluated(pa().Table.from_arrays(row, schema=schema)).type
        except pa().ArrowException as error:
            return str(error).partition("\n")[0][:200]
        return None if pa().types.is_boolean(kind) else f"it gives {kind}, and not true or false"


def _datasets() -> Any:
    return import_extra("pyarrow.dataset", "arrow")


def _term(term: Any) -> tuple[str, str, Any]:
    """Values get one spelling, since a set's order and NumPy's `repr` vary from run to run."""
    if isinstance(term, str):
        raise TypeError("write one condition as [('age', '>', 17)]")
    name, operator, value = term
    if value is None:
        raise ValueError(
            "no row passes a comparison with None; "
            f"use pyarrow.compute.field({name!r}).is_null() or .is_valid()"
        )
    if operator in ("in", "not in"):
        if isinstance(value, str | bytes):
            raise TypeError(f"{operator!r} takes a list of values")
        value = sorted(map(_plain, value), key=repr)
    return name, operator, _plain(value)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.str_ | np.bool_) else value


def _expression(terms: Sequence[Sequence[Any]]) -> Any:
    return import_extra("pyarrow.parquet", "arrow").filters_to_expression(terms)


def _path(name: Any, schema: Any) -> Any:
    """`a.b` is a field of a struct, as it is in a column's name."""
    return tuple(name.split(".")) if isinstance(name, str) and name not in schema.names else name


def _fragment(content: Any, partition: Mapping[str, Any]) -> Any:
    datasets = _datasets()
    known = datasets.scalar(True)
    for key, value in partition.items():
        known &= (
            datasets.field(key).is_null() if value.null_count else datasets.field(key) == value[0]
        )
    return datasets.ParquetFileFormat().make_fragment(pa().py_buffer(content), None, known)
