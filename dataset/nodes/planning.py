"""Copies a tree into a plan, and numbers the places that draw.

Seeded runs depend on the numbering, and saved states on the fingerprint, so neither can change.
"""

from __future__ import annotations

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ...engine.operators.base import Operator
from ...engine.planning.plan import Plan
from ...engine.runtime.context import DrawKind, DrawSite
from .node import Tree


class Site:
    """What a node is told as it lowers itself: its unique name, and its inputs' operators."""

    def __init__(
        self, name: str, below: Sequence[Site], counters: Mapping[DrawKind, Iterator[int]]
    ) -> None:
        self.name = name
        self.inputs = tuple(site.operator for site in below)
        self.operator: Operator
        self.shards: tuple[int, ...] = tuple(dict.fromkeys(n for s in below for n in s.shards))
        if len(below) == 1:
            self.shards = below[0].shards
        self.level: int = max((site.level for site in below), default=0)
        self._counters = counters

    def order(self) -> DrawSite:
        """A new place that draws the order of rows."""
        return self._next(DrawKind.ORDER)

    def values(self) -> DrawSite:
        """A new place for the draws of one random transform, or one function of the user's."""
        return self._next(DrawKind.VALUES)

    def branching(self) -> int:
        """The `level` for a node whose passes or inputs draw apart, unlike any level below it."""
        self.level += 1
        return self.level

    def _next(self, kind: DrawKind) -> DrawSite:
        return DrawSite(kind, next(self._counters[kind]), self.shards)


def plan_of(tree: Tree, prefix: str = "") -> Plan:
    """`prefix` starts the name of every stage."""
    trees = tree._walk()
    is_shared = any(t._node.shard_id is not None or t._node.is_distributed for t in trees)
    return Plan(partial(_lower, trees, prefix), partial(_fingerprint, trees), is_shared)


def _lower(trees: list[Tree], prefix: str) -> Operator:
    counters = {kind: itertools.count() for kind in DrawKind}
    sites: dict[Tree, Site] = {}
    uses: Counter[str] = Counter()
    for tree in trees:
        node, label = tree._node, tree._node.label
        uses[label] += 1
        name = prefix + label + (f" #{uses[label]}" if uses[label] > 1 else "")
        site = sites[tree] = Site(name, [sites[child] for child in tree.children], counters)
        site.operator = node.lower(site)
        if node.shard_id is not None:
            site.shards += (node.shard_id,)
    return site.operator


def _fingerprint(trees: list[Tree]) -> list[str]:
    lines: list[str] = []
    numbers: dict[Tree, int] = {}
    for tree in trees:
        node, inputs = tree._node, [numbers[child] for child in tree.children]
        if not node.in_fingerprint:
            numbers[tree] = inputs[0]
            continue
        # Unset arguments are left out, so that adding one to a node breaks no saved state.
        given = sorted((name, v) for name, v in node.arguments.items() if v is not None)
        line = f"{node.kind}({', '.join(f'{name}={json.dumps(v)}' for name, v in given)})"
        if inputs not in ([], [len(lines) - 1]):
            line += f" of steps {inputs}"
        if node.digest is not None:
            line += f" reading {node.digest()}"
        numbers[tree] = len(lines)
        lines.append(line)
    return lines
