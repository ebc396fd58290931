"""Polars, with two windows of row groups or two files under way at a time."""

import functions as f
import polars as pl
import workloads as w

from . import by_hand


def apart(frame, list_column):
    scalars = {column.name: column.to_numpy() for column in frame.drop(list_column)}
    return scalars, frame[list_column].to_arrow()


def parquet():
    def batches(window):
        frame = pl.concat(window).collect().rechunk()
        return by_hand.sliced(*apart(frame.sample(fraction=1, shuffle=True), "history"))

    paths = w.files("parquet", "*.parquet")
    firsts = range(0, w.WORKLOADS["parquet"].rows // len(paths), f.GROUP_ROWS)
    groups = [scan.slice(at, f.GROUP_ROWS) for scan in map(pl.scan_parquet, paths) for at in firsts]
    return by_hand.table_epochs(batches, groups, by_hand.GROUPS_IN_WINDOW)


def jsonl():
    types = {name: getattr(pl, kind.title()) for name, kind in f.JSONL_TYPES.items()}
    types["input_ids"] = pl.List(pl.Int32)

    def batches(window):
        return by_hand.shuffled_and_padded(
            *apart(pl.read_ndjson(*window, schema=types), "input_ids")
        )

    return by_hand.table_epochs(batches, w.files("jsonl", "*.jsonl"), 1)
