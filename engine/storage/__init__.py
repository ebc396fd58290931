"""Local files and fsspec URLs behind one interface, for reading and for publishing."""

from .draft import Draft
from .file import File, Options, read_spans
from .listing import Listing, current, digest, find, walk

__all__ = [
    "Draft",
    "File",
    "Listing",
    "Options",
    "current",
    "digest",
    "find",
    "read_spans",
    "walk",
]
