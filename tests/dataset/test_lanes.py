"""`distribute(lanes=...)` and `merge_states`, as a user meets them."""

import gzip
import tracemalloc
from itertools import islice

import numpy as np
import pytest

import feedline.dataset as ds
from tests.rows import both_paths, indexed, streamed, values


def ranks(batches, world_size, lanes, **options):
    return [batches.distribute(world_size, n, lanes=lanes, **options)() for n in range(world_size)]


def states_after(iterators, steps):
    for rows in iterators:
        values(islice(rows, steps))
    return [rows.state_dict() for rows in iterators]


@both_paths
def test_each_pass_is_dealt_out_whole_and_anew(numbers):
    [rows] = ranks(numbers(24).repeat().batch(4), 1, 4)
    first, second = np.array(values(islice(rows, 12))).reshape(2, 6, 4)
    assert sorted(first.ravel()) == sorted(second.ravel()) == list(range(24))
    assert set(first[:, 0]) != set(second[:, 0])


def test_a_rank_runs_only_its_own_lanes(tmp_path):
    for number in range(8):
        lines = "".join(f"{number * 100 + line}\n" for line in range(100))
        (tmp_path / f"{number}.gz").write_bytes(gzip.compress(lines.encode()))
    seen = []
    data = ds.TextFileDataset(str(tmp_path / "*.gz")).map(lambda text: int(text.item()))
    data = data.filter(lambda x: seen.append(int(x)) or True).repeat()
    ds.config.set_executor("inline")
    with ds.config._changed(block_rows=1):
        own = values(islice(data.batch(16).distribute(8, 3, lanes=8)(), 20))
    assert len({x // 100 for x in seen}) == 1 and set(np.ravel(own)) <= set(seen)


def test_fewer_rows_than_lanes_are_enough():
    [rows] = ranks(indexed(2).repeat().batch(16), 1, 16)
    assert set(next(rows)[0].tolist()) == {0, 1}


def test_flat_map_shares_out_its_outer_rows_alone():
    data = indexed(4).flat_map(lambda n: indexed(3).map(lambda x: x + 10 * n)).repeat()
    [rows] = ranks(data.batch(2), 1, 2)
    assert sorted(np.ravel(values(islice(rows, 6)))) == [
        10 * n + x for n in range(4) for x in range(3)
    ]


def test_take_counts_steps_and_a_mask_is_all_true():
    data = indexed(9).repeat().batch(4).prefetch().distribute(2, 1, lanes=4, mask_column="real")
    assert len(data.take(3)) == 3
    assert [real for _, real in values(data.take(3))] == [[True, True]] * 3


def test_a_step_that_needs_the_whole_batch_warns_and_stays_exact():
    rows = indexed(40).map(lambda n: np.ones(n)).repeat()
    whole = values(islice(ranks(rows.padded_batch(4, pad_info={}), 1, 2)[0], 3))
    with pytest.warns(match="Every rank runs all lanes.*Pad to fixed shapes"):
        halves = [values(islice(own, 3)) for own in ranks(rows.padded_batch(4, pad_info={}), 2, 2)]
    assert [first + second for first, second in zip(*halves, strict=True)] == whole
    fixed = ranks(rows.padded_batch(4, pad_info={"x": ([40], 0)}), 2, 2)
    assert [list(state["cursor"]["input"]["lanes"]) for state in states_after(fixed, 1)] == [
        ["0"],
        ["1"],
    ]


@pytest.mark.parametrize(
    ("refused", "words", "mended"),
    [
        (
            lambda d: d.take(5).repeat().batch(4),
            r"take\(5\) would apply to each.*cache",
            lambda d: d.take(5).cache().repeat().batch(4),
        ),
        (lambda d: d.repeat().skip(1).batch(4), r"skip\(1\) would apply", None),
        (
            lambda d: d.shard(2, 0).repeat().batch(4),
            r"shard\(2, 0\).*Leave it out",
            lambda d: d.repeat().batch(4),
        ),
        (lambda d: d.batch(4), r"endless input.*Call repeat", lambda d: d.repeat().batch(4)),
        (
            lambda d: d.batch(4).repeat(),
            r"follows repeat. Move that before",
            lambda d: d.repeat().batch(4),
        ),
        (lambda d: d.repeat().batch(6), "lanes.*does not divide the global batch size of 6", None),
        (lambda d: d.repeat().batch(lambda info: 4), "a batch of a fixed size", None),
    ],
)
def test_what_lanes_would_change_is_refused_by_name(refused, words, mended):
    with pytest.raises(ValueError, match=words):
        refused(indexed(9)).distribute(lanes=4)
    assert mended is None or len(next(mended(indexed(9)).distribute(lanes=4)())[0]) == 4


def test_a_generator_that_ends_or_is_one_object_is_an_error():
    with pytest.raises(ds.PipelineError, match=r"has ended; repeat\(\) it"):
        list(streamed(9).batch(2).distribute(lanes=2))
    with pytest.raises(ds.PipelineError, match="pass a function that makes a new one"):
        list(ds.GeneratorDataset(iter(range(99)), "x").batch(2).distribute(lanes=2))


def test_a_ranks_state_resumes_that_rank_and_a_merged_one_any():
    batches = indexed(50).shuffle().repeat().batch(12)
    unbroken = ranks(batches, 4, 6)
    states = states_after(unbroken, 3)
    again, other = ranks(batches, 4, 6)[1], ranks(batches, 3, 6)[2]
    again.load_state_dict(states[1])
    with pytest.raises(ValueError, match=r"lacks lane 4.*merge_states"):
        other.load_state_dict(states[1])
    other.load_state_dict(ds.merge_states(reversed(states)))
    whole = [x for rows in unbroken for x in next(rows)[0].tolist()]
    assert next(again)[0].tolist() == whole[3:6] and next(other)[0].tolist() == whole[8:]


def test_a_missing_lane_or_a_stray_state_is_an_error():
    iterators = ranks(indexed(50).repeat().batch(8), 4, 8)
    states, later = states_after(iterators, 2), states_after(iterators, 1)
    with pytest.raises(ValueError, match="Lane 6 is missing, and 2 of 8"):
        ds.merge_states(states[:3])
    with pytest.raises(
        ValueError, match="State 3 is from step 3 of epoch 0, but state 0 from step 2"
    ):
        ds.merge_states(states[:3] + later[3:])
    with pytest.raises(ValueError, match="State 1 is from another pipeline"):
        ds.merge_states(
            [states[0], *states_after(ranks(indexed(51).repeat().batch(8), 4, 8), 2)[1:]]
        )
    with pytest.raises(TypeError, match="not a list of states"):
        ds.merge_states(states[0])


@pytest.mark.parametrize(
    "join",
    [
        lambda a, b: a.take(1) + b,
        lambda a, b: ds.mix([a, b]),
        lambda a, b: ds.mix({"lanes": a, "input": b}),
        lambda a, b: ds.zip([a.rename("x", "y"), b]),
    ],
)
def test_states_merge_where_several_pipelines_with_lanes_are_joined(join):
    def rank(world_size, n):
        batches = indexed(50).repeat().batch(8)
        return join(*(batches.distribute(world_size, n, lanes=lanes) for lanes in (2, 4)))()

    unbroken, resumed = rank(1, 0), rank(1, 0)
    state = ds.merge_states(states_after([rank(2, 0), rank(2, 1)], 5))
    assert [state] == states_after([unbroken], 5)
    resumed.load_state_dict(state)
    assert values(islice(resumed, 4)) == values(islice(unbroken, 4))


def test_the_lanes_of_a_rank_share_the_memory_budget(tmp_path):
    content = gzip.compress((b"x" * 8000 + b"\n") * 800, 1)
    for number in range(64):
        (tmp_path / f"{number}.gz").write_bytes(content)
    batches = ds.TextFileDataset(str(tmp_path / "*")).repeat().batch(64)
    ds.config.set_memory_budget(budget := 44 << 20)
    tracemalloc.start()
    try:
        next(batches.distribute(8, 0, lanes=64)())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < budget
