"""Reads files from their starts: one part after another, or several parts in turn."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

from ..blocks.block import Block
from ..operators.base import ENDLESS, After, State, Stream
from ..operators.cursors import CursorForm, each, is_count, list_of
from ..runtime.context import PassContext
from ..runtime.lookahead import ahead
from .dealing import lane_share
from .format import Rows
from .operators import LEAST_WINDOW, FileSource
from .schedule import Schedule


@dataclass(frozen=True, eq=False, repr=False)
class StreamedFiles(FileSource):
    """Each open part has a slot. With several, parts come in random order and take turns, so that
    every `window` rows hold an equal run from each.

    The state has each slot's part and row, so a resumed run rereads only the parts that were open.
    """

    slots: int = 1
    window: int = ENDLESS

    def cursor_form(self, state: State) -> CursorForm:
        slots, upcoming = list_of(each([is_count] * 3)), each([is_count] * 2)
        return {"lanes": slots, "next": upcoming, "turn": is_count}

    def stream(self, context: PassContext, state: State) -> Stream:
        runs = self._runs(context, state)
        if (first := next(runs, None)) is None:
            return
        # `chain` keeps its arguments. A list would keep the first run alive, but a spent iterator
        # does not.
        is_decoded, runs = isinstance(first[0], Block), chain(iter([first]), runs)
        del first
        if is_decoded:
            yield from runs
        else:
            works = ((context.work(self.stages[0], args=(run,)), after) for run, after in runs)
            yield from ahead(works, context, context.runtime.sizer(self.name))

    def _runs(self, context: PassContext, state: State) -> Iterator[tuple[Rows, After]]:
        is_mixed = self.slots > 1
        width = lane_share(self.slots, context, 1)
        turn = lane_share(self.window, context, LEAST_WINDOW) // width if is_mixed else ENDLESS
        schedule = Schedule(self, context, width, turn)
        # Saved states call the slots "lanes".
        slots = deque(schedule.open(*saved) for saved in state.get("lanes", ()))
        group, number = state.get("next", (0, 0))
        used, at = state.get("turn", turn), state.get("at", 0)
        while at < self.shard.limit:
            most = min(turn - used, self.shard.limit - at)
            if slots and most and (run := slots[0].pull(most)):
                places = [slot.place for slot in slots]
                used, at = used + len(run), at + len(run)
                yield run, partial(_state, places, [group, number], used, len(run))
                schedule.open_early(group, number, at)
                continue
            if slots and most:
                slots.popleft()
            else:
                slots.rotate(-1)
            used = 0
            if len(slots) < width and (found := schedule.first_from(group, number)):
                group, number = found[0], found[1] + 1
                slots.appendleft(schedule.open(*found, 0))
            if not slots:
                return
        self.shard.notice_end(at, context)


def _state(
    places: list[tuple[int, int, int]], upcoming: list[int], used: int, length: int, rows: int
) -> State:
    """The other arguments describe the end of a run of this length."""
    slots = [list(place) for place in places]
    slots[0][2] -= length - rows
    return {"lanes": slots, "next": list(upcoming), "turn": used - length + rows}
