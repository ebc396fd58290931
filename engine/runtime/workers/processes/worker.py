"""What a pool's process does: take a job, fetch the residents that it lacks, run it, answer."""

from __future__ import annotations

import enum
import gc
import os
import selectors
import socket
from collections.abc import Mapping
from functools import partial

from ....blocks.cells import ALLOCATOR
from ..base import Resident
from ..isolation import scramble_global_generators
from ..residents import load_job, load_resident, pickle_result
from .channel import Channel, SharedQueue
from .child import flush_output
from .message import Message
from .shared_memory import Segments

_MOST_UNCOLLECTED_BYTES = 16 << 20


class Report(enum.IntEnum):
    """A worker sends `(report, job number, detail)`.

    The parent sends lists of the keys of residents to forget. An empty list says that the next
    message is the resident that was asked for.
    """

    NEEDS = enum.auto()  # the key of a resident
    STARTED = enum.auto()
    RETURNED = enum.auto()  # the result
    RAISED = enum.auto()  # the exception


def serve(queue_descriptor: int, inherited: Mapping[int, Resident], channel: Channel) -> None:
    os.set_inheritable(queue_descriptor, False)
    queue = SharedQueue(socket.socket(fileno=os.dup(queue_descriptor)))
    worker = _Worker(channel, dict(inherited))
    selector = selectors.PollSelector()
    selector.register(queue, selectors.EVENT_READ)
    selector.register(channel, selectors.EVENT_READ)
    while True:
        if any(key.fileobj is channel for key, _ in selector.select()):
            worker.forget(channel.receive())
        elif taken := queue.take():
            worker.run(*taken)


class _Worker:
    def __init__(self, channel: Channel, residents: dict[int, Resident]) -> None:
        self._channel = channel
        self._residents = residents
        self._uncollected_bytes = 0
        self._segments = Segments()
        ALLOCATOR.set(self._segments.allocate)

    def forget(self, keys: list[int]) -> None:
        for key in keys:
            self._residents.pop(key, None)
        # Every loop sends its functions anew, and the old ones may be in cycles with large arrays.
        # Collecting takes too long to do for less.
        if self._uncollected_bytes > _MOST_UNCOLLECTED_BYTES and not self._residents:
            gc.collect()
            self._uncollected_bytes = 0

    def run(self, number: int, message: Message) -> None:
        try:
            with message:
                job = load_job(message.unpack(), partial(self._resident, number))
            self._channel.send((Report.STARTED, number, None))
            try:
                result = job()
            finally:
                flush_output()
            reply = pickle_result(job, (Report.RETURNED, number, result))
            with Message.pack(reply, self._segments) as answer:
                self._channel.send_message(answer)
        except BaseException as error:
            self._channel.send((Report.RAISED, number, error))

    def _resident(self, number: int, key: int) -> Resident:
        if key not in self._residents:
            self._channel.send((Report.NEEDS, number, key))
            while keys := self._channel.receive():
                self.forget(keys)
            with self._channel.receive_message() as message:
                pickled = message.share()
            self._uncollected_bytes += sum(map(len, pickled.buffers))
            self._residents[key] = load_resident(pickled)
            scramble_global_generators()
        return self._residents[key]
