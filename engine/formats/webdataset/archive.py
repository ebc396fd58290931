"""The samples of a tar archive, in order."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ....schema.errors import SchemaError
from .tar import TarReader, Unread

# The key ends at the first dot of the file's name. Hidden files and `__metadata__` have none.
_NAME = re.compile(r"(?!__[^/]*__(?:/|$))((?:.*/)?[^./]+)\.([^/]*)", re.DOTALL)
_LINK_ADVICE = "make the archive with `tar --dereference --hard-dereference`"


@dataclass(slots=True)
class Sample:
    """`members` holds each extension's content, or the reason why it has none.

    They lie from byte `start` to `stop` of the archive, and those that were read take `nbytes`.
    """

    key: str
    start: int
    stop: int = 0
    nbytes: int = 0
    members: dict[str, bytes | Unread | SchemaError] = field(default_factory=dict)


def samples(archive: TarReader, is_wanted: Callable[[str], bool]) -> Iterator[Sample]:
    """Members whose extension is not wanted are listed, but left empty."""
    sample = None
    while member := archive.next_member():
        if not (name := _NAME.fullmatch(member.name)):
            continue
        key, extension = name[1], name[2].lower()
        if sample is None or key != sample.key:
            if sample is not None:
                yield sample
            sample = Sample(key, member.start)
        content: bytes | Unread | SchemaError = b""
        if extension in sample.members:
            content = SchemaError(f"{member.name!r} comes twice")
        elif not member.is_file:
            problem = f"{member.name!r} is a link or a device, and has no content"
            content = SchemaError(f"{problem}; {_LINK_ADVICE}")
        elif is_wanted(extension):
            content = archive.content(member)
            sample.nbytes += len(content) if isinstance(content, bytes) else content.size
        sample.members[extension], sample.stop = content, member.stop
    if sample is not None:
        yield sample
