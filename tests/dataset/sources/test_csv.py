import csv
import gzip
import io

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline.dataset as ds
from feedline.engine.formats.text import lines
from tests import file_checks
from tests.file_checks import rows_before_error, saved, values
from tests.tables import rows_of

pytestmark = pytest.mark.filterwarnings("ignore:skip_errors")

CLEAN = 'id,name,score\n1,"Zoë, jr",0.5\n2,Åsa,-1.25\n'
ROWS = [(1, "Zoë, jr", 0.5), (2, "Åsa", -1.25)]
SEMICOLONS = "id;name;score\n1;Zoë, jr;0.5\n2;Åsa;-1.25\n"
TYPES = [0, "", 0.0]


def dataset(folder, content, *positional, **arguments):
    return ds.CSVDataset(saved(folder, content), *positional, shuffle=False, **arguments)


def schema_of(**columns):
    """Each column is a type, or a type and a default."""
    schema = ds.Schema()
    for name, column in columns.items():
        kind, default = column if isinstance(column, tuple) else (column, None)
        schema.add_column(name, kind, default=default)
    return schema


@pytest.mark.parametrize("check", file_checks.ALL)
def test_shared_file_checks(check, tmp_path):
    def write(path, ids):
        path.write_text("id,note\n" + "".join(f'{id},"two\nlines"\n' for id in ids))

    check(file_checks.Subject(tmp_path, write, ds.CSVDataset, lambda row: int(row["id"])))


def test_defaults_pick_the_types_and_names_replace_the_header(tmp_path):
    data = dataset(tmp_path, "1|x|2.5\n", "|", TYPES, ["a", "b", "c"])
    (row,) = data.create_dict_iterator(output_numpy=True)
    assert {name: (cell.dtype, cell.shape, cell.item()) for name, cell in row.items()} == {
        "a": (np.int32, (), 1),
        "b": (np.dtype("U1"), (), "x"),
        "c": (np.float32, (), 2.5),
    }


def test_text_is_verbatim(tmp_path):
    content = '\ufeff"a,b","c""d"\r\n007,null\r\n"x\r\ny", z \r\n5" disk,""\r\n'
    data = dataset(tmp_path, content)
    assert data.get_col_names() == ["a,b", 'c"d']
    assert values(data) == [("007", "null"), ("x\r\ny", " z "), ('5" disk', "")]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\n" + CLEAN.replace("\n", "\n\n \t\n"),
        CLEAN.replace("1,", " 1 ,").replace("0.5", " +.5e0").replace("2,", "2.0,"),
        gzip.compress(CLEAN.encode()),
    ],
    ids=["bom", "crlf", "cr", "no final newline", "blank rows", "loose numbers", "gzip"],
)
def test_harmless_variants_give_the_clean_result(content, tmp_path):
    data = dataset(tmp_path, content, column_defaults=TYPES)
    assert (data.get_col_names(), values(data)) == (["id", "name", "score"], ROWS)


