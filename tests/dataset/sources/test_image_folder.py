import os
import pickle
import resource
import shutil
import uuid

import fsspec
import numpy as np
import psutil
import pytest
from PIL import Image

import feedline.dataset as ds
from feedline.dataset import vision
from tests.dataset.vision.pictures import assert_identical, by_pillow, encoded, photo
from tests.leaks import nothing_left

# In the order in which they are read. The image of row `i` is `i + 1` pixels high.
NAMES = ["cat/10.png", "cat/2.jpg", "cat/old/1.JPG", "cat-é/1.png", "dog/1.png", "dog/2.jpg"]
LABELS = [1, 1, 1, 2, 3, 3]


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "images [1]"
    for row, name in enumerate(NAMES):
        put(root / name, encoded(photo(row + 1, 5), "PNG" if name.endswith("png") else "JPEG"))
    (root / "bird").mkdir()
    for litter in ("README", "cat/.DS_Store", "dog/Thumbs.db", ".git/x", "__MACOSX/cat/._2.jpg"):
        put(root / litter, b"no image")
    return root


def rows_of(data):
    return list(data.create_tuple_iterator(num_epochs=1, output_numpy=True))


def decoded(folder, **arguments):
    """The number and the label of each row."""
    data = ds.ImageFolderDataset(folder, decode=True, **arguments)
    return [(len(image) - 1, int(label)) for image, label in rows_of(data)]


def test_files_come_as_bytes_in_the_order_of_their_names(folder):
    data = ds.ImageFolderDataset(folder, shuffle=False)
    with nothing_left():
        images, labels = zip(*rows_of(data), strict=True)
    assert [image.tobytes() for image in images] == [(folder / n).read_bytes() for n in NAMES]
    assert_identical(np.stack(labels), np.int32(LABELS))
    assert len(data) == 6
    assert data[-1][1].item() == 3
    assert [str(column) for column in data.schema] == ["uint8 of shape [-1]", "int32 of shape []"]
    ds.testing.check_schema(data, data.schema)


def test_classes_are_known_downstream_and_empty_ones_count(folder):
    data = ds.ImageFolderDataset(str(folder)).batch(1)
    assert data.num_classes() == 4
    assert data.get_class_indexing() == {"bird": 0, "cat": 1, "cat-é": 2, "dog": 3}


def test_class_indexing_and_extensions_select(folder):
    indexing = {"dog": 7, "cat": -1}
    found = decoded(folder, shuffle=False, class_indexing=indexing, extensions=[".jpg"])
    assert found == [(1, -1), (5, 7)]
    data = ds.ImageFolderDataset(folder, class_indexing=indexing)
    assert (data.num_classes(), data.get_class_indexing()) == (2, indexing)
    assert len(ds.ImageFolderDataset(folder, extensions=[], class_indexing={})) == 6


def test_sampling(folder):
    ds.config.set_seed(0)
    everything = list(enumerate(LABELS))
    assert sorted(decoded(folder)) == everything != decoded(folder)
    assert decoded(folder, shuffle=False, num_shards=2, shard_id=1) == everything[1::2]
    assert len(set(decoded(folder, num_samples=4))) == 4
    assert [label for _, label in decoded(folder, sampler=ds.PKSampler(1))] == [1, 2, 3]


def test_decoding_fuses_with_the_next_map_and_resumes(folder, capsys):
    def build():
        data = ds.ImageFolderDataset(folder, decode=True)
        return data.map(vision.RandomResizedCrop(4), "image").batch(2)

    build().explain()
    assert "Decode, RandomResizedCrop are fused" in capsys.readouterr().out
    ds.testing.check_same_output(build)
    ds.testing.check_resume(build)


def test_content_decides_how_a_file_is_decoded(tmp_path):
    image = Image.fromarray(photo())
    files = [encoded(image.convert(mode)) for mode in ("L", "CMYK")]
    files += [encoded(image.convert(mode), "PNG") for mode in ("RGBA", "P")]
    for number, file in enumerate(files):
        put(tmp_path / "a" / f"{number}.jpg", file)
    ((batch, _),) = rows_of(ds.ImageFolderDataset(tmp_path, shuffle=False, decode=True).batch(4))
    assert_identical(batch, np.stack(list(map(by_pillow, files))))


