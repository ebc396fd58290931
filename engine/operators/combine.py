"""Operators with several inputs: side by side, one after another, or mixed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...schema.column import ColumnSpec
from ...schema.errors import SchemaError
from ...schema.ragged import value_type
from ...schema.types import Array, type_name
from ..blocks import columns as column_math
from ..blocks.block import Block
from ..draws import Draws
from ..execution.lap import DrawSite, Lap
from ..execution.task import Place, Stage
from ..execution.work import Work
from .base import After, State, Stream
from .feed import Feed, holding
from .order import Reorder, grouped, merged
from .weaving import weave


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

    def reach(self, limit: int, lap: Lap) -> int:
        # Known lengths come first, since they bound the counting of a generator that never ends.
        for item in sorted(self.inputs, key=lambda item: (item.endless, not item.indexed)):
            limit = item.reach(limit, lap)
        return limit

    def take(self, positions: Array, lap: Lap) -> Work:
        return lap.work(self._stage, *(item.take(positions, lap) for item in self.inputs))

    def stream(self, lap: Lap, state: State) -> Stream:
        states = state.get("inputs", [{}] * len(self.inputs))
        feeds = [Feed(item, lap, start) for item, start in zip(self.inputs, states, strict=True)]
        while all(feed.fill(1) or feed.failed for feed in feeds):
            count = max(1, min(feed.fill(1) for feed in feeds))
            pieces = [piece for feed in feeds if (piece := feed.gather(count))]
            after = partial(_in_step, [piece.after for piece in pieces])
            yield _side_by_side(*(piece.block for piece in pieces)), after

    @cached_property
    def _stage(self) -> Stage:
        return Stage(self.name, _side_by_side, Place.GLUE)


def _in_step(afters: list[After], rows: int) -> State:
    return {"inputs": [after(rows) for after in afters]}


def _side_by_side(*blocks: Block) -> Block:
    columns = {name: column for block in blocks for name, column in block.columns.items()}
    # With several files behind a row, naming one would blame it for the others' values.
    origins = [block.origin for block in blocks if block.origin]
    faults = (fault for block in blocks for fault in block.faults)
    return Block(columns, len(blocks[0]), faults, origins[0] if len(origins) == 1 else None)


@dataclass(frozen=True, eq=False, repr=False)
class Union(Reorder):
    """Draws its rows from inputs that must agree in their columns' names, types and ranks."""

    level: int

    @cached_property
    def columns(self) -> tuple[str, ...]:
        # Once projections are pushed down, some inputs may keep columns that nothing wants.
        return tuple(n for n in self.source.columns if all(n in i.columns for i in self.inputs))

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return {
            name: spec
            for name, spec in self.source.declared.items()
            if all(item.declared.get(name) == spec for item in self.inputs)
        }

    def check(self) -> None:
        for number, item in enumerate(self.inputs):
            if item.columns != self.source.columns:
                found, expected = list(item.columns), list(self.source.columns)
                message = f"input {number} has the columns {found}, but input 0 has {expected}"
                raise SchemaError(message, stage=self.name)

    def admitting(self, lap: Lap) -> Callable[[int, Block], Block]:
        """A function that takes an input's number and block, and fails the cells that disagree."""
        seen: dict[str, dict[int, str]] = lap.runtime.note((Union, self.name), dict)
        return partial(_admit, self.columns, seen)


def _admit(
    names: Sequence[str], seen: dict[str, dict[int, str]], number: int, block: Block
) -> Block:
    block, faults = block.select(names), []
    for name, column in block.columns.items():
        forms = seen.setdefault(name, {})
        if number not in forms:
            failed = {fault.row for fault in block.faults if fault.column in (None, name)}
            cells = (c for row, c in enumerate(column_math.views(column)) if row not in failed)
            if form := next(filter(None, map(_form, cells)), None):
                forms[number] = form
        first = next(iter(forms), number)
        if number in forms and forms[number] != forms[first]:
            message = f"input {number} has {forms[number]}, but input {first} has {forms[first]}"
            errors = (SchemaError(message, column=name) for _ in range(len(block)))
            faults += [block.fault(row, error, column=name) for row, error in enumerate(errors)]
    return block.with_faults(faults) if faults else block


