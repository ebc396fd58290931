"""`info`, `head` and `convert`. Like every command, each returns whether the data was sound."""

from __future__ import annotations

import argparse
import json

from tqdm import tqdm

from ...engine import storage
from ...engine.storage import urls
from ..nodes.planning import plan_of
from ..tree.dataset import Dataset
from ..writers.saving import save
from .printing import as_json, brief, counted, say, say_json, say_table, size_in_words
from .sources import Source, format_by_name


def info(options: argparse.Namespace) -> bool:
    source = Source(options)
    data = source.dataset()
    rows, schema = data.get_dataset_size(), data.schema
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
    source, rows = Source(options), []
    if options.rows:
        data = source.dataset().take(options.rows)
        for number, row in enumerate(data.create_dict_iterator(num_epochs=1, output_numpy=True)):
            if options.json:
                rows.append({name: as_json(cell) for name, cell in row.items()})
            else:
                say(f"row {number}")
                say_table([(f"  {name}", brief(cell)) for name, cell in row.items()])
    if options.json:
        say_json(rows)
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


def _cheap_length(data: Dataset) -> int | None:
    """Counting a stream would mean reading it twice."""
    return len(data) if plan_of(data).root.indexed else None
