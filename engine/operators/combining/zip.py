"""`zip`: several inputs' columns side by side."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

from ....schema.column import ColumnSpec
from ....schema.types import Array
from ...blocks.block import Block
from ...runtime.context import PassContext
from ...runtime.task import Place, Stage
from ...runtime.work import Work
from ..base import ENDLESS, After, State, Stream
from ..cursors import CursorForm, each
from ..feed import Feed
from ..order import Reorder

Answer = TypeVar("Answer")


@dataclass(frozen=True, eq=False, repr=False)
class Zip(Reorder):
    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for item in self.inputs for name in item.columns)

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        pairs = ((item, name) for item in self.inputs for name in item.columns)
        return {name: item.declared[name] for item, name in pairs if name in item.declared}

    @cached_property
    def endless(self) -> bool:
        return all(item.endless for item in self.inputs)

    def check(self) -> None:
        self.refuse_clashes()

    def reach(self, limit: int, context: PassContext) -> int:
        # Known lengths come first, since they bound the counting of a generator that never ends.
        def shortest(context: PassContext) -> int:
            rows = limit
            for item in sorted(self.inputs, key=lambda item: (item.endless, not item.indexed)):
                rows = item.reach(rows, context)
            return rows

        return self._once(limit, shortest, context)

    def take(self, positions: Array, context: PassContext) -> Work:
        def joined(context: PassContext) -> Work:
            works = (item.take(positions, context.into(n)) for n, item in enumerate(self.inputs))
            return context.work(self._stage, *works)

        return self._once(positions.tobytes(), joined, context)

    def cursor_form(self, state: State) -> CursorForm:
        return {"inputs": each([item.accepts for item in self.inputs])}

    def stream(self, context: PassContext, state: State) -> Stream:
        states = state.get("inputs", [{}] * len(self.inputs))
        feeds = [
            Feed(item, context, start) for item, start in zip(self.inputs, states, strict=True)
        ]
        while count := _rows_in_all(feeds):
            pieces = [piece for feed in feeds if (piece := feed.gather(count))]
            after = partial(_in_step, [piece.after for piece in pieces])
            yield _side_by_side(*(piece.block for piece in pieces)), after

    def _once(
        self, question: Hashable, answer: Callable[[PassContext], Answer], context: PassContext
    ) -> Answer:
        """Branches of an outer zip share an answer, or each level would double the work."""
        if context.answers is None:
            return answer(context._replace(answers={}))
        key: Any = self, question, context.path, context.fixed_order, context.user_thread
        if key not in context.answers:
            context.answers[key] = answer(context)
        found: Answer = context.answers[key]
        return found

    @cached_property
    def _stage(self) -> Stage:
        return Stage(self.name, _side_by_side, Place.GLUE)


def _rows_in_all(feeds: list[Feed]) -> int:
    """How many rows every feed has at hand. An error counts as one, so that it is raised."""
    count = ENDLESS
    for feed in feeds:
        count = min(count, feed.fill(1, min(count, feed.asked)) or int(feed.failed))
        if not count:
            break
    return count


def _in_step(afters: list[After], rows: int) -> State:
    return {"inputs": [after(rows) for after in afters]}


def _side_by_side(*blocks: Block) -> Block:
    columns = {name: column for block in blocks for name, column in block.columns.items()}
    # With several files behind a row, naming one would blame it for the others' values.
    origins = [block.origin for block in blocks if block.origin]
    faults = (fault for block in blocks for fault in block.faults)
    return Block(columns, len(blocks[0]), faults, origins[0] if len(origins) == 1 else None)
