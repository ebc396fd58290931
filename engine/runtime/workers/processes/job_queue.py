"""The jobs that a pool has accepted and not finished, and the queue that offers them to workers.

Workers take jobs from the queue themselves. So an idle one never waits for the parent's GIL, and no
job waits behind a slow one while another worker is free.
"""

from __future__ import annotations

import heapq
import itertools
import socket
from dataclasses import dataclass
from typing import Any

from ..base import Job
from ..future import Future
from ..pickling import Pickled
from .channel import SharedQueue, socket_pair
from .message import Message


@dataclass(eq=False)
class Task:
    job: Job[Any]
    pickled: Pickled
    future: Future[Any]
    deaths: int = 0


class JobQueue:
    """The owner serializes its calls. A job may run twice; the first answer counts."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self._entrance, self.exit = map(SharedQueue, socket_pair(socket.SOCK_DGRAM))
        self._numbers = itertools.count()
        self.tasks: dict[int, Task] = {}
        self._waiting: list[int] = []  # a heap, so that jobs start in order
        self._offered: set[int] = set()

    def add(self, task: Task) -> None:
        number = next(self._numbers)
        self.tasks[number] = task
        self.put_back(number)

    def put_back(self, number: int) -> None:
        self._offered.discard(number)
        heapq.heappush(self._waiting, number)

    def offer(self) -> None:
        """Move waiting jobs into the queue while it has room."""
        while self._waiting and len(self._offered) < self._depth:
            number = self._waiting[0]
            task, failure = self.tasks.get(number), None
            if task is not None and not task.future.cancelled():
                try:
                    with Message.pack(task.pickled) as message:
                        if not self._entrance.offer(number, message):
                            return
                    self._offered.add(number)
                except OSError as error:
                    failure = error
            heapq.heappop(self._waiting)
            # This comes last, since a future's callback may add a job and come here again.
            if number not in self._offered:
                self.finish(number, error=failure)

    def claim(self, number: int) -> None:
        """A worker has said that it has the job."""
        self._offered.discard(number)

    def withdraw(self) -> None:
        """Empty the queue, so that cancelled jobs are not run."""
        while taken := self.exit.take():
            number, message = taken
            message.close()
            self.put_back(number)

    def withdraw_unclaimed(self) -> None:
        """Also take back any job that a worker took and has not claimed, for it may have died."""
        self.withdraw()
        for number in list(self._offered):
            self.put_back(number)

    def is_empty(self) -> bool:
        """Whether no job is wanted, and none may have been taken by a worker."""
        self.withdraw()
        self.offer()
        return not self.tasks and not self._offered

    def start(self, number: int) -> None:
        task = self.tasks.get(number)
        if task and not task.future.start():
            del self.tasks[number]

    def finish(
        self, number: int, result: object = None, error: BaseException | None = None
    ) -> None:
        self.start(number)
        if task := self.tasks.pop(number, None):
            if error is None:
                task.future.set_result(result)
            else:
                task.future.set_exception(error)

    def close(self) -> None:
        self._entrance.close()
        self.exit.close()
