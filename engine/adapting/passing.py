"""Carries the cursors of the steps that pass their inputs' rows on, with their ids."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from ...schema.types import Array
from ..blocks import row_ids
from ..operators.base import State, is_plain
from ..operators.continuation import renumbered
from ..operators.feed import Feed
from ..planning.steps import as_lines, from_lines
from .carrier import Carrier
from .ledger import Ledger
from .matching import Pair
from .naming import carry_naming_step

# A filter can leave several passes in a row without a trace in any window.
_MOST_PASSES_UNSEEN = 64


def carry_step(carrier: Carrier, pair: Pair, cursor: State) -> State:
    """The cursor for any step, without the free steps that follow it."""
    kind = pair.new.kind
    if kind == "take":
        return carrier.carry(pair.source, cursor)
    if kind not in _FIELDS or (kind == "shuffle" and "buffer_size" not in pair.new.arguments):
        return carry_naming_step(carrier, pair, cursor)
    before, inner = carrier.ledger.delivered_count, cursor.get("from", cursor)
    fields = _FIELDS[kind](carrier, pair, inner)
    passed_over = carrier.ledger.delivered_count - before
    if not (fields or cursor):
        return {}
    carried = {**fields, "at": inner.get("at", 0) + passed_over}
    return renumbered(carried, cursor.get("at", 0) + passed_over)


def _repeat(carrier: Carrier, pair: Pair, cursor: State) -> State:
    cursor = _as_stream(carrier, pair, cursor, "pass")
    first, times, saved = cursor.get("pass", 0), pair.operator.count, _saved_in_turn(cursor)
    # All lanes must deal out a pass alike, so one that any has begun keeps to the old files.
    begun = 0
    if carrier.context.lane and pair.has_added_files:
        begun = carrier.furthest.get(pair, 0) if times is None else times - 1
    cursors: list[State] = []
    for number in count(first) if times is None else range(first, times):
        is_lost = len(cursors) > _MOST_PASSES_UNSEEN and not any(cursors[-_MOST_PASSES_UNSEEN:])
        if not saved and number > begun and (is_lost or not carrier.ledger):
            break
        own = carrier.into(pair, number)
        if number > first:
            own = replace(own, is_later=True, is_begun=number <= begun)
        cursors.append(own.carry(pair.source, saved.pop(0) if saved else {}))
    fields = _in_turn("pass", first, cursors)
    last = first + len(fields.get("next", ()))
    carrier.furthest[pair] = max(carrier.furthest.get(pair, 0), last)
    return fields if cursor or any(cursors) else {}


def _concat(carrier: Carrier, pair: Pair, cursor: State) -> State:
    cursor = _as_stream(carrier, pair, cursor, "child")
    first, saved = cursor.get("child", 0), iter(_saved_in_turn(cursor))
    cursors = [
        carrier.into(pair, number).carry(item, next(saved, {}))
        for number, item in enumerate(pair.inputs)
        if item and number >= first
    ]
    return _in_turn("child", first, cursors) if cursor or any(cursors) else {}


def _as_stream(carrier: Carrier, pair: Pair, cursor: State, key: str) -> State:
    """The cursor that a `repeat` or `concat` would have had, had its input not been indexed."""
    if not is_plain(cursor):
        return cursor
    if not cursor.get("at"):
        return {}
    operator: Any = pair.as_before()
    numbers, positions = operator.addresses(np.array([cursor["at"] - 1]), carrier.context)
    return {**cursor, key: int(numbers[0]), "input": {"at": int(positions[0]) + 1}}


def _saved_in_turn(cursor: State) -> list[State]:
    return [cursor.get("input", {}), *cursor.get("next", ())]


def _in_turn(key: str, first: int, cursors: list[State]) -> State:
    while len(cursors) > 1 and not cursors[-1]:
        cursors.pop()
    return _without_empty({"next": cursors[1:]}) | {key: first, "input": cursors[0]}


def _mix(carrier: Carrier, pair: Pair, cursor: State) -> State:
    mix, old_labels = pair.operator, pair.old.arguments.get("names", range(len(pair.inputs)))

    def saved(key: str, label: str | int, default: Any) -> Any:
        return cursor[key][label] if key in cursor and label in old_labels else default

    removed, cursors, owed, going_on = dict(cursor.get("removed", {})), [], [], []
    for number, (label, item) in enumerate(zip(mix.labels, pair.inputs, strict=True)):
        own, inner = carrier.into(pair, number), saved("inputs", label, {})
        going_on += [label] if item and not item.has_added_files else []
        if item is None and (place := removed.pop(label, None)):
            item = carrier.matcher.match(from_lines(place["pipeline"]), pair.new.inputs[number])
            own, inner = replace(own, ledger=Ledger.of_record(place)), place["cursor"]
        delivered, waiting = own.ledger.delivered_count, own.ledger.waiting_count
        cursors.append(own.carry(item, inner) if item else {})
        still_owed = saved("owed", label, 0) - (own.ledger.delivered_count - delivered)
        owed.append(max(own.ledger.waiting_count - waiting, still_owed))
    for name, step in pair.removed.items():
        place = {"pipeline": as_lines(step), "cursor": saved("inputs", name, {})}
        removed[name] = place | carrier.ledger.record()
    if not (cursor or any(cursors) or any(owed) or (removed and carrier.ledger)):
        return {}
    ended = [label for label in cursor.get("ended", ()) if label in going_on]
    fields = {"inputs": mix.packed(cursors), "ended": ended}
    if mix.weigh_by:
        spent = [0 if pair.changed_arguments else saved("spent", n, 0) for n in mix.labels]
        fields |= {"total": cursor.get("total", 0), "spent": mix.packed(spent)}
    return fields | _without_empty({"owed": any(owed) and mix.packed(owed), "removed": removed})


def _shuffle(carrier: Carrier, pair: Pair, cursor: State) -> State:
    shuffle, at = pair.operator, cursor.get("at", 0)
    ids = _window(carrier, pair, cursor)
    out = shuffle.rows_out(cursor, len(ids), carrier.context) if len(ids) else np.empty(0, int)
    ledger = Ledger(carrier.ledger, ids[out], np.delete(ids, out, axis=0))
    start = at - at % shuffle.window
    streamed = {"input": {"at": start}} if is_plain(cursor) and start else cursor
    inner = carrier.below_window(pair, streamed, ledger)
    still_waiting = 0 if len(ids) else cursor.get("waiting", 0) - ledger.delivered_count
    waiting = max(ledger.waiting_count, still_waiting)
    return {"input": inner, "waiting": waiting} if cursor or inner or waiting else {}


def _window(carrier: Carrier, pair: Pair, cursor: State) -> Array:
    """The ids of the rows in a shuffle's window, if any have come out of it."""
    if "window" in cursor:
        return row_ids.decode(cursor["window"])
    size, at = pair.operator.window, cursor.get("at", 0)
    if "waiting" in cursor or not at % size:
        return row_ids.NO_IDS
    rows, start, context = pair.source.followed_as_before(), at - at % size, carrier.context
    if is_plain(cursor):
        return rows.identify(np.arange(start, rows.reach(start + size, context)), context)
    # The state has no ids, so the window is read again to learn them.
    piece = Feed(rows, context._replace(tracks_rows=True), cursor["input"]).gather(size)
    return row_ids.NO_IDS if piece is None or piece.block.ids is None else piece.block.ids


def _without_empty(fields: State) -> State:
    return {key: value for key, value in fields.items() if value}


# Each gives the step's cursor without "at".
_FIELDS: dict[str, Callable[[Carrier, Pair, State], State]] = {
    "repeat": _repeat,
    "concat": _concat,
    "mix": _mix,
    "shuffle": _shuffle,
}
