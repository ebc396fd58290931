"""How values are pickled on their way to a worker and back."""

from __future__ import annotations

import io
import marshal
import pickle
import pkgutil
import sys
from collections.abc import Sequence
from types import CodeType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from .tracebacks import reduce_error

# Arrays smaller than this cost less inside the pickle than beside it.
SEPARATE_BYTES = 1024

# `from random import choice` binds a method of one of these. A copy of the generator would repeat
# the same draws in every worker, and would not follow `seed_global_rng`.
_GLOBAL_GENERATORS = {
    "Random": ("random", "_inst"),
    "RandomState": ("numpy.random.mtrand", "_rand"),
    "Generator": ("torch", "default_generator"),
}


class Pickled(NamedTuple):
    """A pickle, and the memory of its arrays, which has not been copied."""

    stream: bytes | memoryview
    buffers: Sequence[Any]  # memoryviews, or arrays of bytes if they were copied for loading

    def load(self) -> Any:
        return pickle.loads(self.stream, buffers=self.buffers)


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles one value, which may hold lambdas, closures and exceptions."""

    def __init__(self) -> None:
        self._file = io.BytesIO()
        buffers: list[memoryview] = []
        self._buffers = buffers

        def keep_inside(buffer: pickle.PickleBuffer) -> bool:
            if (memory := buffer.raw()).nbytes < SEPARATE_BYTES:
                return True
            buffers.append(memory)
            return False

        super().__init__(self._file, protocol=5, buffer_callback=keep_inside)

    def pickled(self, value: object) -> Pickled:
        self.dump(value)
        return Pickled(self._file.getvalue(), self._buffers)

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is np.ndarray:
            return NotImplemented if value.flags.forc else value.copy().__reduce_ex__(5)
        if kind is CodeType:  # cloudpickle leaves out the file's name, which tracebacks need.
            return marshal.loads, (marshal.dumps(value),)
        if issubclass(kind, BaseException):
            return reduce_error(value, self._dump_error)
        if place := _GLOBAL_GENERATORS.get(kind.__name__):
            module, name = place
            if getattr(sys.modules.get(module), name, None) is value:
                return pkgutil.resolve_name, (f"{module}:{name}",)
        return super().reducer_override(value)

    def _dump_error(self, error: BaseException, recipe: tuple[Any, ...]) -> bytes:
        file = io.BytesIO()
        _RecipePickler(file, error, recipe).dump(error)
        return file.getvalue()


class ReplyPickler(Pickler):
    """For values that go from a worker to the process that started it."""

    def reducer_override(self, value: Any) -> Any:
        return _script_class(value) or super().reducer_override(value)


class _RecipePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, error: BaseException, recipe: tuple[Any, ...]) -> None:
        super().__init__(file)
        self._error, self._recipe = error, recipe

    def reducer_override(self, value: Any) -> Any:
        if value is self._error:
            return self._recipe
        return _script_class(value) or super().reducer_override(value)


def _script_class(value: Any) -> tuple[Any, ...] | None:
    """Refer to a class of the user's script by name: a copy would overwrite its methods."""
    if isinstance(value, type) and value.__module__ == "__main__" and "<" not in value.__qualname__:
        return pkgutil.resolve_name, (f"__main__:{value.__qualname__}",)
    return None
