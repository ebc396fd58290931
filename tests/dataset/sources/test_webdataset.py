import bz2
import gzip
import io
import lzma
import subprocess
import tarfile
import tracemalloc
from functools import partial

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import feedline.dataset as ds
from feedline.dataset import vision
from tests import file_checks
from tests.tables import rows_of, rows_until_error, schema_of

SAMPLE_BYTES = 2048

pytestmark = pytest.mark.filterwarnings("ignore:skip_errors dropped")


def tar(members, format=tarfile.GNU_FORMAT):
    """An archive of pairs of a name and either bytes or the type of a special member."""
    stream = io.BytesIO()
    with tarfile.open(None, "w", stream, format=format) as archive:
        for name, content in members:
            header = tarfile.TarInfo(name)
            if isinstance(content, dict):
                header.type, content = content["type"], b""
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return stream.getvalue()


def numbered(ids):
    return tar(m for i in ids for m in [(f"{i}.cls", b"%d" % i), (f"{i}.jpg", b"\xff\xd8\0")])


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


def npy(array, **options):
    stream = io.BytesIO()
    np.save(stream, array, **options)
    return stream.getvalue()


@pytest.fixture
def read(tmp_path):
    """The unshuffled dataset of a file that holds these bytes."""

    def dataset(content, *arguments, **keywords):
        (tmp_path / "data").write_bytes(content)
        return ds.WebDataset(tmp_path / "data", *arguments, shuffle=False, **keywords)

    return dataset


@pytest.mark.parametrize("check", file_checks.ALL)
@pytest.mark.parametrize("indexed", [False, True])
def test_shared_file_checks(check, indexed, tmp_path):
    def write(path, ids):
        path.write_bytes(numbered(ids))

    source = partial(ds.WebDataset, indexed=indexed)
    check(file_checks.Subject(tmp_path, write, source, lambda row: row["cls"].item()))


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_extensions_give_columns_and_types(read, format):
    key, grid = "./v1.0/" + "é" * 120, np.arange(6, dtype=">i2").reshape(2, 3).T
    members = {
        "TXT": "\ufeffnaïve\n".encode(),
        "cls": b" 007\r\n",
        "left.npy": npy(grid),
        "jpg": b"\xff\0\0",
        "json": b'{"a": 1}',
        "pkl": b"stays bytes",
    }
    (row,) = rows_of(read(tar([(f"{key}.{e}", value) for e, value in members.items()], format)))
    assert list(row.items()) == [
        ("__key__", key),
        ("cls", 7),
        ("jpg", b"\xff\0\0"),
        ("json", '{"a": 1}'),
        ("left.npy", grid.tolist()),
        ("pkl", b"stays bytes"),
        ("txt", "naïve\n"),
    ]


def test_a_schema_reads_fields_alternatives_and_defaults(read):
    schema = schema_of(
        **{
            "jpg;png": ("uint8", [-1]),
            "json.size.w": ("int16", []),
            "json.tags": ("string", [-1], {"default": []}),
            "score": ("float32", [], {"default": -1}),
        }
    )
    content = tar(
        [
            ("a.jpg", b"ab"),
            ("a.json", b'{"size": {"w": 4}, "tags": ["x"]}'),
            ("a.score", b"0.5\n"),
            ("b.json", b'{"size": {"w": 5}, "tags": null}'),
            ("b.png", b"c"),
        ]
    )
    rows = [list(row.values()) for row in rows_of(read(content, schema))]
    assert rows == [[[97, 98], 4, ["x"], 0.5], [[99], 5, [], -1]]


