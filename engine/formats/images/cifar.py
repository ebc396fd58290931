"""CIFAR's binary files: a record is a byte for each label, then planes of red, green and blue."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

import numpy as np

from ....schema.errors import CorruptRecordError
from ...blocks.block import Block
from ...files import File
from .table import TableFormat, rows_of

_SIDE = 32
_IMAGE_BYTES = 3 * _SIDE * _SIDE


class Cifar(TableFormat):
    def choose(self, files: Mapping[str, File], usage: str) -> list[File]:
        patterns = self.patterns(usage)
        return [files[name] for name in files if any(fnmatchcase(name, p) for p in patterns)]

    def read(self, files: Sequence[File]) -> Iterator[Block]:
        size = len(self.labels) + _IMAGE_BYTES
        for file in files:
            count, rest = divmod(file.size, size)
            records = np.frombuffer(file.read(0, count * size), np.uint8).reshape(count, size)
            labels, planes = np.hsplit(records, [len(self.labels)])
            # With no header, only these two signs together tell a foreign file from a cut one.
            if rest and (labels >= list(self.labels.values())).any():
                message = f"it is not made of records of {size} bytes that start with a label"
                raise CorruptRecordError(message, path=file.name, offset=0)
            images = planes.reshape(count, 3, _SIDE, _SIDE).transpose(0, 2, 3, 1).copy()
            columns = dict(zip(self.labels, labels.T.astype(np.uint32, order="C"), strict=True))
            yield rows_of(file, {"image": images, **columns})
            if rest:
                message = f"the file ends {rest} bytes into a record of {size}"
                raise CorruptRecordError(message, path=file.name, record=count, offset=count * size)


CIFAR_10 = Cifar(
    (_SIDE, _SIDE, 3),
    {"label": 10},
    {"train": "data_batch_*.bin", "test": "test_batch.bin"},
    "batches.meta.txt",
)
CIFAR_100 = Cifar(
    (_SIDE, _SIDE, 3),
    {"coarse_label": 20, "fine_label": 100},
    {"train": "train.bin", "test": "test.bin"},
    "fine_label_names.txt",
)
