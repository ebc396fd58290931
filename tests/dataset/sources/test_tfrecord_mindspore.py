"""MindSpore's own iterator test and data sets, where a copy lies beside the checkout.

`test_tfrecord_iterators.py` and `test_tfrecord.py` cover the same ground on our own data.
"""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import feedline.dataset as ds
from tests.engine.formats.tfrecord.messages import Example, unframe, values_of
from tests.tables import rows_of, rows_until_error

SHARED = Path(__file__).parents[4] / "shared"
DATA = SHARED / "data/mindspore-r1.0"
ALL_TYPES = DATA / "testTFTestAllTypes"
FILES = [
    "testTFTestAllTypes/test.data",
    "testTFTestAllTypes/test2.data",
    "testTFBert5Rows/5TFDatas.data",
    "testTextTFRecord/text.tfrecord",
    "test_tf_file_3_images/train-0000-of-0001.data",
]

pytestmark = [
    pytest.mark.skipif(not DATA.is_dir(), reason="MindSpore's test data is not here"),
    pytest.mark.filterwarnings("ignore:.*numRows"),
]


def test_the_iterator_test_passes_with_other_imports_and_paths(tmp_path):
    text = (SHARED / "reference/mindspore_iterator.py").read_text()
    for theirs, ours in {
        "import mindspore.common.dtype as": "import feedline.schema.dtype as",
        "from mindspore.common.tensor import": "from feedline.schema import",
        "import mindspore.dataset as": "import feedline.dataset as",
        "from mindspore.dataset.engine.iterators": "from feedline.engine.iterators",
        "../data/dataset": str(DATA),
    }.items():
        text = text.replace(theirs, ours)
    (tmp_path / "test_iterator.py").write_text(text)
    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "6 passed" in done.stdout


@pytest.mark.parametrize("name", FILES)
def test_a_data_set_equals_what_protobuf_reads(name):
    path = DATA / name
    schema = path.parent / "datasetSchema.json"
    declared = json.loads(schema.read_text())["columns"]
    records = [Example.FromString(r).features.feature for r in unframe(path.read_bytes())]
    data = ds.TFRecordDataset(path, schema, num_samples=len(records), shuffle=False)
    assert data.get_col_names() == sorted(declared)
    for row, record in zip(data.create_dict_iterator(1, True), records, strict=True):
        for column, cell in row.items():
            expected, kind = values_of(record[column]), declared[column]["type"]
            if kind == "string":
                expected = [value.decode() for value in expected]
            else:
                assert cell.dtype == np.dtype(kind.replace("float", "float32", kind == "float"))
                expected = list(expected[0]) if isinstance(expected[0], bytes) else expected
            assert cell.ravel().tolist() == expected
            assert list(cell.shape) == declared[column].get("shape", list(cell.shape))


def test_the_images_decode():
    folder = DATA / "test_tf_file_3_images"
    rows = rows_of(ds.TFRecordDataset(str(folder / "*.data"), folder / "datasetSchema.json"))
    assert [Image.open(io.BytesIO(bytes(row["image"]))).format for row in rows] == ["JPEG"] * 3


@pytest.mark.parametrize(("suffix", "rows"), [("1Row", 1), ("5Rows", 5), ("NoRow", 12)])
def test_num_rows_is_the_default_num_samples(suffix, rows):
    data = ds.TFRecordDataset(ALL_TYPES / "test.data", ALL_TYPES / f"datasetSchema{suffix}.json")
    assert data.get_dataset_size() == len(rows_of(data)) == rows


def test_rank_0_gives_scalars():
    data = ds.TFRecordDataset(ALL_TYPES / "test.data", ALL_TYPES / "datasetSchemaRank0.json")
    assert dict(zip(data.get_col_names(), data.output_shapes(), strict=True))["col_sint16"] == []


def test_the_invalid_file_is_refused():
    data = ds.TFRecordDataset(ALL_TYPES / "invalidFile.txt", ALL_TYPES / "datasetSchema.json")
    assert "not a TFRecord file" in str(rows_until_error(data, ds.CorruptRecordError)[1])
