"""Writes Parquet files of numbers, and damages their pages. Our kernel must agree with pyarrow.

run_parquet.sh runs it under the sanitizers. Usage: parquet.py KERNEL_FOLDER SECONDS SEED
"""

import random
import sys
import tempfile
import time
from collections import Counter
from itertools import count, takewhile
from pathlib import Path

if __name__ == "__main__":
    import tests.fuzz.sanitized  # noqa: F401

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import feedline.dataset as ds
from feedline.engine.formats.parquet.footer import Footer
from feedline.engine.formats.parquet.numbers import NumberReader, chunk_of
from feedline.engine.formats.parquet.row_groups import RowGroup
from feedline.engine.storage.local import LocalFile
from tests.fuzz.damage import edited

TYPES = ["int32", "uint32", "int64", "uint64", "float32", "float64"]


def fuzz(folder, seed, rounds):
    chance, outcomes, path = random.Random(seed), Counter(), folder / "fuzzed"
    for _ in rounds:
        table = _write(path, chance)
        size = chance.choice([chance.randint(1, len(table)), len(table)])
        found = by_the_kernel(path, size, chance.choice([1, 100, 1 << 20]))
        assert found.to_pydict() == table.to_pydict()
        sound = _outcome(path, size, plain=True)
        content = path.read_bytes()
        pages_end = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
        for _ in range(20):
            at = chance.randrange(4, min(chance.choice([60, pages_end]), pages_end - 8))
            piece = edited(content[at : at + 8], chance)[:8].ljust(8, b"\xff")
            path.write_bytes(content[:at] + piece + content[at + 8 :])
            ours, theirs = _outcome(path, size, plain=False), _outcome(path, size, plain=True)
            # The kernel may miss damage to what it never uses, such as a page's statistics.
            assert ours == theirs or (theirs is None and ours == sound), (ours, theirs)
            outcomes["refused" if ours is None else "read"] += 1
    return outcomes


def by_the_kernel(path, size, buffer):
    """The first row group, with no help from pyarrow."""
    file = LocalFile.at(str(path))
    footer = Footer(file, True)
    group = footer.metadata.row_group(0)
    columns = {footer.numbers[n]: chunk_of(group.column(n), file) for n in range(group.num_columns)}
    reader = NumberReader(file, columns, group.num_rows, buffer)
    starts = range(0, group.num_rows, size)
    return pa.concat_tables(pa.table(reader.read(min(size, group.num_rows - at))) for at in starts)


def _outcome(path, size, plain):
    file = LocalFile.at(str(path))
    footer = Footer(file, True)
    try:
        group = RowGroup(file, footer, 0, list(range(len(footer.leaves))), plain)
        batches = [sorted(columns.items()) for _, columns in group.batches(size)]
    except (ds.CorruptRecordError, NotImplementedError):
        return None
    # A damaged float may be NaN, which equals nothing but prints alike.
    return str([[array.to_pylist() for _, array in batch] for batch in batches])


def _write(path, chance):
    rows = chance.choice([9, 70, chance.randint(10, 1500)])
    fields, arrays = zip(*(_column(name, rows, chance) for name in "ab"), strict=True)
    table = pa.table(list(arrays), pa.schema(fields))
    pq.write_table(
        table,
        path,
        compression=chance.choice(["none", "snappy", "zstd"]),
        data_page_version=chance.choice(["1.0", "2.0"]),
        use_dictionary=chance.random() < 0.7,
        dictionary_pagesize_limit=chance.choice([200, 1 << 20]),
        data_page_size=chance.choice([1, 300, 1 << 20]),
        write_batch_size=chance.choice([7, 1024]),
        write_page_checksum=chance.random() < 0.2,
        write_statistics=chance.random() < 0.5,
    )
    return table


def _column(name, rows, chance):
    rng = np.random.default_rng(chance.getrandbits(32))
    is_list = chance.random() < 0.5
    null_lists, null_items = (chance.choice([None, 0, 0.01, 0.5, 1]) for _ in range(2))
    is_null = rng.random(rows) < (null_lists or 0)
    lengths = rng.integers(0, chance.choice([1, 2, 5, 30]), rows) * ~is_null
    size = lengths.sum() if is_list else rows
    numbers = rng.integers(0, 2 ** chance.choice([0, 1, 3, 7, 12, 62]), size)
    numbers = numbers.repeat(chance.choice([1, 1, 20]))[:size].astype(chance.choice(TYPES))
    items = pa.array(numbers, mask=rng.random(size) < (null_items or 0))
    item = pa.field(name, items.type, null_items is not None)
    if not is_list:
        return item, items
    offsets, kind = np.append(0, lengths.cumsum()).astype(np.int32), pa.list_(item)
    lists = pa.ListArray.from_arrays(offsets, items, kind, mask=pa.array(is_null))
    return pa.field(name, kind, null_lists is not None), lists


def main(_kernels, seconds, seed):
    deadline = time.monotonic() + int(seconds)
    with tempfile.TemporaryDirectory() as folder:
        rounds = takewhile(lambda _: time.monotonic() < deadline, count())
        print(f"seed {seed}:", dict(fuzz(Path(folder), int(seed), rounds)))


if __name__ == "__main__":
    main(*sys.argv[1:])
