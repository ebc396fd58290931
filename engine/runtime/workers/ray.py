"""Runs jobs as tasks on the Ray cluster that the program has connected to."""

from __future__ import annotations

import threading
import time
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ....schema.errors import PipelineError, import_extra
from ....schema.types import Array
from .base import Executor, Job, Resident, Result
from .future import Future
from .isolation import scramble_global_generators
from .pickling import Pickled, ReplyPickler
from .resident_cache import ResidentCache
from .residents import load_job, load_resident, pickle_job, pickle_resident, pickle_result
from .threads import ThreadExecutor

# The parts of a `Pickled` as arrays, which Ray puts in its object store without pickling them.
_Parts: TypeAlias = list[Array]

_ATTEMPTS = 3
# Results are used in order, so fetching more of them at once would gain nothing.
_FETCHERS = 8
# Ray sends arguments with the task while each is under 100 KB and all are under 10 MB. Larger ones
# go through the object store, and a worker on another node then idles for 0.1 s before each task.
_ARGUMENT_BYTES = 96_000
_MOST_ARGUMENTS = 96
# A smaller array may be a function's scratch space, so each worker gets a copy that it can write.
_SHARED_BYTES = 8 << 20
_INTERRUPT_SECONDS = 0.2
# Ray's workers outlive an iterator and cannot be told of its end, so they forget by the clock.
_FORGET_SECONDS = 60


class RayExecutor(Executor):
    """Ray places the tasks, one CPU each, and retries those whose worker or node dies.

    A resident is put in the object store once. A future counts as running once its task is among
    the oldest, which Ray starts first.
    """

    task_seconds = 0.4

    def __init__(self) -> None:
        self._ray = import_extra("ray", "ray")
        self._require_cluster()
        self.workers = max(1, int(self._ray.cluster_resources().get("CPU", 0)))
        # By default Ray fills the nearest node first, and may leave the others idle for seconds.
        options = {"num_cpus": 1, "max_retries": _ATTEMPTS - 1, "scheduling_strategy": "SPREAD"}
        self._task = self._ray.remote(**options)(_run_task)
        self._fetchers = ThreadExecutor(min(self.workers, _FETCHERS))
        self._lock = threading.RLock()
        self._residents = ResidentCache(self._store)
        self._unfinished: set[Any] = set()
        self._closed = False

    def submit(self, job: Job[Result]) -> Future[Result]:
        with self._lock:
            if self._closed:
                raise RuntimeError("the iterator was released")
            try:
                reference = self._launch(job)
            except PipelineError as error:
                failed: Future[Result] = Future()
                failed.set_exception(error)
                return failed
            self._unfinished.add(reference)
        future: Future[Result] = self._fetchers.submit(partial(self._fetch, job, reference))
        future.add_done_callback(partial(self._settle, reference))
        return future

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        unfinished = list(self._unfinished)
        if unfinished and self._ray.is_initialized():
            for reference in unfinished:
                self._ray.cancel(reference)
            # Killing a worker costs the next iterator its start-up, so only the stuck are killed.
            _, stuck = self._ray.wait(
                unfinished,
                num_returns=len(unfinished),
                timeout=_INTERRUPT_SECONDS,
                fetch_local=False,
            )
            for reference in stuck:
                self._ray.cancel(reference, force=True)
        self._fetchers.close()
        self._residents = ResidentCache(self._store)

    def _require_cluster(self) -> None:
        # Most of Ray's calls would start a cluster of their own.
        if not self._ray.is_initialized():
            raise PipelineError(
                'The "ray" executor needs a cluster, and starts none. Call ray.init() first.'
            )

    def _store(self, resident: Resident) -> Any:
        return self._ray.put(_to_parts(pickle_resident(resident, can_fork=False)))

    def _launch(self, job: Job[Any]) -> Any:
        self._require_cluster()
        self._residents.sweep()
        pickled, keys = pickle_job(job, self._residents.key_of)
        # Inside a dict, Ray leaves the references for the worker to fetch if it lacks them.
        residents = {key: self._residents.packed(key) for key in keys}
        parts = _to_parts(pickled)
        return self._task.remote(residents, list(map(len, parts)), *_as_arguments(parts))

    def _fetch(self, job: Job[Any], reference: Any) -> Any:
        self._require_cluster()
        try:
            parts = self._ray.get(reference)
        except self._ray.exceptions.RayError as error:
            raise PipelineError(
                f"Ray gave up on {job.rows} ({type(error).__name__}: {error})", stage=job.name
            ) from error
        # Copies, so that the blocks that the pipeline holds do not fill the object store.
        result, failure = _from_parts([part.copy() for part in parts]).load()
        if failure is not None:
            raise failure
        return result

    def _settle(self, reference: Any, future: Future[Any]) -> None:
        self._unfinished.discard(reference)
        if future.cancelled() and not self._closed and self._ray.is_initialized():
            self._ray.cancel(reference)


def _as_arguments(parts: _Parts) -> list[bytes]:
    data = b"".join(part.data for part in parts)
    size = _ARGUMENT_BYTES if len(data) <= _ARGUMENT_BYTES * _MOST_ARGUMENTS else len(data)
    return [data[start : start + size] for start in range(0, len(data), size)]


def _run_task(residents: dict[int, Any], sizes: list[int], *arguments: bytes) -> _Parts:
    try:
        data = np.frombuffer(b"".join(arguments), np.uint8)
        parts = [part.copy() for part in np.split(data, np.cumsum(sizes[:-1], dtype=np.int64))]
        job = load_job(_from_parts(parts), lambda key: _RESIDENTS.fetch(residents[key]))
        return _to_parts(pickle_result(job, (job(), None)))
    except KeyboardInterrupt:  # This is how Ray cancels a task.
        raise
    except BaseException as error:
        return _to_parts(ReplyPickler().pickled((None, error)))


class _RecentResidents:
    """A Ray worker's residents. Large arrays are read-only views of its node's object store."""

    def __init__(self) -> None:
        self._residents: dict[str, tuple[Resident, float]] = {}
        self._sweeper = threading.Thread(target=self._sweep, name="feedline-sweeper", daemon=True)

    def fetch(self, reference: Any) -> Resident:
        if known := self._residents.get(reference.hex()):
            resident = known[0]
        else:
            stored = import_extra("ray", "ray").get(reference)
            parts = [part.copy() if len(part) < _SHARED_BYTES else part for part in stored]
            resident = load_resident(_from_parts(parts))
            scramble_global_generators()
        self._residents[reference.hex()] = resident, time.monotonic()
        if self._sweeper.ident is None:
            self._sweeper.start()
        return resident

    def _sweep(self) -> None:
        while True:
            time.sleep(_FORGET_SECONDS / 4)
            long_ago = time.monotonic() - _FORGET_SECONDS
            for key in [k for k, (_, used) in self._residents.copy().items() if used < long_ago]:
                del self._residents[key]


_RESIDENTS = _RecentResidents()


def _to_parts(pickled: Pickled) -> _Parts:
    return [np.frombuffer(part, np.uint8) for part in (pickled.stream, *pickled.buffers)]


def _from_parts(parts: _Parts) -> Pickled:
    return Pickled(parts[0].data, parts[1:])
