"""Settings for the whole process. An iterator keeps those that were current when it was made."""

from __future__ import annotations

import json
import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.runtime.draws import replay_draws
from ..engine.runtime.settings import Settings
from . import arguments

__all__ = [
    "get_enable_shared_mem",
    "get_executor",
    "get_memory_budget",
    "get_monitor_sampling_interval",
    "get_multiprocessing_start_method",
    "get_num_parallel_workers",
    "get_numa_enable",
    "get_prefetch_size",
    "get_seed",
    "get_worker_timeout",
    "load",
    "set_enable_shared_mem",
    "set_executor",
    "set_memory_budget",
    "set_monitor_sampling_interval",
    "set_multiprocessing_start_method",
    "set_num_parallel_workers",
    "set_numa_enable",
    "set_prefetch_size",
    "set_seed",
    "set_worker_timeout",
]

_EXECUTORS = ("auto", "inline", "threads", "processes", "ray")
_MOST_INT32 = 2**31 - 1

_settings = Settings()
# MindSpore's switches, which are remembered for their getters and have no effect.
_switches = {"shared_mem": True, "numa": False}


def set_seed(seed: int) -> None:
    """Make every order and draw repeatable. This also seeds `random` and `numpy.random`.

    A function in a pipeline may set one seed before each of two random transforms. They then draw
    alike, which keeps a pair of images aligned.
    """
    seed = arguments.integer("seed", seed, 0, 2**32 - 1)
    _update(seed=seed)
    random.seed(seed)
    np.random.seed(seed)
    replay_draws(seed)


def get_seed() -> int:
    """The seed. Until one is set this reads 5489, but each iterator picks its own."""
    return _settings.fixed_seed


def set_num_parallel_workers(num: int) -> None:
    """Set the threads for built-in work, and the processes of `python_multiprocessing=True`."""
    _update(workers=arguments.integer("num", num, 1, arguments.MOST_WORKERS))


def get_num_parallel_workers() -> int:
    """The number that was set, or else the usable CPUs, up to 8."""
    return _settings.default_workers


def set_prefetch_size(size: int) -> None:
    """Set how many rows `prefetch()` keeps ready when it is given no size."""
    _update(prefetch_size=arguments.integer("size", size, 1, _MOST_INT32))


def get_prefetch_size() -> int:
    """How many rows `prefetch()` keeps ready; 16 at first."""
    return _settings.prefetch_size


def set_monitor_sampling_interval(interval: int) -> None:
    """Accepted for MindSpore's scripts. `profile()` counts everything, and so samples nothing."""
    _update(monitor_sampling_interval=arguments.integer("interval", interval, 1, _MOST_INT32))


def get_monitor_sampling_interval() -> int:
    """The interval that was set, in milliseconds; 1000 at first."""
    return _settings.monitor_sampling_interval


def set_enable_shared_mem(enable: bool) -> None:
    """Accepted for MindSpore's scripts. Workers choose for themselves how to send their rows."""
    _switches["shared_mem"] = arguments.flag("enable", enable)


def get_enable_shared_mem() -> bool:
    """The value that was set; True at first."""
    return _switches["shared_mem"]


def set_numa_enable(numa_enable: bool) -> None:
    """Accepted for MindSpore's scripts. To bind a job to a NUMA node, start it with `numactl`."""
    _switches["numa"] = arguments.flag("numa_enable", numa_enable)


def get_numa_enable() -> bool:
    """The value that was set; False at first."""
    return _switches["numa"]


def set_worker_timeout(seconds: float | None) -> None:
    """Raise an error when a worker spends this long on one task. None waits for ever."""
    if seconds is not None and arguments.number("seconds", seconds, 0) == 0:
        raise arguments.wrong_value("seconds", seconds, "is not positive")
    _update(worker_timeout=seconds)


def get_worker_timeout() -> float | None:
    """The timeout in seconds; None at first."""
    return _settings.worker_timeout


def set_memory_budget(nbytes: int) -> None:
    """Limit the bytes that each iterator reads ahead. Shuffle windows and caches are extra."""
    _update(memory_budget=arguments.integer("nbytes", nbytes, 1))


def get_memory_budget() -> int:
    """The budget in bytes; 1 GiB at first."""
    return _settings.memory_budget


def set_executor(executor: str) -> None:
    """Choose where stages run. Output is the same in every case.

    - `"auto"`: built-in work on threads, and user code where its stage asks.
    - `"inline"`: everything on the caller's thread, which helps in a debugger.
    - `"threads"`, `"processes"`: stages of user code that ask for workers get this kind.
    - `"ray"`: reading, built-in transforms and those stages run on the connected Ray cluster.
    """
    _update(executor=arguments.choice("executor", executor, _EXECUTORS))


def get_executor() -> str:
    """Where stages run; `"auto"` at first."""
    return _settings.executor


def set_multiprocessing_start_method(start_method: str) -> None:
    """`"fork"` serves objects that cannot be pickled, but is unsafe if the process has threads."""
    _update(start_method=arguments.choice("start_method", start_method, ("spawn", "fork")))


def get_multiprocessing_start_method() -> str:
    """How worker processes start; `"spawn"` at first."""
    return _settings.start_method


def load(file: str | os.PathLike[str]) -> None:
    """Apply a MindSpore configuration file: all of its keys that have a setting here, or none."""
    setters = {
        "opConnectorSize": set_prefetch_size,
        "numParallelWorkers": set_num_parallel_workers,
        "monitorSamplingInterval": set_monitor_sampling_interval,
        "seed": set_seed,
    }
    if not isinstance(file, str | os.PathLike):
        raise arguments.wrong_type("file", file, "path")
    before, place = _settings, f"The configuration file {os.fspath(file)!r}"
    try:
        document = json.loads(Path(file).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise ValueError(f"{place} cannot be read: {error}") from None
    if not isinstance(document, dict):
        raise ValueError(f"{place} does not hold a JSON object.")
    for key, setter in setters.items():
        try:
            if key in document:
                setter(document[key])
        except (TypeError, ValueError) as error:
            _update(**vars(before))
            raise ValueError(f"{place} has a bad {key!r}: {error}") from None


def _current() -> Settings:
    return _settings


def _update(**changes: Any) -> None:
    global _settings
    _settings = replace(_settings, **changes)


@contextmanager
def _changed(**changes: Any) -> Iterator[None]:
    """Change fields of `Settings`, and afterwards put all of them back."""
    before = _settings
    _update(**changes)
    try:
        yield
    finally:
        _update(**vars(before))
