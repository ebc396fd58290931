"""Turns a cursor of the saved pipeline into one of the current pipeline.

A cursor points at the oldest row that an open window still needs. Where something below a window
has changed, the window starts empty, and a `Ledger` takes the ids of the rows that it had delivered
down to the sources, which pass over them. Every "at" on the way grows by those rows.
"""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from ...schema.types import Array
from ..blocks import row_ids
from ..operators import continuation
from ..operators.base import State, is_plain
from ..operators.continuation import renumbered
from ..operators.feed import Feed
from ..planning.steps import as_lines, from_lines
from ..runtime.context import Lane, PassContext
from .ledger import Ledger
from .matching import DROPPING, Matcher, Pair, refusal

# A filter can leave passes in a row without a trace in any window.
_MOST_PASSES_UNSEEN = 64
_WITHOUT_WINDOW = ("batch", "padded_batch", "batch_by_weight", "skip")
_AT_A_LATER_STEP = "Resume it unchanged, and adapt a later state"
_AT_A_WINDOWS_END = "Adapt a state that was saved when no rows were waiting there"


@dataclass(frozen=True)
class Carrier:
    """Carries the cursors of one pass."""

    matcher: Matcher
    context: PassContext
    ledger: Ledger = field(default_factory=Ledger)
    # Whether this is a later pass than the cursor's, and if so whether it must keep to the files
    # that there were, because some lane has begun it.
    is_later: bool = False
    is_begun: bool = False
    # For each `repeat`, the furthest pass that any lane has begun.
    furthest: dict[Pair, int] = field(default_factory=dict)

    def carry(self, pair: Pair, cursor: State) -> State:
        """The cursor for a step with the free steps that follow it."""
        if pair.is_same and not self.ledger:
            return cursor
        counts, inner = [], cursor
        old, new = (
            [s.kind for s in c if s.kind in DROPPING] for c in (pair.old_chain, pair.new_chain)
        )
        for _ in old:
            inner = inner.get("from", inner)
            counts.append(inner.get("at", 0))
            inner = inner.get("input", {})
        before = self.ledger.delivered_count
        inner = self._step(pair, inner)
        if not (inner or cursor):
            return {}
        passed_over, at = self.ledger.delivered_count - before, cursor.get("at", 0)
        if old != new:
            counts, inner = [at] * len(new), renumbered(inner, at + passed_over)
        for rows in reversed(counts):
            inner = {"at": rows + passed_over, "input": inner}
        return renumbered(inner, at + passed_over)

    def _step(self, pair: Pair, cursor: State) -> State:
        if pair.is_same_step and not self.ledger:
            return cursor
        kind = pair.new.kind
        if kind == "take":
            return self.carry(pair.source, cursor)
        handlers = {"repeat": self._repeat, "concat": self._concat, "mix": self._mix}
        handlers |= {"shuffle": self._shuffle} if "buffer_size" in pair.new.arguments else {}
        if kind not in handlers:
            return self._named_rows(pair, cursor)
        before, inner = self.ledger.delivered_count, cursor.get("from", cursor)
        fields = handlers[kind](pair, inner)
        passed_over = self.ledger.delivered_count - before
        if not (fields or cursor):
            return {}
        carried = {**fields, "at": inner.get("at", 0) + passed_over}
        return renumbered(carried, cursor.get("at", 0) + passed_over)

    # Steps that pass their inputs' rows on. Each gives its cursor without "at".

    def _repeat(self, pair: Pair, cursor: State) -> State:
        cursor = self._as_stream(pair, cursor, "pass")
        first, times = cursor.get("pass", 0), pair.operator.count
        saved = [cursor.get("input", {}), *cursor.get("next", ())]
        # All lanes must deal out a pass alike, so one that any has begun keeps to the old files.
        begun = self.furthest.get(pair, 0) if times is None else times - 1
        begun *= bool(self.context.lane and pair.has_added_files)
        cursors: list[State] = []
        for number in count(first) if times is None else range(first, times):
            is_lost = len(cursors) > _MOST_PASSES_UNSEEN and not any(cursors[-_MOST_PASSES_UNSEEN:])
            if not saved and number > begun and (is_lost or not self.ledger):
                break
            own = self._into(pair, number)
            if number > first:
                own = replace(own, is_later=True, is_begun=number <= begun)
            cursors.append(own.carry(pair.source, saved.pop(0) if saved else {}))
        fields = _in_turn("pass", first, cursors)
        self.furthest[pair] = max(self.furthest.get(pair, 0), first + len(fields.get("next", ())))
        return fields if cursor or any(cursors) else {}

    def _concat(self, pair: Pair, cursor: State) -> State:
        cursor = self._as_stream(pair, cursor, "child")
        first, saved = (
            cursor.get("child", 0),
            iter([cursor.get("input", {}), *cursor.get("next", ())]),
        )
        cursors = [
            self._into(pair, number).carry(item, next(saved, {}))
            for number, item in enumerate(pair.inputs)
            if item and number >= first
        ]
        return _in_turn("child", first, cursors) if cursor or any(cursors) else {}

    def _mix(self, pair: Pair, cursor: State) -> State:
        mix, old_labels = pair.operator, pair.old.arguments.get("names", range(len(pair.inputs)))

        def saved(key: str, label: str | int, default: object) -> object:
            return cursor[key][label] if key in cursor and label in old_labels else default

        removed, cursors, owed = dict(cursor.get("removed", {})), [], []
        for number, (label, item) in enumerate(zip(mix.labels, pair.inputs, strict=True)):
            own, inner, earlier = (
                self._into(pair, number),
                saved("inputs", label, {}),
                saved("owed", label, 0),
            )
            assert isinstance(inner, dict) and isinstance(earlier, int)
            if item is None and label in removed:
                place = removed.pop(label)
                item = self.matcher.match(from_lines(place["pipeline"]), pair.new.inputs[number])
                own, inner = replace(own, ledger=Ledger.of_record(place)), place["cursor"]
            delivered, waiting = own.ledger.delivered_count, own.ledger.waiting_count
            cursors.append(own.carry(item, inner) if item else {})
            delivered, waiting = (
                own.ledger.delivered_count - delivered,
                own.ledger.waiting_count - waiting,
            )
            owed.append(max(waiting, earlier - delivered))
        for name, step in pair.removed.items():
            place = {"pipeline": as_lines(step), "cursor": saved("inputs", name, {})}
            removed[name] = place | self.ledger.record()
        if not (cursor or any(cursors) or any(owed) or (removed and self.ledger)):
            return {}
        going_on = [
            label
            for label, item in zip(mix.labels, pair.inputs, strict=True)
            if item and not item.has_added_files
        ]
        fields = {
            "inputs": mix.packed(cursors),
            "ended": [label for label in cursor.get("ended", ()) if label in going_on],
        }
        if mix.weigh_by:
            spent = [0 if pair.changed_arguments else saved("spent", n, 0) for n in mix.labels]
            fields |= {"total": cursor.get("total", 0), "spent": mix.packed(spent)}
        return (
            fields
            | ({"owed": mix.packed(owed)} if any(owed) else {})
            | ({"removed": removed} if removed else {})
        )

    def _shuffle(self, pair: Pair, cursor: State) -> State:
        shuffle, at = pair.operator, cursor.get("at", 0)
        start, inner, ids = at - at % shuffle.window, cursor.get("input", {}), row_ids.NO_IDS
        if "window" in cursor:
            ids = row_ids.decode(cursor["window"])
        elif is_plain(cursor):
            inner = {"at": start} if start else {}
            if at > start:
                rows = pair.source.followed_as_before()
                stop = rows.reach(start + shuffle.window, self.context)
                ids = rows.identify(np.arange(start, stop), self.context)
        elif at > start and "waiting" not in cursor:
            # The state has no ids, so the window is read again to learn them.
            tracking = self.context._replace(tracks_rows=True)
            rows = pair.source.followed_as_before()
            piece = Feed(rows, tracking, inner).gather(shuffle.window)
            ids = ids if piece is None or piece.block.ids is None else piece.block.ids
        out = shuffle.rows_out(cursor, len(ids), self.context) if len(ids) else np.empty(0, int)
        ledger = Ledger(self.ledger, ids[out], np.delete(ids, out, axis=0))
        carried = replace(self, ledger=ledger).carry(pair.source, inner)
        owed = 0 if len(ids) else cursor.get("waiting", 0)
        waiting = max(ledger.waiting_count, owed - ledger.delivered_count)
        return {"input": carried, "waiting": waiting} if cursor or carried or waiting else {}

    def _into(self, pair: Pair, number: int) -> Carrier:
        return replace(self, context=pair.operator.input_context(number, self.context))

    def _as_stream(self, pair: Pair, cursor: State, key: str) -> State:
        """The cursor that a `repeat` or `concat` would have had, had its input not been indexed."""
        if not is_plain(cursor) or not cursor.get("at"):
            return cursor if not is_plain(cursor) else {}
        last = np.array([cursor["at"] - 1])
        numbers, positions = pair.as_before().addresses(last, self.context)  # type: ignore[attr-defined]
        return {**cursor, key: int(numbers[0]), "input": {"at": int(positions[0]) + 1}}

    # Steps that give their rows ids: sources, and all that make new rows of those they read.

    def _named_rows(self, pair: Pair, cursor: State) -> State:
        inner, saved = cursor.get("from", cursor), cursor.get("parts", [{}])
        parts, waiting, passed_over = [], np.empty(0, np.int64), 0
        for part in saved:
            own = continuation.context_of(part, self.context)
            delivered, also_waiting = self.ledger.claim(own.source_pass)
            waiting, passed_over = np.union1d(waiting, also_waiting), passed_over + len(delivered)
            delivered = np.union1d(continuation.delivered_in(part), delivered)
            parts.append(continuation.with_delivered(part, delivered))
        at = cursor.get("at", 0) + passed_over
        if source := _source_of_added_files(pair):
            parts = self._with_added_files(source, parts, is_begun=bool(cursor or len(waiting)))
        elif not pair.is_same_step:
            delivered = continuation.delivered_in(parts[0])
            fresh = replace(self, ledger=Ledger())
            inner, parts = fresh._reading_changed_rows(pair, inner, delivered, waiting), [{}]
        return renumbered(inner, at) if parts == [{}] else {"at": at, "from": inner, "parts": parts}

    def _with_added_files(self, source: Pair, parts: list[State], is_begun: bool) -> list[State]:
        """The pass goes on over the files that it had. The added ones are read before the next."""
        kept, is_begun = source.kept_files, is_begun or parts != [{}]
        assert kept is not None and source.new.files is not None
        if self.is_later and not (is_begun or self.is_begun):
            return parts
        numbers = [
            [kept[n] for n in continuation.files_of(p)] if "files" in p else kept for p in parts
        ]
        parts = [
            p | {"files": continuation.as_runs(n)} for p, n in zip(parts, numbers, strict=True)
        ]
        if self.is_later:
            return parts
        added = np.setdiff1d(np.arange(len(source.new.files())), kept).tolist()
        extra = {
            "files": continuation.as_runs(added),
            "key": zlib.crc32(str(source.new.data).encode()),
        }
        return [*parts, extra] if is_begun else [extra, *parts]

    def _reading_changed_rows(
        self, pair: Pair, cursor: State, delivered: Array, waiting: Array
    ) -> State:
        kind, at = pair.new.kind, cursor.get("at", 0)
        if kind == "pack":
            return self._pack(pair, cursor, delivered, waiting)
        if len(delivered):
            problem = f"what {pair.new} gives has changed, but its rows are in an open window"
            raise refusal(problem, _AT_A_WINDOWS_END)
        if kind == "distribute":
            return self._lanes(pair, cursor)
        if kind == "bucket_batch_by_length":
            return self._buckets(pair, cursor)
        if "sort_window" in pair.new.arguments:
            inner = cursor.get("input", {})
            inner = replace(self, ledger=Ledger.of_record(cursor)).carry(pair.source, inner)
            return {"at": at, "input": inner, "done": 0} if cursor or inner else {}
        if not cursor and kind in (*_WITHOUT_WINDOW, "unbatch"):
            inner = self.carry(pair.source, {})
            return inner and {"at": 0, "input": inner} | (
                {"offset": 0} if kind == "unbatch" else {}
            )
        if kind not in (*_WITHOUT_WINDOW, "unbatch"):
            raise refusal(
                f"the input of {pair.new} has changed, and with it the place of every row"
            )
        if cursor.get("offset"):
            raise refusal(
                f"the input of {pair.new} has changed in the middle of a batch", _AT_A_WINDOWS_END
            )
        inner = cursor.get("input", {})
        if is_plain(cursor):
            rows = (
                at + pair.old.arguments["count"]
                if kind == "skip"
                else at * pair.old.arguments["batch_size"]
            )
            inner = {"at": pair.source.followed_as_before().reach(rows, self.context)}
        return {**cursor, "input": self.carry(pair.source, inner)}

    def _pack(self, pair: Pair, cursor: State, delivered: Array, waiting: Array) -> State:
        at, inner, record = cursor.get("at", 0), cursor.get("input", {}), cursor
        is_open = cursor.get("done") or len(delivered) or len(waiting)
        if not is_open and pair.source.is_same and not pair.source.has_other_cells:
            return cursor
        has_record = "delivered" in cursor or "waiting" in cursor
        if len(delivered) or ((cursor.get("done") or cursor.get("cut")) and not has_record):
            stop = int(np.append(delivered, waiting).max(initial=at)) + 1
            record = pair.as_before().record(self.context, cursor, delivered, stop)  # type: ignore[attr-defined]
        gone = row_ids.decode(record["delivered"]).tolist() if "delivered" in record else []
        cuts = [cut for cut in cursor.get("cuts", ()) if cut[:2] not in gone] + record.get(
            "partly", []
        )
        inner = replace(self, ledger=Ledger.of_record(record)).carry(pair.source, inner)
        fields = {"at": at, "input": inner, "cut": 0, "done": 0} | ({"cuts": cuts} if cuts else {})
        return fields if cursor or inner or cuts else {}

    def _buckets(self, pair: Pair, cursor: State) -> State:
        inner, done = cursor.get("input", {}), cursor.get("done", [0])
        if max(done) > inner.get("at", 0) and "delivered" not in cursor:
            raise refusal(
                f"the input of {pair.new} has changed, and the state has no ids of its rows",
                _AT_A_LATER_STEP,
            )
        inner = replace(self, ledger=Ledger.of_record(cursor)).carry(pair.source, inner)
        done = [0] * (len(pair.operator.batch_sizes) + 1)
        return {"at": cursor.get("at", 0), "input": inner, "done": done} if cursor or inner else {}

    def _lanes(self, pair: Pair, cursor: State) -> State:
        lanes, rows = pair.new.arguments["lanes"], pair.source.source
        saved = cursor["input"]["lanes"] if cursor else {}
        if cursor and rows.has_added_files and len(saved) < lanes:
            raise refusal(
                "files were added, and all lanes must agree on the pass in which they come",
                "Join the states of all ranks with merge_states() first",
            )
        # The first round only finds how far the lanes have come.
        for _ in range(1 + rows.has_added_files):
            carried = {
                name: replace(
                    self, context=self.context._replace(lane=Lane(int(name), lanes))
                ).carry(rows, own)
                for name, own in saved.items()
            }
        return cursor and {**cursor, "input": {"lanes": carried}}


def _source_of_added_files(pair: Pair) -> Pair | None:
    """The source that has added files, if it is this step or the input of this global shuffle."""
    if pair.kept_files:
        return pair
    is_shuffle = pair.new.kind == "shuffle" and pair.source.kept_files
    return pair.source if is_shuffle else None


def _in_turn(key: str, first: int, cursors: list[State]) -> State:
    while len(cursors) > 1 and not cursors[-1]:
        cursors.pop()
    return {key: first, "input": cursors[0]} | ({"next": cursors[1:]} if cursors[1:] else {})
