"""A pool of processes that replaces its dead and redoes their work."""

from __future__ import annotations

import math
import os
import selectors
import socket
import threading
import time
import warnings
from collections.abc import Iterable
from contextlib import suppress
from contextvars import copy_context
from typing import Any

from .....schema.errors import PipelineError, as_pipeline_error
from ..base import Job, Resident, Result
from ..future import Future
from ..residents import pickle_job
from ..threads import join_or_abandon
from .crew import Crew, Member
from .inheritance import Inheritance
from .job_queue import JobQueue, Task
from .worker import Report

START_METHODS = ("spawn", "forkserver", "fork")

_DEATHS_PER_JOB = 3
_QUEUED_PER_WORKER = 4
_PATROL_SECONDS = 0.25


class ProcessExecutor:
    """Runs jobs in `workers` processes, which start with the first job and last until `close`.

    With "fork" they inherit the residents. Otherwise they are fresh interpreters, and each fetches
    a resident the first time that it needs it. A future is running once its job is. Between two
    loops, `rest` and `resume` keep the processes.
    """

    task_seconds = 0.15

    def __init__(self, workers: int, start_method: str = "spawn") -> None:
        if start_method not in START_METHODS:
            raise ValueError(f"start_method must be one of {START_METHODS}, not {start_method!r}")
        self.workers = workers
        self._fork = start_method == "fork"
        self._owner = os.getpid()
        # Reentrant, because futures' callbacks and the garbage collector run while it is held.
        self._lock = threading.RLock()
        self._crew = Crew(fork=self._fork)
        self._idle_deaths = 0
        self._supervisor: threading.Thread | None = None
        self._closed = False
        self._rests_until = math.inf
        self._failure: Exception | None = None

    def start(self, residents: Iterable[Resident]) -> None:
        """Fork now, so that the workers inherit `residents`. Safe to repeat.

        A fork on any thread but the user's could catch that thread holding a lock.
        """
        if self._fork and not self._supervisor and os.getpid() == self._owner:
            with self._lock, suppress(OSError, RuntimeError):  # `submit` will meet it too.
                for resident in residents:
                    self._crew.residents.key_of(resident)
                if not (self._closed or self._supervisor):
                    self._start()

    def submit(self, job: Job[Result]) -> Future[Result]:
        if os.getpid() != self._owner:
            raise RuntimeError("this iterator's workers belong to the process that created it")
        future: Future[Result] = Future()
        with self._lock:
            if self._closed:
                raise RuntimeError("the iterator was released")
            try:
                self._accept(job, future)
            except Exception as error:
                future.set_exception(as_pipeline_error(error, job.name))
        return future

    def close(self) -> None:
        # No lock: this may interrupt any thread. The supervisor does the tidying.
        if os.getpid() != self._owner:
            return
        self._closed = True
        self._crew.kill()
        if self._supervisor:
            self._wake()
            join_or_abandon([self._supervisor])

    def rest(self, seconds: float) -> bool:
        """Forget every resident, and close after `seconds`. False if the pool must close now.

        Forked workers never rest: they would miss what the program changes in the meantime.
        """
        if self._fork or not self._supervisor or os.getpid() != self._owner:
            return False
        with self._lock:
            if self._closed or self._failure or not self._jobs.is_empty():
                return False
            if any(worker.number is not None for worker in self._crew.members):
                return False
            self._crew.forget_residents(everything=True)
            self._inheritance.note_imports()
            self._rests_until = time.monotonic() + seconds
            return True

    def resume(self) -> bool:
        """End a rest. False if it has run out, or if new workers would differ from these."""
        if os.getpid() != self._owner:
            return False
        with self._lock:
            self._rests_until = math.inf
            return not (self._closed or self._failure) and self._inheritance.is_current()

    def _accept(self, job: Job[Any], future: Future[Any]) -> None:
        if self._failure:
            raise self._failure
        pickled, keys = pickle_job(job, self._crew.residents.key_of)
        if not self._supervisor:
            self._start()
        if not self._fork:
            for key in keys:
                self._crew.residents.packed(key)
        future.add_done_callback(self._withdraw_if_cancelled)
        self._jobs.add(Task(job, pickled, future))
        self._jobs.offer()

    def _start(self) -> None:
        self._inheritance = Inheritance()
        self._jobs = JobQueue(_QUEUED_PER_WORKER * self.workers)
        self._alarm, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        self._crew.selector.register(self._alarm, selectors.EVENT_READ)
        try:
            for _ in range(self.workers):
                self._hire()
            supervisor = threading.Thread(
                target=copy_context().run, args=[self._supervise], name="feedline-pool", daemon=True
            )
            supervisor.start()
        except BaseException:
            self._tidy()
            raise
        self._supervisor = supervisor

    def _hire(self) -> None:
        self._crew.hire(self._jobs.exit.fileno())

    def _wake(self) -> None:
        with suppress(OSError):
            self._bell.send(b"!")

    def _withdraw_if_cancelled(self, future: Future[Any]) -> None:
        if future.cancelled() and os.getpid() == self._owner:
            with self._lock:
                if not (self._closed or self._failure):
                    self._jobs.withdraw()
                    self._wake()

    def _supervise(self) -> None:
        next_patrol = 0.0
        try:
            while not self._closed:
                for key, _ in self._crew.selector.select(_PATROL_SECONDS):
                    if key.data:
                        self._listen(key.data)
                    else:
                        self._alarm.recv(4096)
                with self._lock:
                    if time.monotonic() >= self._rests_until:
                        self._closed = True
                    self._crew.forget_residents()
                    self._jobs.offer()
                    if time.monotonic() >= next_patrol:
                        self._crew.patrol()
                        next_patrol = time.monotonic() + _PATROL_SECONDS
        except Exception as error:
            self._failure = error
        finally:
            with self._lock:
                self._tidy()

    def _listen(self, worker: Member) -> None:
        try:
            message = worker.child.channel.receive_message()
        except EOFError:
            self._replace(worker)
            return
        try:
            with message:
                report, number, detail = message.unpack().load()
        except Exception as error:
            if worker.number is None:
                raise
            report, number, detail = Report.RAISED, worker.number, error
        with self._lock:
            self._idle_deaths = 0
            self._jobs.claim(number)
            worker.number = number
            if report is Report.NEEDS:
                self._send_resident(worker, number, detail)
            elif report is Report.STARTED:
                self._jobs.start(number)
            else:
                worker.number = None
                if report is Report.RETURNED:
                    self._jobs.finish(number, detail)
                else:
                    self._jobs.finish(number, error=detail)

    def _send_resident(self, worker: Member, number: int, key: int) -> None:
        try:
            self._crew.send_resident(worker, key)
        except (PipelineError, KeyError):
            # It is younger than this fork and cannot be pickled, or its job was given up.
            self._crew.dismiss(worker)
            worker.child.stop()
            self._jobs.put_back(number)
            self._hire()

    def _replace(self, worker: Member) -> None:
        with self._lock:
            # Nothing is lost with a resting pool, so the next loop just starts a new one.
            if self._closed or self._rests_until < math.inf:
                self._closed = True
                return
        self._crew.dismiss(worker)
        death = f"worker process {worker.child.pid} {worker.child.fate()}"
        with self._lock:
            if worker.number in self._jobs.tasks:
                self._redo(worker.number, death)
            else:
                self._idle_deaths += 1
                if self._idle_deaths >= _DEATHS_PER_JOB * self.workers:
                    raise PipelineError(f"workers keep dying before they start a job; {death}")
                warnings.warn(f"Idle {death}. It is replaced.", RuntimeWarning, stacklevel=1)
            self._jobs.withdraw_unclaimed()
            self._hire()

    def _redo(self, number: int, death: str) -> None:
        task = self._jobs.tasks[number]
        task.deaths += 1
        if task.deaths < _DEATHS_PER_JOB:
            message = f"stage {task.job.name}: {death} on {task.job.rows}. Its work is redone."
            warnings.warn(message, RuntimeWarning, stacklevel=1)
            self._jobs.put_back(number)
            return
        hint = " SIGKILL often means that memory ran out." if "SIGKILL" in death else ""
        message = f"{task.deaths} workers died on {task.job.rows}; the last, {death}.{hint}"
        self._jobs.finish(number, error=PipelineError(message, stage=task.job.name))

    def _tidy(self) -> None:
        self._crew.stop()
        for number, task in list(self._jobs.tasks.items()):
            error = self._failure or RuntimeError("the iterator was released")
            self._jobs.finish(number, error=as_pipeline_error(error, task.job.name))
        for resource in (self._jobs, self._alarm, self._bell):
            resource.close()
