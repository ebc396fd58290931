"""Notices workers that are stuck, whichever executor they belong to."""

from __future__ import annotations

import time
import warnings

from ...schema.errors import PipelineError
from .runtime import Runtime
from .work import Work

POLL_SECONDS = 0.1
_WARNING_SECONDS = 60.0
# A worker may take this long to start and to import a framework, which is not the task's time.
_START_SECONDS = 30.0


class Watch:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._warned = False
        self._unstarted_seconds = 0.0

    def waited_for(self, works: list[Work], seconds: float) -> None:
        """Note a wait for these unfinished tasks, of which the first is needed soonest."""
        now = time.perf_counter()
        self._runtime.meter.waits[works[0].stage_names] += seconds
        for work in works:
            if work.future is None or not work.future.running():
                work.running_since = None
            elif work.running_since is None:
                work.running_since = now
            elif now - work.running_since > POLL_SECONDS / 2:
                task = work.task()
                self.check(task.name, task.rows, now - work.running_since)
        # Workers can also stick before they take a task, or on a task of some other stage.
        if any(work.future and (work.future.running() or work.future.done()) for work in works):
            self._unstarted_seconds = 0.0
        else:
            self._unstarted_seconds += seconds
        if self._unstarted_seconds > _START_SECONDS:
            task = works[0].task()
            rows = f"{task.rows} (still waiting for a free worker)"
            self.check(task.name, rows, self._unstarted_seconds - _START_SECONDS)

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