@pytest.mark.parametrize(
    ("content", "given", "line", "fix"),
    [
        (SEMICOLONS, {"field_delim": "|"}, 1, {"field_delim": ";"}),
        (CLEAN.replace("0.5", '"0,5"').replace("-1.25", '"-1,25"'), {}, 2, {"decimal_point": ","}),
        ("Scores\n\n" + CLEAN, {}, 1, {"skip_rows": 2}),
        ("Scores,,\n" + CLEAN, {}, 1, {"skip_rows": 1}),
        (CLEAN + ",,\n", {}, 4, {"skip_empty_rows": True}),
        (CLEAN + "Total,,-0.75\n", {}, 4, {"skip_footer": 1}),
        (CLEAN + "\nSource: ours\nIn points\n", {}, 5, {"skip_footer": 2}),
        (
            CLEAN.replace("\n1", "\nno,,points\n1"),
            {},
            2,
            {"skip_rows": 2, "column_names": list("abc")},
        ),
        (CLEAN.encode("cp1252"), {}, 2, {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {}, 1, {"encoding": "utf-16"}),
    ],
)
def test_other_variants_name_the_line_and_the_argument(content, given, line, fix, tmp_path):
    argument = next(iter(fix))
    with pytest.raises(ds.PipelineError, match=f"{tmp_path.name}.*line {line}.*{argument}"):
        values(dataset(tmp_path, content, column_defaults=TYPES, **given))
    assert values(dataset(tmp_path, content, column_defaults=TYPES, **given | fix)) == ROWS


@pytest.mark.parametrize("step", [1, 7, 1000])
def test_only_the_last_row_can_be_a_total(step, tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "_FIRST_READ_BYTES", step)
    monkeypatch.setattr(lines, "_MOST_READ_BYTES", step)
    content, rows = "name,n\nTotal,1\nb,2\nTOTAL,3\n", [("Total", "1"), ("b", "2"), ("TOTAL", "3")]
    found, error = rows_before_error(dataset(tmp_path, content))
    assert found == rows[:2] and "line 4: the last row looks like a total" in str(error)
    for count in range(5):
        assert values(dataset(tmp_path, content, skip_footer=count)) == rows[: max(3 - count, 0)]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_the_header_of_a_joined_file_is_no_row(mark, tmp_path):
    rows, error = rows_before_error(dataset(tmp_path, (mark + CLEAN) * 2))
    assert len(rows) == 2 and "line 4 repeats the header" in str(error)


def test_a_first_row_that_is_taken_for_the_header_warns(tmp_path):
    with pytest.warns(UserWarning, match="looks like a row.*column_names"):
        assert len(dataset(tmp_path, "5.1,setosa\n4.9,virginica\n")) == 1


def test_utf_16_without_its_mark_names_the_encoding(tmp_path):
    with pytest.raises(ds.CorruptRecordError, match="pass encoding='utf-16-le'"):
        values(dataset(tmp_path, CLEAN.encode("utf-16-le"), encoding="utf-16"))


def test_a_title_is_noticed_even_when_all_columns_are_text(tmp_path):
    with pytest.raises(ds.SchemaError, match=r"line 2: expected 1 fields, found 3.*skip_rows"):
        values(dataset(tmp_path, "Scores\n" + CLEAN))


def test_a_delimiter_at_the_end_of_each_line_adds_an_empty_column(tmp_path):
    data = dataset(tmp_path, "a,b,\n1,2,\n")
    assert (data.get_col_names(), values(data)) == (["a", "b", "Unnamed: 2"], [("1", "2", "")])


def test_a_header_under_column_names_warns(tmp_path):
    with pytest.warns(UserWarning, match="looks like a header.*skip_rows=1"):
        assert len(dataset(tmp_path, CLEAN, column_names=["id", "name", "score"])) == 3


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        ("int32", "12ab"),
        ("int32", "1.5"),
        ("int32", "0xFFFFFFFF"),
        ("int32", "1_000"),
        ("int32", "null"),
        ("int32", ""),
        ("int16", "70000"),
        ("uint8", "-1"),
        ("int64", "9" * 30),
        ("float32", "1e39"),
        ("float64", "1e999"),
        ("float32", "12ab"),
        ("bool", "2"),
    ],
)
def test_a_bad_number_is_named_and_fails_only_its_cell(kind, field, tmp_path):
    content = f'note,n\n"a\nb",1\n\nc,{field}\nd,0\n'
    data = dataset(tmp_path, content, schema=schema_of(note="string", n=kind))
    rows, error = rows_before_error(data)
    assert rows == [("a\nb", 1)]
    assert isinstance(error, ds.SchemaError) and (error.record, error.column) == (1, "n")
    assert tmp_path.name in error.path
    assert (f"line 5: expected {kind}, found '{field}'" if field else "line 5") in str(error)
    assert values(data.skip_errors()) == [("a\nb", 1), ("d", 0)]
    assert values(data.project("note")) == [("a\nb",), ("c",), ("d",)]
    assert data.get_dataset_size() == 3


