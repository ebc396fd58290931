"""How pipelines run. An iterator keeps the settings that were current when it was made."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from pathlib import Path

_MOST_DEFAULT_WORKERS = 8
_DEFAULT_SEED = 5489  # MindSpore reports this number.


@dataclass(frozen=True)
class Settings:
    seed: int | None = None
    workers: int | None = None
    executor: str = "auto"
    start_method: str = "spawn"
    worker_timeout: float | None = None
    memory_budget: int = 2**30
    prefetch_size: int = 16
    monitor_sampling_interval: int = 1000

    # None of these changes output. The testing kit varies them to prove that.
    optimize: bool = True
    block_rows: int | None = None
    forced_workers: int | None = None

    @property
    def fixed_seed(self) -> int:
        """The seed for what must come out the same in every process, even if none was set."""
        return _DEFAULT_SEED if self.seed is None else self.seed

    @property
    def default_workers(self) -> int:
        return self.workers or min(available_cpus(), _MOST_DEFAULT_WORKERS)


def available_cpus() -> int:
    """The CPUs that this process may use, by its affinity and its container's quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cpus = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min(cpus, quota_in_cpus(Path("/sys/fs/cgroup")) or cpus)


def quota_in_cpus(cgroup: Path) -> int | None:
    version_2, version_1 = ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]
    for files in (version_2, version_1):
        try:
            quota, period = " ".join((cgroup / name).read_text() for name in files).split()
        except OSError:
            continue
        return math.ceil(int(quota) / int(period)) if quota.isdigit() else None
    return None
