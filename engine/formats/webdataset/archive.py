"""The samples of a tar archive, in order."""

from __future__ import annotations

import re
import tarfile
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple, Self

from ....schema.errors import CorruptRecordError, SchemaError

LARGEST_MEMBER = 1 << 30

_READ_BYTES = 1 << 16
# The key ends at the first dot of the file's name. Hidden files and `__metadata__` have none.
_NAME = re.compile(r"(?!__[^/]*__(?:/|$))((?:.*/)?[^./]+)\.([^/]*)", re.DOTALL)


class Sample(NamedTuple):
    """`members` holds each extension's content, or the reason why it has none."""

    key: str
    members: dict[str, bytes | SchemaError]


def samples(stream: BinaryIO, is_wanted: Callable[[str], bool]) -> Iterator[Sample]:
    """Members whose extension is not wanted are listed, but left empty."""
    sample, archive = None, None
    try:
        archive = _Archive.open(None, "r|*", stream, _READ_BYTES, ignore_zeros=True)
        for member in iter(archive.next, None):
            archive.members.clear()  # type: ignore[attr-defined]
            if member.isdir() or not (name := _NAME.fullmatch(member.name)):
                continue
            key, extension = name[1], name[2].lower()
            if sample is None or key != sample.key:
                if sample is not None:
                    yield sample
                sample = Sample(key, {})
            if extension in sample.members:
                content: bytes | SchemaError = SchemaError(f"{member.name!r} comes twice")
            else:
                content = _content(archive, member) if is_wanted(extension) else b""
            sample.members[extension] = content
    except tarfile.TarError as error:
        message = f"the archive is damaged or cut short ({error})"
        offset = 0 if archive is None else archive.header_offset
        raise CorruptRecordError(message, offset=offset) from error
    if sample is not None:
        yield sample


def _content(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes | SchemaError:
    if not member.isreg():
        advice = "make the archive with `tar --dereference --hard-dereference`"
        return SchemaError(f"{member.name!r} is a link or a device, and has no content; {advice}")
    if member.issparse():
        return archive.extractfile(member).read()  # type: ignore[union-attr]
    # The stream takes memory only for bytes that have come, whatever the header promises.
    content: bytes = archive.fileobj.read(member.size)
    if len(content) < member.size:
        raise tarfile.ReadError(f"{member.name!r} has {len(content)} of its {member.size} bytes")
    return content


class _Header(tarfile.TarInfo):
    """Left to itself, `tarfile` takes a damaged or missing header for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: _Archive) -> Self:  # type: ignore[override]
        offset = archive.header_offset = archive.offset
        try:
            header = super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            archive.at_end_mark = True
            raise
        except tarfile.HeaderError as error:
            is_cut = not isinstance(error, tarfile.InvalidHeaderError)  # type: ignore[attr-defined]
            if is_cut and archive.at_end_mark:
                raise
            if not offset:
                message = "this is not a tar archive, or its start is damaged"
            elif is_cut:
                message = "the archive is cut short: it has no end mark"
            else:
                message = f"a member's header is damaged ({error})"
            raise CorruptRecordError(message, offset=offset) from None
        archive.at_end_mark, archive.header_offset = False, offset
        if not 0 <= header.size <= LARGEST_MEMBER:
            message = f"{header.name!r} claims {header.size} bytes; the limit is {LARGEST_MEMBER}"
            raise CorruptRecordError(message, offset=offset)
        return header


class _Archive(tarfile.TarFile):
    """It reads on past an end mark, where another archive may have been appended."""

    tarinfo = _Header
    at_end_mark = False
    header_offset = 0
