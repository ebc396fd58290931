"""Local files and fsspec URLs behind one interface, for reading and for publishing."""

from .draft import Draft
from .file import File, Options, read_spans
from .listing import UNKNOWN_DIGEST, Listing, current, digest, find, is_marker, summary, walk

__all__ = [
    "UNKNOWN_DIGEST",
    "Draft",
    "File",
    "Listing",
    "Options",
    "current",
    "digest",
    "find",
    "is_marker",
    "read_spans",
    "summary",
    "walk",
]
