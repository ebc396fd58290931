"""JSON Lines. Nested objects become columns with dotted names."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np

from ....schema.errors import CorruptRecordError, PipelineError, SchemaError
from ...blocks.block import Block, Fault
from ...files import File, Frames, Records
from . import json_cells
from .lines import LineFormat, fault_at, text_lines

# Frozen, since they decide which schema is inferred.
_SAMPLE_ROWS = 1000
_SAMPLE_BYTES = 1 << 24

_SPACES = np.frombuffer(b" \t", np.uint8)
# On short lines, `json.loads` spends a third of its time before it gets here.
_decode = json.JSONDecoder().raw_decode


@dataclass(frozen=True, eq=False, kw_only=True)
class JsonlFormat(LineFormat):
    """With `all_keys`, the user asked for every key, so one that `known` lacks fails its row."""

    all_keys: bool = False
    known: frozenset[str] = frozenset()

    def resolve(self, file: File) -> Self | None:
        if self.columns is not None:
            return self
        seen: dict[str, list[Any]] = {}
        error: PipelineError | None = None
        for records in self._sample(file):
            rows, faults = self._parse(records)
            no_keys = "the first rows have no keys to take the columns from; pass a schema"
            error = error or (faults[0].error if faults else SchemaError(no_keys))
            for row in rows:
                for key, value in json_cells.flattened(row).items():
                    seen.setdefault(key, []).append(value)
        if not seen and error:
            raise error
        parents = {parent for key in seen for parent in json_cells.parents(key)}
        columns = tuple(
            json_cells.infer(key, values)
            for key, values in seen.items()
            if key not in parents or json_cells.has_values(values)
        )
        return replace(self, columns=columns, known=frozenset(seen) | parents) if seen else None

    def frames(self, file: File) -> Iterator[Frames]:
        for data, offset, starts, lengths, numbers in super().frames(file):
            assert numbers is not None
            kept = ~np.isin(data[starts], _SPACES)
            for row in np.flatnonzero(~kept).tolist():
                kept[row] = not data[starts[row] :][: lengths[row]].tobytes().isspace()
            yield Frames(data, offset, starts[kept], lengths[kept], numbers[kept])

    def decode(self, records: Records) -> Block:
        rows, faults = self._parse(records)
        unreadable = {fault.row for fault in faults}
        names = self.known if self.all_keys else [spec.name for spec in self.specs]
        flat = list(map(json_cells.flattened, rows)) if "." in "".join(names) else rows
        if self.all_keys and not self.known.issuperset(chain.from_iterable(flat)):
            for row, keys in enumerate(flat):
                if unknown := [key for key in json_cells.flattened(keys) if key not in self.known]:
                    problem = (
                        f"the key {unknown[0]!r} is not in the first rows, from which the columns "
                        "were inferred; pass a schema, or columns_list"
                    )
                    faults.append(fault_at(records, row, problem))
        columns = {}
        for spec in self.specs:
            name = spec.name
            if "." in name:
                values = [json_cells.lookup(row, name) for row in flat]
            else:
                values = [row.get(name) for row in rows]
            columns[name], problems = json_cells.column(values, spec)
            faults += [
                fault_at(records, row, problem, name)
                for row, problem in problems.items()
                if row not in unreadable
            ]
        return Block(columns, len(records), faults)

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

    def _parse(self, records: Records) -> tuple[list[dict[str, Any]], list[Fault]]:
        """An object for each record; an empty one for those that fail."""
        texts, invalid = text_lines(records)
        problems = dict.fromkeys(invalid, self.undecodable())
        rows = []
        for row, text in enumerate(texts):
            try:
                value, end = _decode(text := text.strip(" \t\r\ufeff"))
                if type(value) is not dict or end < len(text):
                    raise ValueError(f"found {text[:60]!r}")
            except (ValueError, RecursionError) as error:
                value, reason = {}, str(error).replace("line 1 column", "character").split(" (")[0]
                if text.startswith("["):
                    reason += " (a file that is one JSON array must be converted first)"
                elif not text.startswith("{"):
                    reason += " (skip_rows leaves out a title)"
                problems.setdefault(row, f"each line must hold one JSON object: {reason}")
            rows.append(value)
        return rows, [fault_at(records, row, problems[row]) for row in sorted(problems)]
