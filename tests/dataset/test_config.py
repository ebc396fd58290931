import random

import numpy as np
import pytest

from feedline.dataset import config
from feedline.engine.runtime.settings import quotas_in_cpus


@pytest.mark.parametrize(
    ("name", "default", "value"),
    [
        ("seed", 5489, 2**32 - 1),
        ("prefetch_size", 16, 3),
        ("monitor_sampling_interval", 1000, 5),
        ("worker_timeout", None, 0.5),
        ("memory_budget", 2**30, 1000),
        ("executor", "auto", "inline"),
        ("multiprocessing_start_method", "spawn", "fork"),
    ],
)
def test_defaults_and_setters(name, default, value):
    getter = getattr(config, f"get_{name}")
    assert getter() == default
    getattr(config, f"set_{name}")(value)
    assert getter() == value


def test_set_seed_seeds_the_global_generators():
    config.set_seed(4)
    assert random.random() == random.Random(4).random()
    assert np.random.random() == np.random.RandomState(4).random()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_load(tmp_path, encoding):
    file = tmp_path / "config.json"
    file.write_text('{"seed": 7, "numParallelWorkers": 64, "rowsPerBuffer": 1}', encoding)
    config.load(file)
    assert (config.get_seed(), config.get_num_parallel_workers()) == (7, 64)


@pytest.mark.parametrize("text", ['{"opConnectorSize": 2, "seed": -1}', "[]", "{"])
def test_a_bad_file_is_named_and_changes_nothing(tmp_path, text):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(ValueError, match=r"bad\.json"):
        config.load(tmp_path / "bad.json")
    assert config.get_prefetch_size() == 16


@pytest.mark.parametrize(
    ("membership", "files", "quotas"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, [2]),
        ("0::/", {"cpu.max": "max 100000"}, []),
        (
            "0::/job/step",
            {"job/step/cpu.max": "8 1", "job/cpu.max": "3 1", "b/cpu.max": "1 1"},
            [8, 3],
        ),
        ("0::/docker/1a2b", {"cpu.max": "4 1"}, [4]),
        (
            "3:cpuset:/b\n2:cpu,cpuacct:/a\n0::/",
            {"cpu/a/cpu.cfs_quota_us": "50", "cpu/a/cpu.cfs_period_us": "100"},
            [1],
        ),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, []),
    ],
)
def test_the_quotas_of_our_own_control_group(tmp_path, membership, files, quotas):
    for name, text in {"cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(quotas_in_cpus(tmp_path / "cgroup", tmp_path)) == quotas
    assert list(quotas_in_cpus(tmp_path / "absent", tmp_path)) == []
