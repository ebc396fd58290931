"""Adds the file and the record to whatever goes wrong in a format."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ...schema.errors import CorruptRecordError, as_pipeline_error
from ..blocks.block import Block, Origin
from ..storage import File


@contextmanager
def reading(stage: str, file: File, record: int | None = None) -> Iterator[None]:
    """`record` is the one that comes next, and so the one at which broken framing lies."""
    try:
        yield
    except ModuleNotFoundError:
        raise
    except Exception as cause:
        error = as_pipeline_error(cause, stage)
        error.path = error.path or file.name
        if error.record is None and isinstance(error, CorruptRecordError):
            error.record = record
        raise error from error.__cause__


def with_origin(block: Block, origin: Origin) -> Block:
    """A format's block with its origin, which its faults then name."""
    block = Block(block.columns, len(block), block.faults, origin)
    for row, error, _ in block.faults:
        error.path = error.path or origin.paths[row]
        error.record = int(origin.records[row]) if error.record is None else error.record
    return block
