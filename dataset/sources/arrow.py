"""`from_arrow`: rows of a table that is in memory, or mapped into it."""

from __future__ import annotations

from typing import Any

from ...engine.formats.arrow.fields import inferred
from ...engine.formats.arrow.nested import pa
from ...engine.formats.arrow.table import Table
from ...engine.operators.sources.arrays import ArraySource
from ...schema.errors import SchemaError
from ...schema.options import ColumnOptions, Defaults, Nulls
from ..nodes.node import Node
from ..tree.dataset import Dataset
from .files import SchemaLike, as_schema

_KINDS = "a pyarrow table, a Polars or pandas frame, or a Hugging Face Dataset"
_ADVICE = {
    "DatasetDict": "pick a split, as in table['train']",
    "IterableDataset": "it has no index, so give it to GeneratorDataset",
    "LazyFrame": "call collect() on it",
}


def from_arrow(
    table: Any,
    *,
    schema: SchemaLike = None,
    nulls: Nulls = "error",
    defaults: Defaults = None,
    flatten: bool = True,
) -> Dataset:
    """The rows of a pyarrow table, a Polars or pandas frame or a Hugging Face dataset, in order.

    They are indexed, so `shuffle`, `split` and `shard` cost nothing. Rows are read by column as
    they are needed, and a memory-mapped table stays on disk. Columns, and the keywords, are as in
    `ParquetDataset`. It needs the `arrow` extra.
    """
    options, schema = ColumnOptions.of(nulls, defaults, flatten), as_schema(schema)
    try:
        rows = Table(_as_source(table), flatten)
        specs = options.applied(inferred(rows.fields, flatten) if schema is None else schema)
        for spec in specs:
            if spec.sparse:
                raise SchemaError("Arrow has no sparse columns", column=spec.name)
            if spec.name not in rows.fields and spec.default is None and not spec.nullable:
                raise SchemaError(f"the table has only {list(rows.fields)}", column=spec.name)
    except SchemaError as error:
        raise ValueError(f"Argument table does not fit at {error}.") from None
    columns = {spec.name: spec for spec in specs}
    node = Node(
        "from_arrow",
        lambda site: ArraySource(site.name, (), columns, len(rows), columns, rows.block),
        digest=lambda: f"{len(rows)} rows",
    )
    return Dataset(node)


def _as_source(table: Any) -> Any:
    library, kind = type(table).__module__.partition(".")[0], type(table).__name__
    if hasattr(table, "_indices") and hasattr(table, "data"):
        if table.format["type"] == "custom":
            raise ValueError(
                "Argument table has a transform, which would not run. Pass "
                "table.with_format(None), and give the function to map."
            )
        return table
    if library == "polars" and kind == "DataFrame":
        return table.to_arrow()
    if isinstance(table, pa().Table):
        return table
    if hasattr(table, "__arrow_c_stream__") or isinstance(table, pa().RecordBatch):
        return pa().table(table)
    advice = f"; {_ADVICE[kind]}" if kind in _ADVICE else ""
    raise TypeError(f"Argument table is not {_KINDS}, but of type {kind}{advice}.")
