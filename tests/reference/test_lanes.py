"""Lanes against the interpreter: the same global batches at any world size, and after a resume."""

import json
from itertools import islice

from hypothesis import given, settings
from hypothesis import strategies as st

import feedline.dataset as ds

from .building import build, plain
from .interpreter import Step, interpret
from .trees import lane_trees

BATCH, STEPS = 12, 6
world_sizes = st.sampled_from([1, 2, 3, 4, 6])
engines = st.fixed_dictionaries(
    {"block_rows": st.none() | st.integers(1, 9), "optimize": st.booleans()}
)


def run_job(rows, lanes, world_size, steps, state=None):
    """The global batches, and the merged state after them."""
    slices, states = [], []
    for rank in range(world_size):
        data = build(rows).batch(BATCH, ragged="v").distribute(world_size, rank, lanes=lanes)
        with data.create_dict_iterator(output_numpy=True) as batches:
            if state:
                batches.load_state_dict(json.loads(json.dumps(state)))
            slices.append(list(map(plain, islice(batches, steps))))
            states.append(batches.state_dict())
    joined = [
        {name: [cell for own in step for cell in own[name]] for name in step[0]}
        for step in zip(*slices, strict=True)
    ]
    return joined, ds.merge_states(states)


# An example runs three jobs of several ranks, so it costs as much as ten on a single iterator.
@settings(max_examples=max(50, settings().max_examples // 10))
@given(lane_trees(), st.sampled_from([1, 2, 3, 4, 12]), st.integers(0, 99), st.data())
def test_global_batches_and_states_do_not_depend_on_the_world_size(rows, lanes, seed, data):
    tree = Step("lanes", (rows,), {"count": lanes, "size": BATCH}).then("take", count=STEPS)
    expected, stop = interpret(tree, seed, 0), data.draw(st.integers(0, STEPS))
    with ds.config._changed(seed=seed, **data.draw(engines)):
        head, state = run_job(rows, lanes, data.draw(world_sizes), stop)
    with ds.config._changed(seed=seed, **data.draw(engines)):
        assert run_job(rows, lanes, 1, stop)[1] == state
        tail, _ = run_job(rows, lanes, data.draw(world_sizes), STEPS - stop, state)
    assert head + tail == expected
