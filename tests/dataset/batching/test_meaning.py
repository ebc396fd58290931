"""Every batching operator equals its plain-Python meaning, however it is run or resumed."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.dataset.batching.checks import (
    check,
    kinds,
    lengths,
    numbered,
    runs,
    sequences,
    source,
    table,
)
from tests.reference import batching as meaning

sizes = st.integers(1, 5)
dimensions = st.none() | st.integers(1, 6)
pads = st.none() | st.tuples(st.none() | st.tuples(dimensions), st.sampled_from([None, -7]))


@given(lengths(), st.lists(sizes, min_size=1, max_size=3), st.booleans(), kinds, runs)
def test_batch_sizes_from_a_function(row_lengths, cycle, drop, kind, run):
    def size(number):
        return cycle[number % len(cycle)]

    rows = numbered(row_lengths)
    data = source(rows, kind).batch(lambda info: size(info.get_batch_num()), drop, ragged="x")
    check(data, meaning.batch(rows, size, drop, ["x"]), run)


@given(lengths(), sizes, st.booleans(), pads, kinds, runs)
def test_padded_batch(row_lengths, size, drop, pad, kind, run):
    rows, pad_info = numbered(row_lengths), {} if pad is None else {"x": pad}
    data = source(rows, kind).padded_batch(size, drop, pad_info=pad_info)
    check(data, meaning.batch(rows, size, drop, (), pad_info), run)


@given(
    st.lists(st.tuples(st.integers(0, 3), st.sampled_from([2, 2, 2, 0, 3])), min_size=1),
    sizes,
    st.none() | st.tuples(dimensions, dimensions),
    st.sampled_from([(np.float16, 0.5), (np.uint8, None), (str, "<pad>"), (str, None)]),
    runs,
)
def test_padding_in_two_dimensions(shapes, size, shape, kind_and_value, run):
    kind, value = kind_and_value
    cells = [(np.arange(a * b).reshape(a, b) + n).astype(kind) for n, (a, b) in enumerate(shapes)]
    rows, pad_info = table(x=cells), {"x": (shape, value)}
    data = source(rows).padded_batch(size, pad_info=pad_info)
    check(data, meaning.batch(rows, size, False, (), pad_info), run)


@given(lengths(), sizes, st.booleans(), st.sampled_from([["n"], ["n", "m"]]), kinds, runs)
def test_per_batch_map(row_lengths, size, drop, outputs, kind, run):
    def function(xs, number):
        return ([x.sum() + number for x in xs], np.array([len(x) for x in xs]))[: len(outputs)]

    rows = table(k=map(np.array, range(len(row_lengths))), x=sequences(row_lengths))
    data = source(rows, kind).batch(
        size,
        drop,
        2,
        per_batch_map=lambda xs, info: function(xs, info.get_batch_num()),
        input_columns="x",
        output_columns=outputs,
    )
    check(data, meaning.mapped_batch(rows, size, function, ["x"], outputs, drop), run)


@given(lengths(), st.data(), st.booleans(), st.booleans(), st.booleans(), pads, kinds, runs)
def test_bucketing(row_lengths, draws, by_function, to_boundary, drop, pad, kind, run):
    boundaries = [*sorted(draws.draw(st.sets(st.integers(1, 9), max_size=3))), 10]
    batch_sizes = [draws.draw(sizes) for _ in range(len(boundaries) + 1)]
    rows, pad_info = numbered(row_lengths), pad and {"x": pad}
    names, function = (["n", "x"], lambda n, x: (n + len(x)) % 10) if by_function else (["x"], None)
    data = source(rows, kind).bucket_batch_by_length(
        names, boundaries, batch_sizes, function, pad_info, to_boundary, drop
    )

    def length_of(row):
        return (function or len)(*(row[name] for name in names))

    options = boundaries, batch_sizes, pad_info, to_boundary, drop
    check(data, meaning.bucket_batch_by_length(rows, length_of, *options), run)


@given(lengths(), st.integers(1, 20), st.booleans(), st.booleans(), st.booleans(), kinds, runs)
def test_batch_by_weight(row_lengths, budget, by_function, overshoot, is_padded, kind, run):
    rows, weight = numbered(row_lengths), (lambda x, n: n % 3 * len(x)) if by_function else None
    ragged, pad_info = ([], {}) if is_padded else (["x"], None)
    data = source(rows, kind).batch_by_weight(
        budget,
        weight,
        can_over_batch_size=overshoot,
        ragged=ragged if by_function and ragged else None,
        pad_info=pad_info,
    )

    def weight_of(row):
        return weight(**row) if weight else len(row["x"])

    check(data, meaning.batch_by_weight(rows, budget, weight_of, overshoot, ragged, pad_info), run)


@given(
    lengths(14),
    st.integers(1, 8),
    st.sampled_from(["first_fit", "concat"]),
    st.sampled_from(["split", "truncate"]),
    st.integers(1, 4),
    kinds,
    runs,
)
def test_pack(row_lengths, length, method, overlong, open_packs, kind, run):
    rows = table(x=sequences(row_lengths), y=sequences(row_lengths, np.float32, (2,)))
    data = source(rows, kind).pack(
        length, method, overlong=overlong, open_packs=open_packs, pad_value=-1
    )
    check(data, meaning.pack(rows, length, method, overlong, open_packs, -1), run)


@given(
    st.lists(st.tuples(st.integers(0, 7), st.integers(0, 4)), min_size=1, max_size=20),
    st.integers(1, 3),
    kinds,
    runs,
)
def test_pack_with_a_length_for_each_column(pairs, open_packs, kind, run):
    inputs, targets = zip(*pairs, strict=True)
    rows, length = table(x=sequences(inputs), y=sequences(targets, str)), {"y": 3, "x": 8}
    data = source(rows, kind).pack(length, overlong="truncate", open_packs=open_packs)
    check(data, meaning.pack(rows, length, "first_fit", "truncate", open_packs), run)


@given(lengths(), sizes, kinds, runs)
def test_unbatch(row_lengths, size, kind, run):
    rows = numbered(row_lengths)
    data = source(rows, kind).padded_batch(size, pad_info={}).unbatch()
    check(data, meaning.unbatch(meaning.batch(rows, size, pad_info={})), run)


BEFORE_DISTRIBUTE = [
    (lambda d: d.padded_batch(4, pad_info={}), lambda r: meaning.batch(r, 4, pad_info={})),
    (
        lambda d: d.bucket_batch_by_length(["x"], [4], [4, 2]),
        lambda r: meaning.bucket_batch_by_length(r, lambda row: len(row["x"]), [4], [4, 2]),
    ),
    (
        lambda d: d.batch_by_weight(12),
        lambda r: meaning.batch_by_weight(r, 12, lambda row: len(row["x"]), ragged=["x"]),
    ),
    (
        lambda d: d.project("x").pack(9).batch(2),
        lambda r: meaning.batch(meaning.pack([{"x": row["x"]} for row in r], 9), 2),
    ),
    (
        lambda d: d.batch(4, per_batch_map=lambda x, n, info: (n[::-1], n)),
        lambda r: meaning.mapped_batch(r, 4, lambda x, n, _: (n[::-1], n), ["x", "n"], ["x", "n"]),
    ),
]


@given(lengths(), st.sampled_from(BEFORE_DISTRIBUTE), st.integers(0, 1), kinds, runs)
def test_ranks_get_slices_of_the_global_batches(row_lengths, pair, rank, kind, run):
    rows, (build, expect) = numbered(row_lengths), pair
    data = build(source(rows, kind)).distribute(2, rank, mask_column="real")
    check(data, meaning.distribute(expect(rows), 2, rank, "real"), run)
