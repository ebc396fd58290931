"""One pass over an operator: the runtime, and everything that its draws depend on."""

from __future__ import annotations

import sys
from collections.abc import Generator, Hashable, Iterator
from contextlib import closing, contextmanager
from enum import Enum, IntEnum
from typing import Any, NamedTuple
from weakref import WeakSet

from ...schema.types import Array
from ..blocks.block import Block
from ..kernels import hashing
from .runtime import Runtime
from .scheduler import Caller
from .settings import Settings
from .task import Place, Stage, Workers
from .work import Work
from .workers.base import INLINE, Executor


class DrawKind(IntEnum):
    """The two kinds are numbered apart, so that adding a map never changes an order."""

    ORDER = 0
    VALUES = 1


class DrawSite(NamedTuple):
    """A place in the tree that draws: its number, and the ids of the shards that feed it."""

    kind: DrawKind
    number: int
    shards: tuple[int, ...] = ()


class Purpose(Enum):
    ROWS = "delivering or counting rows"
    PEEK = "looking at the first rows, which a one-pass source must keep"
    LENGTH = "finding the length without running user code"


class Lane(NamedTuple):
    """One of the independent copies of a pipeline that `distribute(lanes=...)` runs."""

    index: int  # type: ignore[assignment]
    count: int  # type: ignore[assignment]


class Demand:
    """How many rows the reader of a stream cannot do without.

    A generator may wait for the consumer, so it is asked for no more rows than these.
    """

    __slots__ = ("rows",)

    def __init__(self) -> None:
        self.rows = 1


class PassContext(NamedTuple):
    runtime: Runtime
    seed: int
    epoch: int = 0
    purpose: Purpose = Purpose.ROWS
    path: tuple[int, ...] = ()
    # Below a `split`, orders come from this key alone, so that the parts never trade rows.
    fixed_order: int | None = None
    # If this is set, the source below gives only that lane's part of each pass.
    lane: Lane | None = None
    # How many lanes this rank runs side by side.
    open_lanes: int = 1
    # Below a `prefetch`, one of these is its thread: the first if that reads the stream, and the
    # second if it only runs the user code.
    prefetcher: Caller | None = None
    user_thread: Executor | None = None
    # None means that rows may be read ahead.
    demand: Demand | None = None
    # The streams that the operator above has opened, and that end with its own.
    opened: WeakSet[Generator[Any, None, None]] | None = None
    # Whether a step above holds rows back, and so needs their ids.
    tracks_rows: bool = False
    # The input taken at each fork above, which tells apart the uses of one dataset in a tree.
    route: tuple[int, ...] = ()
    # Within one request to a `zip`, the answers of the zips below it, which branches may share.
    answers: dict[Hashable, Any] | None = None

    @property
    def reader(self) -> Caller:
        """The thread that reads the streams of this pass."""
        return self.prefetcher or self.runtime.consumer

    @property
    def budget(self) -> int:
        """The memory budget, or one lane's part of it."""
        return self.runtime.settings.memory_budget // self.open_lanes

    @property
    def rows_wanted(self) -> int:
        """The most rows that the next block should have."""
        return sys.maxsize if self.demand is None else self.demand.rows

    @property
    def source_pass(self) -> int:
        """The first half of the ids of a source's rows. 48 bits stay exact in any JSON reader."""
        return hashing.combine(0, *self.path) >> 16

    def ensure_open(self) -> None:
        self.runtime.ensure_open()
        if self.prefetcher is not None and self.prefetcher.closed:
            raise RuntimeError("the iterator was released")

    def key(self, site: DrawSite) -> int:
        if self.fixed_order is not None and site.kind is DrawKind.ORDER:
            return self.fixed_order
        place = (site.kind, site.number, len(site.shards), *site.shards)
        return hashing.combine(self.seed, self.epoch, *place, *self.path, *self.lane or ())

    def dealing_key(self) -> int:
        """The key that deals this pass out to the lanes, and so is the same in all of them."""
        return hashing.combine(self.seed, self.epoch, len(DrawKind), *self.path)

    def branch(self, level: int, index: int) -> PassContext:
        """The context of a pass or child. The first draws as it would if it stood alone."""
        if index == 0:
            return self
        fixed = self.fixed_order
        return self._replace(
            path=(*self.path, level, index),
            fixed_order=None if fixed is None else hashing.combine(fixed, level, index),
        )

    def into(self, number: int) -> PassContext:
        """The context of one of several inputs that make a block together. It draws the same."""
        return self._replace(route=(*self.route, number))

    def executor(self, stage: Stage) -> Executor:
        in_background = self.prefetcher is not None or self.user_thread is not None
        executor = self.runtime.executor(stage, in_background)
        is_user_code = executor is INLINE and isinstance(stage.place, Workers)
        return (self.user_thread or executor) if is_user_code else executor

    def work(
        self,
        stage: Stage,
        *inputs: Work | Block,
        args: tuple[Any, ...] = (),
        ordinals: Array | None = None,
    ) -> Work:
        """The recipe for `stage.function(*inputs, *args)`. `ordinals` name its rows in messages."""
        if stage.place is Place.GLUE:
            homes = {item.executor for item in inputs if isinstance(item, Work)}
            executor = homes.pop() if len(homes) == 1 else INLINE
        else:
            executor = self.executor(stage)
        rows = "" if ordinals is None or not executor.workers else _in_words(ordinals)
        return Work(stage, inputs, args, executor, rows, self.route)


@contextmanager
def scratch_context(purpose: Purpose, settings: Settings | None = None) -> Iterator[PassContext]:
    """A context of its own, to answer a question about a plan. By default it starts no workers."""
    with closing(Runtime(settings or Settings(executor="inline"))) as runtime:
        yield PassContext(runtime, runtime.settings.fixed_seed, purpose=purpose)


def _in_words(ordinals: Array) -> str:
    if len(ordinals) == 1:
        return f"row {ordinals[0]}"
    low, high = int(ordinals.min()), int(ordinals.max())
    if high - low + 1 == len(ordinals):
        return f"rows {low} to {high}"
    return f"{len(ordinals)} rows between {low} and {high}"
