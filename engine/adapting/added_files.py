"""Finds, among a source's files, those that it had when a state was saved.

A state holds only their number, their total size and one digest, so that it stays small.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice

from ..storage import File, digest
from ..storage.listing import ends_of

_SUMMARY = re.compile(r"(\d+) files of (\d+) bytes with digest (\w+)")
# Each guess hashes the ends of all the files, so many files allow few guesses.
_MOST_FILES_HASHED = 400_000
_MOST_SEARCH_STEPS = 200_000


def earlier_files(summary: str | None, files: Sequence[File]) -> list[int] | None:
    """The numbers of the files that `summary` describes, or None if they are not all found."""
    if not (found := _SUMMARY.fullmatch(summary or "")):
        return None
    sizes = [file.size for file in files]
    count, nbytes = len(files) - int(found[1]), sum(sizes) - int(found[2])
    if not 0 < count < len(files):
        return None

    def search(guesses: Iterable[Sequence[int]], ends: list[bytes]) -> list[int] | None:
        for added in guesses:
            if sum(sizes[number] for number in added) == nbytes:
                kept = sorted(set(range(len(files))).difference(added))
                if digest([files[n] for n in kept], ends and [ends[n] for n in kept]) == found[3]:
                    return kept
        return None

    # Added files usually have the last or the first names, or at least neighbouring ones.
    likely = [range(len(files) - count, len(files)), range(count), *_newest(files, count)]
    others = chain(_runs(sizes, count, nbytes), _any(sizes, count, nbytes))
    if kept := search(likely, []):
        return kept
    guesses = list(islice(others, _MOST_FILES_HASHED // len(files)))
    return search(guesses, list(ends_of(files))) if guesses else None


def _runs(sizes: list[int], count: int, nbytes: int) -> Iterator[Sequence[int]]:
    sums, starts = [0, *accumulate(sizes)], range(1, len(sizes) - count)
    return (range(at, at + count) for at in starts if sums[at + count] - sums[at] == nbytes)


def _newest(files: Sequence[File], count: int) -> Iterator[Sequence[int]]:
    """The files that were written last. Only a local file's version is known to hold its time."""
    if not any(file.is_remote for file in files):
        yield sorted(range(len(files)), key=lambda number: files[number].version)[-count:]


def _any(sizes: list[int], count: int, nbytes: int) -> Iterator[Sequence[int]]:
    """Sets of files with that total size, as far as a short search finds them."""
    waiting: list[tuple[tuple[int, ...], int, int]] = [((), 0, nbytes)]
    for _ in range(_MOST_SEARCH_STEPS):
        if not waiting:
            return
        chosen, number, left = waiting.pop()
        if len(chosen) == count and not left:
            yield chosen
        elif 0 < count - len(chosen) <= len(sizes) - number and left >= 0:
            waiting.append((chosen, number + 1, left))
            waiting.append(((*chosen, number), number + 1, left - sizes[number]))
