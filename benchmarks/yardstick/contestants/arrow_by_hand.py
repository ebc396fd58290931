"""pyarrow on two threads, each with a window of row groups or a file of its own."""

import functions as f
import pyarrow as pa
import workloads as w
from pyarrow import json
from pyarrow.parquet import ParquetFile, read_metadata

from . import by_hand


def parquet():
    def read(path, footer, number):
        file = ParquetFile(path, metadata=footer, pre_buffer=False, memory_map=True)
        return file.read_row_group(number, use_threads=False)

    def batches(window):
        table = pa.concat_tables([read(*group) for group in window])
        order, lists = by_hand.permutation(len(table)), table["history"].combine_chunks()
        names = table.drop_columns("history").column_names
        # "wrap" spares NumPy its check of the bounds.
        scalars = {name: table[name].to_numpy().take(order, mode="wrap") for name in names}
        return by_hand.sliced(scalars, lists.take(order))

    files = [(path, read_metadata(path)) for path in w.files("parquet", "*.parquet")]
    groups = [(*file, number) for file in files for number in range(file[1].num_row_groups)]
    return by_hand.table_epochs(batches, groups, by_hand.GROUPS_IN_WINDOW)


def jsonl():
    types = pa.schema({**f.JSONL_TYPES, "input_ids": pa.list_(pa.int32())})

    def batches(window):
        table = json.read_json(*window, json.ReadOptions(False), json.ParseOptions(types))
        scalars = {name: table[name].to_numpy() for name in f.JSONL_TYPES}
        return by_hand.shuffled_and_padded(scalars, table["input_ids"].combine_chunks())

    return by_hand.table_epochs(batches, w.files("jsonl", "*.jsonl"), 1)
