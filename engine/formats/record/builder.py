"""Writes a file. Its bytes depend on the rows alone, and not on the blocks that they came in."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ....schema import ragged
from ....schema.column import ColumnSpec
from ....schema.errors import SchemaError
from ....schema.ragged import Ragged
from ....schema.types import Array
from ...blocks.block import Block
from . import footer, segments, streams
from .layout import Dims, Group, Layout, Stored, widened

MOST_ROW_BYTES = 1 << 31

# A chunk ends once it has this many rows and bytes, by any one pair. Shuffling by chunks holds 16,
# and is fastest if they fit the CPU's cache; but each costs an entry of the index, or a request.
_FULL_CHUNKS = ((1, 1 << 22), (1 << 10, 1 << 18), (1 << 12, 0))
_MOST_CHUNK_ROWS = _FULL_CHUNKS[-1][0]

# A column wider than this has pages of its own, which a projection can pass over. Narrower ones
# share theirs, so that a row of many small values takes one read and not one for each.
_NARROW_COLUMN_BYTES = 64
_GROUP_BYTES = 512


class Builder:
    """Gives the file's bytes to `write`. `dims` says what each column's cells had in common."""

    def __init__(
        self, specs: Sequence[ColumnSpec], write: Callable[[bytes], None], compression: str | None
    ) -> None:
        footer.check_columns(specs)
        self.dims: dict[str, Dims] = {}
        self._specs, self._write, self._compression = specs, write, compression
        # For each block that waits: the streams of each column, and the size of each row.
        self._waiting: list[list[list[Ragged]]] = []
        self._sizes: list[Array] = []
        self._layouts: list[Layout] = []
        self._chunks: list[Any] = []
        self._offset = self._waiting_rows = self._waiting_bytes = 0
        self._emit(footer.header(specs))

    def add(self, block: Block) -> None:
        """Append rows that fit the columns. After a `SchemaError`, none of them was added."""
        columns = []
        for spec in self._specs:
            try:
                columns.append(streams.encode(block.columns[spec.name], spec))
            except (TypeError, ValueError) as error:
                raise SchemaError(str(error), column=spec.name) from None
        sizes = np.diff(sum(stream.offsets for column in columns for stream in column))
        if sizes.max() > MOST_ROW_BYTES:
            message = f"the row takes {sizes.max()} bytes, and the limit is {MOST_ROW_BYTES}"
            raise block.fault(int(sizes.argmax()), SchemaError(message)).error
        self._waiting.append(columns)
        self._sizes.append(sizes)
        self._waiting_rows += len(block)
        self._waiting_bytes += int(sizes.sum())
        if _is_full(self._waiting_rows, self._waiting_bytes):
            self._write_chunks(last=False)

    def flush(self) -> None:
        """Write the rows that wait, after which `dims` covers them all."""
        if self._waiting_rows:
            self._write_chunks(last=True)

    def finish(self, specs: Sequence[ColumnSpec]) -> None:
        """End the file. `specs` may say more of the columns' shapes than was known at the start."""
        self.flush()
        self._emit(footer.ending(specs, self._layouts, self._chunks))

    def _write_chunks(self, last: bool) -> None:
        columns = [
            [_joined(parts) for parts in zip(*pieces, strict=True)]
            for pieces in zip(*self._waiting, strict=True)
        ]
        sizes, done = np.concatenate(self._sizes), 0
        for stop in _chunk_ends(sizes, last):
            self._write_chunk([[stream[done:stop] for stream in column] for column in columns])
            done = stop
        self._waiting_rows, self._waiting_bytes = len(sizes) - done, int(sizes[done:].sum())
        self._waiting, self._sizes = [], []
        if self._waiting_rows:
            self._waiting.append([[stream[done:].copy() for stream in c] for c in columns])
            self._sizes.append(sizes[done:])

    def _write_chunk(self, columns: list[list[Ragged]]) -> None:
        rows, before = len(columns[0][0]), dict(self.dims)
        stored = []
        for spec, column in zip(self._specs, columns, strict=True):
            at, dims = Stored(spec, None).nesting, None
            if not spec.sparse:
                # Dims only ever widen, so a file has few layouts.
                dims = streams.common_dims(column[at])
                dims = self.dims[spec.name] = widened(dims, self.dims.get(spec.name, dims))
                column[at] = streams.without_known_sizes(column[at], dims)
            stored.append(Stored(spec, dims))
        if not self._layouts or self.dims != before:
            widths = [sum(len(stream.values) for stream in column) / rows for column in columns]
            self._layouts.append(Layout(tuple(_grouped(stored, widths))))

        by_name = {spec.name: column for spec, column in zip(self._specs, columns, strict=True)}
        written = []
        for group in self._layouts[-1].groups:
            parts = [stream for spec, _ in group.columns for stream in by_name[spec.name]]
            segment, content = segments.write(parts, group, self._offset, self._compression)
            self._emit(content)
            written.append(segment)
        self._chunks.append(footer.chunk_entry(rows, len(self._layouts) - 1, written))

    def _emit(self, content: bytes) -> None:
        self._write(content)
        self._offset += len(content)


def _joined(parts: Sequence[Ragged]) -> Ragged:
    joined: Ragged = parts[0] if len(parts) == 1 else ragged.join(parts)
    return joined


def _is_full(rows: Any, nbytes: Any) -> Any:
    """Of one count and size, or of arrays of them."""
    return np.any([(rows >= least) & (nbytes >= size) for least, size in _FULL_CHUNKS], axis=0)


def _chunk_ends(sizes: Array, last: bool) -> Iterator[int]:
    start = 0
    while len(coming := sizes[start : start + _MOST_CHUNK_ROWS]):
        full = _is_full(np.arange(1, len(coming) + 1), coming.cumsum())
        if not (full[-1] or last):
            return
        start += int(full.argmax()) + 1 if full[-1] else len(coming)
        yield start


def _grouped(columns: Sequence[Stored], widths: Sequence[float]) -> Iterator[Group]:
    shared: list[Stored] = []
    used = 0.0
    for column, width in zip(columns, widths, strict=True):
        if width > _NARROW_COLUMN_BYTES:
            yield Group((column,))
            continue
        if used + width > _GROUP_BYTES:
            yield Group(tuple(shared))
            shared, used = [], 0.0
        shared.append(column)
        used += width
    if shared:
        yield Group(tuple(shared))
