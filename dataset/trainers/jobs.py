"""Fits a pipeline to the ranks of a job, which trainers start after the pipeline is written."""

from __future__ import annotations

import sys

from ..nodes.distribute import distribute
from ..nodes.ranks import Job
from ..reading.reading import Reading


def for_job(data: Reading, job: Job | None) -> Reading:
    """The pipeline with each `distribute` called again now, or with one added if it needs that."""
    if job is None or job.world_size == 1:
        return data
    data = data._copied()
    for tree in data._walk():
        if tree._node.made_again is not None:
            tree._node = tree._node.made_again(tree.children[0])
    if any(t._node.is_distributed or t._node.shard_id is not None for t in data._walk()):
        return data
    _refuse_model_parallelism()
    try:
        return Reading(distribute(data, *job, None), [data])
    except ValueError as error:
        raise ValueError(
            f"The job has {job.world_size} ranks, so the loader ends its pipeline with "
            f"distribute(), which fails. {error}"
        ) from None


def _refuse_model_parallelism() -> None:
    state = sys.modules.get("accelerate.state")
    layout = state and state.AcceleratorState._shared_state.get("parallelism_config")
    if layout and layout.non_data_parallel_size > 1:
        raise ValueError(
            "Under tensor or context parallelism, some ranks need the same rows. End the pipeline "
            "with distribute(world_size, rank) of the data-parallel group."
        )
