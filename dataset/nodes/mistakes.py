"""Warnings, as a pipeline is built, about mistakes in order that would otherwise be silent."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from itertools import combinations
from weakref import WeakKeyDictionary

from ...engine.operators.map import as_transform
from ...engine.operators.transform import Transform, flattened
from .node import Tree

# From here through the node's function and the method to the user's line.
_USER_FRAME = 4

_cuts: WeakKeyDictionary[Tree, set[tuple[str, int]]] = WeakKeyDictionary()


def reshuffles(data: Tree, boundary: int = 1) -> bool:
    """Whether rows may cross that position from one epoch to the next."""
    node = data._node
    if node.shuffle_window and boundary % node.shuffle_window:
        return True
    if not node.keeps_positions:
        sizes = node.batch_sizes or ()
        boundary = boundary * sizes[0] if len(sizes) == 1 else 1
    return not node.freezes_order and any(reshuffles(child, boundary) for child in data.children)


def random_steps(data: Tree) -> list[str]:
    """What is known to differ from epoch to epoch, down to any cache."""
    found, waiting, seen = [], [data], {data}
    while waiting:
        tree = waiting.pop()
        node = tree._node
        if node.shuffle_window or node.kind == "mix":
            found.append(f"the order of {node.label}")
        for transform in map(as_transform, flattened(node.operations)):
            if transform and transform._draw_count:
                found.append(f"the draws of {transform._label}")
        if node.kind != "cache":
            waiting += [child for child in tree.children if child not in seen]
            seen.update(tree.children)
    return list(dict.fromkeys(found))


def refuse_wrapping(data: Tree, caller: str) -> None:
    """MindSpore's `GeneratorDataset` reads by index if it can, and an index means epoch 0."""
    if caller.startswith("mindspore.dataset.") and (frozen := random_steps(data)):
        raise RuntimeError(
            f"MindSpore's GeneratorDataset reads this dataset by index, so {' and '.join(frozen)} "
            "would be the same in every epoch. Give it `lambda: data()` in place of `data`, or "
            'hand data.with_output("mindspore") straight to the Model.'
        )


def notice_unseeded_resume(data: Tree) -> None:
    if changing := random_steps(data):
        warnings.warn(
            f"set_init_step() resumes within an epoch, but no seed is set, so {changing[0]} is not "
            "that of the first run and rows may repeat or be lost. Call config.set_seed in both.",
            stacklevel=_USER_FRAME,
        )


def notice_cut(data: Tree, kind: str, count: int) -> None:
    """Warn when both sides of one position are taken from an input that reshuffles across it."""
    cuts = _cuts.setdefault(data, set())
    cuts.add((kind, count))
    if {("take", count), ("skip", count)} <= cuts and reshuffles(data, count):
        warnings.warn(
            f"take({count}) and skip({count}) cut one input that is shuffled anew in every epoch, "
            "so the two parts will share rows. Use split() to keep them apart.",
            stacklevel=_USER_FRAME,
        )


def notice_zip(datasets: Sequence[Tree]) -> None:
    """Warn when the inputs did not go through the same shuffles."""
    orders = set()
    for data in datasets:
        trees = data._walk()
        shuffles = frozenset(tree for tree in trees if tree._node.shuffle_window)
        # A counter or a source of noise has no order to be kept in step with.
        if shuffles or not any(tree._node.may_be_endless for tree in trees):
            orders.add(shuffles)
    if len(orders) > 1:
        warnings.warn(
            "The inputs of zip are shuffled independently, so rows that belong together will not "
            "meet. Most sources shuffle by default: pass shuffle=False, and shuffle after zip.",
            stacklevel=_USER_FRAME,
        )


def notice_transforms(chain: Sequence[Transform | None]) -> None:
    """Warn of a transform that comes too late. None is a user's function, which may mend that."""
    for (start, earlier), (stop, later) in combinations(enumerate(chain), 2):
        if earlier and later and (why := later._objection(earlier)) and all(chain[start:stop]):
            # `map` has a decorator.
            warnings.warn(why, stacklevel=_USER_FRAME + 1)
            return