@pytest.mark.parametrize("decode", [False, True])
@pytest.mark.parametrize("content", [encoded(photo())[:-40], b"", b"text"], ids=len)
def test_a_bad_file_is_named_after_the_good_rows_and_can_be_skipped(folder, decode, content):
    put(folder / NAMES[3], content)
    data = ds.ImageFolderDataset(folder, shuffle=False, decode=decode)
    data = data.map(vision.CenterCrop(1) if decode else vision.RandomCropDecodeResize(1), "image")
    rows = iter(data)
    assert [next(rows)[1].item() for _ in range(3)] == LABELS[:3]
    with pytest.raises(ds.CorruptRecordError) as caught:
        next(rows)
    assert (caught.value.path, caught.value.column) == (str(folder / NAMES[3]), "image")
    with pytest.warns(RuntimeWarning, match="skip_errors dropped"):
        assert len(rows_of(data.skip_errors())) == 5


def test_a_replaced_file_is_read_afresh_and_a_lost_one_is_never_skipped(folder):
    data = ds.ImageFolderDataset(folder, shuffle=False)
    put(folder / NAMES[0], b"new")
    assert rows_of(data)[0][0].tobytes() == b"new"
    (folder / NAMES[4]).unlink()
    with pytest.raises(ds.PipelineError, match="cannot be read") as caught:
        rows_of(data.skip_errors())
    assert caught.value.path == str(folder / NAMES[4])
    assert [label for (label,) in rows_of(data.project("label"))] == LABELS


def test_a_state_fits_a_moved_folder_but_not_a_changed_one(folder, tmp_path):
    rows = ds.ImageFolderDataset(folder).create_tuple_iterator(output_numpy=True)
    next(rows)
    state, moved = rows.state_dict(), shutil.copytree(folder, tmp_path / "moved")

    def resumed(**arguments):
        again = ds.ImageFolderDataset(moved, **arguments).create_tuple_iterator(output_numpy=True)
        again.load_state_dict(state)
        return [image.tobytes() for image, _ in again]

    assert resumed() == [image.tobytes() for image, _ in rows]
    with pytest.raises(ValueError, match="digest"):
        resumed(class_indexing={"cat": 0, "cat-é": 1, "dog": 2})
    put(moved / NAMES[2], (moved / NAMES[2]).read_bytes()[::-1])
    with pytest.raises(ValueError, match="digest"):
        resumed()


def test_urls_and_pickles_give_the_same_rows(folder):
    url, system = f"memory://{uuid.uuid4()}", fsspec.filesystem("memory")
    system.pipe({f"{url}/{name}": (folder / name).read_bytes() for name in NAMES})
    try:
        assert decoded(url, shuffle=False) == [(row, n - 1) for row, n in enumerate(LABELS)]
    finally:
        system.rm(url, recursive=True)
    copy = pickle.loads(pickle.dumps(ds.ImageFolderDataset(folder, shuffle=False, decode=True)))
    assert [len(image) for image, _ in rows_of(copy)] == [1, 2, 3, 4, 5, 6]


def test_more_files_than_descriptors(tmp_path):
    for number in range(300):
        put(tmp_path / str(number % 3) / str(number), bytes([number % 3]))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 40, hard))
    try:
        ((images, labels),) = rows_of(ds.ImageFolderDataset(tmp_path).batch(300))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert images[:, 0].tolist() == labels.tolist()


def test_a_folder_with_no_images_says_what_it_needs(folder):
    for data, message in [
        (ds.ImageFolderDataset(folder / "dog"), "each class is a subfolder"),
        (ds.ImageFolderDataset(folder, extensions=[".gif"], decode=True), "'.gif'"),
    ]:
        assert data.get_dataset_size() == 0
        with pytest.raises(RuntimeError, match=message):
            rows_of(data)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"dataset_dir": 3}, TypeError, "dataset_dir"),
        ({"dataset_dir": os.devnull}, ValueError, "is not a folder"),
        ({"extensions": ".jpg"}, TypeError, "extensions"),
        ({"extensions": ["jpg"]}, ValueError, "extensions"),
        ({"class_indexing": ["cat"]}, TypeError, "class_indexing"),
        ({"class_indexing": {"cow": 0}}, ValueError, "'cow', which is not a subfolder"),
        ({"class_indexing": {"cat": 2**31}}, ValueError, "class_indexing"),
        ({"decode": 1}, TypeError, "decode"),
        ({"num_shards": 2}, RuntimeError, "shard_id"),
    ],
)
def test_a_bad_argument_is_named(folder, arguments, error, message):
    with pytest.raises(error, match=message):
        ds.ImageFolderDataset(**{"dataset_dir": folder, **arguments})
