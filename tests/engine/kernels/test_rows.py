import time

import numpy as np
import pytest

from feedline.engine.blocks import cells
from feedline.schema import Ragged, SchemaError


@pytest.mark.parametrize("refused_at", [0, 1, 3])
@pytest.mark.parametrize("lengths", [(2, 2, 2), (0, 0, 0), (2, 2, 4), (1, 2, 2)])
def test_a_refused_row_leaves_no_trace_in_the_columns_before_its_bad_cell(lengths, refused_at):
    values = [np.arange(length * 3).reshape(length, 3) for length in lengths]
    pending, rows = [(value, 1) for value in values], cells.collector(["x", "y"])
    for row in pending[:refused_at]:
        rows.add(row)
    with pytest.raises(SchemaError, match="None"):
        rows.add((np.ones((7, 3), int), None))
    for row in pending[refused_at:]:
        rows.add(row)

    x, y = cells.collected(rows)
    assert isinstance(x, np.ndarray if len(set(lengths)) == 1 else Ragged)
    assert [cell.tolist() for cell in cells.export(x)] == [value.tolist() for value in values]
    assert y.tolist() == [1, 1, 1]


def test_a_collector_is_full_past_its_bytes():
    rows = cells.collector(["x"])
    rows.limit(16)
    rows.add(np.zeros(2))
    assert not rows.is_full
    rows.add(np.zeros(2))
    assert rows.is_full


def test_a_collector_is_full_past_its_time():
    rows = cells.collector(["x"])
    rows.limit(16, 3600)
    assert not rows.is_full
    rows.limit(16, 0.001)
    time.sleep(0.01)
    assert rows.is_full
