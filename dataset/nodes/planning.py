"""Copies a tree into a plan, and numbers the places that draw.

Seeded runs depend on the numbering, and saved states on the fingerprint, so neither can change.
"""

from __future__ import annotations

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from functools import cache, partial

from ...engine.operators.base import Operator
from ...engine.operators.select import LanePart
from ...engine.planning.plan import Plan
from ...engine.planning.steps import Step
from ...engine.runtime.context import DrawKind, DrawSite
from .node import Node, Tree

# These pair or keep rows by position, so lanes share out their output rather than their input.
DEALT_WHOLE = ("zip", "cache", "split")


class Site:
    """What a node is told as it lowers itself: its unique name, and its inputs' operators."""

    def __init__(
        self,
        name: str,
        node: Node,
        below: Sequence[Site],
        counters: Mapping[DrawKind, Iterator[int]],
        is_in_lanes: bool,
    ) -> None:
        self.name, self.node, self.below, self.is_in_lanes = name, node, below, is_in_lanes
        # The name of the node's first site, if the node has several.
        self.first_name = name
        # The kinds of step that all of the node's rows go through afterwards.
        self.later_kinds: frozenset[str] = frozenset()
        self.inputs = tuple(site.operator for site in below)
        self.operator: Operator
        self.shards: tuple[int, ...] = tuple(dict.fromkeys(n for s in below for n in s.shards))
        if len(below) == 1:
            self.shards = below[0].shards
        # Named datasets may come and go, so they have no say in how the steps above them draw.
        self.level: int = 0 if node.input_names else max((s.level for s in below), default=0)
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
    flat = _with_flat_concats(trees)
    is_shared = any(t._node.shard_id is not None or t._node.is_distributed for t in trees)
    version = max(t._node.state_version for t in trees)
    nested = None if flat is tree else _plan(tree, prefix, is_shared, version, None)
    return _plan(flat, prefix, is_shared, version, nested)


def _plan(tree: Tree, prefix: str, is_shared: bool, version: int, nested: Plan | None) -> Plan:
    top = cache(
        partial(_Lowering(prefix, Counter(), _later_kinds(tree)).site_of, tree, _Zone.PLAIN)
    )

    def steps(with_operators: bool) -> Step:
        return _step_of(top() if with_operators else tree, {})

    return Plan(lambda: top().operator, steps, is_shared, version, nested)


class _Zone(Enum):
    PLAIN = "there are no lanes, or they share out what is made here"
    ABOVE_LANES = "between a distribute with lanes and its batch"
    LANES = "each lane runs a copy"


class _Lowering:
    """Lowers a tree, children first, and each shared subtree once."""

    def __init__(
        self, prefix: str, uses: Counter[str], later: Mapping[Tree, frozenset[str]]
    ) -> None:
        self._prefix, self._uses, self._later = prefix, uses, later
        self._counters = {kind: itertools.count() for kind in DrawKind}
        self._sites: dict[tuple[Tree, _Zone], Site] = {}
        self._names: dict[Node, str] = {}

    def site_of(self, tree: Tree, zone: _Zone) -> Site:
        if (tree, zone) in self._sites:
            return self._sites[tree, zone]
        node, inner = tree._node, _zone_below(tree._node, zone)
        # Each named dataset is numbered by itself, so that it draws the same among any others.
        scopes = [
            _Lowering(f"{self._prefix}{n}: ", self._uses, self._later) for n in node.input_names
        ]
        below = [
            s.site_of(c, inner)
            for s, c in zip(scopes or itertools.repeat(self), tree.children, strict=False)
        ]
        name = self._prefix + node.label
        self._uses[name] += 1
        name += f" #{self._uses[name]}" if self._uses[name] > 1 else ""
        site = self._sites[tree, zone] = Site(
            name, node, below, self._counters, zone is _Zone.LANES
        )
        site.first_name = self._names.setdefault(node, name)
        site.later_kinds = self._later[tree]
        site.operator = node.lower(site)
        if site.is_in_lanes and node.files is None and (not below or inner is _Zone.PLAIN):
            site.operator = LanePart(f"{name} lane", (site.operator,))
        if node.shard_id is not None:
            site.shards += (node.shard_id,)
        return site


def _later_kinds(top: Tree) -> dict[Tree, frozenset[str]]:
    found = {top: frozenset[str]()}
    for tree in reversed(top._walk()):
        kind = tree._node.kind
        # What a cache holds may be read by other pipelines.
        kinds = frozenset() if kind == "cache" else found[tree] | {kind}
        for child in tree.children:
            found[child] = found.get(child, kinds) & kinds
    return found


def _zone_below(node: Node, zone: _Zone) -> _Zone:
    if node.arguments.get("lanes"):
        return _Zone.ABOVE_LANES
    if zone is _Zone.ABOVE_LANES and node.batch_sizes is not None:
        return _Zone.LANES
    return _Zone.PLAIN if node.kind in DEALT_WHOLE else zone


def _step_of(item: Tree | Site, made: dict[Tree | Site, Step]) -> Step:
    if item not in made:
        node, below = (
            (item._node, item.children) if isinstance(item, Tree) else (item.node, item.below)
        )
        inputs = tuple(_step_of(child, made) for child in below)
        if not node.in_fingerprint:
            return inputs[0]
        given = json.loads(json.dumps({k: v for k, v in node.arguments.items() if v is not None}))
        operator = None if isinstance(item, Tree) else item.operator
        made[item] = Step(
            node.kind, given, inputs, node.digest and node.digest(), operator, node.files
        )
    return made[item]


def _with_flat_concats(trees: list[Tree]) -> Tree:
    """The last tree, in which `(a + b).prefetch() + c` has the order and state of `a + b + c`."""
    made: dict[Tree, Tree] = {}
    for tree in trees:
        children = [made[child] for child in tree.children]
        if tree._node.kind == "concat" and not children[0]._node.in_fingerprint:
            children[:1] = _concatenated(children[0]) or children[:1]
        made[tree] = tree if tuple(children) == tree.children else Tree(tree._node, children)
    return made[trees[-1]]


def _concatenated(tree: Tree) -> list[Tree] | None:
    """The inputs of a `concat` below steps that are in no fingerprint, each with those steps."""
    node = tree._node
    if node.in_fingerprint:
        return list(tree.children) if node.kind == "concat" else None
    parts = _concatenated(tree.children[0])
    if parts is None or node.kind == "with_output":
        return parts
    return [p if p._node.kind == node.kind == "prefetch" else Tree(node, [p]) for p in parts]
