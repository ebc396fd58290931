import json
import random

import numpy as np
import pytest

from feedline.engine.formats.text import json_columns
from feedline.engine.formats.text.jsonl import JsonlFormat
from feedline.schema import dtype
from feedline.schema.column import ColumnSpec
from tests.engine.formats.text import json_samples


def parsed(lines, kind, shape=()):
    """The column `v` as the kernel alone makes it, and the rows that it took."""
    format = JsonlFormat(columns=(ColumnSpec("v", kind, shape),))
    block, places = json_columns.parse(format._reader, json_samples.records_of(lines))
    return block.columns["v"], np.flatnonzero(places >= 0).tolist()


@pytest.mark.parametrize("seed", range(2))
def test_the_kernel_agrees_with_python_and_takes_ordinary_rows(seed):
    rng, taken, rows = random.Random(seed), 0, 0
    for _ in range(300):
        format, lines = json_samples.random_case(rng)
        taken += json_samples.check_against_python(format, lines)
        rows += len(lines)
    assert rows / 3 < taken < rows


def test_floats_are_rounded_as_python_rounds_them():
    rng = random.Random(0)
    texts = [json_samples.random_float(rng) for _ in range(10_000)]
    column, _ = parsed([f'{{"v":{text}}}'.encode() for text in texts], dtype.float64)
    assert list(map(repr, column.tolist())) == [repr(json.loads(text)) for text in texts]


@pytest.mark.parametrize("comma", [",", ", ", " ,  "])
def test_integers_of_every_length_are_read_in_lists(comma):
    numbers = [
        sign * (10**digits - less) for digits in range(19) for less in (0, 1) for sign in (1, -1)
    ]
    line = f'{{"v": [{comma.join(map(str, numbers))}]}}'.encode()
    assert parsed([line], dtype.int64, (-1,))[0].tolist() == [numbers]


def test_one_odd_item_in_a_long_list_is_noticed():
    rng = random.Random(0)
    assert (
        sum(json_samples.check_against_python(*json_samples.token_case(rng)) for _ in range(150))
        > 500
    )


def test_the_kernel_takes_exactly_the_valid_utf8():
    edges = [0x41, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0]
    tails = [b"", b"A", b"\x80", b"\xbfA", b"\x80\xbf"]
    texts = [bytes([a, b]) + tail for a in range(0x80, 0x100) for b in edges for tail in tails]
    valid = [row for row, text in enumerate(texts) if "\ufffd" not in text.decode(errors="replace")]
    column, taken = parsed([b'{"v": "%b"}' % text for text in texts], dtype.string)
    assert (taken, column.tolist()) == (valid, [texts[row].decode() for row in valid])
