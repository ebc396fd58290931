"""A Parquet file's footer, and pyarrow's reader for the file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any

from ....schema.errors import CorruptRecordError, import_extra
from ...files import File
from ..arrow.fields import Field, fields_of
from ..arrow.nested import pa
from .numbers import NumberField, number_field

_MAGIC = b"PAR1"
# As many files as a shuffle mixes at a time.
_FOOTERS_KEPT = 64


class Footer:
    """Parquet stores the leaves of nested columns apart, and knows them by number."""

    def __init__(self, file: File, flatten: bool) -> None:
        self._file = file
        reader = open_reader(ExactReads(file), None)
        self.metadata, self.schema = reader.metadata, reader.schema_arrow
        self.fields: dict[str, Field] = fields_of(self.schema, flatten)
        self.leaves = [self.metadata.schema.column(n) for n in range(self.metadata.num_columns)]
        self._sound_groups: dict[tuple[int, ...], set[int]] = {}
        self._leaves_by_path: dict[tuple[str, ...], list[int]] = {}
        for number, path in enumerate(reader.column_paths):
            for depth in range(len(path)):
                self._leaves_by_path.setdefault(tuple(path[: depth + 1]), []).append(number)

    @cached_property
    def int96(self) -> frozenset[int]:
        return frozenset(n for n, leaf in enumerate(self.leaves) if leaf.physical_type == "INT96")

    @cached_property
    def numbers(self) -> dict[int, NumberField]:
        """The leaves that our own kernel can read."""
        own = ((top, self._leaves_by_path.get((top.name,), ())) for top in self.schema)
        fields = {n[0]: number_field(top, self.leaves[n[0]]) for top, n in own if len(n) == 1}
        return {leaf: found for leaf, found in fields.items() if found}

    def leaves_under(self, paths: Iterable[tuple[str, ...]]) -> list[int]:
        """The leaves to read for the fields at these paths."""
        starts = {path[: self._struct_depth(path)] for path in paths}
        return sorted({leaf for start in starts for leaf in self._leaves_by_path.get(start, ())})

    def check_entries(self, groups: Iterable[int], leaves: list[int]) -> None:
        """Raise if the entry of one of these leaves is damaged.

        pyarrow aborts the process if such an entry is looked at, but raises if asked for no rows.
        """
        sound = self._sound_groups.setdefault(tuple(leaves), set())
        if not leaves or not (groups := [group for group in groups if group not in sound]):
            return
        reader = open_reader(ExactReads(self._file), self.metadata, buffer_size=64)
        for group in groups:
            next(reader.iter_batches(0, [group], leaves, use_threads=False), None)
            entry = self.metadata.row_group(group).column
            if any(entry(n).physical_type != self.leaves[n].physical_type for n in leaves):
                raise CorruptRecordError(f"row group {group} and the schema differ in a type")
            sound.add(group)

    def _struct_depth(self, path: tuple[str, ...]) -> int:
        """Writers name the items of lists differently, so lists are read whole."""
        depth, parent = 1, self.schema
        while depth < len(path) and pa().types.is_struct(parent.field(path[depth - 1]).type):
            depth, parent = depth + 1, parent.field(path[depth - 1]).type
        return depth


class ExactReads:
    """A file for pyarrow that reads no more than it is asked for. `held` has spans by offset."""

    closed = False

    def __init__(self, file: File, held: dict[int, Any] | None = None) -> None:
        self._file, self._held, self._position = file, held or {}, 0

    def seek(self, offset: int, whence: int = 0) -> None:
        self._position = offset + (0, self._position, self._file.size)[whence]

    def tell(self) -> int:
        return self._position

    def read(self, length: int) -> Any:
        start, length = self._position, max(min(length, self._file.size - self._position), 0)
        self._position += length
        held = self._held.pop(start, b"")
        return held if len(held) == length else self._file.read(start, length)

    def close(self) -> None:
        self._held.clear()


@lru_cache(_FOOTERS_KEPT)
def footer_of(file: File, flatten: bool) -> Footer:
    """Kept, since a footer describes all row groups and each of them needs it."""
    if not file.size:
        raise CorruptRecordError("the file has no bytes, but even an empty table has a footer")
    if not (head := file.head()).startswith(_MAGIC):
        raise CorruptRecordError(
            f"this is not a plain Parquet file: it begins with {head[:12]!r}; a pattern such as "
            "'folder/**/*.parquet' leaves out other files, and then columns_list must name "
            "any partition keys too"
        )
    with damage_named("the file is cut short, or its footer is damaged"):
        return Footer(file, flatten)


def open_reader(source: Any, metadata: Any, **options: Any) -> Any:
    parquet = import_extra("pyarrow.parquet", "arrow")
    if "memory_pool" in parquet.ParquetFile.__init__.__code__.co_varnames:
        # The default pool hands each freed row group back to the kernel, and faults the next in.
        options["memory_pool"] = pa().system_memory_pool()
    return parquet.ParquetFile(
        source, metadata=metadata, pre_buffer=False, page_checksum_verification=True, **options
    ).reader


@contextmanager
def damage_named(what: str) -> Iterator[None]:
    """Our files raise `PipelineError`, so an `OSError` is pyarrow's word for bad bytes."""
    try:
        yield
    except (pa().ArrowInvalid, OSError, UnicodeDecodeError) as error:
        # The message may quote bytes of the file.
        raise CorruptRecordError(f"{what}: {str(error).strip()!r}") from error