def _form(cell: Any) -> str | None:
    """A cell's type and rank, unless it is empty and so says little."""
    if isinstance(cell, dict):
        return "dicts"
    return None if 0 in cell.shape else f"{type_name(value_type(cell))} of rank {len(cell.shape)}"


@dataclass(frozen=True, eq=False, repr=False)
class Concat(Union):
    def reach(self, limit: int, lap: Lap) -> int:
        return self._ends(limit, lap)[-1]

    def take(self, positions: Array, lap: Lap) -> Work:
        ends = np.array(self._ends(int(positions.max()) + 1, lap))
        numbers = np.searchsorted(ends, positions, side="right") - 1
        parts, order = grouped(numbers, positions - ends[numbers])
        works = [self.inputs[n].take(rows, lap.branch(self.level, n)) for n, rows in parts]
        admit = self.admitting(lap)

        def join(*blocks: Block) -> Block:
            return merged([admit(n, b) for (n, _), b in zip(parts, blocks, strict=True)], order)

        return lap.work(Stage(self.name, join, Place.CALLER), *works)

    def stream(self, lap: Lap, state: State) -> Stream:
        resumed, admit = state.get("input", {}), self.admitting(lap)
        for number in range(state.get("child", 0), len(self.inputs)):
            for piece in self.inputs[number].open(lap.branch(self.level, number), resumed):
                yield admit(number, piece.block), holding(piece.after, child=number)
            resumed = {}

    def _ends(self, limit: int, lap: Lap) -> list[int]:
        """0, then the position at which each input ends, as far as `limit`."""
        ends = [0]
        for number, item in enumerate(self.inputs):
            if ends[-1] < limit:
                ends.append(ends[-1] + item.reach(limit - ends[-1], lap.branch(self.level, number)))
        return ends


@dataclass(frozen=True, eq=False, repr=False)
class Mix(Union):
    """Each row's draw picks an input by weight, among those that have not run out."""

    weights: tuple[float, ...]
    until_all_end: bool
    site: DrawSite

    @cached_property
    def indexed(self) -> bool:
        return False

    @cached_property
    def endless(self) -> bool:
        used = [item.endless for item, w in zip(self.inputs, self.weights, strict=True) if w]
        return any(used) if self.until_all_end else all(used)

    def reach(self, limit: int, lap: Lap) -> int:
        if not self.until_all_end:
            return super(Reorder, self).reach(limit, lap)
        used = (number for number, weight in enumerate(self.weights) if weight)
        return min(limit, sum(self.inputs[n].reach(limit, lap.branch(self.level, n)) for n in used))

    def stream(self, lap: Lap, state: State) -> Stream:
        states = state.get("inputs", [{}] * len(self.inputs))
        feeds = {
            number: Feed(item, lap.branch(self.level, number), states[number])
            for number, item in enumerate(self.inputs)
        }
        at, ended = state.get("at", 0), tuple(state.get("ended", ()))
        pace, admit = lap.runtime.pace(self.name), self.admitting(lap)
        while alive := [n for n, weight in enumerate(self.weights) if weight and n not in ended]:
            bounds = np.cumsum([self.weights[number] for number in alive])
            draws = Draws(lap.key(self.site), np.arange(at, at + pace.rows)).uniform(1)[:, 0]
            picks = np.array(alive)[np.searchsorted(bounds[:-1], draws * bounds[-1], side="right")]
            if woven := weave(feeds, picks, pace, admit):
                yield woven.block, partial(_mixed_state, woven.states, ended)
                at += len(woven.block)
            elif self.until_all_end:
                ended = (*ended, int(picks[0]))
            else:
                return


def _mixed_state(
    states: Callable[[int], dict[int, State]], ended: tuple[int, ...], rows: int
) -> State:
    return {"inputs": list(states(rows).values()), "ended": list(ended)}
