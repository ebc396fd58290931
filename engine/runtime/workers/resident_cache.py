"""Keeps each resident in the form that workers fetch, for as long as the resident lives."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable
from typing import Generic, TypeVar

from .base import Resident

Packed = TypeVar("Packed")

# Keys are never used again, so a worker cannot mistake a new resident for one that it holds.
_keys = itertools.count()


class ResidentCache(Generic[Packed]):
    """Residents are told apart by identity. The owner serializes its calls."""

    def __init__(self, pack: Callable[[Resident], Packed]) -> None:
        self._pack = pack
        self._keys_by_id: dict[int, int] = {}
        self._residents: dict[int, weakref.ref[Resident]] = {}
        self._packed: dict[int, Packed] = {}

    def key_of(self, resident: Resident) -> int:
        key = self._keys_by_id.get(id(resident), -1)
        if key not in self._residents or self._residents[key]() is not resident:
            key = self._keys_by_id[id(resident)] = next(_keys)
            self._residents[key] = weakref.ref(resident)
        return key

    def living(self) -> dict[int, Resident]:
        residents = {key: reference() for key, reference in self._residents.items()}
        return {key: resident for key, resident in residents.items() if resident is not None}

    def packed(self, key: int) -> Packed:
        """Packs the resident on first use."""
        if key not in self._packed:
            self._packed[key] = self._pack(self.living()[key])
        return self._packed[key]

    def sweep(self, *, everything: bool = False) -> dict[int, Packed | None]:
        """Remove the residents that have died, and return what had been packed for each."""
        dead = [key for key, ref in self._residents.items() if everything or ref() is None]
        for key in dead:
            del self._residents[key]
        if dead:
            self._keys_by_id = {i: k for i, k in self._keys_by_id.items() if k in self._residents}
        return {key: self._packed.pop(key, None) for key in dead}
