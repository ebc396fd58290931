"""`batch`, with size functions and `per_batch_map`."""

import os
import threading

import numpy as np
import pytest

import feedline.dataset as ds
from tests.dataset.batching.checks import failing_at, numbered, read, source, table, trace
from tests.leaks import nothing_left
from tests.rows import both_paths, indexed, until_error, values


def doubled(xs, info):
    return ([x * 2 for x in xs],)


@both_paths
def test_true_is_a_size_of_one(numbers):
    assert values(numbers(2).batch(True)()) == [[0], [1]]


@both_paths
def test_batch_info_counts_batches_in_each_pass_and_the_iterators_epochs(numbers):
    def tell(xs, info):
        return ([[info.get_epoch_num(), info.get_batch_num()]] * len(xs),)

    data = numbers(2).batch(1, per_batch_map=tell).repeat(2)
    rows = data.create_tuple_iterator(num_epochs=2, output_numpy=True)
    for epoch in range(2):
        assert values(rows) == [[[epoch, number]] for number in (0, 1, 0, 1)]


def test_a_size_function_makes_the_length_unknown():
    data = indexed(6).batch(lambda info: info.get_batch_num() + 1)
    assert (data.get_dataset_size(), data.get_batch_size()) == (3, -1)
    with pytest.raises(TypeError, match="unknown"):
        len(data)


@pytest.mark.parametrize("size", [0, 1.5, None, 2**40])
def test_a_bad_size_follows_the_good_batches(size):
    data = indexed(6).batch(lambda info: size if info.get_batch_num() else 2)
    delivered, error = until_error(data())
    assert delivered == [[0, 1]]
    assert f"batch_size gave {size} for batch 1" in str(error)


def test_dicts_are_stacked_by_key():
    rows = table(x=[{"a": n, "b": {"c": [n, n]}} for n in range(2)])
    ((batch,),) = source(rows).batch(2)()
    assert (batch["a"].tolist(), batch["b"]["c"].tolist()) == ([0, 1], [[0, 0], [1, 1]])


@pytest.mark.parametrize(
    ("odd", "words"),
    [([1, 2], "ragged= or pad_info="), ([1.0], "float64"), ({"a": 1}, "a dict"), (["a"], "string")],
)
def test_unlike_cells_are_named(odd, words):
    delivered, error = until_error(source(table(x=[[0], [1], [2], odd])).batch(2)())
    assert delivered == [[[0], [1]]]
    assert (error.record, error.column) == (3, "x")
    assert words in str(error)


@pytest.mark.parametrize(
    "function",
    [
        doubled,
        lambda xs, info: [[x * 2 for x in xs]],
        lambda xs, info: [x * 2 for x in xs],
        lambda xs, info: np.array(xs) * 2,
        lambda xs, info: (tuple(int(x) * 2 for x in xs),),
    ],
)
def test_every_spelling_of_one_column_holds_for_a_batch_of_one(function):
    assert values(indexed(3).batch(2, per_batch_map=function)()) == [[0, 2], [4]]


def test_a_list_of_columns_is_a_tuple():
    data = source(numbered([1, 1])).batch(2, per_batch_map=lambda x, n, info: [n, x])
    assert values(data()) == [([0, 1], [[1], [2]])]


def test_the_older_positions_map_then_pad_then_project():
    def spread(ns, info):
        return [np.arange(n + 1) for n in ns], ns

    pad_info = {"range": (None, -1)}
    rows = source(numbered([1, 1]))
    data = rows.batch(2, False, None, spread, ["n"], ["range", "n"], ["x", "range"], pad_info)
    assert data.get_col_names() == ["x", "range"]
    assert values(data()) == [([[1], [2]], [[0, -1], [0, 1]])]


def test_a_function_may_return_ragged_sparse_and_dict_columns():
    def collate(xs, ns, info):
        return ds.Ragged.from_rows(xs), ds.Sparse.from_dense(np.eye(2)), {"n": np.array(ns)}

    rows = source(numbered([1, 2]))
    data = rows.batch(2, per_batch_map=collate, output_columns=["x", "s", "d"], ragged="x")
    ((ragged, sparse, nested),) = data()
    assert ragged.tolist() == [[1], [2, 3]]
    assert sparse == ds.Sparse.from_dense(np.eye(2))
    assert nested["n"].tolist() == [0, 1]


@pytest.mark.parametrize("optimize", [False, True])
def test_only_a_function_of_all_columns_may_change_the_number_of_rows(optimize):
    rows = source(numbered([1, 1]), "arrays")
    whole = rows.batch(2, per_batch_map=lambda x, n, info: (x[:1], n[:1]))
    assert values(whole()) == [([[1]], [0])]
    part = rows.batch(2, per_batch_map=lambda n, info: (n[:1],), input_columns="n").project("n")
    with pytest.raises(ds.SchemaError, match="equally long"):
        trace(part, optimize=optimize)


