import gzip
import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.engine.kernels.framing import LARGEST_RECORD
from tests import file_checks
from tests.engine.formats.tfrecord.messages import checked, example, frame
from tests.tables import rows_of, rows_until_error, schema_of

TESTDATA = Path(__file__).parents[3] / "testdata"
KINDS = TESTDATA / "tfrecord/kinds.tfrecord"
SEQUENCES = TESTDATA / "tfrecord/sequences.tfrecord"
PACKERS = {"plain": bytes, "gzip": gzip.compress, "zlib": zlib.compress}

pytestmark = pytest.mark.filterwarnings("ignore:skip_errors dropped")


def numbered(ids):
    return b"".join(frame(example(id=[i], other=[0.5])) for i in ids)


@pytest.fixture
def read(tmp_path):
    """The unshuffled dataset of a file that holds these bytes."""

    def dataset(content, *arguments):
        (tmp_path / "data").write_bytes(content)
        return ds.TFRecordDataset(tmp_path / "data", *arguments, shuffle=False)

    return dataset


@pytest.mark.parametrize("check", file_checks.ALL)
@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["indexed", "streamed"])
def test_shared_file_checks(check, pack, tmp_path):
    def write(path, ids):
        path.write_bytes(pack(numbered(ids)))

    check(file_checks.Subject(tmp_path, write, ds.TFRecordDataset, lambda row: row["id"].item()))


@pytest.mark.parametrize("suffix", ["", ".gz", ".zlib"])
def test_a_schema_gives_what_tensorflow_wrote(suffix):
    schema = schema_of(
        title=("string", []),
        id=("int8", []),
        extremes=("int64", [2]),
        grid=("int32", [-1, 3]),
        score=("float64", [1]),
        tokens=("int16", [-1]),
        blob=("bytes", []),
        words=("string", [-1]),
        bonus=("float32", [], {"default": -1}),
    )
    data = ds.TFRecordDataset(f"{KINDS}{suffix}", schema, shuffle=False)
    assert data.get_col_names() == schema.names
    assert data.output_types()[1:6] == [np.int8, np.int64, np.int32, np.float64, np.int16]
    assert rows_of(data) == [
        {
            "title": f"café 第{i}",
            "id": i,
            "extremes": [-(2**63) + i, 2**63 - 1 - i],
            "grid": [[i, i + 1, i + 2], [i + 3, i + 4, i + 5]],
            "score": [i / 4],
            "tokens": [1000 * i + k for k in range(i % 4)],
            "blob": bytes([255, i]) + bytes(i % 3),
            "words": ["w" * k for k in range(i % 3 + 1)],
            "bonus": -1 if i % 2 else 10 * i,
        }
        for i in range(12)
    ]


def test_without_a_schema_the_first_record_gives_flat_columns_in_order_of_name():
    data = ds.TFRecordDataset(KINDS, shuffle=False)
    assert " ".join(data.get_col_names()) == "blob bonus extremes grid id score title tokens words"
    chosen = ds.TFRecordDataset(KINDS, columns_list=["score", "blob", "id"], shuffle=False)
    assert chosen.output_types() == [np.float32, np.uint8, np.int64]
    assert rows_of(chosen)[2] == {"score": [0.5], "blob": [255, 2, 0, 0], "id": [2]}


def test_a_bad_cell_matters_only_if_its_column_is_used():
    data = ds.TFRecordDataset(KINDS, shuffle=False)
    rows, error = rows_until_error(data, ds.SchemaError)
    assert (len(rows), error.record, error.column) == (1, 1, "bonus")
    assert len(rows_of(data.project(["id", "grid"]))) == 12


def test_sequence_examples_without_a_schema():
    assert rows_of(ds.TFRecordDataset(SEQUENCES, columns_list=["id", "frames"], shuffle=False)) == [
        {"id": [i], "frames": [[i, step] for step in range(i)]} for i in range(5)
    ]


def test_feature_lists_are_batched_as_ragged():
    schema = schema_of(
        frames=("float32", [2], {"ragged_rank": 1}),
        phrases=("int64", [], {"ragged_rank": 2}),
        speakers=("string", [], {"ragged_rank": 1}),
    )
    ((frames, phrases, speakers),) = ds.TFRecordDataset(SEQUENCES, schema, shuffle=False).batch(5)
    assert frames.values.shape == (10, 2)
    assert frames.offsets.tolist() == [0, 0, 1, 3, 6, 10]
    assert phrases.tolist() == [[list(range(step)) for step in range(i)] for i in range(5)]
    assert speakers.tolist()[2] == ["s0", "s1"]


def test_a_json_object_is_sorted_and_its_num_rows_cuts_with_a_warning(tmp_path):
    columns = {"score": {"type": "float32", "rank": 1}, "id": {"type": "int32", "rank": 0}}
    path = tmp_path / "schema.json"
    path.write_text(json.dumps({"datasetType": "TF", "numRows": 2, "columns": columns}))
    for schema in (path, str(path), ds.Schema(path)):
        with pytest.warns(UserWarning, match="numRows"):
            rows = rows_of(ds.TFRecordDataset(KINDS, schema, shuffle=False))
        assert rows == [{"id": 0, "score": [0]}, {"id": 1, "score": [0.25]}]
        assert list(rows[0]) == ["id", "score"]
    assert len(rows_of(ds.TFRecordDataset(KINDS, path, num_samples=5))) == 5


def test_files_sorted_by_label_give_mixed_batches(tmp_path):
    for label in range(4):
        (tmp_path / str(label)).write_bytes(frame(example(label=[label])) * 20_000)
    ds.config.set_seed(0)
    batches = rows_of(ds.TFRecordDataset(str(tmp_path / "*")).batch(128).take(50))
    assert all(np.unique(batch["label"]).size == 4 for batch in batches)


