"""Every file source and both writers, against an S3 server on loopback."""

import gzip
import io
import json
import tarfile
import traceback
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from PIL import Image

import feedline.dataset as ds
from tests.file_checks import values
from tests.integration.s3_server import BUCKET, KEY, SECRET, loopback_s3
from tests.processes import succeeds_in_a_fork

WRITERS = [ds.RecordWriter, ds.TFRecordWriter]
SCHEMA = ds.Schema()
SCHEMA.add_column("id", "int64", [])


@pytest.fixture(scope="module")
def server():
    with loopback_s3() as store:
        yield store


@pytest.fixture
def store(server):
    server.network()
    ds.config.set_seed(0)
    return server


def write_with(writer, path, ids, **options):
    with writer(path, SCHEMA, **options) as rows:
        for id in ids:
            rows.write((id,))


def write_lines(pattern, path, ids, header="", pack=bytes):
    path.write_bytes(pack((header + "".join(pattern % id + "\n" for id in ids)).encode()))


def write_parquet(path, ids):
    pyarrow.parquet.write_table(pa.table({"id": ids}), path, row_group_size=7)


def write_tar(path, ids):
    with tarfile.open(path, "w") as archive:
        for id in ids:
            member = tarfile.TarInfo(f"{id}.txt")
            member.size = len(content := json.dumps(id).encode())
            archive.addfile(member, io.BytesIO(content))


FORMATS = {
    "record": (partial(write_with, ds.RecordWriter), ds.RecordDataset),
    "tfrecord": (partial(write_with, ds.TFRecordWriter), ds.TFRecordDataset),
    "tfrecord-gz": (partial(write_with, ds.TFRecordWriter, compression="gzip"), ds.TFRecordDataset),
    "text": (partial(write_lines, "%d"), ds.TextFileDataset),
    "csv": (partial(write_lines, "%d,x", header="id,note\n"), ds.CSVDataset),
    "jsonl-gz": (partial(write_lines, '{"id": %d}', pack=gzip.compress), ds.JsonlDataset),
    "parquet": (write_parquet, ds.ParquetDataset),
    "tar": (write_tar, ds.WebDataset),
}


def twins(store, folder, kind):
    """The same three files as a local source and a remote one, both awaiting their arguments."""
    write, source = FORMATS[kind]
    for number in range(3):
        write(folder / f"part-{number}", list(range(20 * number, 20 * number + 20)))
    url = store.upload(folder, folder.name)
    remote = partial(source, f"{url}/part-*", storage_options=store.options)
    return partial(source, folder / "part-*"), remote


def all_that_is_shown(caught):
    return "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("kind", FORMATS)
def test_output_equals_the_local_files(kind, store, tmp_path):
    local, remote = twins(store, tmp_path, kind)
    for shuffle in (False, ds.Shuffle.CHUNKS, ds.Shuffle.GLOBAL):
        expected = values(local(shuffle=shuffle))
        assert len(expected) == 60 and values(remote(shuffle=shuffle)) == expected

    rows = local().create_tuple_iterator(output_numpy=True)
    list(islice(rows, 25))
    resumed = remote().create_tuple_iterator(output_numpy=True)
    resumed.load_state_dict(rows.state_dict())
    assert [tuple(cell.tolist() for cell in row) for row in resumed] == expected[25:]


def write_image_folder(folder, pixels):
    for number in range(4):
        (folder / f"class-{number % 2}").mkdir(exist_ok=True)
        image = Image.fromarray(pixels[48 * number :][:48].reshape(4, 4, 3))
        image.save(folder / f"class-{number % 2}" / f"{number}.png")


def write_mnist(folder, pixels):
    images = np.array([2051, 4, 28, 28], ">i4").tobytes() + pixels[: 4 * 784].tobytes()
    (folder / "train-images-idx3-ubyte").write_bytes(images)
    labels = np.array([2049, 4], ">i4").tobytes() + bytes(range(4))
    (folder / "train-labels-idx1-ubyte").write_bytes(labels)


def write_cifar(name, labels, folder, pixels):
    rows = (bytes([n] * labels) + pixels[3072 * n :][:3072].tobytes() for n in range(4))
    (folder / name).write_bytes(b"".join(rows))