@pytest.mark.parametrize("row", ["3,x", "3,x,1,extra"])
def test_a_wrong_field_count_fails_its_row(row, tmp_path):
    data = dataset(tmp_path, f"{CLEAN}{row}\n4,y,1\n", column_defaults=TYPES)
    rows, error = rows_before_error(data)
    assert rows == ROWS and "line 4: expected 3 fields" in str(error)
    assert values(data.skip_errors().project("id")) == [(1,), (2,), (4,)]


@pytest.mark.parametrize(("row", "cause"), [('"x,1', "never closed"), ('"x"y,1', "closing quote")])
def test_broken_quoting_raises_after_the_good_rows(row, cause, tmp_path):
    content = f"a,b\nw,0\n{row}\nz,2\n"
    rows, error = rows_before_error(dataset(tmp_path, content).skip_errors())
    assert rows == [("w", "0")] and isinstance(error, ds.CorruptRecordError)
    assert all(part in str(error) for part in ("line 3", cause, "quote_char=None"))
    assert values(dataset(tmp_path, content, quote_char=None))[1] == tuple(row.split(","))


def test_a_schema_picks_columns_by_name_and_fills_in_defaults(tmp_path):
    schema = schema_of(c=("string", "?"), a=("int64", -1), b=("float32", 0.5))
    content = "a,unused,b,c\n,x,NA,\nNA,y,2,NA\n7,z,,text\n"
    with pytest.raises(ds.SchemaError, match=r"line 2.*'NA'.*null_values"):
        values(dataset(tmp_path, content, schema=schema))
    data = dataset(tmp_path, content, schema=schema, null_values=["NA"])
    assert values(data) == [("?", -1, 0.5), ("?", -1, 2.0), ("text", 7, 0.5)]
    assert values(dataset(tmp_path, content, columns_list=["unused"])) == [("x",), ("y",), ("z",)]
    with pytest.raises(ds.SchemaError, match=r"'d'.*it is in the schema, but the header"):
        values(dataset(tmp_path, content, schema=schema_of(d="int32")))


@pytest.mark.parametrize(
    "content",
    [
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        SEMICOLONS.replace(".", ","),
        '"id"|"name"|"score"\n1|"Zoë, jr"|0.5\n2|"Åsa"|-1.25\n',
        CLEAN.replace("id,name,score", "ID, Name ,Score"),
    ],
)
def test_the_only_reading_that_fits_the_schema_is_taken(content, tmp_path):
    schema = schema_of(id="int32", name="string", score="float32")
    assert values(dataset(tmp_path, content, schema=schema)) == ROWS
    assert values(dataset(tmp_path, content, columns_list=["name"])) == [("Zoë, jr",), ("Åsa",)]
    assert values(dataset(tmp_path, content, ",", TYPES, list("abc"), skip_rows=1)) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("n,N \n1,2\n", None),
        ("N, n\n1,2\n", "but the header"),
        ("n;x\n1,234;a\n", "decimal_point"),
        ("n;x\n1,5;a\n2.5;b\n", "decimal_point"),
        ("n;x|n\n1;2|3\n", "field_delim"),
    ],
)
def test_no_reading_is_guessed_among_several(content, message, tmp_path):
    data = dataset(tmp_path, content, schema=schema_of(n="float32"))
    if message is None:
        assert values(data) == [(1,)]
    else:
        with pytest.raises(ds.SchemaError, match=message):
            values(data)


@pytest.mark.parametrize(
    "content",
    ["sep=;\n" + SEMICOLONS, "sep=,\n" + CLEAN, CLEAN.replace(",", ", ").replace("ë,  ", "ë, ")],
)
def test_excels_first_line_and_spaces_after_commas_are_no_data(content, tmp_path):
    schema = schema_of(id="int32", name="string", score="float32")
    assert values(dataset(tmp_path, content, schema=schema)) == ROWS


def test_stray_quotes_that_merge_rows_warn(tmp_path):
    content = 'n\tsaid\n1\t"Come in.\n2\tRain.\n3\tWe left."\n4\t"two\nlines"\n'
    with pytest.warns(UserWarning, match="line 2 .*quote_char=None"):
        assert len(dataset(tmp_path, content)) == 2
    stray = content.partition("4")[0]
    assert [n for n, _ in values(dataset(tmp_path, stray, quote_char=None))] == ["1", "2", "3"]
    assert len(dataset(tmp_path, 'n,said\n1,"Well\nyes, we did"\n')) == 1


