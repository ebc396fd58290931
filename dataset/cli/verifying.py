"""`verify`: reads all that a training run would, and carries on past whatever is wrong."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from typing import Any

from ...engine.formats.base import File
from ...schema.errors import PipelineError
from ..tree.planning import plan_of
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
        self._last_path: str | None = None
        self.rows = self.bad_rows = self.broken_files = 0

    def problems(self) -> Iterator[PipelineError]:
        files: Sequence[File] = self._source.files
        while True:
            try:
                yield from self._bad_records(files)
                return
            except PipelineError as error:
                self.broken_files += 1
                files = self._unread(files, error.path)
                yield error
            if not files:
                return

    def _bad_records(self, files: Sequence[File]) -> Iterator[PipelineError]:
        self._last_path = None
        # An image has no checksum, so only decoding can show that it is whole.
        decoding = {"decode": True} if self._source.format == "images" else {}
        with first_epoch(plan_of(self._source.dataset(files, **decoding))) as blocks:
            for block in blocks:
                self.rows += len(block)
                self.bad_rows += len({fault.row for fault in block.faults})
                self._last_path = block.origin and block.origin.paths[-1]
                # The cells of a damaged record share one error.
                yield from {id(fault.error): fault.error for fault in block.faults}.values()

    def _unread(self, files: Sequence[File], broken: str | None) -> list[File]:
        names = [file.name for file in files]
        if self._source.folder or broken not in names:
            return []
        start = names.index(self._last_path) + 1 if self._last_path in names else 0
        return [file for file in files[start:] if file.name != broken]


def _as_json(error: PipelineError) -> dict[str, Any]:
    return {
        "kind": type(error).__name__,
        "path": error.path,
        "record": error.record,
        "column": error.column,
        "offset": getattr(error, "offset", None),
        "message": str(error.args[0]),
    }
