"""Starts each task of an iterator as soon as its inputs are ready and its turn has come."""

from __future__ import annotations

import math
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import TypeAlias

from .control import CONTROL, Control, Oversized, Stopped
from .task import Outcome
from .work import Use, Work
from .workers.base import INLINE
from .workers.future import Cancelled, Future

# For each use of a stage in one stream, the tasks that have yet to start there, oldest first.
Queues: TypeAlias = defaultdict[Use, deque["_Pending"]]


class Caller:
    """A thread that reads streams, as an executor: it runs tasks while it waits for a block.

    That is the consumer inside `next`, or the thread of a `prefetch`.
    """

    def __init__(self) -> None:
        self.closed = False
        self.controls: set[Control] = set()
        self._jobs: deque[Callable[[], None]] = deque()
        self._bell: SimpleQueue[None] = SimpleQueue()

    def add(self, job: Callable[[], None]) -> None:
        self._jobs.append(job)
        self.wake()

    def wake(self, *_: object) -> None:
        if self._bell.empty():
            self._bell.put(None)

    def run_jobs(self) -> None:
        while self._jobs:
            self._jobs.popleft()()

    def sleep(self, seconds: float) -> None:
        """Until there is a job, or something has finished."""
        try:
            self._bell.get(timeout=seconds)
        except Empty:
            return  # Not `suppress`: Ctrl-C can land in that, and would print two tracebacks.

    def close(self) -> None:
        """Stop the tasks of every block that this thread has asked for."""
        self.closed = True
        for control in list(self.controls):
            control.stopped = True
        self._jobs.clear()
        self.wake()


class _Pending:
    """A task from its submission to its end."""

    def __init__(self, work: Work, queues: Queues, caller: Caller, control: Control) -> None:
        self.work, self.caller, self.control = work, caller, control
        self.queues = [queues[use] for use in work.uses]
        self.missing = len(work.handovers)
        self.dependents: list[_Pending] = []
        # NumPy keeps its allocator and its error state in the context of the thread that asked.
        self.variables = copy_context()
        self.variables.run(CONTROL.set, control)

    def is_due(self) -> bool:
        return not self.missing and all(queue and queue[0] is self for queue in self.queues)


class Scheduler:
    """The thread that finishes a task starts those that waited for it.

    No block overtakes another at any stage, since a function may keep state, and since workers
    that are stuck on later rows would starve the earlier ones.
    """

    def __init__(self) -> None:
        # Reentrant, because the garbage collector may close a stream on any thread.
        self._lock = threading.RLock()
        self._due: deque[_Pending] = deque()
        self._is_starting = False

    def submit(self, work: Work, queues: Queues, caller: Caller, control: Control) -> None:
        """Schedule a block's tasks. If the last is the caller's own, it is left for `run`."""
        pending: dict[Work, _Pending] = {}
        for task in work.tasks():
            task.executor.start(work.stages())
            if task is not work or task.executor is not INLINE:
                pending[task] = _Pending(task, queues, caller, control)
                for handover in task.handovers:
                    pending[handover].dependents.append(pending[task])
        with self._lock:
            for item in pending.values():
                for queue in item.queues:
                    queue.append(item)
            self._collect([item for item in pending.values() if not item.missing])
        self._start_due()

    def _collect(self, candidates: list[_Pending]) -> None:
        """Move the tasks whose turn has come out of their queues, and any that they held up."""
        for item in candidates:
            if item.is_due():
                item.missing = -1  # It may be among the candidates twice.
                self._due.append(item)
                for queue in item.queues:
                    queue.popleft()
                candidates += [queue[0] for queue in item.queues if queue]

    def _start_due(self) -> None:
        """Start the tasks that are due. Only one thread does so at a time, to keep their order.

        The lock is not held meanwhile, since executors call back with locks of their own held.
        """
        with self._lock:
            if self._is_starting:
                return
            self._is_starting = True
        while True:
            with self._lock:
                if not self._due:
                    self._is_starting = False
                    return
                item = self._due.popleft()
            if item.work.executor is INLINE:
                item.caller.add(partial(self._start, item))
            else:
                item.variables.run(self._start, item)

    def _start(self, item: _Pending) -> None:
        run(item.work, item.control).add_done_callback(partial(self._finished, item))

    def _finished(self, item: _Pending, future: Future[Outcome]) -> None:
        if isinstance(error := future.exception(), Stopped | Cancelled):
            # Its frames refer to the future, and that cycle would keep the block's inputs.
            error.__traceback__ = None
            if isinstance(error, Oversized):
                item.control.give_up()
        with self._lock:
            for dependent in item.dependents:
                dependent.missing -= 1
            self._collect(item.dependents.copy())
        self._start_due()
        if not item.dependents:
            item.caller.wake()


def run(work: Work, control: Control) -> Future[Outcome]:
    """Hand a task whose inputs have finished to its executor. It fails if one of them has."""
    token = CONTROL.set(control)
    try:
        control.check()
        limit = None if control.most_bytes == math.inf else control.most_bytes
        future = work.executor.submit(work.task(limit))
    except BaseException as error:
        # A worker's `sys.exit` travels with its block, but Ctrl-C belongs to this thread.
        inputs = (item.future for item in work.handovers if item.future)
        if not isinstance(error, Exception) and all(f.exception() is not error for f in inputs):
            raise
        future = Future()
        future.set_exception(error)
    finally:
        CONTROL.reset(token)
    work.future = future
    return future


def cancel(work: Work, control: Control) -> None:
    """Give up a block. Its tasks that have not started never do, and user code stops."""
    control.stopped = True
    for task in work.tasks():
        if task.future is not None:
            task.future.cancel()