def test_what_archivers_add_is_passed_over(read):
    members = [
        ("d.x", {"type": tarfile.DIRTYPE}),
        ("d.x/.DS_Store", b"?"),
        ("d.x/._a.cls", b"?"),
        ("d.x/a.cls", b"1"),
        ("README", b"?"),
        ("__meta__/info.json", b"{}"),
        ("d.x/._a.txt", b"?"),
        ("d.x/a.txt", b""),
    ]
    assert rows_of(read(tar(members))) == [{"__key__": "d.x/a", "cls": 1, "txt": ""}]


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress, zstd])
def test_compressed_and_appended_archives_are_read_whole(read, pack):
    content = pack(numbered(range(300)) + numbered([300]))
    assert [row["cls"] for row in rows_of(read(content))] == list(range(301))
    rows_until_error(read(content[: len(content) // 2]), ds.CorruptRecordError)


def test_a_gzip_checksum_is_verified(read):
    content = bytearray(gzip.compress(numbered([1])))
    content[-6] ^= 1
    assert "damaged" in str(rows_until_error(read(content), ds.CorruptRecordError)[1])


@pytest.mark.parametrize("within", [0, 100, 512, 600, 1024, 1537, SAMPLE_BYTES])
def test_a_cut_anywhere_raises_after_the_samples_known_to_be_whole(read, within):
    data = read(numbered(range(9))[: 5 * SAMPLE_BYTES + within]).skip_errors()
    rows, error = rows_until_error(data, ds.CorruptRecordError)
    assert len(rows) == error.record == (4 if within < 512 else 5)
    assert "cut short" in str(error)
    assert error.path.endswith("data")


def test_a_damaged_header_is_not_taken_for_the_end(read):
    content = bytearray(numbered(range(9)))
    content[5 * SAMPLE_BYTES + 1024] ^= 1
    rows, error = rows_until_error(read(content), ds.CorruptRecordError)
    assert (len(rows), error.record, error.offset) == (5, 5, 5 * SAMPLE_BYTES + 1024)


@pytest.mark.parametrize(("size", "message"), [(2**40, "the limit is"), (2**30, "cut short")])
def test_a_huge_size_is_refused_without_a_huge_allocation(read, size, message):
    header = tarfile.TarInfo("a.jpg")
    header.size = size
    data = read(header.tobuf(tarfile.GNU_FORMAT) + bytes(5000))
    tracemalloc.start()
    _, error = rows_until_error(data, ds.CorruptRecordError)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert message in str(error)
    assert peak < 20_000_000


@pytest.mark.parametrize("content", [b"a,b\n", b"a,b\n" * 999])
def test_another_format_is_called_that(read, content):
    assert "not a tar archive" in str(rows_until_error(read(content), ds.CorruptRecordError)[1])


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("cls", [b"70000"], "expected int16, found 70000"),
        ("cls", [b"12ab"], "found b'12ab'"),
        ("cls", [b""], "found b''"),
        ("cls", [b"1", b"2"], "comes twice"),
        ("cls", [], "must be neighbours"),
        ("cls", [{"type": tarfile.SYMTYPE}], "--dereference"),
        ("npy", [npy(np.array([None]), allow_pickle=True)], "never loaded"),
        ("npy", [npy(np.zeros(99))[:-1]], "does not fit"),
        ("npy", [npy(np.zeros(2))], "shape [2]"),
        ("npy", [b"?"], "magic"),
        ("npy", [npy(np.int8(1)).replace(b"()", b"((")], "header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_member_fails_its_sample_alone(read, name, contents, message):
    good = b"1" if name == "cls" else npy(np.int64(1))
    bad = [("b.txt", b""), *((f"b.{name}", content) for content in contents)]
    content = tar([(f"a.{name}", good), *bad, (f"c.{name}", good)])
    data = read(content, schema_of(**{name: ("int16", [])}))
    rows, error = rows_until_error(data, ds.SchemaError)
    assert (len(rows), error.record, error.column) == (1, 1, name)
    assert "in sample 'b'" in str(error)
    assert message in str(error)
    assert rows_of(data.skip_errors()) == [{name: 1}] * 2


def test_an_empty_file_has_no_rows(read):
    assert rows_of(read(b"")) == []


def test_ranges_name_shards(tmp_path):
    for number in range(8, 12):
        (tmp_path / f"{number:03}.tar").write_bytes(numbered([number]))
    data = ds.WebDataset(tmp_path / "{009..011}.tar", shuffle=False)
    assert [row["cls"] for row in rows_of(data)] == [9, 10, 11]
    with pytest.raises(ValueError, match=r"012\.tar' did not match any files"):
        ds.WebDataset([f"{tmp_path}/{{009..012}}.tar"])
    for pattern in ("{3..1}.tar", "{0..9999}-{0..9999}.tar"):
        with pytest.raises(ValueError, match="ranges must rise, and name at most"):
            ds.WebDataset(pattern)


@pytest.mark.parametrize("options", ["-Hgnu", "-Hposix", "-Hustar", "-b128", "-b1"])
@pytest.mark.parametrize("indexed", [False, True])
def test_what_gnu_tar_writes_is_read(options, indexed, tmp_path):
    folder = tmp_path / ("d" * 90) / ("e" * 40)
    folder.mkdir(parents=True)
    with open(folder / "a.bin", "wb") as file:
        for hole in range(30):
            file.seek(hole << 14)
            file.write(b"%d" % hole)
    (folder / "b.bin").write_bytes(b"b")
    sparse = [] if options == "-Hustar" else ["--sparse"]
    command = ["tar", "cf", "x.tar", "--sort=name", options, *sparse, "d" * 90]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert rows_of(ds.WebDataset(tmp_path / "x.tar", shuffle=False, indexed=indexed)) == [
        {"__key__": str(path.relative_to(tmp_path))[:-4], "bin": path.read_bytes()}
        for path in sorted(folder.iterdir())
    ]


@pytest.mark.parametrize("hole", [(8192, 12288), (6144, 6656), (53248, None)])
def test_zeros_that_are_no_end_mark_are_damage(read, hole):
    content = bytearray(numbered(range(50)))
    content[slice(*hole)] = bytes(len(content[slice(*hole)]))
    rows, error = rows_until_error(read(content), ds.CorruptRecordError)
    assert "is lost" in str(error) and error.offset == hole[0]
    assert len(rows) == hole[0] // SAMPLE_BYTES - 1


def test_a_lost_page_that_looks_like_an_end_mark_is_warned_of(read):
    content = bytearray(numbered(range(50)))
    content[16384:20480] = bytes(4096)
    with pytest.warns(UserWarning, match="Unless archives were joined"):
        assert len(rows_of(read(content))) == 48


@pytest.mark.parametrize("kind", [tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE])
def test_a_huge_extended_header_is_refused_unread(read, kind):
    header = tarfile.TarInfo("name")
    header.type, header.size = kind, 1 << 29
    _, error = rows_until_error(read(header.tobuf(tarfile.GNU_FORMAT)), ds.CorruptRecordError)
    assert "the limit is 16777216" in str(error)


def test_an_index_gives_length_splits_and_a_global_shuffle(tmp_path):
    (tmp_path / "a.tar").write_bytes(numbered(range(40)) + numbered(range(40, 50)))
    data = ds.WebDataset(tmp_path / "a.tar", indexed=True)
    parts = [[row["cls"] for row in rows_of(part)] for part in data.split([30, 20])]
    assert len(data) == 50 and sorted(parts[0] + parts[1]) == list(range(50))
    ds.testing.check_same_output(data)


def test_an_index_needs_plain_tar(read):
    content = gzip.compress(numbered([1]))
    _, error = rows_until_error(read(content, indexed=True), ds.PipelineError)
    assert "compressed with gzip; decompress the files, or leave indexed out" in str(error)
    assert rows_of(read(content)) == rows_of(read(gzip.decompress(content), indexed=True))


def test_a_missing_file_can_be_filled_in_or_kept_as_none(read):
    content = tar([("a.cls", b"1"), ("b.txt", b"two")])
    _, error = rows_until_error(read(content), ds.SchemaError)
    assert "defaults=" in str(error) and 'nulls="keep"' in str(error)
    filled = rows_of(read(content, defaults={"cls": -1, "txt": ""}))
    assert [list(row.values()) for row in filled] == [["a", 1, ""], ["b", -1, "two"]]
    kept = read(content, nulls="keep").create_tuple_iterator(output_numpy=True)
    assert [[cell is None for cell in row] for row in kept] == [[0, 0, 1], [0, 1, 0]]


def test_without_flattening_json_is_an_object(read):
    data = read(tar([("a.json", b'{"turns": [{"to": null}]}')]), flatten=False)
    assert next(iter(data))[1] == {"turns": [{"to": None}]}
    field = read(tar([("a.json", b'{"a": {"b": 1}}')]), schema_of(**{"json.a": ("object", [])}))
    assert next(iter(field))[0] == {"b": 1}


def test_a_lone_image_column_takes_any_kind_of_image(read):
    content = tar([("a.jpg", b"1"), ("b.png", b"2"), ("c.jpg", b"3"), ("c.png", b"mask")])
    assert [row["jpg"] for row in rows_of(read(content))] == [b"1", b"2", b"3"]
    _, error = rows_until_error(read(content, schema_of(jpg=("bytes", []))), ds.SchemaError)
    assert "declare 'jpg;png' in a schema" in str(error)
    assert len(rows_of(read(content, schema_of(**{"jpg;png": ("bytes", [])})))) == 3


def test_an_image_never_stands_in_for_its_mask(read):
    content = tar([("a.jpg", b"1"), ("a.png", b"mask"), ("b.jpg", b"2")])
    assert rows_until_error(read(content), ds.SchemaError)[1].column == "png"


@pytest.mark.parametrize(
    "then",
    [
        lambda data: data,
        lambda data: data.rename("png", "image").rename("image", "png").project(["png"]),
        lambda data: data.map(ds.transforms.TypeCast("int32"), "cls"),
    ],
)
def test_streamed_images_are_decoded_straight_into_their_batches(read, capsys, then):
    def picture(number):
        Image.new("RGB", (20 + number, 20), (9 * number, 0, 0)).save(stream := io.BytesIO(), "PNG")
        return stream.getvalue() if number != 9 else b"no image"

    files = ([(f"{n}.png", picture(n)), (f"{n}.cls", b"1")] for n in range(11))
    images = read(tar(member for pair in files for member in pair), None, ["png", "cls"])
    data = then(images.map([vision.Decode(), vision.Resize((8, 8))], "png")).batch(4)
    data.explain()
    assert "writes straight into the arrays of batch" in capsys.readouterr().out
    rows, error = rows_until_error(data, ds.PipelineError)
    assert [cell[0][0][0] for row in rows for cell in row["png"]] == list(range(0, 72, 9))
    assert error.record == 9
    ds.testing.check_same_output(data.skip_errors())
    ds.testing.check_resume(data.skip_errors())


def test_images_that_a_later_map_changes_are_not_decoded_into_batches(read, capsys):
    Image.new("RGB", (9, 9)).save(stream := io.BytesIO(), "PNG")
    images = read(tar([("0.png", stream.getvalue())]), None, ["png"]).map(vision.Decode())
    images.rename("png", "image").map(ds.transforms.TypeCast("int32"), "image").batch(4).explain()
    assert "writes straight" not in capsys.readouterr().out


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_an_unusual_member_may_follow_many_usual_ones(read, format):
    rng, keys = np.random.default_rng(0), [str(number) for number in range(400)]
    keys[7], keys[300] = "k" * 96, "folder/" * 20 + "long"
    contents = [rng.bytes(rng.choice([0, 1, 512, 513, 1536, 1537, 5000])) for _ in keys]
    archive = tar(zip((f"{key}.bin" for key in keys), contents, strict=True), format)
    expected = [{"__key__": k, "bin": content} for k, content in zip(keys, contents, strict=True)]
    assert rows_of(read(archive)) == rows_of(read(gzip.compress(archive))) == expected


def test_a_damaged_archive_gives_the_same_rows_and_error_plain_or_compressed(read):
    def outcome(content):
        rows = []
        try:
            rows.extend(read(content, schema_of(bin=("bytes", []))).with_output("numpy"))
        except ds.PipelineError as error:
            return str(rows), type(error), getattr(error, "offset", None)
        return str(rows)

    rng, sound = np.random.default_rng(0), tar((f"{n}.bin", b"x" * n) for n in range(1, 5))
    for _ in range(150):
        archive, start = bytearray(sound), 1024 * rng.integers(4)
        place = rng.choice([0, 1, 99, 124, 134, 135, 156, 257, 262, 345])
        archive[start + place] = rng.choice(list(b"\0 /05789x\x80"))
        if rng.random() < 0.8:
            archive[start + 148 : start + 156] = b" " * 8
            archive[start + 148 : start + 155] = b"%06o\0" % sum(archive[start : start + 512])
        assert outcome(bytes(archive)) == outcome(gzip.compress(archive))


@pytest.mark.parametrize("kind", ["?", "u1", "<i8", "<f2", "<U3", "<M8[ms]"])
@pytest.mark.parametrize("shape", [(), (0,), (5,), (2, 3, 4)])
@pytest.mark.parametrize("order", "CF")
def test_arrays_are_read_without_pythons_parser_which_is_not_safe_on_threads(
    read, monkeypatch, kind, shape, order
):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(kind, order)
    data = read(tar([("a.npy", npy(array))]), None, ["npy"]).with_output("numpy")
    with monkeypatch.context() as patch:
        patch.delattr("ast.literal_eval")
        ((cell,),) = data
    assert cell.shape == shape and cell.tolist() == array.tolist()
