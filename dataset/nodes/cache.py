"""`cache`, and the warning for what it freezes."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator

from ...engine.caching.operator import Cache
from ...engine.caching.stores import Disk, Memory, Store
from ...engine.operators.base import Operator
from ...engine.operators.map import as_transform
from ...engine.operators.transform import flattened
from ...engine.storage import urls
from .. import arguments, config
from .node import Node, Tree
from .planning import Site, plan_of

# From here through the method to the user's line.
_USER_FRAME = 3


def cache(data: Tree, path: object, key: object) -> Node:
    if key is not None and not isinstance(key, str):
        raise arguments.wrong_type("key", key, "str")
    seed = config._current().fixed_seed
    store: Store = Memory() if path is None else Disk(_folder(path), (seed, key))
    if frozen := list(dict.fromkeys(_random_steps(data))):
        warnings.warn(
            f"cache() runs its input once, so {' and '.join(frozen)} will be the same in every "
            "epoch. Shuffle and augment after cache(), and give sources shuffle=False.",
            stacklevel=_USER_FRAME,
        )

    def lower(site: Site) -> Operator:
        return Cache(site.name, site.inputs, seed, key, plan_of(data), store, config._current())

    return Node("cache", lower, {"seed": seed if frozen else None}, freezes_order=True)


def _folder(path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise arguments.wrong_type("path", path, "str or Path")
    name = os.fsdecode(path)
    if urls.is_url(name):
        raise arguments.wrong_value("path", urls.public(name), "is a URL, not a local folder")
    folder = os.path.abspath(os.path.expanduser(name))
    if not name or (os.path.lexists(folder) and not os.path.isdir(folder)):
        raise arguments.wrong_value("path", name, "is not a folder, in which caches could be kept")
    return folder


def _random_steps(data: Tree) -> Iterator[str]:
    """What would differ from epoch to epoch, down to any earlier cache."""
    waiting, seen = [data], {data}
    while waiting:
        tree = waiting.pop()
        node = tree._node
        if node.shuffle_window or node.kind == "mix":
            yield f"the order of {node.label}"
        for transform in map(as_transform, flattened(node.operations)):
            if transform and transform._draw_count:
                yield f"the draws of {transform._label}"
        if node.kind != "cache":
            waiting += [child for child in tree.children if child not in seen]
            seen.update(tree.children)
