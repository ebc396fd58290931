"""The Arrow arrays of a row group's columns, with Spark's INT96 times kept from wrapping."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from ....schema.column import ColumnSpec
from ....schema.errors import SchemaError
from ...blocks.block import Fault
from ...files import File
from ..arrow.nested import Lists, pa, raw
from .footer import Footer
from .row_groups import RowGroup

_TOO_FAR = "the time does not fit nanoseconds; declare the column as 'datetime64[us]' in a schema"


def arrays_of(
    file: File, footer: Footer, number: int, specs: Sequence[ColumnSpec]
) -> Iterator[tuple[int, list[Any], list[Fault]]]:
    """A row group in batches: their length, an array for each spec, and INT96 times that wrap.

    pyarrow wraps what nanoseconds cannot hold, so INT96 is read again in microseconds.
    """
    fields = [footer.fields[spec.name] for spec in specs]
    group = RowGroup(file, footer, number, footer.leaves_under(found.path for found in fields))
    size = group.batch_rows()
    times = {
        n: found
        for n, found in enumerate(fields if footer.int96 else ())
        if not footer.int96.isdisjoint(footer.leaves_under([found.path]))
    }
    leaves = footer.leaves_under(found.path for found in times.values())
    twins = RowGroup(file, footer, number, leaves).batches(size, "us") if times else repeat((0, {}))
    for (count, batch), (_, twin) in zip(group.batches(size), twins, strict=False):
        arrays, faults = [found.of(batch) for found in fields], []
        for n, found in times.items():
            name, kind, coarse = specs[n].name, specs[n].dtype, found.of(twin)
            if kind.kind in "OM" and kind != "datetime64[ns]":
                arrays[n] = coarse
            elif pa().types.is_timestamp((lists := Lists(coarse)).items.type) and len(lists.items):
                far = np.flatnonzero(abs(raw(lists.items, np.dtype(np.int64))) > 2**63 // 1000)
                rows = lists.rows_of(np.setdiff1d(far, lists.nulls[-1]), len(lists.bounds))
                faults += [
                    Fault(r, SchemaError(_TOO_FAR, column=name), name) for r in rows.tolist()
                ]
        yield count, arrays, faults
