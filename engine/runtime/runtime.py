"""Everything that one running pipeline owns, so that one call can stop it all."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple, Protocol, TypeVar
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from ...schema.errors import PipelineError
from . import process
from .block_sizer import BlockSizer
from .meter import Home, Meter
from .scheduler import Caller, Scheduler
from .settings import Settings, available_cpus
from .task import Place, Stage, Workers
from .workers.base import INLINE, Executor
from .workers.processes.idle import IdlePools
from .workers.threads import ThreadExecutor

_KEPT_SKIPS = 1000


class Closeable(Protocol):
    def close(self) -> None: ...


Resource = TypeVar("Resource", bound=Closeable)
Value = TypeVar("Value")


class Skipped(NamedTuple):
    """A row that `skip_errors` dropped, as number `number` (from 1) of its pass in `epoch`."""

    error: PipelineError
    epoch: int
    number: int


class Placement(NamedTuple):
    kind: str  # "inline", "threads", "processes" or "ray"
    workers: int = 0


def placement(place: Place | Workers, settings: Settings, in_background: bool) -> Placement:
    """Where a stage runs. `in_background` says that a `prefetch` follows it."""
    mode = settings.executor
    if mode == "inline" or place in (Place.GLUE, Place.CALLER):
        return Placement("inline")
    if isinstance(place, Place):
        if mode == "ray" and place is Place.BUILT_IN:
            return Placement("ray")
        return Placement("threads", settings.workers or available_cpus())

    asked = place.number or (settings.default_workers if place.processes else 1)
    if mode == "ray" and place.processes and place.number is None:
        return Placement("ray")  # The cluster's CPUs count, however few this machine has.
    workers = settings.forced_workers or asked
    # The global generators are shared by all threads, so only the caller's may reseed them.
    if workers == 1 and not (place.seeds_global_rng and in_background):
        return Placement("inline")
    if mode == "ray":
        return Placement("ray")
    processes = mode == "processes" or (place.processes and mode != "threads")
    return Placement("processes" if processes or place.seeds_global_rng else "threads", workers)


class Runtime:
    def __init__(self, settings: Settings, idle_pools: IdlePools | None = None) -> None:
        self.settings, self._idle_pools = settings, idle_pools
        self.scheduler, self.consumer = Scheduler(), Caller()
        self.meter = Meter()
        self.skipped: deque[Skipped] = deque(maxlen=_KEPT_SKIPS)
        self.closed = False
        self.open_streams: WeakSet[object] = WeakSet()
        # What sources that cannot run again have read, and what they had before an interrupt.
        self.one_pass_readings: dict[Hashable, Any] = {}
        self.interrupted: dict[Hashable, Any] = {}
        self._bytes_in_flight = 0
        self._resources: dict[Hashable, Any] = {}
        self._notes: dict[Hashable, Any] = {}
        self._owned_notes: WeakKeyDictionary[Any, dict[Hashable, Any]] = WeakKeyDictionary()
        self._lock = threading.RLock()
        self._process = process.ID
        _keep_freed_blocks()

    def renewed(self) -> Runtime:
        """Close this runtime, and give a fresh one that carries on its reports."""
        self.close()
        fresh = Runtime(self.settings, self._idle_pools)
        fresh.meter, fresh.skipped = self.meter, self.skipped
        return fresh

    def keep_pools(self) -> None:
        """After a loop has run to its end, leave its worker processes for the dataset's next."""
        for key, pool in self._resources.copy().items():
            if self._idle_pools and isinstance(key, Placement) and key.kind == "processes":
                self._idle_pools.keep(key.workers, pool)
                self._resources.pop(key, None)

    def executor(self, stage: Stage, in_background: bool) -> Executor:
        key = (stage.name, stage.place, in_background)
        return self.note(key, lambda: self._executor_for(stage, in_background))

    def own(self, key: Hashable, create: Callable[[], Resource]) -> Resource:
        """The resource under `key`, created on first use and closed with the runtime."""
        with self._lock:
            self.ensure_open()
            if key not in self._resources:
                self._resources[key] = create()
            resource: Resource = self._resources[key]
            return resource

    def disown(self, key: Hashable) -> None:
        if (resource := self._resources.pop(key, None)) and self._process == os.getpid():
            resource.close()

    def note(self, key: Hashable, create: Callable[[], Value], owner: object = None) -> Value:
        """Something that an operator learns while running, and keeps from pass to pass.

        The inner plans of a `flat_map` come and go, and share their names. What is true of only
        one of them needs an `owner`, and ends with it.
        """
        notes = self._notes if owner is None else self._owned_notes.setdefault(owner, {})
        if key not in notes:
            notes.setdefault(key, create())
        value: Value = notes[key]
        return value

    def sizer(self, name: str) -> BlockSizer:
        return self.note(
            (BlockSizer, name), lambda: BlockSizer(self.settings, self.open_streams.__len__)
        )

    def has_room(self, nbytes: int, share: float = 1) -> bool:
        """Whether so many more bytes can be read ahead within that share of the budget."""
        return self._bytes_in_flight + nbytes <= self.settings.memory_budget * share

    def account(self, nbytes: int) -> None:
        """Count bytes that are being read ahead; a negative number gives them back."""
        with self._lock:
            self._bytes_in_flight += nbytes

    def ensure_open(self) -> None:
        if self.closed:
            raise RuntimeError("the iterator was released")
        if self._resources and self._process != process.ID:
            raise RuntimeError("an iterator's workers do not survive a fork; make a new iterator")

    def close(self) -> None:
        # A finalizer can get here in a forked child before `process.ID` has been renewed.
        if self._process != os.getpid():
            return
        with self._lock:
            self.closed = True
        # All user code is told to stop before any of it is waited for.
        for caller in (self.consumer, *self._resources.values()):
            if isinstance(caller, Caller):
                caller.close()
        for key in reversed(list(self._resources)):
            self.disown(key)
        self._notes.clear()
        self._owned_notes.clear()

    def _executor_for(self, stage: Stage, in_background: bool) -> Executor:
        kind, workers = placement(stage.place, self.settings, in_background)
        executor = self._start(stage, kind, workers)
        user_code = isinstance(stage.place, Workers)
        self.meter.place(stage.name, Home(kind, executor.workers, user_code, in_background))
        return executor

    def _start(self, stage: Stage, kind: str, workers: int) -> Executor:
        if kind == "inline":
            return INLINE
        if kind == "threads":
            # User code often waits, so each of its stages gets the threads that it asked for.
            owner = stage.name if isinstance(stage.place, Workers) else None
            return self.own((kind, owner, workers), lambda: ThreadExecutor(workers))
        return self.own(Placement(kind, workers), lambda: self._remote_executor(kind, workers))

    def _remote_executor(self, kind: str, workers: int) -> Executor:
        # Imported here, since most pipelines need neither and start-up time counts.
        if kind == "ray":
            from .workers.ray import RayExecutor

            return RayExecutor()
        from .workers.processes.pool import ProcessExecutor

        method = self.settings.start_method
        idle = self._idle_pools.take(workers) if self._idle_pools and method != "fork" else None
        return idle or ProcessExecutor(workers, method)


# Set while an operator makes its next block, and so in the tasks that it starts.
RUNNING: ContextVar[Runtime | None] = ContextVar("feedline_runtime", default=None)


def current_runtime() -> Runtime | None:
    """The runtime for which this thread is working. A forked worker has none."""
    runtime = RUNNING.get()
    return runtime if runtime is not None and runtime._process == process.ID else None


@cache
def _keep_freed_blocks() -> None:
    """Allocate and free, without touching it, more memory than a block takes.

    glibc returns freed memory to the kernel unless it has seen a larger allocation freed, and
    faulting each block's pages in anew costs more than parsing them.
    """
    np.empty(30 << 20, np.uint8)
