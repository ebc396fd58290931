import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline.dataset as ds
from feedline.engine.formats.text import lines
from tests import file_checks
from tests.file_checks import rows_before_error, saved

pytestmark = pytest.mark.filterwarnings("ignore:skip_errors")


def texts(data):
    return [text.item() for (text,) in data.create_tuple_iterator(output_numpy=True)]


def read(path, **arguments):
    return texts(ds.TextFileDataset(path, shuffle=False, **arguments))


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize("check", file_checks.ALL)
def test_shared_file_checks(check, pack, tmp_path):
    def write(path, ids):
        path.write_bytes(pack("".join(f"{id}\n" for id in ids).encode()))

    check(file_checks.Subject(tmp_path, write, ds.TextFileDataset, lambda row: int(row["text"])))


@pytest.mark.parametrize(
    "content",
    [
        " café \nnaïve\t\n",
        "\ufeff café \nnaïve\t\n",
        " café \r\nnaïve\t\r\n",
        " café \rnaïve\t\r",
        " café \r\r\nnaïve\t\r\r\n",
        "\n\r\n café \n\n\nnaïve\t",
    ],
    ids=["clean", "bom", "crlf", "cr", "crlf written twice", "blank lines"],
)
def test_files_as_people_save_them_give_the_same_unstripped_lines(content, tmp_path):
    assert read(saved(tmp_path, content)) == [" café ", "naïve\t"]


