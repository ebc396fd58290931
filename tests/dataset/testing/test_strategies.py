import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import feedline.dataset as ds
from feedline.dataset import testing
from feedline.dataset.testing.differences import identity
from feedline.schema.column import mismatch


def rows_of(data):
    return list(data.create_dict_iterator(num_epochs=1, output_numpy=True))


def schema_of(kind, shape):
    schema = ds.Schema()
    schema.add_column("x", kind, shape)
    return schema


@given(testing.schemas(), st.data())
def test_rows_fit_their_schema(schema, data):
    row = data.draw(testing.rows(schema))
    assert list(row) == schema.names
    assert [mismatch(row[spec.name], spec) for spec in schema] == [None] * len(schema)


@given(testing.schemas())
def test_schemas_survive_json(schema):
    restored = ds.Schema()
    restored.from_json(schema.to_json())
    assert restored == schema


@pytest.mark.parametrize(
    "wanted",
    [
        lambda spec: spec.sparse and spec.ragged_rank,
        lambda spec: spec.ragged_rank == 2 and spec.dtype.kind == "U",
        lambda spec: -1 in spec.shape,
    ],
)
def test_schemas_reach_the_odd_columns(wanted):
    search = settings(max_examples=500, phases=[Phase.generate])
    assert find(testing.schemas(), lambda schema: any(map(wanted, schema)), settings=search)


@settings(max_examples=10)
@given(st.booleans(), st.data())
def test_datasets_are_of_the_kind_asked_for(indexed, data):
    schema = schema_of("uint8", [32, 32, 3])
    dataset = data.draw(testing.datasets(schema, min_rows=2, max_rows=3, indexed=indexed))
    assert dataset.schema == schema
    assert len(rows_of(dataset)) in (2, 3)
    if indexed:
        assert dataset[1][0].shape == (32, 32, 3)
    else:
        with pytest.raises(TypeError, match="stream"):
            dataset[1]


@given(testing.datasets(max_rows=6), st.data())
def test_pipelines_keep_the_sources_cells(source, data):
    pipeline = data.draw(testing.pipelines(source))
    assert set(map(identity, rows_of(pipeline))) <= set(map(identity, rows_of(source)))
    testing.check_schema(pipeline, source.schema)


@settings(max_examples=25)
@given(testing.pipelines(testing.datasets(min_rows=2, max_rows=6)))
def test_the_engine_passes_its_own_checks(pipeline):
    testing.check_same_output(pipeline, workers=[2], max_steps=30)
    testing.check_resume(pipeline, max_steps=8)


def test_a_failure_shrinks_and_is_printed():
    ds.config.set_seed(0)

    @given(testing.pipelines(testing.datasets(schema_of("int8", []), min_rows=1, max_rows=1)))
    def has_one_row(data):
        assert len(rows_of(data)) < 2

    with pytest.raises(AssertionError) as caught:
        has_one_row()
    notes = "\n".join(caught.value.__notes__)
    assert "and 1 row\n  {'x': 0}\ndata = data" in notes
    assert notes.count("data = ") == 1


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: testing.schemas(max_columns=0), "max_columns"),
        (lambda: testing.rows({}), "schema"),
        (lambda: testing.datasets(min_rows=3, max_rows=2), "max_rows"),
        (lambda: testing.pipelines([1]), "source"),
    ],
)
def test_a_bad_argument_is_named(call, name):
    with pytest.raises((TypeError, ValueError), match=f"Argument {name}"):
        call()
