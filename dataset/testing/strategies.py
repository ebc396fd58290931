"""The public strategies. Hypothesis is imported only when one of them is called."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from ...schema.errors import import_extra
from ...schema.schema import Schema
from .. import arguments
from ..tree.dataset import Dataset

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


def schemas(
    *, max_columns: int = 4, nullable: bool = False, objects: bool = False, times: bool = False
) -> SearchStrategy[Schema]:
    """Schemas of every type, with fixed and free sizes, sequences and sparse columns.

    The flags let some columns be nullable, of type "object", and of datetime64 or timedelta64.
    """
    import_extra("hypothesis", "testing")
    from . import values

    return values.schemas(
        arguments.integer("max_columns", max_columns, 1),
        arguments.flag("nullable", nullable),
        arguments.flag("objects", objects),
        arguments.flag("times", times),
    )


def rows(schema: Schema | str | os.PathLike[str]) -> SearchStrategy[dict[str, Any]]:
    """Dicts that fit the schema. Numbers span their type, with NaN and the infinities.

    Free sizes and sequences have 0 to 4 items. A nullable column has None at times, and an object
    column has nested lists and dicts.
    """
    import_extra("hypothesis", "testing")
    from . import values

    return values.rows(arguments.schema("schema", schema))


def datasets(
    schema: Schema | str | os.PathLike[str] | None = None,
    *,
    min_rows: int = 0,
    max_rows: int = 20,
    indexed: bool | None = None,
) -> SearchStrategy[Dataset]:
    """Unshuffled sources of `rows(schema)`, or of any schema's rows. `data.schema` tells which.

    They are indexed or streams, unless `indexed` chooses. A failing test prints their rows.
    """
    import_extra("hypothesis", "testing")
    from . import trees

    declared = None if schema is None else arguments.schema("schema", schema)
    fewest = arguments.integer("min_rows", min_rows)
    most = arguments.integer("max_rows", max_rows, fewest)
    return trees.sources(declared, fewest, most, arguments.optional_flag("indexed", indexed))


def pipelines(
    source: Dataset | SearchStrategy[Dataset] | None = None, *, max_operations: int = 5
) -> SearchStrategy[Dataset]:
    """Finite pipelines of random operations over `source`, which defaults to `datasets()`.

    They choose, repeat, reorder and combine rows, and keep the source's columns and cells. A
    failing test prints the operations as code. Some of them draw, so call `config.set_seed` if the
    test iterates by itself: Hypothesis needs each example to repeat.
    """
    hypothesis = import_extra("hypothesis", "testing")
    from . import trees

    if source is None:
        source = datasets()
    elif isinstance(source, Dataset):
        source = hypothesis.strategies.just(source)
    if not isinstance(source, hypothesis.strategies.SearchStrategy):
        raise arguments.wrong_type("source", source, "Dataset or strategy")
    return trees.pipelines(source, arguments.integer("max_operations", max_operations))
