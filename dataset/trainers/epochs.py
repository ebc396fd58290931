"""The passes of a loader: which epoch each is, and how far the trainer has got in it."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Self

from ...engine import iterators
from ...engine.delivery import state as saved_state
from ...engine.delivery.delivery import Delivery
from ...engine.delivery.state import Position
from ...engine.outputs.torch import TorchOutput
from ...engine.planning.plan import Plan
from ...schema.errors import PipelineError
from .. import config
from ..nodes.planning import plan_of
from ..nodes.ranks import Job, live_job, parts_of
from . import callers
from .exchange import merged_over_ranks
from .jobs import for_job

if TYPE_CHECKING:
    from ..reading.reading import Reading


class Epochs:
    """Each pass is the next epoch, unless `set_epoch` or a loaded state says otherwise."""

    def __init__(self, data: Reading, as_dict: bool) -> None:
        self.data, self.as_dict, self._settings = data, as_dict, config._current()
        # Trainers resume some checkpoints without a loader's state, so the seed is never random.
        self.start = Position(self._settings.fixed_seed, 0, 0, {})
        self._is_loaded = False
        self._announced: int | None = None
        self._length: int | None = None
        self._plans: dict[Job | None, Plan] = {}
        self._progress: _Progress | None = None
        self._latest: weakref.ref[Pass] | None = None

    @property
    def plan(self) -> Plan:
        if (job := live_job()) not in self._plans:
            self._plans[job] = plan_of(for_job(self.data, job))
        return self._plans[job]

    def length(self) -> int:
        self._length = len(self.data)
        return self._length

    def set_epoch(self, epoch: int) -> None:
        """A loaded state of this very epoch is kept."""
        if epoch != self.start.epoch:
            self.start, self._is_loaded = self.start.at_start_of(epoch), False
        self._progress = None

    def announce(self, epoch: int) -> None:
        """Lightning or Fabric says that it is starting `epoch`.

        The number is used only to start a run that has no state. It can be ahead of the data,
        since Lightning also counts an epoch that `max_steps` has cut short.
        """
        is_new_run, self._announced = epoch - 1 != self._announced, epoch
        early = self._early_pass()
        if early:
            self.start, self._is_loaded = early.start, early.was_loaded
        if not self._is_loaded:
            if is_new_run:
                self.set_epoch(epoch)
        elif self.start.cursor and callers.lightning_has_closed_its_pass():
            self.set_epoch(self.start.epoch + 1)
        if early:
            early.move_to(self.start)

    def position(self) -> Position:
        """After the last batch that the trainer used."""
        return self._progress.position() if self._progress else self.start

    def state_at(self, position: Position) -> dict[str, Any]:
        state = saved_state.save(position._replace(epochs_done=0), self.plan)
        return merged_over_ranks(state, job) if (job := self._job_of_lanes()) else state

    def load_state_dict(self, state: Mapping[str, Any], adapt: bool) -> list[str] | None:
        position, changes = iterators.position_in(state, self.plan, self._settings, adapt)
        self.start = position._replace(epochs_done=0)
        self._is_loaded, self._progress, self._latest = True, None, None
        return changes

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_plans": {}, "_progress": None, "_latest": None}

    def _early_pass(self) -> Pass | None:
        """Without a length, Lightning takes a loader's first batch before it names the epoch."""
        latest = self._latest and self._latest()
        return latest if latest and latest.calls == 1 and latest.is_early else None

    def _job_of_lanes(self) -> Job | None:
        """The job, if each of its ranks has a state of its own."""
        job = live_job()
        has_lanes = any(node.arguments.get("lanes") for node in self.data._lineage())
        return job if has_lanes and job and parts_of(for_job(self.data, job)) > 1 else None

    def _deliver(self, start: Position) -> Delivery:
        output = self.data._chosen_output() or TorchOutput()
        pools = self.data._idle_pools()
        delivery = Delivery(self.plan, self._settings, output, self.as_dict, 0, 1, pools)
        delivery.seek(start)
        return delivery


class _Progress:
    """How far a pass has got. It does not keep the pass, or its workers, alive."""

    def __init__(self, delivery: Delivery) -> None:
        self.delivery = delivery
        # Set while the trainer is behind the delivery.
        self.used: Position | None = None

    def position(self) -> Position:
        return self.used or self.delivery.position()


class Pass:
    """Starts at its first `next`, since trainers call `iter` before they choose the epoch."""

    def __init__(self, epochs: Epochs, reads_ahead: bool = False) -> None:
        self._epochs = epochs
        # Whether the trainer holds one batch that it has not used yet.
        self.reads_ahead = reads_ahead
        self.calls = 0
        self._is_counted = False
        self._first_batch: Any = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        epochs = self._epochs
        if not self.calls:
            if callers.lightning_is_past_its_epoch():
                raise StopIteration
            self.reads_ahead |= callers.lightning_reads_ahead()
            self.is_early = self.reads_ahead and not callers.lightning_is_in_an_epoch()
            self.was_loaded = epochs._is_loaded
            self._open(epochs.start)
        if not self._is_counted:
            epochs.start = self.start.at_start_of(self.start.epoch + 1)
            epochs._latest, epochs._is_loaded, self._is_counted = weakref.ref(self), False, True
        epochs._progress = self._progress
        self.calls += 1
        batch = self._next_batch()
        self._first_batch = batch if self.calls == 1 else None
        return batch

    def move_to(self, start: Position) -> None:
        """The only batch so far was taken too early. Make it the first from `start`, in place."""
        self._is_counted = False
        if start != self.start and (held := self._first_batch) is not None:
            self._open(start)
            batch = self._next_batch()
            held.clear()
            held.update(batch) if isinstance(held, dict) else held.extend(batch)

    def _open(self, start: Position) -> None:
        epochs, delivery = self._epochs, self._epochs._deliver(start)
        self.start, self._progress = start, _Progress(delivery)
        self._rows: Iterator[Any] = iter(iterators.Iterator[Any](None, delivery).get_next, None)
        self._left = (epochs._length or 0) - start.cursor.get("at", 0)

    def _next_batch(self) -> Any:
        progress = self._progress
        before = progress.delivery.position() if self.reads_ahead else None
        batch = next(self._rows, None)
        progress.used = None if batch is None else before
        if batch is None:
            raise StopIteration
        self._left -= 1
        if self._left == 0:
            # A trainer that knows the length stops here, but only a finished pass keeps workers.
            progress.used = progress.position()
            with suppress(PipelineError):  # The next call raises it again.
                self._rows = chain([*islice(self._rows, 1)], self._rows)
        # Like any DataLoader's, a batch is a list or a dict.
        return list(batch) if isinstance(batch, tuple) else batch
