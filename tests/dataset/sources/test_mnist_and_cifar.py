import gzip
import pickle
import shutil
import struct
import uuid
from collections.abc import Callable
from typing import NamedTuple

import fsspec
import numpy as np
import pytest

import feedline.dataset as ds
from tests.dataset.vision.pictures import assert_identical

DIGITS = np.random.default_rng(0).integers(256, size=(9, 28, 28, 1), dtype=np.uint8)
PHOTOS = np.random.default_rng(0).integers(256, size=(9, 32, 32, 3), dtype=np.uint8)
LABELS = np.arange(9, dtype=np.uint32)
IMAGE_FILE, LABEL_FILE = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


def idx(values):
    header = struct.pack(f">3sB{values.ndim}I", b"\0\0\x08", values.ndim, *values.shape)
    return header + values.astype(np.uint8).tobytes()


def records(rows, *labels):
    planes = PHOTOS[rows].transpose(0, 3, 1, 2).reshape(-1, 3072)
    return np.column_stack([*(each[rows] for each in labels), planes]).astype(np.uint8).tobytes()


def mnist():
    files = {}
    for prefix, rows in {"t10k": np.s_[:3], "train": np.s_[3:]}.items():
        files[f"{prefix}-images-idx3-ubyte"] = idx(DIGITS[rows, ..., 0])
        files[f"{prefix}-labels-idx1-ubyte"] = idx(LABELS[rows])
    return files


def cifar10():
    rows = {"data_batch_1": np.s_[:4], "data_batch_2": np.s_[4:6], "test_batch": np.s_[6:]}
    return {f"{name}.bin": records(rows[name], LABELS) for name in rows}


