"""The decorators that run on their consumer's thread.

An input pass that may be left unfinished is held only by a `for` statement. It is thus let go the
moment that the loop ends, even while a traceback keeps the frame, and its threads stop with it.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from typing import Any

from ... import arguments
from ..arguments import Decorated, Reader, as_count, check_reader, check_readers

_ENDED = object()


class ComposeNotAligned(ValueError):
    """The readers given to `compose` have different lengths."""


def cache(reader: Reader) -> Decorated:
    """Read one pass into memory now. Every later pass yields those very objects."""
    check_reader(reader)
    samples = list(reader())

    def replayed() -> Iterator[Any]:
        for sample in samples:  # noqa: UP028 (a loop over a list beats `yield from`)
            yield sample

    return replayed


def map_readers(func: Callable[..., Any], *readers: Reader) -> Decorated:
    """Call `func` with one sample from each reader, until the shortest ends."""
    arguments.function("func", func)
    check_readers(arguments.sequence("readers", readers))

    # The built-in `map` would take a StopIteration that escapes from `func` for the end.
    def of_one() -> Iterator[Any]:
        for sample in readers[0]():
            yield func(sample)

    def of_two() -> Iterator[Any]:
        for first, second in zip(readers[0](), readers[1](), strict=False):
            yield func(first, second)

    def of_many() -> Iterator[Any]:
        for samples in zip(*[reader() for reader in readers], strict=False):
            yield func(*samples)

    return {1: of_one, 2: of_two}.get(len(readers), of_many)


def shuffle(reader: Reader, buf_size: int) -> Decorated:
    """Permute each run of `buf_size` samples, with the global `random`. 1 or less keeps order."""
    check_reader(reader)
    size = as_count(buf_size, "buf_size")
    if size <= 1:
        return chain(reader)
    windows = batch(reader, size)

    def shuffled() -> Iterator[Any]:
        for window in windows():
            random.shuffle(window)
            yield from window
            window.clear()  # Or two windows would be in memory while the next is read.

    return shuffled


def chain(*readers: Reader) -> Decorated:
    """All of each reader in turn. A reader is called only when its turn comes."""
    check_readers(readers)

    def chained() -> Iterator[Any]:
        for reader in readers:
            # `yield from` would close an iterator that the reader shares with later passes.
            for sample in reader():  # noqa: UP028
                yield sample

    return chained


def compose(*readers: Reader, check_alignment: bool = True) -> Decorated:
    """Join one sample from each reader into a tuple: `(1, 2)` and `[3]` give `(1, 2, [3])`.

    Readers of unequal length give their common part and then raise `ComposeNotAligned`, or just
    stop if `check_alignment` is false.
    """
    check_readers(readers)

    def side_by_side() -> Iterator[tuple[Any, ...]]:
        passes = [reader() for reader in readers]
        if check_alignment:
            return zip_longest(*passes, fillvalue=_ENDED)
        return zip(*passes, strict=False)

    def composed() -> Iterator[Any]:
        for count, samples in enumerate(side_by_side()):
            fields: tuple[Any, ...] = ()
            for sample in samples:
                if sample is _ENDED:
                    raise _not_aligned(samples, count)
                fields += sample if isinstance(sample, tuple) else (sample,)
            yield fields

    return composed


def firstn(reader: Reader, n: int) -> Decorated:
    """The first `n` samples, reading no more than those. A negative `n` means all."""
    check_reader(reader)
    count = as_count(n, "n")

    def first() -> Iterator[Any]:
        yield from islice(reader(), count if count >= 0 else None)

    return first


def batch(reader: Reader, batch_size: int, drop_last: bool = False) -> Decorated:
    """Lists of `batch_size` samples, then a shorter one unless `drop_last`."""
    check_reader(reader)
    size = as_count(batch_size, "batch_size", least=1)

    def batched() -> Iterator[Any]:
        samples = iter(reader())
        while len(group := list(islice(samples, size))) == size:
            yield group
        if group and not drop_last:
            yield group

    return batched


def _not_aligned(samples: tuple[Any, ...], count: int) -> ComposeNotAligned:
    ended = [sample is _ENDED for sample in samples]
    return ComposeNotAligned(
        f"The outputs of the readers are not aligned: readers[{ended.index(True)}] ended after "
        f"{count} samples, but readers[{ended.index(False)}] has more."
    )
