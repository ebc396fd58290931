"""Random nested data with nulls at every level comes out as `json` and pyarrow give it."""

import datetime
import decimal
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline.dataset as ds

ROWS = 12
JSON_LEAVES = {
    pa.bool_(): lambda chance: chance.random() < 0.5,
    pa.int64(): lambda chance: chance.choice([0, -1, 2**63 - 1, 2**53 + 1]),
    pa.float64(): lambda chance: chance.choice([0.1, -0.0, 1e300, 2.5]),
    pa.string(): lambda chance: chance.choice(["", "é\U0001f600", 'a"\n', "end\0"]),
}
ARROW_LEAVES = JSON_LEAVES | {
    pa.uint8(): lambda chance: chance.randrange(256),
    pa.float32(): lambda chance: chance.random(),
    pa.binary(): lambda chance: chance.randbytes(chance.randrange(3)),
    pa.date32(): lambda chance: datetime.date(chance.randrange(1, 9999), 2, 28),
    pa.timestamp("ms"): lambda chance: datetime.datetime(2024, 2, 29, chance.randrange(24)),
    pa.duration("us"): lambda chance: datetime.timedelta(microseconds=chance.randrange(-9, 9)),
}
# On their own these become NumPy types, which have no zone and no decimals.
INNER_LEAVES = ARROW_LEAVES | {
    pa.timestamp("us", "UTC"): lambda chance: datetime.datetime(1999, 1, 2, tzinfo=datetime.UTC),
    pa.decimal128(9, 2): lambda chance: decimal.Decimal(chance.randrange(-999, 999)) / 100,
}


def random_type(chance, leaves, inner_leaves, levels=3):
    kind = chance.choice(["leaf", "list", "struct", "map"][: 3 + (leaves is not JSON_LEAVES)])
    if kind == "leaf" or not levels:
        return chance.choice(list(leaves))
    if kind == "list":
        return pa.list_(random_type(chance, leaves, inner_leaves, levels - 1))
    fields = [random_type(chance, inner_leaves, inner_leaves, levels - 1) for _ in range(2)]
    if kind == "map":
        return pa.map_(pa.string(), fields[0])
    return pa.struct(zip(["a", "b.c"], fields, strict=True))


def random_value(chance, kind):
    if chance.random() < 0.2:
        return None
    count = chance.randrange(3)
    if pa.types.is_map(kind):
        return [(f"key {n}", random_value(chance, kind.item_type)) for n in range(count)]
    if pa.types.is_list(kind):
        return [random_value(chance, kind.value_type) for _ in range(count)]
    if pa.types.is_struct(kind):
        return {field.name: random_value(chance, field.type) for field in kind}
    return INNER_LEAVES[kind](chance)


def random_table(seed, leaves, inner_leaves):
    chance = random.Random(seed)
    kinds = {f"x{n}": random_type(chance, leaves, inner_leaves) for n in range(4)}
    rows = [{name: random_value(chance, kinds[name]) for name in kinds} for _ in range(ROWS)]
    return pa.Table.from_pylist(rows, pa.schema(kinds))


def json_lines(seed, path):
    lines = list(map(json.dumps, random_table(seed, JSON_LEAVES, JSON_LEAVES).to_pylist()))
    path.write_text("\n".join(lines))
    data = ds.JsonlDataset(path, shuffle=False, nulls="keep", flatten=False)
    return data, list(map(json.loads, lines))


def parquet(seed, path):
    pq.write_table(random_table(seed, ARROW_LEAVES, INNER_LEAVES), path, row_group_size=5)
    data = ds.ParquetDataset(path, shuffle=False, nulls="keep", flatten=False)
    return data, pq.read_table(path).to_pylist()


def arrow(seed, path):
    table = random_table(seed, ARROW_LEAVES, INNER_LEAVES)
    data = ds.from_arrow(table, nulls="keep", flatten=False)
    return data, table.to_pylist()


def plain(rows):
    return [
        {name: cell.tolist() if hasattr(cell, "shape") else cell for name, cell in row.items()}
        for row in rows
    ]


def same(row):
    return row


def rows_of(data):
    return data.create_dict_iterator(num_epochs=1, output_numpy=True)


@pytest.mark.parametrize("source", [json_lines, parquet, arrow])
@pytest.mark.parametrize("seed", range(8))
def test_nested_data_with_nulls_is_unchanged(source, seed, tmp_path):
    data, expected = source(seed, tmp_path / "source")
    assert plain(rows_of(data)) == expected

    workers = {"num_parallel_workers": 2, "python_multiprocessing": seed == 0 and source is parquet}
    mapped = data.map(same, as_dict=True, batched=seed % 2 == 1, **workers)
    mapped.save(tmp_path / "record")
    for variant in (mapped, ds.RecordDataset(tmp_path / "record", shuffle=False)):
        with rows_of(variant) as first, rows_of(variant) as resumed:
            start = [next(first) for _ in range(seed % ROWS)]
            resumed.load_state_dict(json.loads(json.dumps(first.state_dict())))
            assert plain([*start, *resumed]) == expected
