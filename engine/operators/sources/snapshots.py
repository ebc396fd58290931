"""Resumes a user's iterable through its own `state_dict` and `load_state_dict`.

The engine reads ahead, so the source's state is taken as the rows go by. A cursor has the last
such snapshot before its row, and the few rows in between are read again.
"""

from __future__ import annotations

import base64
import bisect
import copy
import io
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import msgpack
import numpy as np

from ....schema.errors import PipelineError, import_extra
from ..base import After, State

# A small state is taken after every row. Larger ones are spread out, to cost about as little.
_SMALL_BYTES = 128
_FEWEST_ROWS_APART = 32
_BYTES_FOR_A_ROW = 256

_TUPLE, _LARGE_INTEGER, _ARRAY, _SCALAR, _TENSOR = range(5)
_HUGGING_FACE = "datasets.iterable_dataset"


class Snapshot(NamedTuple):
    """The states of an iterable and of its iterator after `row` rows. Either may have none."""

    row: int
    packed: bytes

    @classmethod
    def of(cls, state: State) -> Snapshot | None:
        if "own" not in state:
            return None
        try:
            snapshot = cls(state["own"]["at"], base64.b64decode(state["own"]["state"]))
            if len(_unpack(snapshot.packed)) == 2 and snapshot.row <= state["at"]:
                return snapshot
        except (KeyError, TypeError, ValueError, EOFError):
            pass
        raise PipelineError("the source's own state, within the loaded state, is damaged")

    def restored(self, iterable: Iterable[Any]) -> tuple[Iterable[Any], Iterator[Any]]:
        """The iterable and an iterator that goes on from here, loaded in torchdata's order."""
        if _is_hugging_face(iterable):
            # It would start every later pass from the loaded state too.
            iterable = _shallow_copy(iterable)
        of_iterable, of_iterator = _unpack(self.packed)
        _load(iterable, of_iterable)
        _load(rows := iter(iterable), of_iterator)
        return iterable, rows


class Snapshots:
    """Takes the snapshots of one pass. If a state cannot be saved, resuming replays from before."""

    def __init__(self, iterable: object, rows: object, start: Snapshot | None) -> None:
        self._owners: list[Any] = [
            owner if has_state(owner) and not _forgets_rows(owner) else None
            for owner in (iterable, None if rows is iterable else rows)
        ]
        self._taken = [start] if start else []
        self._row = start.row if start else 0
        self._due = self._row + (_rows_apart(start.packed) if start else 1)
        self._latest = start.packed if start else self._packed()

    def __bool__(self) -> bool:
        return self._owners[0] is not None or self._owners[1] is not None

    def note(self, row: Any) -> Any:
        """Call this with each row, as soon as the source has given it."""
        self._row += 1
        if self._row == self._due:
            if (packed := self._packed()) == self._latest:
                # A state that rows do not change, such as only an epoch, is not a position.
                self._taken = []
            elif packed is not None:
                self._taken.append(Snapshot(self._row, packed))
                self._latest, self._due = packed, self._due + _rows_apart(packed)
        return row

    def after(self, first: int) -> After:
        """The cursors of the block from row `first` to the latest."""
        taken, self._taken = self._taken, self._taken[-1:]
        return partial(_cursor, taken, first)

    def forget_all_but_the_latest(self) -> None:
        del self._taken[:-1]

    def _packed(self) -> bytes | None:
        try:
            return _pack([None if o is None else [o.state_dict()] for o in self._owners])
        except Exception:
            return None


def has_state(source: object) -> bool:
    return all(hasattr(type(source), name) for name in ("state_dict", "load_state_dict"))


def for_peeking(source: Iterable[Any]) -> Iterable[Any]:
    """A source that holds its position would lose the rows that are peeked at. Its copy may."""
    can_copy = hasattr(source, "__dict__") and not hasattr(source, "__del__")
    return _shallow_copy(source) if has_state(source) and can_copy else source


def _shallow_copy(source: Iterable[Any]) -> Iterable[Any]:
    """Hugging Face's `__setstate__` would have `copy.copy` share the very dict of attributes."""
    copied = copy.copy(source)
    copied.__dict__ = dict(vars(copied))
    return copied


def _cursor(taken: list[Snapshot], first: int, count: int) -> State:
    if not (known := bisect.bisect(taken, first + count, key=itemgetter(0))):
        return {}
    row, packed = taken[known - 1]
    return {"own": {"at": row, "state": base64.b64encode(packed).decode()}}


def _rows_apart(packed: bytes) -> int:
    size = len(packed)
    return 1 if size <= _SMALL_BYTES else max(_FEWEST_ROWS_APART, size // _BYTES_FOR_A_ROW)


def _load(owner: Any, saved: list[Any] | None) -> None:
    if saved is not None:
        if not has_state(owner):
            kind = type(owner).__name__
            raise PipelineError(f"the state is from a source with load_state_dict, not a {kind}")
        owner.load_state_dict(*saved)


def _is_hugging_face(value: object) -> bool:
    return any(kind.__module__ == _HUGGING_FACE for kind in type(value).__mro__)


def _forgets_rows(value: Any) -> bool:
    """A Hugging Face dataset's state leaves out the rows in its shuffle buffers."""
    if isinstance(value, list):
        return bool(value) and _is_hugging_face(value[0]) and any(map(_forgets_rows, value))
    return _is_hugging_face(value) and (
        type(value).__name__.startswith("BufferShuffled")
        or any(map(_forgets_rows, vars(value).values()))
    )


def _pack(value: object) -> bytes:
    """MessagePack, since JSON changes tuples and keys, and loading a pickle runs code."""
    packed: bytes = msgpack.packb(value, default=_extension, strict_types=True)
    return packed


def _unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, ext_hook=_extended, strict_map_key=False)


def _extension(value: Any) -> Any:
    torch = sys.modules.get("torch")
    if type(value) is tuple:
        return msgpack.ExtType(_TUPLE, _pack(list(value)))
    if type(value) is int:
        return msgpack.ExtType(_LARGE_INTEGER, hex(value).encode())
    if torch and type(value) is torch.Tensor:
        code, value = _TENSOR, value.numpy()
    elif type(value) is np.ndarray or isinstance(value, np.generic):
        code = _ARRAY if isinstance(value, np.ndarray) else _SCALAR
    else:
        raise TypeError(f"a {type(value).__name__} cannot be saved")
    np.save(file := io.BytesIO(), value, allow_pickle=False)
    return msgpack.ExtType(code, file.getvalue())


def _extended(code: int, data: bytes) -> Any:
    if code == _TUPLE:
        return tuple(_unpack(data))
    if code == _LARGE_INTEGER:
        return int(data, 16)
    array = np.load(io.BytesIO(data), allow_pickle=False)
    if code == _TENSOR:
        return import_extra("torch", "torch").from_numpy(array)
    return array[()] if code == _SCALAR else array
