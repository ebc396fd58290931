"""One pass over an operator: the runtime, and everything that its draws depend on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import Enum, IntEnum
from typing import Any, NamedTuple

from ...schema.types import Array
from ..blocks.block import Block
from ..kernels import hashing
from .runtime import Runtime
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


class PassContext(NamedTuple):
    runtime: Runtime
    seed: int
    epoch: int = 0
    purpose: Purpose = Purpose.ROWS
    path: tuple[int, ...] = ()
    # Below a `split`, orders come from this key alone, so that the parts never trade rows.
    fixed_order: int | None = None
    # Below a `prefetch`: whether the consumer is another thread, and who runs inline user code.
    in_background: bool = False
    caller: Executor = INLINE
    # The input taken at each fork above, which tells apart the uses of one dataset in a tree.
    route: tuple[int, ...] = ()

    def key(self, site: DrawSite) -> int:
        if self.fixed_order is not None and site.kind is DrawKind.ORDER:
            return self.fixed_order
        place = (site.kind, site.number, len(site.shards), *site.shards)
        return hashing.combine(self.seed, self.epoch, *place, *self.path)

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
        executor = self.runtime.executor(stage, self.in_background)
        return self.caller if executor is INLINE and isinstance(stage.place, Workers) else executor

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
