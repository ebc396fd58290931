"""`cache`, the warning for what it freezes, and MindSpore's way of asking for it."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass
from typing import Any

from ...engine.caching.operator import Cache
from ...engine.caching.stores import Disk, Memory, Store
from ...engine.operators.base import Operator
from ...engine.storage import urls
from .. import arguments, config
from .mistakes import random_steps
from .node import Node, Tree
from .planning import Site, plan_of

# From here through the method to the user's line.
_USER_FRAME = 3


@dataclass(frozen=True)
class DatasetCache:
    """MindSpore's `cache=` argument. There is no server, so only `size` has a meaning.

    Given to `map`, it calls `cache()` on the result, unless that would freeze an order or a draw,
    or `size` limits the memory. Given to a source, it leaves the files to the system's page cache.
    """

    session_id: int
    size: int = 0
    spilling: bool = False
    hostname: str | None = None
    port: int | None = None
    num_connections: int | None = None
    prefetch_size: int | None = None


def can_be_cached(data: Tree, request: Any) -> bool:
    """Whether `cache()` does what a `DatasetCache` asks for. If not, it warns."""
    if frozen := random_steps(data):
        reason = f"it would freeze {' and '.join(frozen)}"
    elif request.size:
        reason = "its size cannot be limited"
    else:
        return True
    warnings.warn(
        f"This map is not cached, since {reason}. Give the source shuffle=False and the "
        "DatasetCache size=0, and shuffle, mix and augment after this map.",
        stacklevel=_USER_FRAME + 1,  # `map` has a decorator.
    )
    return False


def cache(data: Tree, path: object, key: object) -> Node:
    if key is not None and not isinstance(key, str):
        raise arguments.wrong_type("key", key, "str")
    seed = config._current().fixed_seed
    store: Store = Memory() if path is None else Disk(_folder(path), seed, key)
    if frozen := random_steps(data):
        warnings.warn(
            f"cache() runs its input once, so {' and '.join(frozen)} will be the same in every "
            "epoch. Shuffle, mix and augment after cache(), and give sources shuffle=False.",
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
