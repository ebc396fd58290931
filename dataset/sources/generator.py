"""`GeneratorDataset`: rows that come from the user's own Python."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ...engine.operators.base import Operator
from ...engine.operators.order import Take
from ...engine.operators.sources.items import Indices, ItemSource
from ...engine.operators.sources.iterables import IterableSource, Passes
from ...engine.operators.sources.rows import RowFormat
from ...engine.operators.user_code import label_of, user_error
from ...engine.runtime.draws import RowScope
from ...engine.runtime.task import Workers
from ...schema.column import ColumnSpec
from ...schema.errors import SchemaError, as_pipeline_error
from ...schema.schema import Schema
from ...schema.types import to_dtype
from .. import arguments
from ..nodes.node import Node
from ..nodes.planning import Site, plan_of
from ..nodes.ranks import parts_of
from ..tree.dataset import Dataset
from .sampling import Sampling, sampling

_KIND = "GeneratorDataset"
_HUGGING_FACE_TABLE = ("datasets.arrow_dataset", "Dataset")


class GeneratorDataset(Dataset):
    """Rows from an object with `__getitem__` and `__len__`, an iterable, or a function giving one.

    A tuple or list is one cell for each column, and anything else is one cell. With `as_dict`, each
    row is a dict whose keys are the columns. A `schema` replaces `column_names` and
    `column_types`. Types are checked, never cast, and a wrong shape brings a warning.

    The first kind of source is indexed. It shuffles unless `shuffle=False`, takes a sampler or
    shards, runs on `num_parallel_workers` processes (or threads), and takes `seed_global_rng` as
    `map` does. The others are streams, which resume through their own `state_dict` and
    `load_state_dict`, or else by running again up to the saved row. A function is called for every
    pass, but a generator object gives only one.
    """

    def __init__(
        self,
        source: Any,
        column_names: str | list[str] | None = None,
        column_types: Sequence[object] | None = None,
        schema: Schema | str | os.PathLike[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: object = None,
        *,
        as_dict: bool = False,
        seed_global_rng: bool = False,
    ) -> None:
        is_shared = isinstance(source, Dataset) and plan_of(source).shared_by_ranks
        parts = parts_of(source) if isinstance(source, Dataset) else 1
        if isinstance(source, Dataset):
            source = source._drawn_pass
        is_indexed = _is_indexed(source)
        count = 1 if num_parallel_workers is None else num_parallel_workers
        workers = arguments.workers(count, python_multiprocessing, seed_global_rng)
        declared = None if schema is None else arguments.schema("schema", schema)
        passes = Passes(source)
        first_rows = partial(_first_item, source) if is_indexed else partial(passes.start, True)
        row_format = _row_format(column_names, column_types, declared, as_dict, first_rows)
        # MindSpore ignores a schema's shapes here, so only what later steps need is declared.
        specs = {spec.name: spec for spec in declared or () if _is_special(spec)}

        if is_indexed:
            chosen = sampling(num_samples, shuffle, sampler, num_shards, shard_id, ValueError)
            node = _items_node(source, chosen, row_format, specs, workers)
        else:
            arguments.optional_flag("shuffle", shuffle)
            _refuse_on_streams(sampler=sampler, num_shards=num_shards, shard_id=shard_id)
            _refuse_on_streams(seed_global_rng=seed_global_rng or None)
            limit = arguments.optional_integer("num_samples", num_samples) or None
            node = _stream_node(passes, row_format, specs, limit)
        super().__init__(replace(node, is_distributed=is_shared, world_size=parts))


def _is_special(spec: ColumnSpec) -> bool:
    return bool(spec.ragged_rank or spec.sparse or spec.nullable or spec.dtype.kind == "O")


def _is_indexed(source: object) -> bool:
    # PyTorch's and Hugging Face's streams have a `__getitem__` that does not give rows.
    says_stream = any(kind.__name__ == "IterableDataset" for kind in type(source).__mro__)
    has_items = hasattr(type(source), "__getitem__") and not says_stream
    if isinstance(source, str | bytes):
        raise arguments.wrong_type("source", source, "sequence of rows, iterable or function")
    if isinstance(source, Mapping) and source and 0 not in source:
        raise TypeError(
            f"Argument source maps keys such as {next(iter(source))!r}, not row numbers. Pass one "
            "of its values, or use NumpySlicesDataset for a dict of columns."
        )
    if has_items and isinstance(source, Sized):
        return True
    if isinstance(source, Iterable) or callable(source):
        return False
    if has_items:
        raise TypeError("Argument source has __getitem__, so it also needs __len__.")
    raise arguments.wrong_type("source", source, "sequence of rows, iterable or function")


def _items_node(
    source: Sized,
    chosen: Sampling,
    row_format: Callable[[], RowFormat],
    specs: Mapping[str, ColumnSpec],
    workers: Workers,
) -> Node:
    indices = chosen.node(
        _KIND,
        lambda site: Indices(f"{site.name} indices", (), source),
        lambda: f"{len(source)} rows",
        label_of(source),
    )

    def lower(site: Site) -> Operator:
        draws = site.values()._replace(
            shards=() if indices.shard_id is None else (indices.shard_id,)
        )
        inputs, getter = (indices.lower(site),), partial(_getter, source)
        return ItemSource(site.name, inputs, row_format, specs, draws, getter, workers)

    return replace(indices, lower=lower)


def _getter(source: Any, positions: list[int]) -> Callable[[int], Any]:
    """A Hugging Face table gives many rows for the price of a few.

    Not one with a format or transform, whose rows may depend on those that are fetched with them.
    """
    kind = type(source)
    if (kind.__module__, kind.__name__) == _HUGGING_FACE_TABLE and source.format["type"] is None:
        with suppress(Exception):  # Fetching rows one by one will show which are bad.
            return dict(zip(positions, source.__getitems__(positions), strict=True)).__getitem__
    get: Callable[[int], Any] = source.__getitem__
    return get


def _refuse_on_streams(**given: object) -> None:
    for name, value in given.items():
        if value is not None:
            raise ValueError(
                f"Argument {name} needs a source with __getitem__ and __len__. A stream can use "
                "shard() and shuffle(n), and draw from rng()."
            )


def _stream_node(
    passes: Passes,
    row_format: Callable[[], RowFormat],
    specs: Mapping[str, ColumnSpec],
    limit: int | None,
) -> Node:
    def lower(site: Site) -> Operator:
        rows = IterableSource(site.name, (), row_format, specs, site.values(), passes)
        return Take(f"{site.name} num_samples", (rows,), limit) if limit else rows

    detail = label_of(passes.source)
    return Node(_KIND, lower, {"num_samples": limit}, detail=detail, may_be_endless=not limit)


def _row_format(
    column_names: object,
    column_types: object,
    schema: Schema | None,
    as_dict: object,
    first_rows: Callable[[], Iterable[Any]],
) -> Callable[[], RowFormat]:
    are_dicts = arguments.flag("as_dict", as_dict)
    names = arguments.optional_columns("column_names", column_names)
    if schema is not None:
        specs = {spec.name: replace(spec) for spec in schema}
        return partial(RowFormat, tuple(schema.names), specs, are_dicts)
    if names is not None:
        return partial(RowFormat, names, _types(names, column_types), are_dicts)
    if not are_dicts:
        raise ValueError("Argument column_names is needed, unless schema or as_dict is given.")
    if column_types is not None:
        raise ValueError("Argument column_types needs column_names.")
    found: list[RowFormat] = []

    def inferred() -> RowFormat:
        if not found:
            found.append(RowFormat(_first_keys(first_rows), {}, as_dict=True, inferred=True))
        return found[0]

    return inferred


def _types(names: tuple[str, ...], column_types: object) -> dict[str, ColumnSpec]:
    if column_types is None:
        return {}
    listed = arguments.sequence("column_types", column_types)
    if len(listed) != len(names):
        problem = f"does not have one type for each of {list(names)}"
        raise arguments.wrong_value("column_types", column_types, problem)
    pairs = zip(names, listed, strict=True)
    kinds = {name: to_dtype(kind, "column_types") for name, kind in pairs if kind is not None}
    return {name: ColumnSpec(name, kind) for name, kind in kinds.items()}


def _first_item(source: Any) -> list[Any]:
    return [source[0]] if len(source) else []


def _first_keys(first_rows: Callable[[], Iterable[Any]]) -> tuple[str, ...]:
    try:
        with RowScope(0):
            row: Any = next(iter(first_rows()), {})
    except Exception as error:
        raise as_pipeline_error(user_error(error), _KIND) from error
    if not isinstance(row, Mapping) or not all(isinstance(key, str) for key in row):
        message = f"as_dict needs rows that are dicts with text keys, found a {type(row).__name__}"
        raise SchemaError(message, stage=_KIND, record=0)
    return tuple(row)
