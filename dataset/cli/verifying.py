"""`verify`: reads all that a training run would, and carries on past whatever is wrong."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...engine.files.operators import FileSource
from ...engine.files.plan import Mixing, plan
from ...engine.operators.base import ENDLESS, Operator, walk
from ...engine.planning.plan import Plan
from ...schema.errors import PipelineError
from ..nodes.planning import plan_of
from ..writers.saving import first_epoch
from .printing import counted, say, say_json
from .sources import Source


def verify(options: argparse.Namespace) -> bool:
    reading = _Reading(Source(options))
    listed, count = [], 0
    for count, error in enumerate(reading.problems(), 1):
        if count <= options.limit:
            error.stage = None
            listed.append(_as_json(error))
            if not options.json:
                say(error)
    if options.json:
        totals = {"rows": reading.rows, "bad_rows": reading.bad_rows, "problem_count": count}
        say_json({"ok": not count, **totals, "problems": listed})
        return not count
    if count > len(listed):
        say(f"and {count - len(listed):,} more; --limit shows them")
    summary = f"{counted(reading.rows, 'row')} read, {reading.bad_rows:,} bad"
    if reading.broken_files:
        summary += f"; {counted(reading.broken_files, 'file')} could not be read to the end"
    say(f"{'FAILED' if count else 'OK'}: {summary}")
    return not count


class _Reading:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.rows = self.bad_rows = self.broken_files = 0

    def problems(self) -> Iterator[PipelineError]:
        files = self._source.files
        # An image has no checksum, so only decoding can show that it is whole.
        preferred = {"decode": True, "nulls": "keep"}
        while files:
            try:
                parts = _file_by_file(plan_of(self._source.nested(files, **preferred)).root)
            except PipelineError as error:
                self.broken_files += 1
                rest = [file for file in files if file.name != error.path]
                files = rest if len(rest) < len(files) and not self._source.folder else []
                yield error
            else:
                for part in parts:
                    yield from self._bad_records(part)
                return

    def _bad_records(self, part: Operator) -> Iterator[PipelineError]:
        try:
            with first_epoch(Plan(lambda: part)) as blocks:
                for block in blocks:
                    self.rows += len(block)
                    self.bad_rows += len({fault.row for fault in block.faults})
                    # The cells of a damaged record share one error.
                    yield from {id(fault.error): fault.error for fault in block.faults}.values()
        except PipelineError as error:
            self.broken_files += 1
            yield error


def _file_by_file(root: Operator) -> list[Operator]:
    """Each file is a shard of the one source, and so is held to the first file's columns."""
    source = next((item for item in walk(root) if isinstance(item, FileSource)), None)
    if source is None:
        return [root]
    root.check()
    count = len(source.shard.catalog.files)
    share = replace(source.shard, num_shards=count, equal_rows=False, limit=ENDLESS)
    shards = (plan(source.name, replace(share, shard_id=at), Mixing.NONE) for at in range(count))
    return [shard.narrowed(frozenset(root.columns)) for shard in shards]


def _as_json(error: PipelineError) -> dict[str, Any]:
    return {
        "kind": type(error).__name__,
        "path": error.path,
        "record": error.record,
        "column": error.column,
        "offset": getattr(error, "offset", None),
        "message": str(error.args[0]),
    }
