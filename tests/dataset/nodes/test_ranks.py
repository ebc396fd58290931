import os

import pytest

import feedline.dataset as ds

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
