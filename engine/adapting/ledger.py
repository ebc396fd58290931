"""The rows of open windows, on their way down to the sources that must pass over them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...schema.types import Array
from ..blocks import row_ids

_NO_ROWS = np.empty(0, np.int64)


class Ledger:
    """The ids that one window has delivered, and those that were waiting in it.

    `above` is the ledger of the next window above, whose rows come from the same sources.
    """

    def __init__(
        self,
        above: Ledger | None = None,
        delivered: Array = row_ids.NO_IDS,
        waiting: Array = row_ids.NO_IDS,
    ) -> None:
        self._above, self._delivered, self._waiting = above, delivered, waiting
        # How many rows the sources have claimed so far, from this ledger and those above it.
        self.delivered_count = self.waiting_count = 0

    @staticmethod
    def of_record(record: Mapping[str, Any], above: Ledger | None = None) -> Ledger:
        ids = (record.get(key) for key in ("delivered", "waiting"))
        return Ledger(above, *(row_ids.decode(text) if text else row_ids.NO_IDS for text in ids))

    def __bool__(self) -> bool:
        """Whether any rows have yet to be claimed."""
        return bool(len(self._delivered) or len(self._waiting) or self._above)

    def claim(self, source_pass: int) -> tuple[Array, Array]:
        """Remove the delivered and the waiting rows of one pass, and give their ordinals."""
        delivered, waiting = self._above.claim(source_pass) if self._above else (_NO_ROWS,) * 2
        is_delivered, is_waiting = (ids[:, 0] == source_pass for ids in self._both)
        delivered = np.union1d(delivered, self._delivered[is_delivered, 1])
        waiting = np.setdiff1d(np.union1d(waiting, self._waiting[is_waiting, 1]), delivered)
        self._delivered, self._waiting = self._delivered[~is_delivered], self._waiting[~is_waiting]
        self.delivered_count += len(delivered)
        self.waiting_count += len(waiting)
        return delivered, waiting

    def record(self) -> dict[str, str]:
        """What has not been claimed, as `of_record` takes it."""
        delivered, waiting = map(row_ids.as_set, self._unclaimed())
        return {"delivered": delivered, "waiting": waiting} if self else {}

    @property
    def _both(self) -> tuple[Array, Array]:
        return self._delivered, self._waiting

    def _unclaimed(self) -> list[Array]:
        if not self._above:
            return list(self._both)
        pairs = zip(self._both, self._above._unclaimed(), strict=True)
        return [np.concatenate(pair) for pair in pairs]
