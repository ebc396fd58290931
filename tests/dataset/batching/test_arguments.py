import pytest

from tests.dataset.batching.checks import numbered, source, trace
from tests.rows import indexed

BUCKETS = {"column_names": ["x"], "bucket_boundaries": [2], "bucket_batch_sizes": [2, 2]}
GOOD = {
    "batch": {"batch_size": 2},
    "padded_batch": {"batch_size": 2, "pad_info": {}},
    "bucket_batch_by_length": BUCKETS,
    "batch_by_weight": {"budget": 4},
    "pack": {"length": 4},
}


@pytest.mark.parametrize(
    ("method", "arguments", "error"),
    [
        ("batch", {"batch_size": 0}, ValueError),
        ("batch", {"batch_size": 2**31}, ValueError),
        ("batch", {"batch_size": "2"}, TypeError),
        ("batch", {"batch_size": lambda: 2}, ValueError),
        ("batch", {"drop_remainder": 1}, TypeError),
        ("batch", {"num_parallel_workers": 0}, ValueError),
        ("batch", {"per_batch_map": 3}, TypeError),
        ("batch", {"per_batch_map": lambda x: x, "input_columns": "x"}, ValueError),
        ("batch", {"input_columns": "x"}, ValueError),
        ("batch", {"column_order": []}, ValueError),
        ("padded_batch", {"pad_info": ["x"]}, TypeError),
        ("padded_batch", {"pad_info": {1: None}}, TypeError),
        ("padded_batch", {"pad_info": {"x": [[4], 1]}}, TypeError),
        ("padded_batch", {"pad_info": {"x": ([4],)}}, ValueError),
        ("padded_batch", {"pad_info": {"x": (4, 1)}}, TypeError),
        ("padded_batch", {"pad_info": {"x": ([-1], 1)}}, ValueError),
        ("padded_batch", {"pad_info": {"x": ([4], [1])}}, TypeError),
        ("padded_batch", {"pad_info": {"x": ([4], 2**64)}}, ValueError),
        ("padded_batch", {"ragged": "x", "pad_info": {"x": None}}, ValueError),
        ("bucket_batch_by_length", {"column_names": "x"}, TypeError),
        ("bucket_batch_by_length", {"column_names": ["x", "y"]}, ValueError),
        ("bucket_batch_by_length", {"bucket_boundaries": []}, ValueError),
        ("bucket_batch_by_length", {"bucket_boundaries": [0]}, ValueError),
        ("bucket_batch_by_length", {"bucket_boundaries": [2, 2]}, ValueError),
        ("bucket_batch_by_length", {"bucket_boundaries": ["2"]}, TypeError),
        ("bucket_batch_by_length", {"bucket_batch_sizes": [2]}, ValueError),
        ("bucket_batch_by_length", {"bucket_batch_sizes": [2, 0]}, ValueError),
        ("bucket_batch_by_length", {"element_length_function": 2}, TypeError),
        ("bucket_batch_by_length", {"pad_to_bucket_boundary": ""}, TypeError),
        ("batch_by_weight", {"budget": 0}, ValueError),
        ("batch_by_weight", {"weight": "x"}, TypeError),
        ("batch_by_weight", {"input_columns": ["x", "y"]}, ValueError),
        ("batch_by_weight", {"can_over_batch_size": None}, TypeError),
        ("pack", {"length": 0}, ValueError),
        ("pack", {"length": {}}, ValueError),
        ("pack", {"length": {"x": 2.0}}, TypeError),
        ("pack", {"length": {"x": 2, "y": 2}, "method": "concat"}, ValueError),
        ("pack", {"length": {"x": 2, "y": 2}, "overlong": "split"}, ValueError),
        ("pack", {"method": "best_fit"}, ValueError),
        ("pack", {"overlong": "drop"}, ValueError),
        ("pack", {"open_packs": 10**6}, ValueError),
        ("pack", {"pad_value": {"x": [0]}}, TypeError),
    ],
)
def test_a_bad_argument_is_named_at_the_call(method, arguments, error):
    with pytest.raises(error, match=f"^Argument (\\w+ in )?{next(iter(arguments))} "):
        getattr(indexed(2), method)(**GOOD[method] | arguments)


@pytest.mark.parametrize(
    ("method", "change"),
    [
        ("padded_batch", {"batch_size": 3}),
        ("bucket_batch_by_length", {"bucket_boundaries": [3]}),
        ("bucket_batch_by_length", {"bucket_batch_sizes": [2, 3]}),
        ("batch_by_weight", {"budget": 5}),
        ("batch_by_weight", {"can_over_batch_size": True}),
        ("pack", {"length": 5}),
        ("pack", {"method": "concat"}),
        ("pack", {"open_packs": 2}),
    ],
)
def test_a_state_is_refused_once_the_grouping_changes(method, change):
    build = getattr(source(numbered([1, 2, 3])).project("x"), method)
    _, state = trace(build(**GOOD[method]))[0]
    with pytest.raises(ValueError, match="another pipeline"):
        trace(build(**GOOD[method] | change), state)
