"""`TFRecordWriter`."""

from __future__ import annotations

import os
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ...engine.formats.tfrecord.encoder import Encoder
from ...engine.formats.tfrecord.layout import check_storable
from ...schema.schema import Schema
from .base import Writer

_WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "zlib": zlib.MAX_WBITS}


class TFRecordWriter(Writer):
    """Writes rows as `Example` records, which TensorFlow and `TFRecordDataset` read.

    Each row is checked against `schema`. Sequences of arrays or of sequences become the feature
    lists of a `SequenceExample`. The file appears whole when the writer is closed, or not at all,
    and never replaces another.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        schema: Schema | str | os.PathLike[str],
        *,
        compression: Literal["gzip", "zlib"] | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        if compression not in (None, *_WINDOW_BITS):
            raise ValueError(
                f"Argument compression with value {compression!r} is not None, 'gzip' or 'zlib'."
            )
        super().__init__(path, schema, storage_options=storage_options)
        try:
            check_storable(self._specs)
        except ValueError:
            self._draft.discard()
            raise
        self._encoder = Encoder(self._specs)
        self._deflater = zlib.compressobj(wbits=_WINDOW_BITS[compression]) if compression else None

    def _append(self, cells: Sequence[Any]) -> None:
        frame = self._encoder.encode(cells)
        self._draft.write(self._deflater.compress(frame) if self._deflater else frame)

    def _finish(self) -> None:
        if self._deflater:
            self._draft.write(self._deflater.flush())