def test_plain_and_compressed_files_can_be_mixed(tmp_path):
    for number, pack in enumerate(PACKERS.values()):
        (tmp_path / f"{number}.tfrecord").write_bytes(pack(numbered([2 * number, 2 * number + 1])))
    data = ds.TFRecordDataset(str(tmp_path / "*"), columns_list="id", shuffle=False)
    assert rows_of(data) == [{"id": [i]} for i in range(6)]


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
class TestDamage:
    SIZE = len(numbered([0]))

    def test_a_flipped_byte_is_named_after_the_good_rows(self, read, pack, tmp_path):
        content = bytearray(numbered(range(100)))
        content[37 * self.SIZE + 25] ^= 1
        data = read(pack(content))
        rows, error = rows_until_error(data, ds.CorruptRecordError)
        assert len(rows) == 37
        assert (error.record, error.offset) == (37, 37 * self.SIZE)
        assert error.path == str(tmp_path / "data")
        assert len(rows_until_error(data.batch(8), ds.CorruptRecordError)[0]) == 4
        assert len(rows_of(data.skip_errors())) == 99

    @pytest.mark.parametrize(
        ("tail", "message"),
        [
            (numbered([9])[:-6], "cut short"),
            (checked(struct.pack("<Q", 2**40)), f"the limit is {LARGEST_RECORD}"),
            (struct.pack("<QI", 2**40, 0), "length is damaged"),
        ],
        ids=["cut", "too large", "bad length"],
    )
    def test_broken_framing_cannot_be_skipped(self, read, pack, tail, message):
        data = read(pack(numbered(range(9)) + tail)).skip_errors()
        rows, error = rows_until_error(data, ds.CorruptRecordError)
        assert (len(rows), error.record, error.offset) == (9, 9, 9 * self.SIZE)
        assert message in str(error)

    def test_a_file_that_lacks_its_last_byte_raises(self, read, pack):
        _, error = rows_until_error(read(pack(numbered(range(9)))[:-1]), ds.CorruptRecordError)
        assert "cut short" in str(error)

    def test_another_format_is_called_that(self, read, pack):
        _, error = rows_until_error(read(pack(b"id,name\n1,Ada\n")), ds.CorruptRecordError)
        assert "not a TFRecord file" in str(error)
        assert error.path.endswith("data")


def test_records_that_are_not_examples_are_called_that(read):
    _, error = rows_until_error(read(frame(b"just some text")), ds.CorruptRecordError)
    assert "not an Example" in str(error)


def test_a_number_that_does_not_fit_names_its_place(read):
    data = read(numbered([1, 2, 70000]), schema_of(id=("int16", [])))
    rows, error = rows_until_error(data, ds.SchemaError)
    assert (len(rows), error.record, error.column) == (2, 2, "id")
    assert error.path.endswith("data")
    assert "expected int16, found 70000" in str(error)


def test_an_unknown_column_is_named(read):
    _, error = rows_until_error(read(numbered([1]), None, ["di"]), ds.SchemaError)
    assert error.column == "di"
    assert "['id', 'other']" in str(error)


@pytest.mark.parametrize(
    "column",
    [
        ("int64", [-1, -1]),
        ("int64", [9], {"sparse": True}),
        ("int64", [], {"ragged_rank": 3}),
        ("int64", [2**40, 2**40]),
    ],
)
def test_a_schema_that_features_cannot_hold_is_refused_at_the_call(column):
    with pytest.raises(ValueError, match=r"Argument schema .* column 'x'"):
        ds.TFRecordDataset(KINDS, schema_of(x=column))


def test_a_feature_with_several_strings_in_an_early_record_is_a_list(tmp_path):
    rows = [([b"owl"], b"ab"), ([], b"c"), ([b"cat", b"dog"], b"d")]
    schema = ds.Schema()
    schema.add_column("names", "bytes", [-1])
    schema.add_column("one", "bytes", [])
    with ds.TFRecordWriter(tmp_path / "a", schema) as writer:
        for row in rows:
            writer.write(row)
    found = ds.TFRecordDataset(tmp_path / "a", shuffle=False)
    assert [(names.tolist(), bytes(one.tolist())) for names, one in found] == rows


def test_an_absent_feature_can_be_filled_in_or_kept_as_none(tmp_path):
    for name, row in {"a": {"x": [1], "y": [2]}, "b": {"x": [3]}}.items():
        schema = ds.Schema()
        for column in row:
            schema.add_column(column, "int64", [-1])
        with ds.TFRecordWriter(tmp_path / name, schema) as writer:
            writer.write(row)
    filled = ds.TFRecordDataset(tmp_path / "*", shuffle=False, defaults={"y": [-1]})
    assert [y.tolist() for _, y in filled] == [[2], [-1]]
    kept = ds.TFRecordDataset(tmp_path / "*", shuffle=False, nulls="keep")
    assert [y is None for _, y in kept] == [False, True]


def test_large_batches_are_decoded_into_arrays_of_their_own(tmp_path):
    schema = ds.Schema()
    schema.add_column("x", "float32", [2048])
    with ds.TFRecordWriter(tmp_path / "a", schema) as writer:
        for number in range(70):
            writer.write((np.full(2048, number, np.float32),))
    data = ds.TFRecordDataset(tmp_path / "a", schema).batch(8).with_output("numpy")
    with ds.config._changed(block_rows=4):
        batches = [batch for (batch,) in data]
    # A copy would own its memory, and a view of a longer block would keep all of that alive.
    assert all(batch.base.nbytes == batch.nbytes and batch.flags.writeable for batch in batches)
    assert sorted(np.concatenate(batches)[:, -1]) == list(range(70))
    ds.testing.check_same_output(data.shuffle(4))
