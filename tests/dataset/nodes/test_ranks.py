import os

import pytest

import feedline.dataset as ds
from feedline.dataset.nodes.ranks import parts_of

pytestmark = pytest.mark.filterwarnings("error")
SRUN = {"SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "1"}


@pytest.fixture
def launch(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("WORLD_SIZE", "RANK", "SLURM_", "OMPI_", "PMI", "MV2_", "PALS_")):
            monkeypatch.delenv(name)
    return lambda variables: [monkeypatch.setenv(*pair) for pair in variables.items()]


def own_rows(*arguments):
    data = ds.NumpySlicesDataset({"x": range(6)}, shuffle=False).batch(6)
    return next(iter(data.distribute(*arguments)))[0].tolist()


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (SRUN, [3, 4, 5]),
        ({"OMPI_COMM_WORLD_SIZE": "3", "OMPI_COMM_WORLD_RANK": "1"}, [2, 3]),
        ({"PMI_SIZE": "3", "PMI_RANK": "2"}, [4, 5]),
        (SRUN | {"WORLD_SIZE": "6", "RANK": "4"}, [4]),
        (SRUN | {"OMPI_COMM_WORLD_SIZE": "6", "OMPI_COMM_WORLD_RANK": "0"}, [0]),
        ({"SLURM_NTASKS": "1", "SLURM_PROCID": "0"}, [0, 1, 2, 3, 4, 5]),
    ],
)
def test_the_innermost_launcher_gives_the_rank(launch, variables, expected):
    launch(variables)
    assert own_rows() == expected


@pytest.mark.parametrize(
    "variables", [{"SLURM_NTASKS": "4", "SLURM_PROCID": "0"}, {"PMIX_RANK": "3"}]
)
def test_a_hint_of_other_ranks_is_a_warning_that_arguments_end(launch, variables):
    launch(variables)
    with pytest.warns(UserWarning, match="gets every row") as caught:
        assert len(own_rows()) == 6
    assert caught[0].filename == __file__
    assert len(own_rows(1, 0)) == 6


def test_a_world_of_one_needs_no_rank(launch):
    launch(SRUN)
    assert len(own_rows(1)) == 6


def test_one_launchers_size_is_not_paired_with_anothers_rank(launch):
    launch(SRUN | {"WORLD_SIZE": "6"})
    with pytest.raises(ValueError, match="rank is needed"):
        own_rows()
    assert own_rows(None, 5) == [5]


def test_lightnings_processes_on_the_first_machine_have_only_a_local_rank(launch):
    launch({"WORLD_SIZE": "2", "NODE_RANK": "0", "LOCAL_RANK": "1"})
    assert own_rows() == [3, 4, 5]


def test_every_way_to_take_a_part_is_counted(tmp_path):
    (tmp_path / "a.txt").write_text("a\n")
    rows, shards = {"x": range(6)}, {"num_shards": 2, "shard_id": 0}
    halves = [
        ds.NumpySlicesDataset(rows).batch(2).distribute(2, 0),
        ds.NumpySlicesDataset(rows).shard(2, 0),
        ds.NumpySlicesDataset(rows, **shards),
        ds.NumpySlicesDataset(rows, sampler=ds.DistributedSampler(2, 0)),
        ds.TextFileDataset(tmp_path / "a.txt", **shards),
    ]
    assert [parts_of(half.shard(3, 1)) for half in halves] == [6] * 5
