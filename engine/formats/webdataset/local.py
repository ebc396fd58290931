"""Reads a plain archive on this machine in few calls, since each may have to wait for the GIL.

The headers of many members come in one call, and the contents of a run of samples in another.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...storage.local import LocalFile, read_strings
from .archive import Sample
from .tar import BLOCK, LARGEST_MEMBER, Member, TarReader, Unread


class LocalTarReader(TarReader):
    """It leaves contents `Unread`. From the first unusual member on, it is a plain `TarReader`."""

    def __init__(self, file: LocalFile) -> None:
        super().__init__(file.open(), file.name)
        self._file, self._is_usual = file, True
        # The next member is the last.
        self._ahead: list[tuple[str, int, int, int]] = []

    def next_member(self) -> Member | None:
        while self._is_usual:
            if not self._ahead:
                self._ahead = self._file.tar_members(self._next_header, LARGEST_MEMBER)[::-1]
                self._is_usual = bool(self._ahead)
                continue
            name, size, start, self._next_header = self._ahead.pop()
            if not name.endswith("/"):
                return Member(name, True, size, start, self._next_header, None)
        return super().next_member()

    def content(self, member: Member) -> bytes | Unread:
        if self._is_usual:
            return Unread(member.start + BLOCK, member.size)
        return super().content(member)


def with_contents(file: LocalFile, run: Sequence[Sample]) -> Sequence[Sample]:
    """The same samples, once what they had left unread is filled in."""
    unread = [
        (sample.members, extension, content)
        for sample in run
        for extension, content in sample.members.items()
        if isinstance(content, Unread)
    ]
    if unread:
        offsets, sizes = np.array([span for _, _, span in unread], np.int64).T
        contents = read_strings([file], np.zeros_like(sizes), offsets, sizes)
        for (members, extension, _), content in zip(unread, contents, strict=True):
            members[extension] = content
    return run
