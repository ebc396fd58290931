"""The handle that users iterate over, and the weak registry of all such handles.

`ITERATORS_LIST` has a weak reference to each iterator, as MindSpore's scripts expect.
"""

from __future__ import annotations

import atexit
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from .delivery import state as saved_state
from .delivery.delivery import Delivery
from .runtime.runtime import Skipped

if TYPE_CHECKING:
    from .delivery.profile import Profile
    from .planning.plan import Plan
    from .runtime.settings import Settings

__all__ = ["ITERATORS_LIST", "_cleanup"]

Row = TypeVar("Row")

ITERATORS_LIST: list[weakref.ref[Iterator[Any]]] = []
_PRUNE_ABOVE = 1000
# Scripts may clear the public list.
_live: weakref.WeakSet[Iterator[Any]] = weakref.WeakSet()


@atexit.register
def _cleanup() -> None:
    """Release every live iterator."""
    for iterator in list(_live):
        iterator.release()


def position_in(
    state: Mapping[str, Any], plan: Plan, settings: Settings, adapt: bool
) -> tuple[saved_state.Position, list[str] | None]:
    """Where a state stands in this plan, and with `adapt`, the changes that this accepts."""
    if not adapt:
        return saved_state.load(state, plan), None
    from .delivery import adapted

    return adapted.adapt(state, plan, settings)


class Iterator(Generic[Row]):
    """Yields a dataset's rows. `StopIteration` ends each epoch, and the next call starts another.

    Its workers stop when it is released, dropped, or has run its last epoch. `dataset` is its own
    copy of the tree.
    """

    def __init__(self, dataset: Any, delivery: Delivery) -> None:
        self.dataset = dataset
        self._delivery = delivery
        _live.add(self)
        if len(ITERATORS_LIST) > _PRUNE_ABOVE:
            ITERATORS_LIST[:] = [known for known in ITERATORS_LIST if known() is not None]
        ITERATORS_LIST.append(weakref.ref(self))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Row:
        row: Row = self._delivery.next_row()
        return row

    def get_next(self) -> Row:
        """The same as `next(iterator)`."""
        return next(self)

    def get_col_names(self) -> list[str]:
        """The names of each row's columns."""
        return list(self._delivery.plan.root.columns)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last delivered row, as small JSON-safe data."""
        return saved_state.save(self._delivery.position(), self._delivery.plan)

    def load_state_dict(self, state: Mapping[str, Any], *, adapt: bool = False) -> list[str] | None:
        """Continue from a `state_dict()`, with its seed and epoch.

        Raises `ValueError` if it is from another pipeline or other data. Workers, `prefetch`,
        `distribute` and the files' paths may differ.

        With `adapt`, so may a mix's weights and named datasets, the batch size and the pack length.
        Files may have been added; `map`, `filter`, `project`, `rename` and `skip_errors` added or
        removed; and a `skip` added at the end. Within its pass, no source then repeats or loses a
        row. It returns the changes that it found, as sentences.
        """
        delivery = self._delivery
        position, changes = position_in(state, delivery.plan, delivery.runtime.settings, adapt)
        delivery.seek(position)
        return changes

    def skipped(self) -> list[Skipped]:
        """The latest 1,000 rows that `skip_errors` dropped, each with `error`, `epoch`, `number`.

        `number` counts the drops of one pass from 1, and carries on after a resume.
        """
        return list(self._delivery.runtime.skipped)

    def profile(self) -> Profile:
        """Where the time has gone so far, and which stage is the bottleneck."""
        from .delivery.profile import Profile

        return Profile(self._delivery.runtime.meter)

    def release(self) -> None:
        """Stop the workers and free what was read ahead. `next` then raises `AttributeError`."""
        self._delivery.release()

    def stop(self) -> None:
        """The same as `release`."""
        self.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def __del__(self) -> None:
        # Not `weakref.finalize`, which would keep alive all that the delivery refers to. That can
        # include this iterator, through a user's function or an error's traceback.
        self.release()
