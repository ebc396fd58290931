"""A pipeline as a PyTorch `IterableDataset`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn

from ...engine import iterators
from ...engine.delivery import state as saved_state
from ...engine.delivery.delivery import Delivery, choose_seed
from ...engine.delivery.state import Position
from ...engine.operators.select import Stride
from ...engine.outputs.torch import TorchOutput, torch
from ...engine.planning.plan import Plan
from ...engine.runtime.settings import Settings, available_cpus
from .. import arguments, config
from ..nodes.planning import plan_of
from . import callers

if TYPE_CHECKING:
    from ..reading.reading import Reading

# A DataLoader's workers hold copies of the dataset, so what they must agree on is in shared memory:
# the seed, the epoch, how many states were loaded, which pass of workers resumed the last of them,
# and whether workers have read since the position was last set.
_SEED, _EPOCH, _LOADS, _RESUMED_BY, _READ_BY_WORKERS = _FIELDS = range(5)


class TorchDataset(torch.utils.data.IterableDataset):  # type: ignore[misc,name-defined]
    """Yields tuples or dicts of tensors, or what `with_output` chose. Made by `Dataset.to_torch()`.

    It keeps the seed and settings of that call. Every pass is the epoch that `set_epoch` named.
    A `DataLoader`'s workers take the rows of an indexed pipeline in turn, and the first of them
    reads a stream alone. Either way the rows and their order are those of a single process.
    """

    def __init__(self, data: Reading, as_dict: bool = False) -> None:
        self._data, self._as_dict, self._settings = data, as_dict, config._current()
        self._output = data._chosen_output() or TorchOutput()
        self._shared = torch.zeros(len(_FIELDS), dtype=torch.int64, device="cpu").share_memory_()
        self._shared[_SEED] = choose_seed(self._settings, self._plan)
        self._loads = 0
        self._loaded: Position | None = None
        self._loaded_in_worker = False
        self._reached: Callable[[], Position] | None = None

    def __len__(self) -> int:
        """The rows of one epoch. Raises `TypeError` if that takes user code, or has no end."""
        return len(self._data)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        worker = torch.utils.data.get_worker_info()
        if worker is not None and self._shared[_LOADS] != self._loads:
            return iter(_refuse_outdated_worker, None)
        start = self._start(worker)
        callers.warn_of_repeats_under_lightning(self._data, start.epoch)
        self._shared[_READ_BY_WORKERS] = worker is not None
        if worker is not None:
            self._loaded = None
        if worker is not None and self._plan.root.indexed:
            delivery = self._turns(start, worker.id, worker.num_workers)
            self._reached = partial(_after_turns, delivery, start, worker.num_workers)
        elif worker is None or worker.id == 0:
            delivery = self._delivery(self._plan, self._settings, start)
            self._reached = delivery.position
        else:
            # To find its own rows of a stream, each worker would have to make all of them.
            self._reached = lambda: start
            return iter(())
        # Its own `state_dict` is hidden, or a StatefulDataLoader would restore that too.
        rows = iterators.Iterator[Any](self._data, delivery)
        return iter(partial(self._next_row, rows, start, self._reached), None)

    def set_epoch(self, epoch: int) -> None:
        """Choose the order and draws of later passes. A loaded state of this epoch is kept."""
        self._shared[_EPOCH] = arguments.integer("epoch", epoch)
        # Accelerate calls this before every pass, and in the main process.
        if (wrapper := callers.accelerate_wrapper()) is not None:
            callers.refuse_second_sharding(self._data, wrapper)
            callers.refuse_skipping_in(epoch)
            # Its ranks and resumed runs skip rows by counting them, so all need the same order.
            if not self._loads:
                self._shared[_SEED] = self._settings.fixed_seed
        self._shared[_READ_BY_WORKERS], self._reached = False, None

    def state_dict(self) -> dict[str, Any]:
        """The position after the last row yielded, in the form of an iterator's `state_dict()`."""
        worker = torch.utils.data.get_worker_info()
        if worker is None and self._shared[_READ_BY_WORKERS]:
            raise RuntimeError(
                "A DataLoader does not tell its dataset which of the workers' rows it delivered. "
                "Use torchdata's StatefulDataLoader and save its state, or use num_workers=0 and "
                "give the pipeline's own stages workers."
            )
        position = self._reached() if self._reached else self._start(None)
        return saved_state.save(position, self._plan)

    def load_state_dict(self, state: Mapping[str, Any], *, adapt: bool = False) -> list[str] | None:
        """Take the state's seed and epoch, and start the next pass at its position.

        `adapt` is as for an iterator.
        """
        position, changes = iterators.position_in(state, self._plan, self._settings, adapt)
        self._loaded = position._replace(epochs_done=0)
        self._shared[_SEED] = self._loaded.seed
        self._loaded_in_worker = torch.utils.data.get_worker_info() is not None
        if not self._loaded_in_worker:
            self.set_epoch(self._loaded.epoch)
            self._loads += 1
            self._shared[_LOADS], self._shared[_RESUMED_BY] = self._loads, 0
        return changes

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if name not in ("_plan", "_reached")}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self.__dict__.update(fields, _reached=None)
        self._shared.share_memory_()

    @cached_property
    def _plan(self) -> Plan:
        return plan_of(self._data)

    def _start(self, worker: Any) -> Position:
        """Where a pass begins. A loaded state serves one pass, even though workers get copies."""
        seed, epoch, _, resumed_by, _ = self._shared.tolist()
        if self._loaded and self._loaded_in_worker:
            return self._loaded
        # The workers of one pass have consecutive seeds.
        this_pass = 0 if worker is None else (worker.seed - worker.id) % 2**62 + 1
        if self._loaded and self._loaded.epoch == epoch and resumed_by in (0, this_pass):
            self._shared[_RESUMED_BY] = this_pass
            return self._loaded
        return Position(seed, epoch, 0, {})

    def _next_row(
        self, rows: Iterator[Any], start: Position, reached: Callable[[], Position]
    ) -> Any:
        """Trainers may call `iter` only as a check, or before `set_epoch`, so reading counts."""
        if self._loaded is start:
            self._loaded = None
        self._reached = reached
        return next(rows)

    def _turns(self, start: Position, turn: int, workers: int) -> Delivery:
        """Every `workers`-th row, with a share of the threads and memory."""
        plan, settings, first = self._plan, self._settings, start.cursor.get("at", 0) + turn
        own_rows = partial(Stride, f"DataLoader worker {turn}", (plan.root,), first, workers)
        share = replace(
            settings,
            workers=settings.workers or max(1, available_cpus() // workers),
            memory_budget=max(1, settings.memory_budget // workers),
        )
        return self._delivery(Plan(own_rows), share, start._replace(cursor={}))

    def _delivery(self, plan: Plan, settings: Settings, start: Position) -> Delivery:
        pools = self._data._idle_pools()
        delivery = Delivery(plan, settings, self._output, self._as_dict, start.epoch, 1, pools)
        delivery.seek(start)
        return delivery


def _refuse_outdated_worker() -> NoReturn:
    """Raised from `next`: an error in `__iter__` would kill a persistent worker unexplained."""
    raise RuntimeError(
        "A state was loaded after the DataLoader's persistent workers had started. "
        "Make a new DataLoader."
    )


def _after_turns(delivery: Delivery, start: Position, workers: int) -> Position:
    """The start from which a worker would go on with its own next row."""
    own = delivery.position()
    if own.epoch != start.epoch:
        return own
    return own._replace(
        cursor={"at": start.cursor.get("at", 0) + own.cursor.get("at", 0) * workers}
    )