@pytest.mark.parametrize("last", ["", "x,y\n"], ids=["sound", "with a bad row"])
def test_absent_values_are_kept_or_filled_without_a_schema(last, tmp_path):
    content = f"age,name\n,a\n3,NA\n{last}"

    def read(**options):
        data = dataset(tmp_path, content, null_values=["NA"], **options).take(2)
        return [tuple(row.values()) for row in rows_of(data)]

    with pytest.raises(ds.SchemaError, match=r"line 2.*defaults=.*nulls="):
        read(column_defaults=[0, ""])
    assert read(column_defaults=[0, ""], nulls="keep") == [(None, "a"), (3, None)]
    assert read(defaults={"age": -1}) == [(-1, "a"), (3, "NA")]
    assert read(defaults={"age": -1}, nulls="keep") == [(-1, "a"), (3, None)]


def test_times_are_read_in_utc(tmp_path):
    content = "t\n2024-03-01\n2024-03-01 10:30:00\n2024-03-01T10:30:00+02:00\n1.3.2024\n"
    rows, error = rows_before_error(dataset(tmp_path, content, schema=schema_of(t="datetime64[s]")))
    assert [f"{time:%d %H:%M}" for (time,) in rows] == ["01 00:00", "01 10:30", "01 08:30"]
    assert "line 5" in str(error)


def test_a_file_with_another_header_is_refused(tmp_path):
    paths = [saved(tmp_path, "a,b\n1,2\n", "first"), saved(tmp_path, "b,c\n3,4\n", "second")]
    rows, error = rows_before_error(ds.CSVDataset(paths, shuffle=False))
    assert rows == [("1", "2")] and error.path == str(paths[1]) and "with concat" in str(error)
    first, second = (ds.CSVDataset(path, columns_list="b") for path in paths)
    assert values(first.concat(second)) == [("2",), ("3",)]


def test_a_file_from_pyarrow_reads_as_pyarrow_reads_it(tmp_path):
    random = np.random.default_rng(0)
    columns = {
        "int64": random.integers(-(2**63), 2**63 - 1, 500),
        "uint64": random.integers(0, 2**64 - 1, 500, np.uint64),
        "float64": np.append(
            random.normal(size=498) * 10.0 ** random.integers(-300, 300, 498), [np.inf, -0.0]
        ),
        "bool": random.random(500) < 0.5,
        "string": ["".join(random.choice(list('aé ,"\n\r0x'), 5)) for _ in range(500)],
    }
    table, path = pa.table(columns), tmp_path / "table.csv"
    pyarrow.csv.write_csv(table, path)
    theirs = pyarrow.csv.read_csv(
        path,
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(column_types=table.schema),
    )
    ours = ds.CSVDataset(path, shuffle=False, schema=schema_of(**{kind: kind for kind in columns}))
    assert values(ours) == [tuple(row.values()) for row in theirs.to_pylist()]


