"""Paddle's reader decorators and feeder.

A reader is a function of no arguments that returns an iterable; each call is a new pass. Calling a
`Dataset` starts a pass too, so it is a reader, and any reader is a `GeneratorDataset` source.
"""

from ..schema.enforce import EOFException
from .paddle.reader.decorators import (
    ComposeNotAligned,
    batch,
    cache,
    chain,
    compose,
    firstn,
    map_readers,
    shuffle,
)
from .paddle.reader.feeder import PyReader, ReaderError, cpu_places, py_reader, read_file
from .paddle.reader.feeds import data
from .paddle.reader.multiprocess import multiprocess_reader
from .paddle.reader.threaded import buffered, xmap_readers

__all__ = [
    "ComposeNotAligned",
    "EOFException",
    "PyReader",
    "ReaderError",
    "batch",
    "buffered",
    "cache",
    "chain",
    "compose",
    "cpu_places",
    "data",
    "firstn",
    "map_readers",
    "multiprocess_reader",
    "py_reader",
    "read_file",
    "shuffle",
    "xmap_readers",
]
