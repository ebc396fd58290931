"""The interface of built-in transforms."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ...schema.column import describe
from ...schema.errors import as_pipeline_error, import_extra
from ..blocks import cells, columns
from ..blocks.columns import Column
from ..runtime.control import CONTROL
from ..runtime.draws import Draws, ambient_key


class Transform(ABC):
    """Works on whole columns, on any thread. Calling it on one row's cells wraps that.

    To reject a row, raise: the engine finds which row it was by trying fewer at a time.
    """

    # How many random transforms this one stands for. It gets one `Draws` for each.
    _draw_count = 0
    # Whether a function that comes next gets PIL images. None leaves that to the steps before.
    _gives_pil: bool | None = False

    @abstractmethod
    def _apply(self, inputs: list[Column], draws: Sequence[Draws]) -> list[Column]:
        """Transform one or more rows, without writing to `inputs` or returning a column twice."""

    def _fuse(self, following: Transform) -> Transform | None:
        """One transform with exactly the output of this one and the next, if there is one."""
        return None

    def _objection(self, earlier: Transform) -> str | None:
        """Why this would silently do the wrong thing after that one, if it would."""
        return None

    def _for_batches(self, size: int) -> Transform | None:
        """The same transform, giving `RowsOfBatches` of this size where that pays, if it can."""
        return None

    @property
    def _label(self) -> str:
        return type(self).__name__

    def __call__(self, *row: Any) -> Any:
        draws = [Draws(ambient_key(), np.zeros(1, np.int64)) for _ in range(self._draw_count)]
        # A function that calls this must not meet the signals that are meant for its task.
        task = CONTROL.set(None)
        try:
            inputs = [columns.from_cells([cells.import_cell(value)]) for value in row]
            outputs = [next(cells.give_away(column)) for column in self._apply(inputs, draws)]
            if self._gives_pil:
                return to_pil(*outputs)
        except Exception as error:
            failure = as_pipeline_error(error, self._label)
            raise failure from failure.__cause__
        finally:
            CONTROL.reset(task)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


class Chain:
    """Transforms and functions in a row. `map` runs its parts as if they had been listed."""

    _parts: tuple[Callable[..., Any], ...]

    def __call__(self, *row: Any) -> Any:
        return in_turn(with_pil_images(flattened(self._parts)), *row)


def in_turn(operations: Iterable[Callable[..., Any]], *row: Any) -> Any:
    """Call each operation on the last one's result, which is several arguments if it is a tuple."""
    for operation in operations:
        result = operation(*row)
        row = result if isinstance(result, tuple) else (result,)
    return row[0] if len(row) == 1 else row


def flattened(operations: Iterable[Callable[..., Any]]) -> Iterator[Callable[..., Any]]:
    for operation in operations:
        if isinstance(operation, Chain) and type(operation).__call__ is Chain.__call__:
            yield from flattened(operation._parts)
        else:
            yield operation


def with_pil_images(operations: Iterable[Callable[..., Any]]) -> Iterator[Callable[..., Any]]:
    """Columns hold arrays, so PIL images are made only where a user's function is to get them."""
    is_pil = False
    for operation in operations:
        if isinstance(operation, Transform):
            is_pil = is_pil if operation._gives_pil is None else operation._gives_pil
        elif is_pil:
            is_pil = False
            yield to_pil
        yield operation


def to_pil(*row: Any) -> Any:
    pillow = import_extra("PIL.Image", "vision")
    images = []
    for pixels in map(np.asarray, row):
        try:
            images.append(pillow.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels))
        except TypeError:
            raise TypeError(
                f"A PIL image cannot hold {describe(pixels)}. It takes (height, width), or uint8 "
                "of (height, width, channels) with up to four channels."
            ) from None
    return images[0] if len(images) == 1 else tuple(images)
