"""From what users write to files, and from files to a fingerprint."""

from __future__ import annotations

import glob
import hashlib
import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from ...schema.errors import PipelineError
from . import local, remote, urls
from .file import File, Options, read_spans
from .parallel import REQUESTS_AT_ONCE, for_each
from .patterns import expanded, is_leftover

# Frozen: saved states hold digests of this many bytes from each end of each file.
_DIGEST_BYTES = 4096
_DIGEST_FILES_AT_ONCE = 1024
UNKNOWN_DIGEST = "unknown"


class Listing(NamedTuple):
    """What is below a folder, by relative path, in sorted order."""

    files: dict[str, File]
    folders: list[str]


def find(
    patterns: Iterable[str | os.PathLike[str]],
    options: Options = None,
    in_folder: Callable[[Listing], list[File]] | None = None,
    *,
    markers: bool = False,
) -> list[File]:
    """The files that paths, URLs and globs name, sorted. Each pattern must match a file.

    A folder is refused, unless `in_folder` chooses among its files. With `markers`, the empty files
    that a job left beside its data are listed too. They have no rows, but seeded orders and saved
    states count them among a source's files.
    """

    def matches(pattern: str) -> list[File] | None:
        found = remote.matches(pattern, options) if urls.is_url(pattern) else local.matches(pattern)
        data = found and [file for file in found if not is_leftover(file.name, pattern)]
        if not (found and data and markers):
            return data
        return data + [file for file in found if not file.size and is_leftover(file.name, pattern)]

    def required(pattern: str) -> list[File]:
        shown = urls.public(pattern) if urls.is_url(pattern) else pattern
        if (found := matches(pattern)) is None and in_folder is not None:
            found = in_folder(walk(pattern, options)) or None
        if found is None:
            raise ValueError(
                f"{shown!r} is a folder. Name its files, as in {pattern_in(pattern, '*')!r}, "
                f"or {pattern_in(pattern, '**/*')!r} to include its subfolders."
            )
        if not found:
            raise ValueError(f"The path or pattern {shown!r} did not match any files.")
        return found

    def spelled_out(pattern: str) -> list[str]:
        names = [pattern] if os.path.exists(pattern) else expanded(pattern)
        # Braces may also be part of a name.
        is_literal = names != [pattern] and not matches(names[0]) and matches(pattern)
        return [pattern] if is_literal else names

    names = [name for pattern in patterns for name in spelled_out(os.fspath(pattern))]
    threads = REQUESTS_AT_ONCE if any(map(urls.is_url, names)) else 1
    files = [file for found in for_each(required, names, threads) for file in found]
    return sorted(files, key=lambda file: file.name)


def pattern_in(folder: str, pattern: str) -> str:
    """A pattern to suggest for files below a folder, whose own name may look like a pattern."""
    shown = urls.public(folder) if urls.is_url(folder) else glob.escape(folder)
    return f"{shown.rstrip('/')}/{pattern}"


def is_marker(file: File) -> bool:
    """Whether it is an empty file such as `_SUCCESS`, and so not a shard that lost its bytes."""
    return not file.size and is_leftover(file.name)


def walk(folder: str | os.PathLike[str], options: Options = None) -> Listing:
    """Everything below a folder, except what is hidden."""
    name = os.fspath(folder)
    found = remote.entries(name, options) if urls.is_url(name) else local.entries(name)
    if found is None:
        raise ValueError(f"{urls.public(name)!r} does not exist, or is not a folder.")
    ordered = sorted(found.items())
    files = {relative: file for relative, file in ordered if file is not None}
    return Listing(files, [relative for relative, file in ordered if file is None])


def current(files: Sequence[File]) -> list[File]:
    """The versions of these files that are stored now."""
    runs = groupby(files, lambda file: type(file))
    return [file for kind, run in runs for file in kind.all_current(list(run))]


def summary(files: Sequence[File]) -> str:
    """What a saved state says of its files. A last checkpoint may be written because the storage
    has failed, so it can do without their digest."""
    try:
        mark = digest(files)
    except PipelineError:
        mark = UNKNOWN_DIGEST
    return f"{len(files)} files of {sum(file.size for file in files)} bytes with digest {mark}"


def digest(files: Sequence[File], ends: Sequence[bytes] = ()) -> str:
    """A hash of the files' sizes and `ends_of` them, in order. Paths play no part.

    A caller that has read those `ends` can pass them.
    """
    state, unused = hashlib.sha256(), iter(ends or ends_of(files))
    for first in range(0, len(files), _DIGEST_FILES_AT_ONCE):
        some = files[first : first + _DIGEST_FILES_AT_ONCE]
        state.update(np.array([file.size for file in some], "<i8").tobytes())
        state.update(b"".join(islice(unused, len(some))))
    return state.hexdigest()[:16]


def ends_of(files: Sequence[File]) -> Iterator[bytes]:
    """Each file's first and last bytes."""
    for first in range(0, len(files), _DIGEST_FILES_AT_ONCE):
        some = files[first : first + _DIGEST_FILES_AT_ONCE]
        sizes = np.array([file.size for file in some], "<i8")
        lengths = np.minimum(sizes, _DIGEST_BYTES)
        offsets = np.stack([np.zeros_like(sizes), sizes - lengths], axis=1).ravel()
        ends, _ = read_spans(some, np.arange(len(some)).repeat(2), offsets, lengths.repeat(2))
        yield from map(io.BytesIO(ends.tobytes()).read, (2 * lengths).tolist())
