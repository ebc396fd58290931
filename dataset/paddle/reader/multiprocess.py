"""Runs each reader in a process of its own.

A child sends lists of pickled samples, then None or an exception. The parent answers with the room
that it has freed, counted in bytes or in samples.
"""

from __future__ import annotations

import itertools
import pickle
import selectors
import sys
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any, NamedTuple

from ....engine.runtime.workers.processes.channel import Channel
from ....engine.runtime.workers.processes.child import Child, flush_output
from ....engine.runtime.workers.pump import Pump, wait_while_wanted
from ....schema import PipelineError
from ... import arguments
from ...reading.reading import skip_epochs
from ..arguments import Decorated, Reader, as_bound, check_readers

_STAGE = "multiprocess_reader"
_PIPE_BYTES = 4 << 20
# Samples that come closer together than this share a message.
_BURST_SECONDS = 0.001
# How soon the last samples of a burst are sent, if the reader then keeps them waiting.
_LINGER_SECONDS = 0.01
# Stands for the last message of a child that ended without sending one.
_VANISHED = object()


class _Window(NamedTuple):
    """How far one child may run ahead of the consumer."""

    size: int
    in_bytes: bool


def multiprocess_reader(
    readers: Sequence[Reader], use_pipe: bool = True, queue_size: int = 1000
) -> Decorated:
    """Merge readers, each run in a process forked for the pass. Each one's own order is kept.

    With `use_pipe`, a reader runs up to 4 MiB ahead. Without it, the readers share a queue of
    `queue_size` samples (at least one each), and 0 or less sets no bound. A sample is any value
    that `pickle` takes. A reader's error is raised here with its own traceback, and a child's death
    as a `PipelineError`. However the pass ends, the processes end with it.
    """
    check_readers(readers := arguments.sequence("readers", readers))
    share = max(1, as_bound(queue_size, "queue_size") // len(readers))
    window = _Window(_PIPE_BYTES, True) if use_pipe else _Window(share, False)
    passes = itertools.count()

    def merged() -> Iterator[Any]:
        serve = partial(_serve, next(passes), window)
        with ExitStack() as cleanup:
            children = []
            for reader in readers:
                children.append(Child(partial(serve, reader), fork=True))
                cleanup.callback(children[-1].stop)
            # A queue may be longer than a socket can hold, so a thread keeps the sockets empty.
            collect = partial(_collect, children)
            messages = collect() if use_pipe else Pump(collect, sys.maxsize)
            cleanup.callback(messages.close)
            freed = [0] * len(children)
            for number, message in messages:
                if not isinstance(message, list):
                    _finish(children[number], number, message)
                    continue
                for payload in message:
                    yield pickle.loads(payload)
                freed[number] += sum(map(len, message)) if window.in_bytes else len(message)
                # A child reads answers only when it is out of room, so they must be few.
                if 2 * freed[number] >= window.size:
                    with suppress(EOFError):
                        children[number].channel.send(freed[number])
                    freed[number] = 0

    return merged


def _collect(children: Sequence[Child]) -> Generator[tuple[int, Any], None, None]:
    """Each child's number with its messages, from whichever is ready."""
    with selectors.PollSelector() as selector:
        for number, child in enumerate(children):
            selector.register(child.channel, selectors.EVENT_READ, number)
        while selector.get_map():
            for key, _ in wait_while_wanted(selector.select):
                try:
                    message = children[key.data].channel.receive()
                except EOFError:
                    message = _VANISHED
                if not isinstance(message, list):
                    selector.unregister(key.fileobj)
                yield key.data, message


def _finish(child: Child, number: int, ending: Any) -> None:
    who = f"the process of readers[{number}]"
    if ending is _VANISHED:
        raise PipelineError(f"{who} {child.fate()} before the end of its data", stage=_STAGE)
    child.stop()
    if isinstance(ending, SystemExit):
        raise PipelineError(f"{who} called exit({ending.code!r})", stage=_STAGE) from ending
    if ending is not None:
        ending.add_note(f"Raised in {who} of {_STAGE}.")
        raise ending


def _serve(earlier_passes: int, window: _Window, reader: Reader, channel: Channel) -> None:
    skip_epochs(earlier_passes)
    ending = None
    with closing(_Outbox(channel, window)) as outbox:
        try:
            for sample in reader():
                outbox.add(sample)
        except BaseException as error:
            ending = error
    flush_output()
    channel.send(ending)


class _Outbox:
    """Sends a slow reader's samples one by one, and a fast reader's many at a time."""

    def __init__(self, channel: Channel, window: _Window) -> None:
        self._channel = channel
        self._room, self._in_bytes = window
        self._waiting: list[bytes] = []
        self._due = 0.0
        self._sending = threading.Lock()
        threading.Thread(target=self._send_stragglers, name="feedline-outbox", daemon=True).start()

    def add(self, sample: object) -> None:
        """Pickle the sample now, since the reader may reuse it, and wait if there is no room."""
        try:
            payload = pickle.dumps(sample, pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            error.add_note("A sample must be picklable, to leave its reader's process.")
            raise
        self._waiting.append(payload)
        self._room -= len(payload) if self._in_bytes else 1
        if self._room <= 0 or time.monotonic() >= self._due:
            self._send()
            self._due = time.monotonic() + _BURST_SECONDS
            while self._room <= 0:
                self._room += self._channel.receive()

    def close(self) -> None:
        self._send()

    def _send(self) -> None:
        with self._sending:
            # The reader's thread may append at any moment, so only what was seen is removed.
            if payloads := self._waiting[:]:
                del self._waiting[: len(payloads)]
                self._channel.send(payloads)

    def _send_stragglers(self) -> None:
        with suppress(EOFError):
            while True:
                time.sleep(_LINGER_SECONDS)
                self._send()
