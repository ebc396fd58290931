"""One job, killed on 4 ranks, resumed and killed on 3, and finished on 2."""

import pickle

import numpy as np
import pytest

import feedline.dataset as ds
from tests.integration import torchrun_job as job
from tests.integration.torchrun import torchrun

# Each run starts from the last checkpoint before the kill, and so takes some steps again.
STEPS_OF_EACH_RUN = {4: range(8), 3: range(6, 16), 2: range(15, job.STEPS)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    for ranks in (4, 3):
        killed = torchrun(ranks, job.__file__, folder, STEPS_OF_EACH_RUN[ranks].stop)
        assert killed.returncode != 0
        assert "SIGKILL" in killed.stderr, killed.stderr
    finished = torchrun(2, job.__file__, folder)
    assert finished.returncode == 0, finished.stderr
    return folder


def as_bytes(batch):
    return {name: (rows.dtype, rows.shape, rows.tobytes()) for name, rows in batch.items()}


def test_the_ranks_see_the_global_batches_of_one_unbroken_process(folder):
    ds.config.set_seed(ds.config.get_seed())  # The seed that unseeded ranks agree on.
    iterators = [data.create_dict_iterator(output_numpy=True) for data in job.pipelines()]
    unbroken = [[job.next_batch(rows) for rows in iterators] for _ in range(job.STEPS)]

    logs = {path.name for path in folder.glob("step-*")}
    assert logs == {f"step-{s}-on-{n}" for n, steps in STEPS_OF_EACH_RUN.items() for s in steps}
    for name in logs:
        seen = pickle.loads((folder / name).read_bytes())
        assert [*map(as_bytes, seen)] == [*map(as_bytes, unbroken[int(name.split("-")[1])])], name

    for rows, batches in zip(iterators, zip(*unbroken, strict=True), strict=True):
        sizes = np.array([len(next(iter(batch.values()))) for batch in batches])
        assert rows.state_dict()["epoch"] >= 2, "the job should cross epochs"
        assert (sizes % 2).any() or (sizes % 3).any(), "some batch should need filler"


@pytest.mark.parametrize("ranks", STEPS_OF_EACH_RUN)
def test_the_mean_of_0_to_9_is_exact_on_every_rank(folder, ranks):
    assert [path.read_text() for path in folder.glob(f"mean-*-of-{ranks}")] == ["4.5"] * ranks
