"""The two parts of MindRecord rows, as columns. Each function adds to the given block."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from ....schema import arrays, dtype, ragged
from ....schema import offsets as offset_math
from ....schema.column import ColumnSpec
from ....schema.errors import CorruptRecordError, SchemaError
from ....schema.types import Array, Text, type_name
from ...blocks.block import Block, Fault, spread
from ...blocks.columns import Column
from ...kernels import mindrecord as kernel
from ...kernels.spans import copy_spans
from .header import PREFIX_BYTES, Storage

_COUNT_BYTES = 4
_KINDS = {
    kernel.ABSENT: "nothing",
    kernel.INTEGER: "an integer",
    kernel.FLOAT: "a float",
    kernel.STRING: "text",
    kernel.OTHER: "a value of another kind",
}


class Spans(NamedTuple):
    """A run of `data` for each row, and the byte of its file at which the row starts."""

    data: Array
    starts: Array
    lengths: Array
    offsets: Array

    def take(self, rows: Array) -> Spans:
        return Spans(self.data, self.starts[rows], self.lengths[rows], self.offsets[rows])

    def after(self, sizes: Array | int) -> Spans:
        """What follows the first `sizes` bytes of each run, if anything."""
        sizes = np.minimum(sizes, self.lengths)
        return self._replace(starts=self.starts + sizes, lengths=self.lengths - sizes)

    def leading_numbers(self, size: int) -> Array:
        """The big-endian number at the start of each run. It is negative if there is none."""
        digits = self.data.take(self.starts[:, None] + np.arange(size), mode="clip")
        return np.where(self.lengths >= size, digits.view(f">i{size}")[:, 0].astype(np.int64), -1)


def raw_columns(raw: Spans, specs: Sequence[ColumnSpec], block: Block) -> None:
    """Scalars and strings, which are stored as one MessagePack map for each row."""
    keys = [spec.name.encode(errors="replace") for spec in specs]
    sound, kinds, values, sizes = kernel.read_maps(raw.data, raw.starts, raw.lengths, keys)
    _damage(block, raw, ~sound, "its scalar fields are not a MessagePack map")
    for spec, kind, bits, lengths in zip(specs, kinds, values, sizes, strict=True):
        wanted = {"U": kernel.STRING, "i": kernel.INTEGER, "f": kernel.FLOAT}[spec.dtype.kind]
        is_right = kind == wanted
        if wanted == kernel.FLOAT:
            bits = np.where(is_right, bits.view(np.float64), bits)
            is_right |= kind == kernel.INTEGER
        if not is_right.all():
            bits = np.where(is_right, bits, 0)
            for row in np.flatnonzero(sound & ~is_right).tolist():
                _misfit(block, row, spec, _KINDS[kind[row]])
        if wanted == kernel.STRING:
            texts, not_text = kernel.strings(raw.data, bits, lengths, True)
            block.columns[spec.name] = texts.view(Text)
            for row in not_text:
                _misfit(block, row, spec, "bytes that are not UTF-8")
            continue
        block.columns[spec.name], misfits = arrays.cast(bits, spec.dtype)
        for row in () if misfits is None else np.flatnonzero(misfits).tolist():
            _misfit(block, row, spec, f"{bits[row]}, which does not fit")


def blob_columns(blob: Spans, specs: Sequence[ColumnSpec], storage: Storage, block: Block) -> None:
    """Bytes and arrays, which are stored one after another."""
    payloads, sound = _payloads(blob, len(storage.blob_fields))
    _damage(block, blob, ~sound, "the lengths of its arrays and bytes do not add up")
    for spec in specs:
        payload = payloads[storage.blob_fields.index(spec.name)]
        if spec.dtype == dtype.bytes:
            column: Column = kernel.strings(payload.data, payload.starts, payload.lengths, False)[0]
        else:
            is_packed = storage.compresses_integers and spec.dtype.kind == "i"
            column = _arrays(payload, sound, spec, is_packed, block)
        block.columns[spec.name] = column


def _payloads(blob: Spans, count: int) -> tuple[list[Spans], Array]:
    """Each field's bytes, and which rows are well formed. A sole field has no length before it."""
    sound = np.ones(len(blob.starts), bool)
    if count == 1:
        return [blob], sound
    payloads = []
    for _ in range(count):
        lengths, blob = blob.leading_numbers(PREFIX_BYTES), blob.after(PREFIX_BYTES)
        sound &= (lengths >= 0) & (lengths <= blob.lengths)
        payloads.append(blob._replace(lengths=lengths * sound))
        blob = blob.after(lengths * sound)
    return payloads, sound & (blob.lengths == 0)


def _arrays(
    payload: Spans, sound: Array, spec: ColumnSpec, is_packed: bool, block: Block
) -> Column:
    if is_packed:
        counts, payload = payload.leading_numbers(_COUNT_BYTES), payload.after(_COUNT_BYTES)
        # Every value takes a byte or more, so no damaged count can make a large allocation.
        is_whole = (counts >= 0) & (counts <= payload.lengths)
    else:
        counts, spare = np.divmod(payload.lengths, spec.dtype.itemsize)
        is_whole = spare == 0
    shape = spec.shape or ()
    item = abs(prod(shape))
    fits = counts % item == 0 if -1 in shape else counts == item
    for row in np.flatnonzero(sound & is_whole & ~fits).tolist():
        _misfit(block, row, spec, f"{counts[row]} values")

    rows = np.flatnonzero(sound & is_whole & fits)
    kept, offsets = payload.take(rows), offset_math.from_lengths(counts[rows])
    values = np.empty(offsets[-1], spec.dtype)
    if is_packed:
        is_whole[rows] = kernel.unpack_integers(
            kept.data, kept.starts, kept.lengths, offsets, values
        )
    else:
        slots = offsets[:-1] * values.itemsize
        copy_spans(kept.data, kept.starts, kept.lengths, values.view(np.uint8), slots)
    problem = f"the bytes are not an array of {type_name(spec.dtype)}"
    _damage(block, payload, sound & ~is_whole, problem, spec.name)
    return spread(_shaped(values, offsets, shape) if len(rows) else [], rows, len(block))


def _shaped(values: Array, offsets: Array, shape: tuple[int, ...]) -> Column:
    counts = np.diff(offsets)
    if counts[0] and (counts == counts[0]).all():
        return values.reshape(len(counts), *shape)
    if shape[0] == -1:
        return ragged.trusted(values.reshape(shape), offsets // prod(shape[1:]))
    return [values[start:stop].reshape(shape) for start, stop in pairwise(offsets.tolist())]


def _damage(block: Block, spans: Spans, bad: Array, what: str, column: str | None = None) -> None:
    for row in np.flatnonzero(bad).tolist():
        error = CorruptRecordError(f"the record is damaged: {what}", offset=int(spans.offsets[row]))
        error.column = column
        block.faults.append(Fault(row, error, column))


def _misfit(block: Block, row: int, spec: ColumnSpec, found: str) -> None:
    error = SchemaError(f"expected {spec}, found {found}", column=spec.name)
    block.faults.append(Fault(row, error, spec.name))