def test_only_line_endings_end_a_line(tmp_path):
    line = "a\x0bb\x0cc\x1cd\x85e\u2028f\rg\0"
    assert read(saved(tmp_path, f"{line}\nlast\n")) == [line, "last"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_another_encoding_is_named_by_the_error_and_then_read(encoding, tmp_path):
    path = saved(tmp_path, "plain\r\ncafé\r\n".encode(encoding))
    line = 2 if encoding == "cp1252" else 1
    with pytest.raises(ds.PipelineError, match=f"{path.name}.*line {line}.*encoding='{encoding}'"):
        read(path)
    assert read(path, encoding=encoding) == ["plain", "café"]


def test_a_byte_order_mark_contradicts_a_wrong_encoding(tmp_path):
    path = saved(tmp_path, "\ufeffcafé\n")
    with pytest.raises(ds.PipelineError, match="pass encoding='utf-8'"):
        read(path, encoding="cp1252")
    assert read(path, encoding="utf-8-sig") == ["café"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_bad_byte_fails_only_its_own_line(encoding, tmp_path):
    path = saved(tmp_path, b"a\n\nb\x81\nc\n")
    data = ds.TextFileDataset(path, shuffle=False, encoding=encoding)
    rows, error = rows_before_error(data)
    assert rows == [("a",)]
    assert (error.path, error.record, error.column) == (str(path), 1, "text")
    assert "line 3" in str(error)
    assert texts(data.skip_errors()) == ["a", "c"]


def test_a_schema_names_the_column_and_can_keep_bytes(tmp_path):
    schema = ds.Schema()
    schema.add_column("raw", "bytes")
    data = ds.TextFileDataset(saved(tmp_path, b"\xff\xfdb\0\nc\n"), shuffle=False, schema=schema)
    assert data.get_col_names() == ["raw"]
    assert texts(data) == [b"\xff\xfdb\0", b"c"]
    schema.add_column("other", "int32")
    with pytest.raises(ValueError, match="Argument schema"):
        ds.TextFileDataset(saved(tmp_path, "a"), schema=schema)


def test_skip_rows_counts_lines_in_each_file(tmp_path):
    paths = [saved(tmp_path, f"Title\n\n{name}\n", name) for name in "ab"]
    assert read(paths, skip_rows=2) == ["a", "b"]
    assert read(paths, skip_rows=9) == []


@pytest.mark.parametrize(
    ("head", "kind"), [(b"PK\x03\x04", "zip"), (b"\x28\xb5\x2f\xfd", "zstd"), (b"PAR1\x15", "Parq")]
)
def test_another_format_is_named(head, kind, tmp_path):
    with pytest.raises(ds.CorruptRecordError, match=kind):
        read(saved(tmp_path, head + b"abc\n"))


def test_a_cut_gzip_file_raises_after_its_whole_lines(tmp_path):
    expected = [f"line number {number}" for number in range(3000)]
    packed = gzip.compress("\n".join(expected).encode())
    path = saved(tmp_path, packed[: len(packed) // 2])
    rows, error = rows_before_error(ds.TextFileDataset(path, shuffle=False))
    assert 1000 < len(rows) < 3000 and [text for (text,) in rows] == expected[: len(rows)]
    assert isinstance(error, ds.CorruptRecordError) and "cut short" in str(error)
    assert (error.path, error.record) == (str(path), len(rows))


def test_a_gzip_file_with_a_wrong_checksum_raises(tmp_path):
    packed = bytearray(gzip.compress(b"a\nb\n"))
    packed[-6] ^= 1
    with pytest.raises(ds.CorruptRecordError, match="damaged"):
        read(saved(tmp_path, packed))


def test_plain_gzip_and_joined_gzip_files_can_be_mixed(tmp_path):
    contents = [b"a\n", gzip.compress(b"b\nc") + gzip.compress(b"c\n") + b"\0" * 9, b"d"]
    paths = [saved(tmp_path, content, str(number)) for number, content in enumerate(contents)]
    assert read(paths) == ["a", "b", "cc", "d"]


def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_RECORD_BYTES", 1 << 20)
    path = saved(tmp_path, gzip.compress(b"short\n" + b"x" * (5 << 20)))
    rows, error = rows_before_error(ds.TextFileDataset(path, shuffle=False))
    assert rows == [("short",)] and "line 2: the record is longer than the limit" in str(error)


def test_plain_files_are_indexed_across_reads(tmp_path):
    expected = [f"{number:é>{number % 90}}" for number in range(30_000)]
    data = ds.TextFileDataset(saved(tmp_path, "\r\n".join(expected)), shuffle=False)
    assert len(data) == 30_000 and data[-1][0].item() == expected[-1]
    assert np.concatenate([batch for (batch,) in data.batch(4096)]).tolist() == expected


@pytest.mark.parametrize("encode", [bytes, gzip.compress])
def test_blank_lines_can_be_kept(encode, tmp_path):
    path = saved(tmp_path, encode(b"\r\none\n\n\nfour\n\n"))
    data = ds.TextFileDataset(path, shuffle=False, keep_blank_lines=True)
    assert file_checks.values(data) == [("",), ("one",), ("",), ("",), ("four",), ("",)]
    assert (
        len(file_checks.values(ds.TextFileDataset(path, keep_blank_lines=True))) == len(data) == 6
    )


@pytest.mark.filterwarnings("error")
def test_blank_lines_that_mispair_zipped_files_are_pointed_out(tmp_path):
    def pairs(english, swedish, **options):
        (tmp_path / "en").write_text(english)
        (tmp_path / "sv").write_text(swedish)
        left, right = (
            ds.TextFileDataset(tmp_path / n, shuffle=False, **options) for n in ("en", "sv")
        )
        return file_checks.values(left.rename("text", "source").zip(right))

    texts = "one\n\nthree\n", "ett\ntvå\n\n"
    with pytest.warns(match="en has blank lines.*keep_blank_lines=True"):
        pairs(*texts)
    assert pairs(*texts, keep_blank_lines=True) == [("one", "ett"), ("", "två"), ("three", "")]
    assert pairs(*texts, keep_blank_lines=False) == [("one", "ett"), ("three", "två")]
    assert pairs("title\none\n\n", "titel\nett", skip_rows=1) == [("one", "ett")]


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r\n\0\ufeff"))),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-16"]),
    st.integers(1, 9),
)
def test_where_reads_end_changes_no_line(tmp_path_factory, written, ending, encoding, step):
    path = saved(tmp_path_factory.mktemp("lines"), ending.join(written).encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "_FIRST_READ_BYTES", 4)
        patch.setattr(lines, "_MOST_READ_BYTES", step)
        assert read(path, encoding=encoding) == [line for line in written if line]


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("encoding", "klingon", ValueError),
        ("encoding", "hex", ValueError),
        ("encoding", None, TypeError),
        ("skip_rows", -1, ValueError),
        ("skip_rows", "1", TypeError),
    ],
)
def test_bad_arguments_are_named_at_the_call(name, value, error, tmp_path):
    with pytest.raises(error, match=name):
        ds.TextFileDataset(saved(tmp_path, "a"), **{name: value})