def cifar100():
    rows = {"test": np.s_[:3], "train": np.s_[3:]}
    return {f"{name}.bin": records(rows[name], LABELS // 3, LABELS) for name in rows}


class Kind(NamedTuple):
    source: type
    files: Callable
    columns: dict
    train_rows: range
    last_file: str
    record_bytes: int


MNIST = Kind(
    ds.MnistDataset, mnist, {"image": DIGITS, "label": LABELS}, range(3, 9), IMAGE_FILE, 784
)
CIFAR_10 = Kind(
    ds.Cifar10Dataset, cifar10, {"image": PHOTOS, "label": LABELS}, range(6), "test_batch.bin", 3073
)
CIFAR_100 = Kind(
    ds.Cifar100Dataset,
    cifar100,
    {"image": PHOTOS, "coarse_label": LABELS // 3, "fine_label": LABELS},
    range(3, 9),
    "train.bin",
    3074,
)


def fill(folder, files):
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


@pytest.fixture(params=[MNIST, CIFAR_10, CIFAR_100], ids=lambda kind: kind.source.__name__)
def kind(request, tmp_path):
    fill(tmp_path, request.param.files())
    return request.param


def ids(data):
    return [int(row[-1]) for row in data.create_tuple_iterator(num_epochs=1, output_numpy=True)]


def failure(data):
    """The rows that came, and then the error."""
    found = []
    with pytest.raises(ds.CorruptRecordError) as caught:
        for row in data:
            found.append(row[-1].item())
    return found, caught.value


def test_values_types_and_order(kind, tmp_path):
    data = kind.source(tmp_path, shuffle=False)
    (batch,) = data.batch(9).create_dict_iterator(num_epochs=1, output_numpy=True)
    assert list(batch) == list(kind.columns)
    for name, expected in kind.columns.items():
        assert_identical(batch[name], expected)
    assert [column.shape for column in data.schema] == [v.shape[1:] for v in batch.values()]
    ds.testing.check_schema(data, data.schema)
    assert ids(data.project(list(batch)[-1])) == list(range(9))


def test_usage_and_sampling(kind, tmp_path):
    ds.config.set_seed(0)
    assert ids(kind.source(tmp_path, "train", shuffle=False)) == list(kind.train_rows)
    assert sorted([*ids(kind.source(tmp_path, "test")), *kind.train_rows]) == list(range(9))
    assert len(kind.source(tmp_path, "all")) == 9
    assert ids(kind.source(tmp_path)) != list(range(9))
    ds.testing.check_shards(lambda n, k: kind.source(tmp_path, num_shards=n, shard_id=k), 3)
    one_of_each = ids(kind.source(tmp_path, sampler=ds.PKSampler(1)))
    classes = list(kind.columns.values())[1]
    assert classes[one_of_each].tolist() == np.unique(classes).tolist()
    with pytest.raises(ValueError, match="usage"):
        kind.source(tmp_path, "valid")


def test_resume_and_workers(kind, tmp_path):
    ds.testing.check_resume(lambda: kind.source(tmp_path).batch(4))
    ds.testing.check_same_output(kind.source(tmp_path).batch(2))


def test_a_state_fits_moved_files_but_not_changed_ones(kind, tmp_path, tmp_path_factory):
    rows = kind.source(tmp_path).create_tuple_iterator(output_numpy=True)
    next(rows)
    state, moved = rows.state_dict(), shutil.copytree(tmp_path, tmp_path_factory.mktemp("a") / "b")
    data = kind.source(moved)
    resumed = data.create_tuple_iterator(output_numpy=True)
    resumed.load_state_dict(state)
    assert [row[-1] for row in resumed] == [row[-1] for row in rows]
    fill(moved, {kind.last_file: kind.files()[kind.last_file][:-4] + b"edit"})
    with pytest.raises(ValueError, match="digest"):
        data.create_tuple_iterator().load_state_dict(state)


def test_a_cut_is_placed_after_the_good_rows_and_never_skipped(kind, tmp_path):
    data, whole = kind.source(tmp_path, shuffle=False), kind.files()[kind.last_file]
    assert len(data) == 9
    fill(tmp_path, {kind.last_file: whole[:-1]})
    found, error = failure(data.skip_errors())
    assert found == list(range(8))
    assert error.path == str(tmp_path / kind.last_file)
    assert error.offset == len(whole) - kind.record_bytes
    assert error.record == error.offset // kind.record_bytes
    assert failure(kind.source(tmp_path))[0] == []


def test_a_foreign_file_gives_no_rows(kind, tmp_path):
    fill(tmp_path, {kind.last_file: b"<html>Not found</html>" * 1000})
    found, error = failure(kind.source(tmp_path, shuffle=False))
    assert found == list(range(6 if kind is CIFAR_10 else 3))
    assert (error.path, error.offset) == (str(tmp_path / kind.last_file), 0)


def test_an_absent_split_has_no_rows_and_names_its_files(kind, tmp_path):
    empty = tmp_path / "empty"
    empty.mkdir()
    data = kind.source(empty)
    assert data.get_dataset_size() == 0
    with pytest.raises(RuntimeError, match=f"has no file named .*{kind.last_file}"):
        ids(data)
    assert ids(kind.source(fill(empty, dict.fromkeys(kind.files(), b"")))) == []


def test_urls_and_pickles(kind, tmp_path):
    url, system = f"memory://{uuid.uuid4()}", fsspec.filesystem("memory")
    system.pipe({f"{url}/{name}": data for name, data in kind.files().items()})
    try:
        assert ids(kind.source(url, shuffle=False)) == list(range(9))
    finally:
        system.rm(url, recursive=True)
    data = kind.source(tmp_path, shuffle=False)
    unread = len(pickle.dumps(data))
    assert ids(data) == ids(pickle.loads(pickle.dumps(data)))
    assert len(pickle.dumps(data)) < unread + 1000


def test_classes(kind, tmp_path):
    assert kind.source(tmp_path).batch(2).num_classes() == (100 if kind is CIFAR_100 else 10)
    assert kind.source(tmp_path).get_class_indexing() == {}
    if kind is not MNIST:
        name = "batches.meta.txt" if kind is CIFAR_10 else "fine_label_names.txt"
        fill(tmp_path, {name: b"\xef\xbb\xbfapple\r\nbee\r\n\r\n"})
        assert kind.source(tmp_path).get_class_indexing() == {"apple": 0, "bee": 1}


def test_mnist_as_it_is_downloaded_and_unpacked(tmp_path):
    fill(tmp_path, {f"{name}.gz": gzip.compress(data) for name, data in mnist().items()})
    assert ids(ds.MnistDataset(tmp_path, shuffle=False)) == list(range(9))
    fill(tmp_path, {name.replace("-idx", ".idx"): data for name, data in mnist().items()})
    assert ids(ds.MnistDataset(tmp_path, shuffle=False)) == list(range(9))


IMAGES, STORED = mnist()[IMAGE_FILE], gzip.compress(mnist()[IMAGE_FILE], 0)


@pytest.mark.parametrize(
    ("name", "data", "good_rows", "message"),
    [
        (LABEL_FILE, idx(LABELS[:5]), 0, "5 labels, but there are 6 images"),
        (LABEL_FILE, idx(LABELS[3:])[:-2], 4, "ends before the 6 records"),
        (LABEL_FILE, IMAGES, 0, "not an IDX header for labels"),
        (IMAGE_FILE, IMAGES[:9], 0, "not an IDX header for images"),
        (IMAGE_FILE, IMAGES + b"\0", 6, "goes on after"),
        (IMAGE_FILE, IMAGES[:4] + b"\xff" * 4 + IMAGES[8:], 0, "4294967295 images"),
        (IMAGE_FILE, idx(np.zeros((6, 9, 8))), 0, "9 x 8 pixels"),
        (IMAGE_FILE, STORED[:2000], 2, "gzip stream is cut short"),
        (IMAGE_FILE, STORED[:2000] + b"flip" + STORED[2004:], 0, "gzip stream is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_mnist(tmp_path, name, data, good_rows, message):
    fill(tmp_path, mnist() | {name: data})
    found, error = failure(ds.MnistDataset(tmp_path, "train", shuffle=False))
    assert len(found) == good_rows
    assert message in str(error)
    assert name in str(error)


def test_mnist_images_need_their_labels(tmp_path):
    with pytest.raises(ValueError, match=f"needs a file {LABEL_FILE}"):
        ds.MnistDataset(fill(tmp_path, {IMAGE_FILE: IMAGES}))