@pytest.mark.parametrize(
    ("source", "write"),
    [
        (ds.ImageFolderDataset, write_image_folder),
        (ds.MnistDataset, write_mnist),
        (ds.Cifar10Dataset, partial(write_cifar, "data_batch_1.bin", 1)),
        (ds.Cifar100Dataset, partial(write_cifar, "train.bin", 2)),
    ],
)
def test_folders_equal_the_local_ones(source, write, store, tmp_path):
    write(tmp_path, np.random.default_rng(0).integers(0, 256, 4 * 3072, np.uint8))
    expected = values(source(tmp_path))
    remote = source(store.upload(tmp_path, tmp_path.name), storage_options=store.options)
    assert len(expected) == 4 and values(remote) == expected


@pytest.mark.parametrize("writer", WRITERS)
def test_a_writer_publishes_whole_objects_and_overwrites_none(writer, store, tmp_path):
    url = f"s3://{BUCKET}/{tmp_path.name}"
    with pytest.raises(KeyboardInterrupt), writer(url, SCHEMA, storage_options=store.options) as w:
        w.write((1,))
        raise KeyboardInterrupt
    slower = writer(url, SCHEMA, storage_options=store.options)
    write_with(writer, url, range(9), storage_options=store.options)
    with pytest.raises(FileExistsError):
        slower.close()
    with pytest.raises(FileExistsError):
        writer(url, SCHEMA, storage_options=store.options)
    write_with(writer, tmp_path / "local", range(9))
    assert store.files.cat_file(url) == (tmp_path / "local").read_bytes()


def test_save_and_read_with_credentials_from_the_environment(store):
    ds.NumpySlicesDataset({"id": range(9)}, shuffle=False).save(f"s3://{BUCKET}/saved/part", 2)
    assert sorted(values(ds.RecordDataset(f"s3://{BUCKET}/saved/*"))) == [(n,) for n in range(9)]


def test_save_takes_storage_options(store):
    url = f"s3://{BUCKET}/saved-with-options"
    store.network()
    ds.NumpySlicesDataset({"id": [7]}).save(url, storage_options=store.options)
    assert store.network()["requests"] > 0
    assert values(ds.RecordDataset(url, storage_options=store.options)) == [(7,)]


def test_a_listing_past_a_thousand_keys_is_whole(store):
    # Empty objects need no download, so the one full object lies on the listing's second page.
    contents = {f"{BUCKET}/many/{n:04}": b"last\n" * (n == 1009) for n in range(1010)}
    store.files.pipe(contents, batch_size=8)
    store.network()
    data = ds.TextFileDataset(f"s3://{BUCKET}/many/*", storage_options=store.options)
    assert values(data) == [("last",)]
    assert store.network()["requests"] < 30
    assert "reading 1010 files" in iter(data).state_dict()["pipeline"][0]


@pytest.mark.parametrize("kind", ["record", "tfrecord", "jsonl-gz", "parquet", "tar"])
def test_dropped_connections_change_nothing(kind, store, tmp_path):
    local, remote = twins(store, tmp_path, kind)
    # One thread asks for one range at a time, so no range is cut more often than it is retried.
    with ds.config._changed(executor="inline"):
        store.network(cut_every=3)
        assert values(remote(shuffle=False)) == values(local(shuffle=False))
    assert store.network()["cuts"] > 0


def test_a_connection_that_keeps_dropping_is_an_error_and_not_the_end(store, tmp_path):
    _, remote = twins(store, tmp_path, "text")
    store.network(cut_every=1)
    with pytest.raises(ds.PipelineError, match=f"s3://{BUCKET}/{tmp_path.name}/part-0.*cannot be"):
        values(remote().skip_errors())
    assert store.network()["cuts"] <= 10


def test_a_missing_object_is_named(store, tmp_path):
    for url in (f"s3://{BUCKET}/absent", f"s3://{BUCKET}/absent-*", "s3://no-such-bucket/a"):
        with pytest.raises(ValueError, match="did not match any files") as caught:
            ds.RecordDataset(url, storage_options=store.options)
        assert url in str(caught.value)

    _, remote = twins(store, tmp_path, "record")
    data, lost = remote(), f"s3://{BUCKET}/{tmp_path.name}/part-1"
    store.files.rm_file(lost)
    with pytest.raises(ds.PipelineError) as caught:
        values(data)
    assert caught.value.path == lost and SECRET not in all_that_is_shown(caught)


