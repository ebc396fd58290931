"""MNIST's IDX files, plain or gzipped: a big-endian header, and then one byte for each value."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from ....schema.errors import CorruptRecordError
from ....schema.types import Array
from ...blocks.block import Block
from ...files import File
from ...files.compression import GZIP_MAGIC, decompressed
from .table import TableFormat, rows_of

_UNSIGNED_BYTES = b"\0\0\x08"
# A header's count is not believed, so memory grows only as data comes.
_PIECE_BYTES = 1 << 22


class Mnist(TableFormat):
    def choose(self, files: Mapping[str, File], usage: str) -> list[File]:
        """The images and then the labels of each split that is there."""
        chosen = []
        for image_name in self.patterns(usage):
            label_name = image_name.replace("images-idx3", "labels-idx1")
            images, labels = _named(files, image_name), _named(files, label_name)
            if images and labels:
                chosen += [images, labels]
            elif lone := images or labels:
                lacking = label_name if images else image_name
                raise ValueError(f"{lone.name!r} needs a file {lacking} beside it.")
        return chosen

    def read(self, files: Sequence[File]) -> Iterator[Block]:
        for image_file, label_file in zip(files[::2], files[1::2], strict=True):
            images, labels = _items(image_file, (28, 28)), _items(label_file, ())
            if images.announced != labels.announced:
                raise CorruptRecordError(
                    f"it has {labels.announced} labels, but there are {images.announced} images in "
                    f"{image_file.name!r}",
                    path=label_file.name,
                )
            shorter, longer = sorted([images, labels], key=lambda items: len(items.values))
            rows = np.s_[: len(shorter.values)]
            columns = {
                "image": images.values[rows, ..., None],
                "label": labels.values[rows].astype(np.uint32),
            }
            yield rows_of(image_file, columns)
            if damage := shorter.damage or longer.damage:
                raise damage


MNIST = Mnist(
    (28, 28, 1),
    {"label": 10},
    {"test": "t10k-images-idx3-ubyte", "train": "train-images-idx3-ubyte"},
)


def _named(files: Mapping[str, File], name: str) -> File | None:
    """Some tools unpack it under another name, and many leave the archive beside it."""
    spellings = (name, name.replace("-idx", ".idx"), f"{name}.gz")
    return next((files[spelling] for spelling in spellings if spelling in files), None)


class _Items(NamedTuple):
    """There are fewer `values` than the header `announced` if the file is cut."""

    announced: int
    values: Array
    damage: CorruptRecordError | None = None


def _items(file: File, shape: tuple[int, ...]) -> _Items:
    if not file.size:
        return _Items(0, np.empty((0, *shape), np.uint8))
    stream = decompressed(file.open(), "gzip" if file.head().startswith(GZIP_MAGIC) else None)
    layout = struct.Struct(f">4s{1 + len(shape)}I")
    header, problem = _up_to(stream, layout.size)
    magic, count, *sizes = layout.unpack(header.ljust(layout.size, b"\xff"))
    if len(header) < layout.size or magic != _UNSIGNED_BYTES + bytes([1 + len(shape)]):
        kind = "images" if shape else "labels"
        problem = problem or f"it starts with {bytes(header)!r}, not an IDX header for {kind}"
    elif tuple(sizes) != shape:
        problem = f"its images have {sizes[0]} x {sizes[1]} pixels, not 28 x 28"
    if problem:
        raise CorruptRecordError(problem, path=file.name, offset=0)

    size = math.prod(shape)
    data, problem = _up_to(stream, count * size + 1)
    whole = min(len(data) // size, count)
    if problem and whole == count:
        # Only gzip's checksum is left to fail here, and it casts doubt on every record.
        raise CorruptRecordError(problem, path=file.name)
    values = np.frombuffer(data, np.uint8, whole * size).reshape(whole, *shape)
    if len(data) == count * size:
        return _Items(count, values)
    verb = "ends before" if whole < count else "goes on after"
    message = problem or f"the file {verb} the {count} records that its header announces"
    offset = layout.size + whole * size
    damage = CorruptRecordError(message, path=file.name, record=whole, offset=offset)
    return _Items(count, values, damage)


def _up_to(stream: BinaryIO, size: int) -> tuple[bytearray, str | None]:
    """At most `size` bytes, and what is wrong with the stream if that cut them short."""
    data = bytearray()
    try:
        while piece := stream.read(min(size - len(data), _PIECE_BYTES)):
            data += piece
    except CorruptRecordError as error:
        return data, error.args[0]
    return data, None
