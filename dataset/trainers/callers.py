"""Finds the trainer that is reading a dataset, and what it would do to the rows.

Trainers shard, skip and repeat a dataset's rows without telling it. Only the call stack shows
that, so it is searched once a pass. No trainer is imported for this.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ..nodes.node import Tree
from ..nodes.ranks import parts_of

_LIGHTNING = ("lightning.pytorch", "pytorch_lightning")


def accelerate_wrapper() -> Any:
    """The loader or dataset that Accelerate has put around ours, if that is calling."""
    return next(_callers("accelerate.data_loader"), None)


def resumed_epoch() -> int | None:
    """The epoch of the checkpoint whose batches a Hugging Face `Trainer` is about to skip."""
    trainer = next(_callers("transformers.trainer"), None)
    is_skipping = any(getattr(c, "skip_batches", 0) for c in _callers("accelerate.data_loader"))
    return int(trainer.state.epoch or 0) if trainer is not None and is_skipping else None


def refuse_second_sharding(data: Tree, wrapper: Any) -> None:
    ranks = getattr(getattr(wrapper, "state", wrapper), "num_processes", 1)
    if ranks > 1 and parts_of(data) > 1:
        raise ValueError(
            f"Accelerate deals this dataset out to {ranks} ranks, but the pipeline already gives "
            "each rank its part, so rows would be lost. Use data.to_loader(), or remove "
            "distribute(), shard() and num_shards."
        )


def refuse_skipping_in(epoch: int) -> None:
    """Without a length, a `Trainer` takes all the steps so far to be in epoch 0."""
    if (resumed := resumed_epoch()) not in (None, epoch):
        raise ValueError(
            f"The checkpoint is from epoch {resumed}, but the Trainer would resume in epoch "
            f"{epoch} and repeat rows, since the dataset has no length. Give the Trainer its data "
            "with data.to_loader(as_dict=True).attach(trainer), from the start of the run."
        )


def warn_of_repeats_under_lightning(data: Tree, epoch: int) -> None:
    trainer = getattr(_lightning_loop("fit_loop"), "trainer", None)
    if trainer is None or not trainer.training:
        return
    if trainer.world_size > 1 and parts_of(data) == 1:
        problem = "does not shard an IterableDataset, so every rank reads the whole pipeline"
    elif trainer.current_epoch > 0 and epoch == 0:
        problem = "does not call set_epoch on a dataset, so every epoch has the same order"
    else:
        return
    warnings.warn(f"Lightning {problem}. Give it data.to_loader().", stacklevel=1)


def lightning_is_past_its_epoch() -> bool:
    """Resumed at an epoch's end with `max_steps`, it asks for one more batch of that epoch."""
    loop = _lightning_loop("training_epoch_loop")
    return bool(loop and loop.restarting and loop.trainer.training and loop.trainer.is_last_batch)


def lightning_has_closed_its_pass() -> bool:
    """Whether a resumed run goes on with a new pass, and not with the rest of the saved one."""
    loop = _lightning_loop("fit_loop")
    if loop is None:
        return False
    epochs, batches = loop.epoch_progress.total, loop.epoch_loop.batch_progress
    has_batches_left = 0 < batches.current.ready < loop.max_batches and not batches.is_last_batch
    return bool(0 < epochs.started <= epochs.processed and not has_batches_left)


def lightning_is_in_an_epoch() -> bool:
    return _lightning_loop("training_epoch_loop") is not None


def lightning_reads_ahead() -> bool:
    """Where it has no length, it holds one batch in reserve, to know which is the last."""
    fetcher = _lightning_loop("fetchers")
    return bool(getattr(fetcher, "prefetch_batches", 0)) and fetcher.length is None


def _lightning_loop(name: str) -> Any:
    return next(_callers(*(f"{package}.loops.{name}" for package in _LIGHTNING)), None)


def _callers(*modules: str) -> Iterator[Any]:
    """The objects whose methods from these modules are on the stack, nearest first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_globals.get("__name__") in modules and "self" in frame.f_locals:
            yield frame.f_locals["self"]
        frame = frame.f_back
