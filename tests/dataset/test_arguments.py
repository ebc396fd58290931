"""A bad argument raises at the call, and the message names it."""

import numpy as np
import pytest

import feedline.dataset as ds
from tests.rows import indexed, streamed

data = indexed(4)


@pytest.mark.parametrize(
    ("call", "error", "name"),
    [
        (lambda: data.create_tuple_iterator(output_numpy="123"), TypeError, "output_numpy"),
        (lambda: data.create_tuple_iterator(columns=[1]), TypeError, "columns"),
        (lambda: data.create_dict_iterator(num_epochs=0), ValueError, "num_epochs"),
        (lambda: data.create_dict_iterator(first_epoch=-1), ValueError, "first_epoch"),
        (lambda: data.map(3), TypeError, "operations"),
        (lambda: data.map([]), ValueError, "operations"),
        (lambda: data.map(ds.transforms.OneHot), TypeError, "operations"),
        (lambda: data.map(abs, ["x", "x"]), ValueError, "input_columns"),
        (lambda: data.map(abs, output_columns=""), ValueError, "output_columns"),
        (lambda: data.map(abs, num_parallel_workers=0), ValueError, "num_parallel_workers"),
        (lambda: data.map(abs, python_multiprocessing="yes"), TypeError, "python_multiprocessing"),
        (lambda: data.map(abs, cache=True), ValueError, "cache"),
        (lambda: data.map(ds.transforms.OneHot(2), as_dict=True), ValueError, "as_dict"),
        (lambda: data.filter(None), TypeError, "predicate"),
        (lambda: data.flat_map(data.get_col_names()), TypeError, "func"),
        (lambda: data.interleave(indexed, 0), ValueError, "cycle_length"),
        (lambda: data.batch(0), ValueError, "batch_size"),
        (lambda: data.batch(2.0), TypeError, "batch_size"),
        (lambda: data.batch(2, 1), TypeError, "drop_remainder"),
        (lambda: data.shuffle(1), ValueError, "buffer_size"),
        (lambda: data.shuffle(True), TypeError, "buffer_size"),
        (lambda: data.repeat(0), ValueError, "count"),
        (lambda: data.take(0), ValueError, "count"),
        (lambda: data.skip(-1), ValueError, "count"),
        (lambda: data.shard(2, 2), ValueError, "shard_id"),
        (lambda: data.split([0.5, 0.4]), ValueError, "sizes"),
        (lambda: data.split([2, 0.5]), ValueError, "sizes"),
        (lambda: data.zip([1]), TypeError, "datasets"),
        (lambda: data + 1, TypeError, "datasets"),
        (lambda: ds.zip((data,)), ValueError, "datasets"),
        (lambda: ds.mix([data, data], [1]), ValueError, "weights"),
        (lambda: ds.mix([data, data], [0, 0]), ValueError, "weights"),
        (lambda: ds.mix([data, data], [1, np.nan]), ValueError, "weights"),
        (lambda: ds.mix([data], stop="never"), ValueError, "stop"),
        (lambda: data.project([]), ValueError, "columns"),
        (lambda: data.rename("x", ["y", "z"]), ValueError, "output_columns"),
        (lambda: data.validate({}), TypeError, "schema"),
        (lambda: data.skip_errors(-1), ValueError, "limit"),
        (lambda: data.prefetch(0), ValueError, "buffer_size"),
        (lambda: data.with_output("tf"), ValueError, "kind"),
        (lambda: data.with_output("numpy", "cuda"), ValueError, "device"),
        (lambda: data.apply(len), TypeError, "apply_func"),
        (lambda: ds.GeneratorDataset(3, "x"), TypeError, "source"),
        (lambda: ds.GeneratorDataset([1]), ValueError, "column_names"),
        (lambda: ds.GeneratorDataset([1], "x", ["int8"] * 2), ValueError, "column_types"),
        (lambda: ds.GeneratorDataset(list, "x", sampler=[0]), ValueError, "sampler"),
        (
            lambda: ds.GeneratorDataset(list, "x", num_shards=2, shard_id=0),
            ValueError,
            "num_shards",
        ),
        (lambda: ds.NumpySlicesDataset([]), ValueError, "data"),
        (lambda: ds.NumpySlicesDataset(5), TypeError, "data"),
        (lambda: ds.NumpySlicesDataset([1, object()]), ValueError, "data"),
        (lambda: ds.NumpySlicesDataset(([1], [1, 2])), ValueError, "data"),
        (lambda: ds.NumpySlicesDataset([1], ["a", "b"]), ValueError, "column_names"),
        (lambda: ds.config.set_seed(-1), ValueError, "seed"),
        (lambda: ds.config.set_worker_timeout(0), ValueError, "seconds"),
        (lambda: ds.config.set_executor("gpu"), ValueError, "executor"),
    ],
)
def test_bad_arguments(call, error, name):
    with pytest.raises(error, match=f"Argument {name} "):
        call()


def test_a_global_shuffle_of_a_stream_points_to_the_alternatives():
    with pytest.raises(ValueError, match=r"shuffle\(n\).*cache\(\)"):
        streamed(3).shuffle()
    with pytest.raises(ValueError, match="before repeat"):
        data.repeat().shuffle()
