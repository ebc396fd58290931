"""Writes Record files."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ...engine.blocks import cells as cell_math
from ...engine.blocks.block import Block
from ...engine.blocks.columns import nbytes
from ...engine.formats.record.builder import Builder
from ...engine.formats.record.footer import CODECS
from ...engine.kernels.rows import RowCollector
from ...schema.errors import SchemaError
from ...schema.schema import Schema
from .base import Writer

# Rows are encoded many at a time, which costs little more than encoding one.
_HELD_ROWS = 1 << 10
_HELD_BYTES = 1 << 20


class RecordWriter(Writer):
    """Writes rows to a Record file, which `RecordDataset` reads.

    Each row is checked against `schema`. The file appears, whole and synced, on `close()` or at
    the end of a `with` block that raised nothing; it never replaces another. `path` may be a URL.
    `compression` is None or "zlib".
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        schema: Schema | str | os.PathLike[str],
        *,
        compression: Literal["zlib"] | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        if compression not in CODECS:
            raise ValueError(f"Argument compression with value {compression!r} is not in {CODECS}.")
        super().__init__(path, schema, storage_options=storage_options)
        try:
            self._builder = Builder(self._specs, self._draft.write, compression)
        except ValueError:
            self._draft.discard()
            raise
        self._held, self._held_bytes = self._collector(), 0

    def _append(self, cells: Sequence[Any]) -> None:
        size = sum(map(nbytes, cells))
        if self._held.count >= _HELD_ROWS or self._held_bytes + size > _HELD_BYTES:
            self._hand_over()
        self._held.add(tuple(cells))
        self._held_bytes += size
        if size > _HELD_BYTES:
            # A row that is too large must fail now, and alone.
            self._hand_over(may_refuse=True)

    def _append_block(self, block: Block) -> None:
        self._builder.add(block)

    def _flush(self) -> None:
        self._hand_over()
        self._builder.flush()

    def _finish(self) -> None:
        self._flush()
        self._builder.finish(self._specs)

    def _collector(self) -> RowCollector:
        intakes = dict.fromkeys(self._names, cell_math.Intake(nullable=True))
        return cell_math.collector(list(self._names), intakes)

    def _hand_over(self, may_refuse: bool = False) -> None:
        held, self._held, self._held_bytes = self._held, self._collector(), 0
        if not held.count:
            return
        try:
            columns = dict(zip(self._names, cell_math.collected(held), strict=True))
            self._builder.add(Block(columns, held.count))
        except BaseException as error:
            if not (may_refuse and isinstance(error, SchemaError)):
                # Rows that were accepted are gone, so the file must never appear.
                self._draft.discard()
            raise
