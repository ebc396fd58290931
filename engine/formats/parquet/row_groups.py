"""Reads some columns of a row group on the calling thread, in batches of a bounded size."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from ....schema.errors import CorruptRecordError
from ....schema.types import Array
from ...files import RUN_BYTES, File
from ...kernels.parquet import Declined
from ...storage import read_spans
from ...storage.local import LocalFile
from ..arrow.nested import pa
from .footer import ExactReads, Footer, damage_named, open_reader
from .numbers import Chunk, NumberReader, chunk_of, start_of

Batch: TypeAlias = tuple[int, dict[str, Any]]

_MOST_ROWS = 1 << 16
_LEAST_BUFFER_BYTES = 1 << 16
# What a reader keeps for each column: a dictionary, its page, and a page of values.
_READER_BYTES = 3 << 20
_WIDTHS = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4}
# What Python adds to each text.
_OBJECT_BYTES = 56
# Values this small on average cannot make a dictionary that is costly to keep.
_SMALL_VALUE_BYTES = 256
# No footer tells how much room repeated values take once they are written out.
_MOST_ROWS_THAT_MAY_REPEAT = 1 << 10


class RowGroup:
    """Some leaves of one row group. Only if `plain` do their arrays have just the schema's types.

    Otherwise repeated text comes as dictionary arrays, and lists may have wider offsets.
    """

    def __init__(
        self, file: File, footer: Footer, number: int, leaves: list[int], plain: bool = False
    ) -> None:
        self._file, self._footer, self._number, self._leaves = file, footer, number, leaves
        self._plain, self._damage = plain, f"row group {number} is damaged"
        group = footer.metadata.row_group(number)
        self._rows: int = group.num_rows
        with damage_named(self._damage):
            footer.check_entries([number], leaves)
            self._chunks = {leaf: group.column(leaf) for leaf in leaves}
        texts = [n for n in leaves if footer.leaves[n].physical_type == "BYTE_ARRAY"]
        self._as_dictionary = [n for n in texts if not plain and _is_all_indices(self._chunks[n])]
        self._may_repeat = any(
            _may_repeat(self._chunks[n]) for n in texts if n not in self._as_dictionary
        )

    def batch_rows(self) -> int:
        """The size of even batches that each take about `RUN_BYTES`."""
        decoded = sum(map(self._decoded_bytes, self._leaves))
        sizes = (chunk.total_uncompressed_size for chunk in self._chunks.values())
        if decoded <= sum(min(2 * size, _READER_BYTES) for size in sizes) and not self._may_repeat:
            return self._rows  # The rows take less memory than a reader that waits for its turn.
        batches = -(-decoded // RUN_BYTES.get())
        most = _MOST_ROWS_THAT_MAY_REPEAT if self._may_repeat else _MOST_ROWS
        return min(-(-self._rows // max(batches, 1)), most)

    def batches(self, size: int, int96_unit: str = "ns") -> Iterator[Batch]:
        """The length of each batch, and its top-level columns."""
        given = 0
        with suppress(Declined):
            for batch in self._batches(size, int96_unit, self._number_chunks()):
                yield batch
                given += 1
            return
        yield from islice(self._batches(size, int96_unit, {}), given, None)

    def _number_chunks(self) -> dict[int, Chunk]:
        leaves = [] if self._plain else [n for n in self._leaves if n in self._footer.numbers]
        return {n: chunk for n in leaves if (chunk := chunk_of(self._chunks[n], self._file))}

    def _batches(self, size: int, int96_unit: str, own: dict[int, Chunk]) -> Iterator[Batch]:
        """Our kernel reads the leaves in `own`, and pyarrow the others."""
        stored = sum(chunk.total_compressed_size for chunk in self._chunks.values())
        # Without a buffer, each column is read whole, which saves a copy.
        is_whole = stored <= 2 * RUN_BYTES.get()
        buffer = max(RUN_BYTES.get() // max(len(self._leaves), 1), _LEAST_BUFFER_BYTES)
        # Each refill of a remote buffer is a request to wait for.
        buffer = 0 if is_whole else buffer * (4 if self._file.is_remote else 1)
        held = self._fetched() if is_whole and not isinstance(self._file, LocalFile) else {}
        others = [leaf for leaf in self._leaves if leaf not in own]
        batches = self._by_pyarrow(others, size, int96_unit, buffer, held)
        if not own:
            yield from batches
            return
        if not others:
            batches = ((min(size, self._rows - at), {}) for at in range(0, self._rows, size))
        columns = {self._footer.numbers[leaf]: chunk for leaf, chunk in own.items()}
        numbers = NumberReader(self._file, columns, self._rows, buffer or stored)
        numbers.start(held)
        for count, arrays in batches:
            yield count, arrays | numbers.read(count)

    def _by_pyarrow(
        self, leaves: list[int], size: int, int96_unit: str, buffer: int, held: dict[int, Array]
    ) -> Iterator[Batch]:
        rows = 0
        with damage_named(self._damage):
            with self._source(not buffer, held) as source:
                reader = open_reader(
                    source,
                    self._footer.metadata,
                    buffer_size=buffer,
                    read_dictionary=self._as_dictionary,
                    coerce_int96_timestamp_unit=int96_unit,
                )
                batches = reader.iter_batches(size, [self._number], leaves, use_threads=False)
                batch = next(batches, None)
            names = [] if batch is None else batch.schema.names
            while batch is not None:
                rows += batch.num_rows
                if rows >= self._rows:
                    # The reader's memory goes now, and not when these rows have been used.
                    reader, batches = None, iter(list(islice(batches, 1)))
                yield batch.num_rows, dict(zip(names, batch.columns, strict=True))
                batch = next(batches, None)
        if rows != self._rows:
            problem = f"row group {self._number} has {rows} of its {self._rows} rows"
            raise CorruptRecordError(problem)

    @contextmanager
    def _source(self, is_whole: bool, held: dict[int, Array]) -> Iterator[Any]:
        """Whole columns are read with the first batch, and their file is not needed after it."""
        file = self._file
        if is_whole and isinstance(file, LocalFile):
            # Reads through Python would each wait for the GIL.
            try:
                with pa().OSFile(file.path, memory_pool=pa().system_memory_pool()) as source:
                    yield source
            finally:
                file.read(0, 1)  # It raises if the file has changed or gone.
        else:
            yield ExactReads(file, held)

    def _fetched(self) -> dict[int, Array]:
        """The columns' bytes by offset, from requests that run at the same time."""
        chunks = self._chunks.values()
        starts = np.array([start_of(chunk) for chunk in chunks], np.int64)
        sizes = np.array([chunk.total_compressed_size for chunk in chunks], np.int64)
        data, places = read_spans([self._file], np.zeros_like(starts), starts, sizes)
        return dict(zip(starts.tolist(), np.split(data, places[1:]), strict=False))

    def _decoded_bytes(self, leaf: int) -> int:
        chunk, kind = self._chunks[leaf], self._footer.leaves[leaf]
        count: int = chunk.num_values
        if leaf in self._as_dictionary:
            return 12 * count
        if kind.physical_type != "BYTE_ARRAY":
            return count * max(_WIDTHS.get(kind.physical_type, 8), int(kind.length))
        return int(2 * chunk.total_uncompressed_size + _OBJECT_BYTES * count)


def _is_all_indices(chunk: Any) -> bool:
    """Whether it has a small dictionary, and pages no larger than indices would make them."""
    pages = chunk.total_compressed_size - (chunk.data_page_offset - start_of(chunk))
    is_delta = any(encoding.startswith("DELTA") for encoding in chunk.encodings)
    is_compact = pages <= 2 * chunk.num_values + 1024 and _has_small_values(chunk)
    return bool(chunk.has_dictionary_page and is_compact and not is_delta)


def _may_repeat(chunk: Any) -> bool:
    if "DELTA_BYTE_ARRAY" in chunk.encodings:
        return True
    return bool(
        chunk.has_dictionary_page and (_is_all_indices(chunk) or not _has_small_values(chunk))
    )


def _has_small_values(chunk: Any) -> bool:
    return bool(chunk.total_uncompressed_size <= _SMALL_VALUE_BYTES * chunk.num_values)
