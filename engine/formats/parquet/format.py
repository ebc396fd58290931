"""Parquet as a file format: each row group is a part."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

from ....schema.column import ColumnSpec
from ....schema.errors import CorruptRecordError, SchemaError, import_extra
from ...blocks.block import Block, Fault, placeholders
from ...blocks.columns import Column
from ...files import File, Format, Part
from ...files.operators import FILES_IN_GROUP
from . import cells
from .leaves import Leaf, leaves_of

_MAGIC = b"PAR1"
_BLOCK_BYTES = 1 << 24
_MOST_ROWS = 1 << 16
# For each column. Without a buffer, pyarrow reads a row group whole, however large it is.
_BUFFER_BYTES = 1 << 20


class _Footer(NamedTuple):
    metadata: Any
    leaves: dict[str, Leaf]


@dataclass(frozen=True, eq=False, kw_only=True)
class ParquetFormat(Format):
    def resolve(self, file: File) -> Self | None:
        """Without a schema, the columns are the first file's."""
        if self.columns is not None:
            return self
        leaves = _footer(file).leaves if file.size else {}
        return replace(self, columns=tuple(a.spec for a in leaves.values())) if leaves else None

    def parts(self, file: File) -> Sequence[Part]:
        if not file.size:
            return []
        metadata = _footer(file).metadata
        groups = enumerate(map(metadata.row_group, range(metadata.num_row_groups)))
        return [Part(group.num_rows, _nbytes(group), n) for n, group in groups if group.num_rows]

    def read(self, file: File, part: Part) -> Iterator[Block]:
        assert part.rows and part.nbytes is not None
        metadata, leaves = _footer(file)
        wanted = [leaves[spec.name].selector for spec in self.specs if spec.name in leaves]
        step = min(max(part.rows * _BLOCK_BYTES // max(part.nbytes, 1), 1), _MOST_ROWS)
        rows = 0
        with _damage_named(f"row group {part.place} is damaged"):
            batches = _open(file, metadata).iter_batches(step, [part.place], wanted)
            for batch in batches:
                rows += batch.num_rows
                yield _block(batch, leaves, self.specs)
        if rows != part.rows:
            raise CorruptRecordError(f"row group {part.place} has {rows} of its {part.rows} rows")


def _nbytes(group: Any) -> int:
    """A guess at the size in memory, which dictionaries make larger than the encoded size.

    `group.column` would tell more, but pyarrow aborts the process if that entry is damaged.
    """
    return int(max(2 * group.total_byte_size, 8 * group.num_columns * group.num_rows))


def _block(batch: Any, leaves: dict[str, Leaf], specs: Sequence[ColumnSpec]) -> Block:
    rows = batch.num_rows
    columns: dict[str, Column] = {}
    faults = []
    for spec in specs:
        name = spec.name
        if leaf := leaves.get(name):
            columns[name], problems = cells.column(leaf.extract(batch), spec)
        elif spec.default is not None:
            columns[name], problems = cells.defaults(spec, rows), {}
        else:
            absent = f"the file has no such column, and there is no default; it has {list(leaves)}"
            columns[name], problems = placeholders(rows), dict.fromkeys(range(rows), absent)
        faults += [Fault(r, SchemaError(text, column=name), name) for r, text in problems.items()]
    return Block(columns, rows, faults)


@lru_cache(FILES_IN_GROUP)
def _footer(file: File) -> _Footer:
    """Kept, since a footer describes all row groups and each of them needs it."""
    if not (head := file.head()).startswith(_MAGIC):
        raise CorruptRecordError(f"this is not a plain Parquet file: it begins with {head[:12]!r}")
    with _damage_named("the file is cut short, or its footer is damaged"):
        reader = _open(file, None)
        return _Footer(reader.metadata, leaves_of(reader.schema_arrow))


def _open(file: File, metadata: Any) -> Any:
    return import_extra("pyarrow.parquet", "arrow").ParquetFile(
        file.open(),
        metadata=metadata,
        buffer_size=_BUFFER_BYTES,
        pre_buffer=False,
        page_checksum_verification=True,
    )


@contextmanager
def _damage_named(what: str) -> Iterator[None]:
    """Our streams raise `PipelineError`, so an `OSError` is pyarrow's word for bad bytes."""
    arrow = import_extra("pyarrow", "arrow")
    try:
        yield
    except (arrow.ArrowInvalid, OSError, UnicodeDecodeError) as error:
        # The message may quote bytes of the file.
        raise CorruptRecordError(f"{what}: {str(error).strip()!r}") from error
