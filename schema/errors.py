"""The errors that iteration raises."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from types import ModuleType


class PipelineError(RuntimeError):
    """A pipeline failed. The attributes say where, and are None when they do not apply.

    `record` counts from 0: records of the file at `path` if there is one, otherwise rows of the
    stage's input. The original exception, if any, is `__cause__`.
    """

    def __init__(
        self,
        message: str,
        *,
        stage: str | None = None,
        path: str | None = None,
        record: int | None = None,
        column: str | None = None,
    ) -> None:
        super().__init__(message)
        self.stage = stage
        self.path = path
        self.record = record
        self.column = column

    def __str__(self) -> str:
        place = ", ".join(self._place())
        return f"{place}: {self.args[0]}" if place else str(self.args[0])

    def _place(self) -> list[str]:
        parts = {
            f"stage {self.stage}": self.stage,
            f"file {self.path!r}": self.path,
            f"{'record' if self.path else 'row'} {self.record}": self.record,
            f"column {self.column!r}": self.column,
        }
        return [text for text, value in parts.items() if value is not None]


class SchemaError(PipelineError):
    """A value is absent, or does not have its column's type or shape."""


class CorruptRecordError(PipelineError):
    """A file is damaged or cut. `offset` is the byte at which the bad record starts."""

    def __init__(
        self,
        message: str,
        *,
        stage: str | None = None,
        path: str | None = None,
        record: int | None = None,
        column: str | None = None,
        offset: int | None = None,
    ) -> None:
        super().__init__(message, stage=stage, path=path, record=record, column=column)
        self.offset = offset

    def _place(self) -> list[str]:
        return super()._place() + ([] if self.offset is None else [f"byte offset {self.offset}"])


def as_pipeline_error(error: BaseException, stage: str) -> PipelineError:
    """The one way in which any failure becomes a `PipelineError` that names its stage."""
    if isinstance(error, PipelineError):
        error.stage = error.stage or stage
        return error
    wrapped = PipelineError(f"{type(error).__name__}: {error}", stage=stage)
    wrapped.__cause__ = error
    return wrapped


def no_such_column(
    name: str, known: Iterable[str], *, stage: str | None = None, path: str | None = None
) -> SchemaError:
    """The error for a column that is not among the `known`."""
    names = list(known)
    message = f"there is no such column; the columns are {names}"
    if any(other.startswith(f"{name}.") for other in names):
        message += ". Name its fields, or pass flatten=False to the source to read it whole"
    return SchemaError(message, stage=stage, path=path, column=name)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {module}, which comes with Feedline's {extra!r} extra. "
            f'In a clone of Feedline, run: pip install ".[{extra}]". '
            f'From its URL: pip install "feedline[{extra}] @ git+URL"',
            name=error.name,
        ) from error
