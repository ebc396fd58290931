"""Pickles a job apart from its residents, so that each of those travels to a worker only once."""

from __future__ import annotations

import io
import mmap
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from types import FunctionType
from typing import Any

import numpy as np

from ....schema.errors import PipelineError
from ....schema.types import Array
from .base import Job, Resident
from .pickling import SEPARATE_BYTES, Pickled, Pickler, ReplyPickler

_USE_THREADS = "Create it inside the function, or use threads (python_multiprocessing=False)"
_USE_FORK = 'call config.set_multiprocessing_start_method("fork") so that workers inherit it'


def pickle_job(job: Job[Any], key_of: Callable[[Resident], int]) -> tuple[Pickled, set[int]]:
    """The job with `key_of(resident)` in place of each resident, and those keys."""
    pickler = _JobPickler(key_of)
    try:
        return pickler.pickled(job), pickler.keys
    except Exception as error:
        raise PipelineError(
            f"{job.rows} cannot be sent to a worker process ({_summary(error)}). "
            "Use threads (python_multiprocessing=False).",
            stage=job.name,
        ) from error


def load_job(pickled: Pickled, resident_of: Callable[[int], Resident]) -> Job[Any]:
    job: Job[Any] = _JobUnpickler(pickled, resident_of).load()
    return job


def pickle_result(job: Job[Any], reply: object) -> Pickled:
    try:
        return ReplyPickler().pickled(reply)
    except Exception as error:
        raise PipelineError(
            f"the result for {job.rows} cannot be sent back from a worker process "
            f"({_summary(error)}). Use threads (python_multiprocessing=False).",
            stage=job.name,
        ) from error


def pickle_resident(resident: Resident, *, can_fork: bool) -> Pickled:
    """Load the result with `load_resident`. Its large arrays stay out of the pickle."""
    advice = f"{_USE_THREADS}, or {_USE_FORK}." if can_fork else f"{_USE_THREADS}."
    pickler = _ResidentPickler()
    try:
        stream, buffers = pickler.pickled(resident)
    except Exception as error:
        raise PipelineError(
            f"{pickler.culprit()} cannot be sent to a worker process ({_summary(error)}). {advice}",
            stage=resident.name,
        ) from error
    label = pickle.dumps((resident.name, advice, pickler.module_files()))
    return Pickled(label, [memoryview(stream), *buffers])


def load_resident(pickled: Pickled) -> Resident:
    name, advice, module_files = pickle.loads(pickled.stream)
    _ParentModules.files.update(module_files)
    if _ParentModules not in sys.meta_path:
        sys.meta_path.append(_ParentModules)
    try:
        resident: Resident = Pickled(pickled.buffers[0], pickled.buffers[1:]).load()
    except Exception as error:
        raise PipelineError(
            f"a worker process cannot unpickle what it uses ({_summary(error)}). {advice}",
            stage=name,
        ) from error
    return resident


class _JobPickler(Pickler):
    def __init__(self, key_of: Callable[[Resident], int]) -> None:
        super().__init__()
        self._key_of = key_of
        self.keys: set[int] = set()

    def persistent_id(self, value: Any) -> int | None:
        if not issubclass(type(value), Resident):
            return None
        self.keys.add(key := self._key_of(value))
        return key


class _JobUnpickler(pickle.Unpickler):
    def __init__(self, pickled: Pickled, resident_of: Callable[[int], Resident]) -> None:
        super().__init__(io.BytesIO(pickled.stream), buffers=pickled.buffers)
        self._resident_of = resident_of

    def persistent_load(self, key: int) -> Resident:
        return self._resident_of(key)


class _ResidentPickler(Pickler):
    def __init__(self) -> None:
        super().__init__()
        self._seen: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        self._seen.append(value)
        return _reduce_mapped(value) or _reduce_tensor(value) or super().reducer_override(value)

    def culprit(self) -> str:
        """After a failure: the object that was being pickled, and the name that it goes by."""
        *holders, culprit = self._seen
        kind = f"a {type(culprit).__module__}.{type(culprit).__qualname__}"
        for holder in reversed(holders):
            with suppress(Exception):
                for name, value in _named_parts(holder):
                    if value is culprit:
                        return f"{name}, {kind},"
        return kind

    def module_files(self) -> dict[str, str | None]:
        """The file of each module that the pickle names, and of the packages above it."""
        files = {}
        for name in {v.__module__ for v in self._seen if type(v) is FunctionType or _is_class(v)}:
            while name and name != "__main__" and (module := sys.modules.get(name)):
                file = getattr(module, "__file__", None)
                if file or hasattr(module, "__path__"):
                    files[name] = file
                name = name.rpartition(".")[0]
        return files


class _ParentModules:
    """The last resort of a worker's imports: modules that the parent loaded by their paths."""

    files: dict[str, str | None] = {}  # noqa: RUF012

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in cls.files:
            return None
        if file := cls.files[name]:
            return spec_from_file_location(name, file)
        return ModuleSpec(name, None, is_package=True)


def _is_class(value: Any) -> bool:
    return issubclass(type(value), type)


def _named_parts(holder: Any) -> Iterator[tuple[str, object]]:
    if type(holder) is FunctionType:
        cells = zip(holder.__code__.co_freevars, holder.__closure__ or (), strict=True)
        variables = {**holder.__globals__, **{name: cell.cell_contents for name, cell in cells}}
        for name, value in variables.items():
            yield f"the variable {name!r} of {holder.__qualname__}", value
    else:
        for name, value in vars(holder).items():
            yield f"the attribute {name!r} of {type(holder).__qualname__}", value


def _reduce_mapped(value: Any) -> tuple[Any, ...] | None:
    """Map an array's file again. NumPy would read the whole of it into the pickle."""
    if type(value) not in (np.ndarray, np.memmap):
        return None
    whole = value
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    if not (isinstance(whole, np.memmap) and isinstance(whole.base, mmap.mmap) and value.size):
        return None
    if whole.mode == "c" or not _still_has_its_file(whole):
        return (np.asarray, (np.asarray(value),)) if type(value) is np.memmap else None
    file = (whole.filename, "r" if whole.mode == "r" else "r+", whole.offset, whole.nbytes)
    start = value.ctypes.data - whole.ctypes.data
    return _map_again, (*file, value.shape, value.dtype, start, value.strides)


def _still_has_its_file(whole: np.memmap[Any, Any]) -> bool:
    """Whether its path leads to what is mapped. Only Linux tells that a file was replaced."""
    if not (whole.filename and os.path.exists(whole.filename)):
        return False
    start = b"%08x-" % (whole.ctypes.data - whole.offset % mmap.ALLOCATIONGRANULARITY)
    with suppress(OSError), open("/proc/self/maps", "rb") as mappings:
        return not any(m.startswith(start) and m.endswith(b" (deleted)\n") for m in mappings)
    return True


def _map_again(
    path: str,
    mode: Any,
    offset: int,
    size: int,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    start: int,
    strides: tuple[int, ...],
) -> Array:
    whole = np.memmap(path, np.uint8, mode, offset, (size,))
    return np.ndarray(shape, dtype, whole, start, strides)


def _reduce_tensor(value: Any) -> tuple[Any, ...] | None:
    """Send a tensor as an array. PyTorch's own pickle would be copied into every worker."""
    torch = sys.modules.get("torch")
    if torch and type(value) is torch.Tensor and not vars(value):
        with suppress(TypeError, RuntimeError):  # NumPy has no such type, or it is on a device.
            if (array := value.numpy()).nbytes >= SEPARATE_BYTES:
                return torch.from_numpy, (array,)
    return None


def _summary(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
