"""How pipelines run. An iterator keeps the settings that were current when it was made."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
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
    """The CPUs that this process may use, by its affinity and its control group's quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cpus = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min(cpus, _own_quota() or cpus)


@cache
def _own_quota() -> int | None:
    return min(quotas_in_cpus(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")), default=None)


def quotas_in_cpus(membership: Path, mount: Path) -> Iterator[int]:
    """The quotas of the process's own group and of each group above it, all of which bind it.

    A container may see its own group at the top of the mount, which is why folders may be absent.
    """
    for line in _text(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            top, files = mount, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            top, files = mount / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            words = " ".join(_text(top / folder / name) for name in files).split()
            if words and words[0].isdigit():  # No limit is spelled "max" or -1.
                yield math.ceil(int(words[0]) / int(words[1]))


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
