"""Carries the cursors of the steps that give rows their ids: sources, and those that group rows."""

from __future__ import annotations

import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from ...schema.types import Array
from ..blocks import row_ids
from ..operators import continuation
from ..operators.base import State, is_plain, walk
from ..operators.batching.lanes import Lanes
from ..runtime.context import Lane
from .carrier import Carrier
from .ledger import Ledger
from .matching import Pair, refusal

_WITHOUT_WINDOW = ("batch", "padded_batch", "batch_by_weight", "skip", "unbatch")
_AT_A_WINDOWS_END = "Adapt a state that was saved when no rows were waiting there"


def carry_naming_step(carrier: Carrier, pair: Pair, cursor: State) -> State:
    """Such a step claims its own rows from the ledger, so the steps below get an empty one."""
    inner, at = cursor.get("from", cursor), cursor.get("at", 0)
    parts, waiting = [], np.empty(0, np.int64)
    for part in cursor.get("parts", [{}]):
        own = continuation.context_of(part, carrier.context)
        delivered, also_waiting = carrier.ledger.claim(own.source_pass)
        waiting, at = np.union1d(waiting, also_waiting), at + len(delivered)
        delivered = np.union1d(continuation.delivered_in(part), delivered)
        parts.append(continuation.with_delivered(part, delivered))
    # A global shuffle of a source is planned again with it.
    source = pair.source if pair.new.kind == "shuffle" else pair
    if source.kept_files:
        is_begun = bool(cursor or len(waiting) or parts != [{}])
        parts = _with_added_files(carrier, source, parts, is_begun)
    elif not pair.is_same_step:
        delivered, fresh = continuation.delivered_in(parts[0]), replace(carrier, ledger=Ledger())
        inner, parts = _changed(fresh, pair, inner, delivered, waiting), [{}]
    if parts == [{}]:
        return continuation.renumbered(inner, at)
    return {"at": at, "from": inner, "parts": parts}


def _with_added_files(
    carrier: Carrier, source: Pair, parts: list[State], is_begun: bool
) -> list[State]:
    """The pass goes on over the files that it had. The added ones are read before the next."""
    kept, files = source.kept_files, source.new.files
    assert kept is not None and files is not None
    if carrier.is_later and not (is_begun or carrier.is_begun):
        return parts
    for part in parts:
        numbers = [kept[n] for n in continuation.files_of(part)] if "files" in part else kept
        part["files"] = continuation.as_runs(numbers)
    if carrier.is_later:
        return parts
    added = continuation.as_runs(np.setdiff1d(np.arange(len(files())), kept).tolist())
    extra = {"files": added, "key": zlib.crc32(str(source.new.data).encode())}
    return [*parts, extra] if is_begun else [extra, *parts]


def _changed(
    carrier: Carrier, pair: Pair, cursor: State, delivered: Array, waiting: Array
) -> State:
    """For a step whose own rows change. `delivered` and `waiting` are those in a window above."""
    kind = pair.new.kind
    if kind == "pack":
        return _pack(carrier, pair, cursor, delivered, waiting)
    if len(delivered):
        problem = f"what {pair.new} gives has changed, but its rows are in an open window"
        raise refusal(problem, _AT_A_WINDOWS_END)
    if kind == "distribute":
        return _lanes(carrier, pair, cursor)
    if kind == "bucket_batch_by_length":
        if max(cursor.get("done", [0])) > cursor.get("input", {}).get("at", 0):
            _require_ids(pair, cursor)
        fields = {"done": [0] * (len(pair.operator.batch_sizes) + 1)}
        return _started_anew(carrier, pair, cursor, cursor, fields)
    if "sort_window" in pair.new.arguments:
        return _started_anew(carrier, pair, cursor, cursor, {"done": 0})
    if kind not in _WITHOUT_WINDOW:
        raise refusal(f"the input of {pair.new} has changed, and with it the place of every row")
    if cursor.get("offset"):
        problem = f"the input of {pair.new} has changed in the middle of a batch"
        raise refusal(problem, _AT_A_WINDOWS_END)
    if cursor and is_plain(cursor):
        at, old = cursor["at"], pair.old.arguments
        rows = at + old["count"] if kind == "skip" else at * old["batch_size"]
        rows = pair.source.followed_as_before().reach(rows, carrier.context)
        cursor = {"at": at, "input": {"at": rows}}
    return _started_anew(carrier, pair, cursor, {}, {"offset": 0} if kind == "unbatch" else {})


def _require_ids(pair: Pair, cursor: State) -> None:
    if "delivered" not in cursor:
        problem = f"the input of {pair.new} has changed, and the state has no ids of its rows"
        raise refusal(problem, "Resume it unchanged, and adapt a later state")


def _started_anew(
    carrier: Carrier, pair: Pair, cursor: State, record: State, fields: State
) -> State:
    """The cursor with these fields, once the rows in `record` have gone back to their sources."""
    inner = carrier.below_window(pair, cursor, Ledger.of_record(record))
    is_at_start = not (cursor or inner or fields.get("cuts"))
    return {} if is_at_start else {"at": cursor.get("at", 0), "input": inner, **fields}


def _pack(carrier: Carrier, pair: Pair, cursor: State, delivered: Array, waiting: Array) -> State:
    is_open = cursor.get("done") or len(delivered) or len(waiting)
    if not is_open and pair.source.is_same and not pair.source.has_other_cells:
        return cursor
    record, has_record = cursor, "delivered" in cursor or "waiting" in cursor
    if len(delivered) or ((cursor.get("done") or cursor.get("cut")) and not has_record):
        stop = int(np.append(delivered, waiting).max(initial=cursor.get("at", 0))) + 1
        pack: Any = pair.as_before()
        record = pack.record(carrier.context, cursor, delivered, stop)
    gone = row_ids.decode(record["delivered"]).tolist() if "delivered" in record else []
    cuts = [cut for cut in cursor.get("cuts", ()) if cut[:2] not in gone]
    cuts += record.get("partly", [])
    fields = {"cut": 0, "done": 0, **({"cuts": cuts} if cuts else {})}
    return _started_anew(carrier, pair, cursor, record, fields)


def _lanes(carrier: Carrier, pair: Pair, cursor: State) -> State:
    if not cursor:
        return cursor
    count, rows, saved = pair.new.arguments["lanes"], pair.source.source, cursor["input"]["lanes"]
    if rows.has_added_files and len(saved) < count:
        raise refusal(
            "files were added, and all lanes must agree on the pass in which they come",
            "Join the states of all ranks with merge_states() first",
        )

    def carried(name: str) -> State:
        context = carrier.context._replace(lane=Lane(int(name), count))
        return replace(carrier, context=context).carry(rows, saved[name])

    # This first round only fills `carrier.furthest`, with the last pass that any lane has begun.
    for name in saved if rows.has_added_files else ():
        carried(name)
    # Carrying a lane may read a window again, so each rank keeps only the lanes that it runs.
    own = next(item for item in walk(pair.operator) if isinstance(item, Lanes)).own
    lanes = {name: carried(name) for name in map(str, own) if name in saved}
    return {**cursor, "input": {"lanes": lanes}}
