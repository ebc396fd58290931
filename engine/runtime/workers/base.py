"""What every executor does."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol, TypeVar

from .future import Future

Result = TypeVar("Result")
Result_co = TypeVar("Result_co", covariant=True)


class Resident:
    """A part of many tasks, such as a user's function, which a remote worker receives only once."""

    name: str


class Job(Protocol[Result_co]):
    def __call__(self) -> Result_co: ...

    @property
    def name(self) -> str:
        """The stage, for `PipelineError.stage`."""

    @property
    def rows(self) -> str:
        """The rows that it works on, in words, for messages about dead and stuck workers."""


class Executor(Protocol):
    """Runs jobs, starting them in order. Workers start on first use and last until `close`."""

    workers: int
    # The work in a job that hides what the job costs to hand over, and yet keeps workers level.
    task_seconds: float

    def start(self, residents: Iterable[Resident]) -> None:
        """Do what only the thread that asks for blocks may do. `submit` is called on any."""
        return

    def submit(self, job: Job[Result]) -> Future[Result]:
        """Return at once. A job that has not started can be cancelled through its future."""

    def close(self) -> None:
        """Stop promptly, from any thread, however often. Unfinished futures fail or cancel."""


class InlineExecutor(Executor):
    """Runs each job on the caller's thread, inside `submit`."""

    workers = 0
    task_seconds = 0.01

    def submit(self, job: Job[Result]) -> Future[Result]:
        future: Future[Result] = Future()
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        pass


INLINE = InlineExecutor()
