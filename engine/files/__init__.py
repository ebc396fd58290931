"""What all file sources share: storage, indexes, order, shards and error context."""

from ..storage import Draft, File, read_spans
from .format import RUN_BYTES, Format, Part, Pick, SpanFormat, step_bytes
from .records import Frames, Records

__all__ = [
    "RUN_BYTES",
    "Draft",
    "File",
    "Format",
    "Frames",
    "Part",
    "Pick",
    "Records",
    "SpanFormat",
    "read_spans",
    "step_bytes",
]
