"""The kernel that reads Parquet's numbers gives what pyarrow gives, or leaves the rows to it."""

import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline.dataset as ds
from feedline.engine.kernels.parquet import Declined
from tests.fuzz.parquet import by_the_kernel, fuzz

ROWS = 300_000


def columns_of(data):
    batches = list(data.batch(50_000).create_dict_iterator(num_epochs=1, output_numpy=True))
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def test_random_files_and_damaged_pages(tmp_path):
    outcomes = fuzz(tmp_path, 0, range(60))
    assert min(outcomes["read"], outcomes["refused"]) > 100


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
def test_indices_of_every_width(tmp_path, compression):
    rng = np.random.default_rng(0)
    table = pa.table({str(bits): rng.permutation(ROWS) % 2**bits for bits in range(20)})
    options = {"dictionary_pagesize_limit": 1 << 23, "write_page_checksum": True}
    pq.write_table(table, tmp_path / "data", compression=compression, **options)
    assert by_the_kernel(tmp_path / "data", 70_001, 1 << 16).equals(table)


def test_numbers_stay_in_step_with_the_columns_that_pyarrow_reads(tmp_path):
    numbers = np.arange(ROWS)
    table = pa.table({"n": numbers, "text": numbers.astype(str), "short": numbers.astype("i2")})
    pq.write_table(table, tmp_path / "data")
    with ds.config._changed(memory_budget=1 << 22):
        found = columns_of(ds.ParquetDataset(tmp_path / "data", shuffle=False))
    assert pa.table(found).equals(table)


def test_pyarrow_takes_over_in_the_middle_of_a_row_group(tmp_path):
    # Once the dictionary is full, the rest makes one page, which is too large for the kernel.
    table, path = pa.table({"n": np.arange(8 * ROWS)}), tmp_path / "data"
    pq.write_table(table, path, len(table), data_page_size=1 << 30, max_rows_per_page=len(table))
    with pytest.raises(Declined):
        by_the_kernel(path, 1 << 16, 1 << 16)
    assert pa.table(columns_of(ds.ParquetDataset(path, shuffle=False))).equals(table)


def test_a_header_that_claims_to_be_long_is_not_read_to_its_end(tmp_path):
    path = tmp_path / "data"
    pq.write_table(
        pa.table({"n": np.full(ROWS, -1)}), path, compression="none", use_dictionary=False
    )
    # The length of the first page's largest value now takes in that value's bytes.
    path.write_bytes(path.read_bytes().replace(b"\x08" + b"\xff" * 8, b"\x88" + b"\xff" * 8, 1))
    tracemalloc.start()
    with pytest.raises(Declined):
        by_the_kernel(path, 1000, 1 << 16)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 4
