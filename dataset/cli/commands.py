"""`info`, `head` and `convert`. Like every command, each returns whether the data was sound."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from typing import Any, TypeVar

from tqdm import tqdm

from ...engine import storage
from ...engine.storage import urls
from ...schema.errors import PipelineError, SchemaError
from ...schema.showing import brief
from ..nodes.planning import plan_of
from ..tree.dataset import Dataset
from ..writers.saving import save
from .printing import as_json, counted, say, say_json, say_table, size_in_words
from .sources import Source, format_by_name

Result = TypeVar("Result")


def info(options: argparse.Namespace) -> bool:
    source = Source(options)
    rows, schema = _flat_or_nested(source, lambda data: (data.get_dataset_size(), data.schema))
    size = sum(file.size for file in source.files)
    facts = {"format": source.format, "files": len(source.files), "rows": rows}
    if options.json:
        say_json({**facts, "bytes": size, "schema": json.loads(schema.to_json())})
        return True
    say_table([*facts.items(), ("size", size_in_words(size))])
    say("columns")
    say_table([(f"  {spec.name}", spec) for spec in schema])
    return True


def head(options: argparse.Namespace) -> bool:
    source = Source(options)
    rows: list[dict[str, Any]] = []
    failure: PipelineError | None = None

    def read(data: Dataset) -> None:
        rows.clear()
        rows.extend(data.take(options.rows).create_dict_iterator(num_epochs=1, output_numpy=True))

    try:
        if options.rows:
            _flat_or_nested(source, read, nulls="keep")
    except PipelineError as error:
        failure = error
    # The rows before a bad one help to find it, but half a document helps nobody.
    for number, row in enumerate([] if options.json else rows):
        say(f"row {number}")
        say_table([(f"  {name}", brief(cell)) for name, cell in row.items()])
    if failure:
        raise failure
    if options.json:
        say_json(as_json(rows))
    return True


def convert(options: argparse.Namespace) -> bool:
    named = format_by_name(options.output) or "record"
    target = options.to or named
    if target not in ("record", "tfrecord"):
        raise ValueError(
            f"The output {urls.public(options.output)!r} is named like {named} data, but convert "
            "writes record or tfrecord. OUTPUT is the last argument; --to allows any name."
        )
    compression = options.compression or ("gzip" if options.output.endswith(".gz") else None)
    data = Source(options).dataset()
    with tqdm(
        total=_cheap_length(data), unit=" rows", unit_scale=True, disable=options.quiet, leave=False
    ) as bar:
        counts: list[int] = []

        def advance(rows: int) -> None:
            counts.append(rows)
            bar.update(rows)

        names = save(
            data,
            options.output,
            options.num_files,
            target,
            compression=compression,
            progress=advance,
        )
    files = storage.find(names)
    size = sum(file.size for file in files)
    if options.json:
        paths = [file.name for file in files]
        say_json({"format": target, "paths": paths, "rows": sum(counts), "bytes": size})
    else:
        where = files[0].name if len(files) == 1 else f"{files[0].name} to {files[-1].name}"
        say(f"wrote {counted(sum(counts), 'row')} ({size_in_words(size)}) as {target}: {where}")
    return True


def _flat_or_nested(source: Source, read: Callable[[Dataset], Result], **preferred: Any) -> Result:
    """Read nested fields as columns, as the datasets do, or failing that as objects."""
    try:
        return read(source.dataset(**preferred))
    except SchemaError:
        return read(source.nested(**preferred))


def _cheap_length(data: Dataset) -> int | None:
    """Counting a stream would mean reading it twice."""
    return len(data) if plan_of(data).root.indexed else None