@given(
    st.lists(st.tuples(*[st.text('aé ,;"\n\r', max_size=5)] * 2), max_size=8),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 9),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows, quoting, step):
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows([("a", "b"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "_FIRST_READ_BYTES", step)
        patch.setattr(lines, "_MOST_READ_BYTES", step)
        data = dataset(tmp_path_factory.mktemp("csv"), text.getvalue(), skip_empty_rows=False)
        assert values(data) == rows


@given(
    st.lists(st.sampled_from(["a", ",", ",", '"', '""', "\n", "\r", "\0", "\ufeff"])).map("".join)
)
def test_any_text_is_read_or_refused_as_the_csv_module_would(tmp_path_factory, text):
    content = f"a,b\n{text}"
    data = dataset(tmp_path_factory.mktemp("csv"), content, skip_empty_rows=False).skip_errors()
    try:
        _, *rows = csv.reader(io.StringIO(content, newline=""), strict=True)
    except csv.Error:
        assert isinstance(rows_before_error(data)[1], ds.CorruptRecordError)
    else:
        assert values(data) == [tuple(row) for row in rows if len(row) == 2]


PIECES = ["", " ", "0", "1", "7", "300", "-", "+", ".", ",", "e", "x", "inf", "nan", "true", "NA"]


@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=3).map("".join), min_size=1, max_size=8),
    st.sampled_from(["int8", "uint64", "float16", "float64", "bool"]),
    st.sampled_from(".,"),
    st.sampled_from([None, 1]),
)
def test_a_field_converts_alike_whatever_its_neighbours(
    tmp_path_factory, fields, kind, point, default
):
    content = "row;n\n" + "".join(f"{row};{field}\n" for row, field in enumerate(fields))
    schema = schema_of(row="int32", n=(kind, default))
    options = {"schema": schema, "decimal_point": point, "null_values": ["NA", "7"]}
    data = dataset(tmp_path_factory.mktemp("csv"), content + "bad;bad\n", ";", **options)
    outcomes = set()
    for block_rows in (1, 2, 100):
        with ds.config._changed(block_rows=block_rows, executor="inline"):
            outcomes.add(repr(values(data.skip_errors())))
    assert len(outcomes) == 1


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"field_delim": ",,"}, ValueError),
        ({"field_delim": "\n"}, ValueError),
        ({"field_delim": "§"}, ValueError),
        ({"field_delim": 1}, TypeError),
        ({"quote_char": ","}, ValueError),
        ({"decimal_point": ";"}, ValueError),
        ({"column_defaults": [None]}, TypeError),
        ({"column_defaults": 0}, TypeError),
        ({"column_defaults": [0], "schema": schema_of(a="int32")}, ValueError),
        ({"column_names": ["a", "a"]}, ValueError),
        ({"null_values": [0]}, TypeError),
        ({"skip_empty_rows": "yes"}, TypeError),
    ],
)
def test_bad_arguments_are_named_at_the_call(arguments, error, tmp_path):
    with pytest.raises(error, match=next(iter(arguments))):
        dataset(tmp_path, CLEAN, **arguments)


def test_a_schema_of_lists_is_refused(tmp_path):
    schema = ds.Schema()
    schema.add_column("id", "int32", [2])
    with pytest.raises(ValueError, match=r"Argument schema.*'id'"):
        dataset(tmp_path, CLEAN, schema=schema)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(
    "later",
    [
        'score,id,name\n,3,"a ""b"", c\nd"\n7.5,4,5" nail\n',
        '"Name","id","score"\r\n"a ""b"", c\nd",3,""\r\n5" nail,"4",7.5',
        '\ufeffid,score,name\n\n3,,"a ""b"", c\nd"\n4,7.5,5" nail\n',
    ],
)
def test_a_later_file_may_have_its_columns_in_another_order(tmp_path, later, shuffle):
    (tmp_path / "0.csv").write_text(CLEAN)
    (tmp_path / "1.csv").write_bytes(later.encode())
    schema = schema_of(id="int64", name="string", score=("float64", -1.0))
    data = ds.CSVDataset(tmp_path / "*.csv", schema=schema, shuffle=shuffle)
    expected = [*ROWS, (3, 'a "b", c\nd', -1.0), (4, '5" nail', 7.5)]
    assert len(data) == 4
    assert sorted(tuple(cell.item() for cell in row) for row in data) == expected


def test_a_short_row_of_a_reordered_file_fails_alone(tmp_path):
    (tmp_path / "0.csv").write_text("a,b\n1,2\n")
    (tmp_path / "1.csv").write_text("b,a\n9\n4,3\n")
    data = ds.CSVDataset(tmp_path / "*.csv", column_defaults=[0, 0], shuffle=False)
    with pytest.raises(ds.SchemaError, match=r"1\.csv.*line 2: expected 2 fields"):
        list(data)
    assert [(a.item(), b.item()) for a, b in data.skip_errors()] == [(1, 2), (3, 4)]
