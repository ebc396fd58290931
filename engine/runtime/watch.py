"""How a thread waits for workers: it runs its own tasks meanwhile, and notices any that stick."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable

from ...schema.errors import PipelineError
from .context import PassContext
from .meter import Section
from .work import Work

_POLL_SECONDS = 0.1
_WARNING_SECONDS = 60.0
# A worker may take this long to start and to import a framework, which is not the task's time.
_START_SECONDS = 30.0


class Watch:
    def __init__(self, context: PassContext) -> None:
        self._context, self._runtime = context, context.runtime
        self._warned = False
        self._last_start = 0.0

    def wait_until(
        self,
        is_done: Callable[[], bool],
        note_sleep: Callable[[float], None],
        patrol: Callable[[float], None],
        patience: float = float("inf"),
    ) -> bool:
        """Whether it was done in time. `patrol` is called now and then, with the wait's start."""
        caller = self._context.reader
        began = patrolled = time.perf_counter()
        with Section(self._runtime.meter):
            while True:
                self._context.ensure_open()
                caller.run_jobs()
                if is_done():
                    return True
                start = time.perf_counter()
                if start >= began + patience:
                    return False
                if start > patrolled + _POLL_SECONDS / 2:
                    patrolled = start
                    patrol(began)
                caller.sleep(min(_POLL_SECONDS, began + patience - start))
                note_sleep(time.perf_counter() - start)

    def wait_for_tasks(
        self, tasks: list[Work], in_flight: Callable[[], list[Work]], patience: float
    ) -> bool:
        """Wait for one block's tasks, inputs first. `in_flight` gives those of all the blocks."""
        awaited = tasks[0]

        def is_done() -> bool:
            nonlocal awaited
            while tasks and (future := (awaited := tasks[0]).future) and future.done():
                del tasks[0]
            return not tasks

        def note_sleep(seconds: float) -> None:
            self._runtime.meter.waits[awaited.stage_names] += seconds

        def patrol(began: float) -> None:
            self._patrol(in_flight(), awaited, began)

        tasks = tasks.copy()
        return self.wait_until(is_done, note_sleep, patrol, patience)

    def check(self, stage: str, rows: str, seconds: float) -> None:
        """Warn once about a task that has run for long, and raise when it is past the timeout."""
        timeout = self._runtime.settings.worker_timeout
        if not self._warned and seconds > min(_WARNING_SECONDS, (timeout or float("inf")) / 2):
            self._warned = True
            advice = "" if timeout else " config.set_worker_timeout() turns this into an error."
            warnings.warn(
                f"Stage {stage} has spent {seconds:.1f} s on {rows}, and may be stuck.{advice}",
                RuntimeWarning,
                stacklevel=1,
            )
        if timeout is not None and seconds > timeout:
            message = f"a worker is stuck on {rows}, past the worker timeout of {timeout:g} s"
            raise PipelineError(message, stage=stage)

    def _patrol(self, works: list[Work], awaited: Work, began: float) -> None:
        now = time.perf_counter()
        for work in works:
            if work.future is None or not work.future.running():
                work.running_since = None
                continue
            self._last_start = now
            if work.running_since is None:
                work.running_since = now
            else:
                task = work.task()
                self.check(task.name, task.rows, now - work.running_since)
        # Workers can also stick before they take a task, or on a task of some other stream.
        unstarted = now - max(began, self._last_start) - _START_SECONDS
        if unstarted > 0:
            task = awaited.task()
            self.check(task.name, f"{task.rows} (still waiting for a free worker)", unstarted)