def test_an_object_that_is_replaced_during_a_pass_raises(store, tmp_path):
    _, remote = twins(store, tmp_path, "record")
    with ds.config._changed(executor="inline", block_rows=1):
        rows = iter(remote(shuffle=False))
    next(rows)
    store.files.pipe_file(
        f"{BUCKET}/{tmp_path.name}/part-0", (tmp_path / "part-0").read_bytes()[::-1]
    )
    with pytest.raises(ds.PipelineError, match=r"part-0.*changed while"):
        next(rows)


def test_refused_access_names_the_url_and_no_credentials(store, tmp_path):
    _, remote = twins(store, tmp_path, "record")
    url = f"s3://{BUCKET}/{tmp_path.name}"
    with ds.config._changed(executor="inline", block_rows=1):
        running = iter(remote())
    next(running)
    unpublished = ds.RecordWriter(f"{url}/new", SCHEMA, storage_options=store.options)
    with store.refusing_access():
        for attempt in (remote, partial(list, running), unpublished.close):
            with pytest.raises(ds.PipelineError, match="PermissionError") as caught:
                attempt()
            assert caught.value.path.startswith(url)
            assert SECRET not in all_that_is_shown(caught)


@pytest.mark.parametrize("spelling", ["s3://{user}@{bucket}/a", "http://{user}@{host}/{bucket}/a"])
def test_credentials_within_a_url_are_not_shown(spelling, store):
    host = store.endpoint.removeprefix("http://")
    url = spelling.format(user=f"{KEY}:{SECRET}", bucket=BUCKET, host=host)
    with pytest.raises((ds.PipelineError, ValueError), match=f"{BUCKET}/a") as caught:
        ds.TextFileDataset(url)
    assert SECRET not in all_that_is_shown(caught) and KEY not in all_that_is_shown(caught)


def test_a_signed_link_is_read_and_its_signature_is_not_shown(store):
    store.files.pipe_file(f"{BUCKET}/signed.csv", b"n\n1\nx\n")
    store.files.chmod(f"{BUCKET}/signed.csv", "public-read")
    link = store.files.url(f"{BUCKET}/signed.csv")
    assert link.startswith(store.endpoint) and "Signature=" in link
    assert values(ds.CSVDataset(link, shuffle=False)) == [("1",), ("x",)]
    with pytest.raises(ds.SchemaError) as caught:
        values(ds.CSVDataset(link, column_defaults=[0]))
    assert caught.value.path == f"{store.endpoint}/{BUCKET}/signed.csv"


def test_chunks_fetch_each_byte_of_record_files_about_once(store, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (12_000, 1000), np.uint8)
    ds.NumpySlicesDataset({"noise": noise}).save(tmp_path / "part", 2)
    url = store.upload(tmp_path, tmp_path.name)
    data = ds.RecordDataset(f"{url}/*", shuffle=ds.Shuffle.CHUNKS, storage_options=store.options)
    store.network()
    assert sum(len(batch) for (batch,) in data.batch(500)) == 12_000
    counts = store.network()
    assert noise.nbytes < counts["bytes"] < 1.1 * noise.nbytes and counts["requests"] < 60


def test_a_pass_in_order_fetches_what_it_indexes_only_once(store, tmp_path):
    lines = [f"{number:0999}" for number in range(6000)]
    (tmp_path / "lines").write_text("\n".join(lines))
    url = store.upload(tmp_path, tmp_path.name)
    data = ds.TextFileDataset(f"{url}/lines", shuffle=False, storage_options=store.options)
    for _ in range(2):
        store.network()
        assert values(data) == [(line,) for line in lines]
        assert 5_900_000 < store.network()["bytes"] < 6_500_000


@pytest.mark.filterwarnings("ignore:.*multi-threaded", "ignore:os.fork")
def test_a_forked_child_reads_what_its_parent_opened(store, tmp_path):
    local, remote = twins(store, tmp_path, "record")
    data, expected = remote(shuffle=False), values(local(shuffle=False))
    assert values(data) == expected
    assert succeeds_in_a_fork(lambda: values(data) == expected) and values(data) == expected
