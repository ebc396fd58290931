"""MindSpore's `Model` and `GeneratorDataset` on Feedline's datasets."""

import os
import sys

import numpy as np
import pytest

import feedline.dataset as ds
from tests.integration import trainer_jobs as jobs

mindspore = pytest.importorskip("mindspore")

from tests.integration.mindspore import training  # noqa: E402
from tests.integration.mindspore.training import BATCH, ROWS, batches, model, train  # noqa: E402


@pytest.fixture(params=["PYNATIVE_MODE", "GRAPH_MODE"])
def _each_mode(request):
    mindspore.set_context(mode=getattr(mindspore, request.param))
    yield
    mindspore.set_context(mode=mindspore.PYNATIVE_MODE)


@pytest.mark.usefixtures("_each_mode")
def test_train_then_eval():
    trained = model()
    jobs.check_epochs(train(12, batches(), trained), 12, ROWS)
    assert trained.eval(batches(False))["mae"] < 0.05


def test_fit():
    recorder = training.Recorder()
    model().fit(3, batches(), batches(False), callbacks=recorder)
    jobs.check_epochs(recorder.train, 3, ROWS)
    assert recorder.eval == [list(range(ROWS))] * 3


@pytest.mark.parametrize("step", [6, 8])
def test_a_run_resumed_from_a_checkpoint_ends_as_the_unbroken_one(tmp_path, step):
    whole, recorder = model(), training.Recorder()
    every_step = mindspore.CheckpointConfig(1, keep_checkpoint_max=20, append_info=["step_num"])
    whole.train(3, batches(), [recorder, mindspore.ModelCheckpoint("a", str(tmp_path), every_step)])

    resumed, data = model(), batches()
    epoch, within = divmod(step - 1, len(data))
    path = tmp_path / f"a-{epoch + 1}_{within + 1}.ckpt"
    saved = int(mindspore.load_checkpoint(str(path), resumed.train_network)["step_num"])
    data.set_init_step(saved)
    rest = train(3, data, resumed, initial_epoch=saved // len(data))
    assert jobs.joined(rest) == jobs.joined(recorder.train)[step * BATCH :]
    assert resumed.predict_network.weight.item() == whole.predict_network.weight.item()


def test_the_manuals_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jobs.run_manual("migrating.md", "Training with `Model`")


def test_two_ranks_under_msrun(tmp_path):
    # msrun starts the `python` that is first on the path.
    path = {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]}
    options = ["--worker_num=2", "--local_worker_num=2", "--join=True", "--master_addr=127.0.0.1"]
    job = [f"--master_port={jobs.free_port()}", training.__file__, str(tmp_path)]
    jobs.run_together(tmp_path, ["msrun", *options, *job], [path])
    jobs.check_ranks(tmp_path, ROWS, skipped=ROWS + 2 * BATCH)


def test_wrapping_in_mindspores_generator_dataset():
    def wrapped(source):
        return mindspore.dataset.GeneratorDataset(source, ["x", "y"], shuffle=False)

    data = batches().with_output("numpy")
    with pytest.raises(RuntimeError, match=r"`lambda: data\(\)`"):
        train(3, wrapped(data))
    jobs.check_epochs(train(3, wrapped(lambda: data())), 3, ROWS)
    assert train(1, wrapped(batches(False))) == [list(range(ROWS))]


@pytest.mark.parametrize("kind", ["bool", "uint8", "uint32", "int64", "float16", "float64"])
def test_tensors_keep_their_type_and_shape(kind):
    values = np.arange(6).reshape(2, 3).astype(kind)
    data = ds.NumpySlicesDataset((values, values[:, 1], ["a", "b"]), shuffle=False)
    row, scalar, text = data.with_output("mindspore")[1]
    assert isinstance(row, mindspore.Tensor) and (scalar.shape, text.item()) == ((), "b")
    assert (row.asnumpy().dtype, row.asnumpy().tolist()) == (kind, values[1].tolist())


def test_ragged_sparse_and_dict_cells():
    cells = ds.Ragged(np.arange(3), [0, 1, 3]), ds.Sparse.from_dense([[0, 5]]), {"k": np.ones(2)}
    data = ds.GeneratorDataset([cells], ["a", "b", "c"]).with_output("mindspore")
    ((ragged, sparse, named),) = data
    found = [part.asnumpy().tolist() for part in (*ragged, *sparse, named["k"])]
    assert found == [[0, 1, 2], [0, 1, 3], [0, 1], [1], [5], [1, 1]]


def test_mindspores_own_sources_and_transforms_run_inside_feedline():
    images = np.arange(24, dtype=np.uint8).reshape(2, 2, 2, 3)
    source = mindspore.dataset.NumpySlicesDataset({"image": images}, shuffle=False)
    data = ds.GeneratorDataset(lambda: source.create_tuple_iterator(None, 1, True), ["image"])
    data = data.map(mindspore.dataset.vision.Invert())
    assert np.array_equal([image for (image,) in data()], 255 - images)


def test_mindspores_own_types_and_cache():
    cast = ds.transforms.TypeCast(mindspore.int32)
    data = ds.NumpySlicesDataset([1.0], shuffle=False)
    assert data.map(cast, cache=mindspore.dataset.DatasetCache(1)).output_types() == [np.int32]
