"""What all writers share: each row is validated, and the file appears whole or not at all."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self

from ...engine.blocks import columns as column_math
from ...engine.blocks.block import Block
from ...engine.files import Draft
from ...schema.column import conform
from ...schema.errors import SchemaError
from ...schema.schema import Schema
from .. import arguments


class Writer(ABC):
    """A format implements `_append`, and `_finish` if it holds bytes back. Both use `_draft`."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        schema: Schema | str | os.PathLike[str],
        *,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise arguments.wrong_type("path", path, "str or Path")
        self._specs = tuple(arguments.schema("schema", schema))
        self._names = dict.fromkeys(spec.name for spec in self._specs)
        self._offered = 0
        self._closed = False
        self._draft = Draft(path, arguments.storage_options(storage_options))

    def write(self, row: Mapping[str, Any] | Sequence[Any]) -> None:
        """Add a row: a dict by column name, or a tuple or list in the schema's order.

        A row that does not fit the schema raises `SchemaError` and is left out; the writer goes on.
        """
        if self._closed:
            raise ValueError(f"The writer of {self._draft.name!r} is closed.")
        self._offered += 1
        try:
            values = self._values(row)
            self._append(list(map(conform, values, self._specs)))
        except SchemaError as error:
            error.path, error.record = self._draft.name, self._offered - 1
            raise

    def close(self) -> None:
        """Make the file appear. A writer that is never closed leaves nothing."""
        if not self._closed:
            with self._draft:
                self._finish()
            self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        self._draft.discard()
        self._closed = True

    @abstractmethod
    def _append(self, cells: Sequence[Any]) -> None:
        """Add a row that fits the schema. A `SchemaError` must leave the file as it was.

        The cells may be the arrays that the user passed, and may change after the call.
        """

    def _append_block(self, block: Block) -> None:
        """Add rows that fit the schema."""
        rows = zip(*map(column_math.views, block.columns.values()), strict=True)
        for number, cells in enumerate(rows):
            try:
                self._append(cells)
            except SchemaError as error:
                raise block.fault(number, error, self._offered + number).error from None
        self._offered += len(block)

    def _flush(self) -> None:  # noqa: B027
        """No more rows will come, so free the memory that any still hold."""

    def _finish(self) -> None:  # noqa: B027
        """Write the end of the file."""

    def _values(self, row: Any) -> Sequence[Any]:
        names = self._names
        if isinstance(row, Mapping):
            if not row.keys() <= names.keys():
                unknown = next(str(key) for key in row if key not in names)
                message = f"there is no such column; the columns are {list(names)}"
                raise SchemaError(message, column=unknown)
            return list(map(row.get, names))
        if not isinstance(row, tuple | list):
            raise TypeError(f"Argument row is a {type(row).__name__}, not a dict, tuple or list.")
        if len(row) != len(names):
            raise SchemaError(f"expected a value for each of {list(names)}, but found {len(row)}")
        return row
