import pytest

import feedline.dataset as ds
from tests.file_checks import MODES
from tests.tables import rows_of, schema_of


@pytest.fixture(params=[None, "gzip"])
def files(request, tmp_path):
    for name in "ab":
        schema = schema_of(id=("string", []))
        with ds.TFRecordWriter(tmp_path / name, schema, compression=request.param) as writer:
            for number in range(5):
                writer.write((f"{tmp_path / name}:{number}",))
    return {"dataset_files": tmp_path / "*", "schema": schema}


@pytest.mark.parametrize("shuffle", MODES)
def test_origin_names_the_file_and_the_record(files, shuffle):
    data = ds.TFRecordDataset(**files, shuffle=shuffle, origin="from")
    rows = rows_of(data)
    assert len(rows) == 10 and all(row == {"id": row["id"], "from": row["id"]} for row in rows)
    assert sorted(row["from"] for row in rows_of(data.project("from"))) == sorted(
        row["id"] for row in rows
    )


def test_origin_resumes_and_may_not_take_the_name_of_a_column(files):
    ds.testing.check_resume(ds.TFRecordDataset(**files, origin="from"))
    with pytest.raises(ds.SchemaError, match="two columns would have this name"):
        rows_of(ds.TFRecordDataset(**files, origin="id"))
