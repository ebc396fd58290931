"""Lightning, Accelerate and the Hugging Face Trainer, each training a model on two ranks."""

import json

import pytest

from tests.integration import trainers_job as job
from tests.integration.torchrun import torchrun

# The first test waits for the one job that runs every scenario.
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trainers")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        finished = torchrun(2, job.__file__, folder)
    assert finished.returncode == 0, finished.stderr
    return [json.loads((folder / f"rank-{rank}.json").read_text()) for rank in range(2)]


def joined(ranks, scenario, run):
    halves = (rank[scenario][run] for rank in ranks)
    return [first + second for first, second in zip(*halves, strict=True)]


def check_epochs(batches):
    rows = [row for batch in batches for row in batch]
    epochs = {tuple(rows[start : start + job.ROWS]) for start in range(0, len(rows), job.ROWS)}
    assert [sorted(epoch) for epoch in epochs] == [[*range(job.ROWS)]] * job.EPOCHS


@pytest.mark.parametrize("scenario", job.EXACT)
def test_each_epoch_has_every_row_once_in_a_new_order_and_resumes_exactly(ranks, scenario):
    unbroken = joined(ranks, scenario, "0")
    check_epochs(unbroken)
    for step in ranks[0][scenario]:
        assert joined(ranks, scenario, step) == unbroken[int(step) :], step


def test_fabric_and_predict(ranks):
    check_epochs(joined(ranks, "more lightning", "fabric"))
    assert joined(ranks, "more lightning", "predicted") == joined(ranks, "lightning", "0")[:3]


def test_a_loader_that_lightning_cycles_repeats_no_batch(ranks):
    batches = joined(ranks, "more lightning", "cycled")
    assert len(batches) == len(set(map(tuple, batches))) == 2 * (job.STEPS + 1)


def test_lightning_over_a_plain_dataloader_is_warned_of_repeats(ranks):
    warnings = "\n".join(ranks[0]["more lightning"]["warnings"])
    assert "every rank reads" in warnings and "same order" in warnings


def test_a_batch_that_the_ranks_do_not_divide_is_refused(ranks):
    assert "batch size of 3" in ranks[0]["more lightning"]["indivisible"]


def test_gather_for_metrics_drops_the_filler(ranks):
    batches = ranks[0]["more accelerate"]["gathered"]
    assert list(map(len, batches)) == [8, 8, 3] == [len(set(batch)) for batch in batches]


@pytest.mark.parametrize("dispatches", [True, False])
def test_accelerate_may_not_shard_a_second_time(ranks, dispatches):
    for rank in ranks:
        found = rank["more accelerate"]
        assert "rows would be lost" in found[f"twice, {dispatches}"]
        rows = [row for batch in found[f"once, {dispatches}"] for row in batch]
        assert sorted(rows) == [*range(job.ROWS)]


@pytest.mark.parametrize("scenario", ["unsized, overridden", "unsized dataset"])
def test_a_trainer_that_would_resume_in_the_wrong_epoch_is_refused(ranks, scenario):
    assert joined(ranks, scenario, "1") == joined(ranks, scenario, "0")[1:]
    assert all("attach(trainer)" in rank[scenario]["5"] for rank in ranks)


def test_a_loader_is_refused_as_a_trainers_dataset(ranks):
    assert "attach(trainer)" in ranks[0]["loader as dataset"]["0"]


def test_under_lanes_every_rank_has_the_whole_state_and_must_ask_for_it(ranks):
    first, second = (rank["saving lanes"] for rank in ranks)
    assert first["state"] == second["state"]
    alone = job.in_lanes().to_loader()
    alone.load_state_dict(first["state"])
    assert next(iter(alone))[0].tolist() == first["next"] + second["next"]
    assert "on every rank" in first["alone"]