@pytest.mark.parametrize("optimize", [False, True])
def test_results_that_are_all_arrays_may_have_any_shapes(optimize):
    def joined(x, info):
        tokens = np.concatenate(x)
        return tokens, np.array(len(tokens)), np.zeros((0, 2))

    rows = ds.NumpySlicesDataset({"x": [[1, 2], [3], [4]], "n": [7, 8, 9]}, shuffle=False)
    data = rows.batch(2, per_batch_map=joined, input_columns="x", output_columns=["x", "k", "e"])
    with ds.config._changed(optimize=optimize):
        assert values(data()) == [([1, 2, 3], 3, [], [7, 8]), ([4], 1, [], [9])]
        assert values(data.project("k")()) == values(ds.NumpySlicesDataset([3, 1], shuffle=False)())


def test_an_array_that_is_named_in_pad_info_is_still_padded():
    def ones(x, info):
        return np.ones((2, 1), int)

    data = indexed(2).batch(2, per_batch_map=ones, pad_info={"x": ([2], 5)})
    assert next(data())[0].tolist() == [[1, 5], [1, 5]]


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (([1, 2], [3, 4]), "a column for each of ['x'], but gave 2"),
        (None, "found None"),
        (5, "expected a batch"),
        (([],), "not empty"),
        (([[1], [1, 2]],), "equal types and shapes"),
    ],
)
def test_a_bad_result_is_explained(result, words):
    _, error = until_error(indexed(2).batch(2, per_batch_map=lambda xs, info: result)())
    assert words in str(error)


@pytest.mark.parametrize("problem", [ValueError("no"), StopIteration()])
@pytest.mark.parametrize("workers", [None, 2])
def test_an_exception_follows_the_batches_before_it(problem, workers):
    def function(xs, info):
        if info.get_batch_num() == 2:
            raise problem
        return (xs,)

    data = indexed(8).batch(2, False, workers, per_batch_map=function)
    delivered, error = until_error(data())
    assert delivered == [[0, 1], [2, 3]]
    assert (error.stage, error.record, error.__cause__) == ("batch(2, function)", 4, problem)
    assert "in batch 2" in str(error)


def test_a_function_never_sees_a_failed_row():
    seen = []

    def function(ns, info):
        seen.extend(ns)
        return (ns,)

    data = failing_at(source(numbered([1] * 6)), 3).project("n").batch(2, per_batch_map=function)
    with pytest.warns(RuntimeWarning, match="bad row 3"):
        assert values(data.skip_errors()()) == [[0, 1], [4, 5]]
    assert seen == [0, 1, 4, 5]


def test_a_function_may_write_to_its_cells():
    def spoil(xs, info):
        xs[0] += 100
        return (xs,)

    data = indexed(2).batch(2, per_batch_map=spoil)
    assert values(data()) == values(data()) == [[100, 1]]


def test_draws_differ_by_batch_and_pass_but_not_by_worker():
    def noisy(workers):
        def draw(xs, info):
            return (ds.rng().random(len(xs)),)

        return indexed(8).batch(2, False, workers, per_batch_map=draw).repeat(2)

    alone = trace(noisy(None))
    assert len({str(row) for row, _ in alone}) == 8
    assert trace(noisy(3), block_rows=1) == alone


def test_workers_are_threads_or_processes():
    def places(**options):
        def where(xs, info):
            return ([[os.getpid(), threading.get_ident()]],)

        batches = values(indexed(8).batch(2, per_batch_map=where, **options)())
        return {
            (pid == os.getpid(), thread == threading.get_ident()) for ((pid, thread),) in batches
        }

    assert places() == {(True, True)}
    with nothing_left():
        assert places(num_parallel_workers=2) == {(True, False)}
    in_children = places(num_parallel_workers=2, python_multiprocessing=True)
    assert not any(is_here for is_here, _ in in_children)


def test_a_mapped_batch_stays_indexed():
    data = indexed(10**6).batch(2, per_batch_map=doubled)
    assert (len(data), data[1000][0].asnumpy().tolist()) == (500_000, [4000, 4002])


@pytest.mark.parametrize(
    "build",
    [
        lambda data: data.batch(2, ragged="y"),
        lambda data: data.batch(2, per_batch_map=doubled, input_columns="y"),
        lambda data: data.padded_batch(2, pad_info={"y": None}),
        lambda data: data.bucket_batch_by_length(["y"], [1], [1, 1]),
        lambda data: data.batch_by_weight(2, input_columns="y"),
        lambda data: data.pack({"y": 2}),
        lambda data: data.pack(2, pad_value={"y": 2}),
    ],
)
def test_an_unknown_column_raises_on_iteration(build):
    data = build(indexed(2))
    with pytest.raises(ds.SchemaError, match=r"column 'y': .* the columns are \['x'\]"):
        read(data)


def test_an_output_may_not_replace_another_column():
    data = source(numbered([1])).batch(1, False, None, doubled, "x", "n")
    with pytest.raises(ds.SchemaError, match="two columns"):
        read(data)
