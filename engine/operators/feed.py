"""How a streamed operator reads an input: in pieces of its own choosing, each with its states."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

from ...schema.errors import PipelineError
from ..blocks.block import Block
from ..blocks.row_ids import Trail
from ..runtime.context import Demand, PassContext
from .base import ENDLESS, After, Operator, Piece, State


class Feed:
    """A cursor on an operator's rows. Its pieces also answer `after(0)`: the state before them.

    `at` is the next row's ordinal, and `mark()` the state just before that row. A `trail` is given
    the ids of the rows as they are read.
    """

    def __init__(
        self, operator: Operator, context: PassContext, state: State, trail: Trail | None = None
    ) -> None:
        self.at: int = state.get("at", 0)
        self.mark: Callable[[], State] = state.copy
        self._trail = trail
        self._asked = context.demand
        self._demand = None if context.demand is None else Demand()
        self._pieces = operator.open(context._replace(demand=self._demand), state)
        self._ready: deque[Piece] = deque()
        self._read: int = self.at
        self._error: PipelineError | None = None

    def __iter__(self) -> Iterator[Piece]:
        return iter(self.pull, None)

    @property
    def failed(self) -> bool:
        """Whether an error follows the rows that are ready."""
        return self._error is not None

    @property
    def asked(self) -> int:
        """How many rows its operator's own reader cannot do without, or 0 if it reads ahead."""
        return 0 if self._asked is None else self._asked.rows

    def fill(self, count: int, wanted: int = 0) -> int:
        """Read ahead until `count` rows are ready, if there are that many, and say how many are.

        `wanted` rows will be needed before the reader can go on, so they may be read at once.
        """
        while self._read - self.at < count and self._error is None:
            if self._demand is not None:
                self._demand.rows = max(count, wanted) - (self._read - self.at)
            try:
                piece = next(self._pieces, None)
            except PipelineError as error:
                self._error = error
                break
            if piece is None:
                break
            self._ready.append(piece)
            if self._trail is not None and piece.block.ids is not None:
                self._trail.add(piece.start, piece.block.ids)
            self._read += piece.block.length
        return self._read - self.at

    def fill_groups(self, size: int) -> int:
        """`fill` for one group of rows, or for as many groups as hold the rows that are asked."""
        return self.fill(size, -(-self.asked // size) * size)

    def pull(self, most: int = ENDLESS) -> Piece | None:
        """Whatever rows are at hand, up to `most`. None at the end."""
        at_hand = self._at_hand(most)
        return self.gather(min(most, at_hand) or 1)

    def pull_about(self, rows: int) -> Piece | None:
        """Like `pull`, but cuts evenly. Slivers would multiply from stage to stage."""
        at_hand = self._at_hand(rows)
        return self.gather(at_hand // max(1, round(at_hand / rows)) or 1)

    def peek(self, count: int, most: int = ENDLESS) -> list[Piece]:
        """The next `count` rows or more, if there are that many. They stay to be read."""
        self.fill(count)
        pieces = []
        for block, start, after in self._ready:
            first, stop = max(self.at - start, 0), self.at + most - start
            if stop > 0:
                pieces.append(Piece(block.slice(first, stop), start + first, after))
        return pieces

    def gather(self, count: int) -> Piece | None:
        """Exactly `count` rows, or the last ones. None at the end."""
        available = self.fill(count)
        if available < count and self._error is not None:
            raise self._error
        return self._consume(min(count, available)) if available and count else None

    def gather_groups(self, size: int) -> Piece | None:
        """As many whole groups of `size` rows as are at hand: at least one, or the last rows."""
        return self.gather(max(size, self.fill_groups(size) // size * size))

    def _at_hand(self, most: int) -> int:
        """The rows that are left of the next piece."""
        if not self.fill(1, min(most, self.asked)):
            return 0
        block, start, _ = self._ready[0]
        return start + block.length - self.at

    def _consume(self, count: int) -> Piece:
        start, stop, before = self.at, self.at + count, self.mark
        blocks, parts = [], []
        while self.at < stop:
            block, first, after = self._ready[0]
            end = min(stop, first + block.length)
            blocks.append(block.slice(self.at - first, end - first))
            parts.append((first, end, after))
            self.at, self.mark = end, partial(after, end - first)
            if end == first + block.length:
                self._ready.popleft()
        return Piece(Block.concat(blocks), start, partial(_state_at, before, parts, start))


def holding(after: After, **fields: object) -> After:
    """The `After` of an operator that is in step with its input, whose state is under "input"."""
    return lambda rows: {"input": after(rows), **fields}


def _state_at(
    before: Callable[[], State], parts: list[tuple[int, int, After]], start: int, rows: int
) -> State:
    if rows == 0:
        return before()
    first, _, after = next(part for part in parts if start + rows <= part[1])
    return after(start + rows - first)
