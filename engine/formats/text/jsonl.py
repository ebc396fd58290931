"""JSON Lines, and files that are one JSON array of objects."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ....schema.errors import CorruptRecordError, SchemaError
from ....schema.types import Array
from ...blocks import columns as column_math
from ...blocks.block import Block
from ...files import File, Frames, Records
from . import json_columns
from .flattening import Flat
from .json_array import JsonSplitter
from .json_inference import infer
from .json_rows import RowReader
from .lines import LineFormat, fault_at, only

# Frozen, since they decide which schema is inferred.
_SAMPLE_ROWS = 1000
_SAMPLE_BYTES = 1 << 24

_SPACE, _TAB = b" \t"


@dataclass(frozen=True, eq=False, kw_only=True)
class JsonlFormat(LineFormat):
    """With `all_keys`, the user asked for every key, so one that `known` lacks fails its row."""

    all_keys: bool = False
    # The names in the first rows, if the columns were inferred from them.
    known: frozenset[str] | None = None

    def resolve(self, file: File) -> Self | None:
        if self.columns is not None:
            return self
        rows: list[Flat] = []
        error = None
        for records in self._sample(file):
            found, problems = self._reader.objects(records, range(len(records)))
            rows += found
            if problems and error is None:
                error = fault_at(records, *min(problems.items())).error
        columns, known = infer(rows, self.options)
        if rows and not columns:
            no_keys = "the first rows have no keys to take the columns from; pass a schema"
            raise error or SchemaError(no_keys)
        return replace(self, columns=columns, known=known) if columns else None

    def followed_by(self, kinds: Set[str]) -> Self:
        return replace(self, all_keys=False) if "project" in kinds else self

    def frames(self, file: File) -> Iterator[Frames]:
        for frames in self.frames_by(JsonSplitter(self.split), file):
            data, _, starts, lengths, _ = frames
            kept = (data[starts] != _SPACE) & (data[starts] != _TAB)
            for row in np.flatnonzero(~kept).tolist():
                kept[row] = not data[starts[row] :][: lengths[row]].tobytes().isspace()
            yield only(frames, kept)

    def decode(self, records: Records) -> Block:
        block, places = json_columns.parse(self._reader, records)
        declined = np.flatnonzero(places < 0)
        if not len(declined):
            return block
        others = self._reader.read(records, declined.tolist())
        if len(declined) == len(records):
            return others
        places[declined] = len(block) + np.arange(len(declined))
        return Block.concat([block, _like(block, others)]).take(places)

    @cached_property
    def _reader(self) -> RowReader:
        return RowReader(
            self.columns or (),
            self.options.flatten,
            is_declared=self.known is None,
            known=self.known if self.all_keys else None,
            undecodable=self.undecodable(),
        )

    def _sample(self, file: File) -> Iterator[Records]:
        rows = 0
        try:
            for frames in self.frames(file):
                early = int((frames.starts + frames.offset < _SAMPLE_BYTES).sum())
                if count := min(early, _SAMPLE_ROWS - rows):
                    yield Records.framed(frames, file, rows).slice(0, count)
                rows += count
                if rows == _SAMPLE_ROWS or count < len(frames.starts):
                    return
        except CorruptRecordError:
            # The rows before the damage can be read, and it raises again in its turn.
            if not rows:
                raise


def _like(model: Block, block: Block) -> Block:
    """The block with the model's cells in each column that has only placeholders.

    The two then join as arrays, where cells of unlike types would make a slow list.
    """
    firsts: Array = np.zeros(len(block), np.int64)
    columns = dict(block.columns)
    for name, column in model.columns.items():
        if len({f.row for f in block.faults if f.column in (None, name)}) == len(block):
            columns[name] = column_math.take(column, firsts)
    return Block(columns, len(block), block.faults)
