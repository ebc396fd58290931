"""Joins the ranks' states under lanes, since trainers save only one of them."""

from __future__ import annotations

import json
import zlib
from datetime import timedelta
from typing import Any

from ...engine.delivery.merging import merge_states
from ...engine.outputs.torch import torch
from ..nodes.ranks import Job

PATIENCE_SECONDS = 120

# The keys that this rank wrote at the last exchange. They can go once all have joined the next.
_last_keys: list[str] = []


def merged_over_ranks(state: dict[str, Any], job: Job) -> dict[str, Any]:
    """Every rank must call this at the same step.

    It goes through the job's key-value store. A collective that only some ranks call would hang,
    or pair up with one of the model's.
    """
    store = torch.distributed.distributed_c10d._get_default_store()
    place = [state["pipeline"], state["seed"], state["epoch"], state["cursor"].get("at", 0)]
    merged = f"feedline/{zlib.crc32(json.dumps(place).encode())}"
    parts = [f"{merged}/{rank}" for rank in range(job.world_size)]

    def fetched(keys: list[str]) -> list[Any]:
        try:
            store.wait(keys, timedelta(seconds=PATIENCE_SECONDS))
        except RuntimeError as error:
            raise RuntimeError(
                "Under lanes, a loader's state is joined from all ranks, but some did not ask for "
                f"theirs within {PATIENCE_SECONDS} s. Call state_dict(), or whatever saves the "
                "checkpoint, on every rank at the same step."
            ) from error
        return [json.loads(store.get(key)) for key in keys]

    store.set(parts[job.rank], json.dumps(state))
    if job.rank == 0:
        store.set(merged, json.dumps(merge_states(fetched(parts))))
    (whole,) = fetched([merged])
    own = [parts[job.rank], *[merged] * (job.rank == 0)]
    for key in set(_last_keys) - set(own):
        store.delete_key(key)
    _last_keys[:] = own
    return dict(whole)
