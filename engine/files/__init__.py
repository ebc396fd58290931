"""What all file sources share: storage, indexes, order, shards and error context."""

from ..storage import Draft, File, read_spans
from .format import Chunk, ChunkFormat, Format, Part, Pick, SpanFormat, StreamFormat
from .records import Frames, Records

__all__ = [
    "Chunk",
    "ChunkFormat",
    "Draft",
    "File",
    "Format",
    "Frames",
    "Part",
    "Pick",
    "Records",
    "SpanFormat",
    "StreamFormat",
    "read_spans",
]
