"""Finds how many processes a training job has, and which of them this is."""

from __future__ import annotations

import math
import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from .. import arguments
from .node import Node, Tree

# The variables that hold the world size and the rank. Launchers nest, as in `srun torchrun`, so the
# innermost comes first: torchrun, Open MPI, MVAPICH, MPICH and Intel MPI, Paddle's launch,
# MindSpore's msrun, and srun.
_LAUNCHERS = (
    ("WORLD_SIZE", "RANK"),
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"),
    ("PMI_SIZE", "PMI_RANK"),
    ("PADDLE_TRAINERS_NUM", "PADDLE_TRAINER_ID"),
    ("RANK_SIZE", "RANK_ID"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
)
# These hint at other ranks but do not prove them: a batch script has SLURM_NTASKS, and runs once.
_HINTS = {"SLURM_NTASKS": 1, "SLURM_PROCID": 0, "PMIX_RANK": 0, "PALS_RANKID": 0}


class Job(NamedTuple):
    world_size: int
    rank: int


def resolve(world_size: object, rank: object) -> Job:
    """The arguments of `distribute`, checked, with those that are None taken from the job."""
    if world_size is None or (rank is None and world_size != 1):
        found_size, found_rank = live_job() or _launched_job()
        world_size = found_size if world_size is None else world_size
        rank = found_rank if rank is None else rank
    if world_size is None:
        _warn_of_other_ranks()
    size = arguments.integer("world_size", 1 if world_size is None else world_size, 1)
    if rank is None and size > 1:
        raise ValueError(
            "Argument rank is needed, since the environment has no RANK and no process group is "
            "running. Pass it, or call distribute() once the trainer has started its processes."
        )
    return Job(size, arguments.integer("rank", 0 if rank is None else rank, 0, size - 1))


def follows_job(make: Callable[..., Node]) -> Callable[..., Node]:
    """For a function of a tree that calls `resolve`. Its nodes can be made again in a later job."""

    def made(data: Tree, *given: object, **named: object) -> Node:
        node = make(data, *given, **named)
        return replace(node, made_again=lambda data: made(data, *given, **named))

    return made


def parts_of(data: Tree) -> int:
    """Into how many parts `distribute` and shards cut the rows. The pipeline gives one of them."""
    parts: dict[Tree, int] = {}
    for tree in data._walk():
        node, below = tree._node, max(map(parts.__getitem__, tree.children), default=1)
        choices = [node.arguments, *node.arguments.get("sampler", ())]
        shards = (c.get("num_shards") or (c.get("shards") or [1])[0] for c in choices)
        parts[tree] = below * node.world_size * math.prod(shards)
    return parts[data]


def live_job() -> Job | None:
    """The running `torch.distributed` or JAX job, if there is one. Neither is imported for this."""
    torch = sys.modules.get("torch.distributed")
    if torch and torch.is_available() and torch.is_initialized():
        return Job(torch.get_world_size(), torch.get_rank())
    jax = sys.modules.get("jax")
    # Asking JAX for its process count starts its backends, after which no job can be joined.
    if jax and hasattr(jax.distributed, "is_initialized") and jax.distributed.is_initialized():
        return Job(jax.process_count(), jax.process_index())
    return None


def _launched_job() -> tuple[int | None, int | None]:
    for size, rank in _LAUNCHERS:
        if size in os.environ:
            # Lightning sets no RANK in the processes that it starts.
            is_local = rank == "RANK" and rank not in os.environ and os.getenv("NODE_RANK") == "0"
            return _number(size), _number("LOCAL_RANK" if is_local else rank)
    return None, _number("RANK")


def _number(variable: str) -> int | None:
    value = os.environ.get(variable)
    if value is not None and not value.strip().isdecimal():
        raise ValueError(f"The variable {variable} is {value!r}, not a number.")
    return None if value is None else int(value)


def _warn_of_other_ranks() -> None:
    for variable, alone in _HINTS.items():
        if (value := os.environ.get(variable, "")).isdecimal() and int(value) > alone:
            warnings.warn(
                f"distribute() found no world size, so this process gets every row, although "
                f"{variable} is {value}. Pass world_size and rank, or 1 and 0 if it runs alone.",
                stacklevel=6,
            )
            return
