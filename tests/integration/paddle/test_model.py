"""Paddle's `Model` on Feedline's datasets."""

import sys

import numpy as np
import pytest

import feedline.dataset as ds
from tests.integration import trainer_jobs as jobs

paddle = pytest.importorskip("paddle")

from tests.integration.paddle import training  # noqa: E402
from tests.integration.paddle.training import BATCH, ROWS, batches, fit, model  # noqa: E402


def test_fit_evaluate_and_predict():
    trained = model()
    jobs.check_epochs(fit(12, batches(), trained, eval_data=batches(False)), 12, ROWS)
    assert trained.evaluate(batches(False), verbose=0)["loss"][0] < 0.01
    (predicted,) = trained.predict(batches(False), stack_outputs=True, verbose=0)
    assert np.allclose(predicted[:, 0], 3 * np.arange(ROWS) / ROWS, atol=0.1)


def test_a_stream_of_unknown_length():
    jobs.check_epochs(fit(3, batches().filter(lambda x, y: True)), 3, ROWS)


@pytest.mark.parametrize("step", [6, 8])
def test_a_run_resumed_from_a_checkpoint_ends_as_the_unbroken_one(tmp_path, step):
    whole, stopped, resumed, data = model(), model(), model(), batches()
    unbroken = fit(3, batches(), whole)
    fit(3, batches(), stopped, num_iters=step, save_dir=str(tmp_path))

    resumed.load(str(tmp_path / "final"))
    data.set_init_step(step)
    rest = fit(3 - step // len(data), data, resumed)
    assert jobs.joined(rest) == jobs.joined(unbroken)[step * BATCH :]
    assert resumed.network.linear.weight.item() == whole.network.linear.weight.item()


def test_the_manuals_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jobs.run_manual("paddle.md", "Training with `Model`")


def test_two_ranks(tmp_path):
    # These are the variables of Paddle's launcher, which itself would look up the host's name.
    endpoints = [f"127.0.0.1:{jobs.free_port()}" for _ in range(2)]
    shared = {
        "PADDLE_TRAINERS_NUM": "2",
        "PADDLE_TRAINER_ENDPOINTS": ",".join(endpoints),
        "PADDLE_DISTRI_BACKEND": "gloo",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    ranks = [
        shared | {"PADDLE_TRAINER_ID": str(rank), "PADDLE_CURRENT_ENDPOINT": endpoint}
        for rank, endpoint in enumerate(endpoints)
    ]
    jobs.run_together(tmp_path, [sys.executable, training.__file__, str(tmp_path)], ranks)
    jobs.check_ranks(tmp_path, ROWS, skipped=ROWS + 2 * BATCH)


@pytest.mark.parametrize(
    ("kind", "delivered"),
    [("uint8", "uint8"), ("int32", "int32"), ("uint16", "int64"), ("uint32", "int64")],
)
def test_no_integer_changes_its_value(kind, delivered):
    largest = np.iinfo(kind).max
    ((cell,),) = ds.NumpySlicesDataset(np.array([largest], kind)).with_output("paddle", "cpu")
    assert (cell.dtype, cell.item()) == (getattr(paddle, delivered), largest)


def test_what_paddle_cannot_take_is_named():
    data = ds.NumpySlicesDataset({"hash": np.array([2**63], np.uint64)})
    with pytest.raises(ds.SchemaError, match=f"'hash'.*{2**63}"):
        list(data.with_output("paddle"))
    with pytest.raises(ValueError, match="Argument device is 'tape'"):
        data.with_output("paddle", "tape")
