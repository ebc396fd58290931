"""Nested objects as values with dotted names."""

from __future__ import annotations

from collections.abc import Set
from functools import cached_property, lru_cache
from itertools import accumulate, takewhile
from typing import Any, NamedTuple

# Deeper objects stay as they are, and so fail as cells.
_MOST_DEPTH = 32
# Two values with one name make a cell that no typed column accepts.
_CLASH = {"": None}


class _Contents(NamedTuple):
    values: dict[str, Any]
    # The lists of objects.
    lists: dict[str, list[Flat]]


class Flat:
    """In `{"a": {"b": 1}}`, `a.b` is 1. In `{"a": [{"b": 1}, {}]}` it is `[1, None]`.

    An object is no value itself, unless `whole` has its name.
    """

    def __init__(
        self,
        original: dict[str, Any],
        whole: Set[str] = frozenset(),
        prefix: str = "",
        depth: int = 0,
    ) -> None:
        self.original, self._whole, self._prefix, self._depth = original, whole, prefix, depth

    def lookup(self, name: str, takes_nulls: bool = True) -> Any:
        """The value with this name, or None. A list may end at a null that is going to fail it."""
        values, lists = self._contents
        holders = [lists[parent] for parent in parents(name) if parent in lists]
        found = [values[name]] if name in values else []
        if not takes_nulls and not found and len(holders) == 1:
            present = list(takewhile(_is_present, (item.lookup(name) for item in holders[0])))
            return present + [None] * (len(present) < len(holders[0]))
        across = [[item.lookup(name) for item in items] for items in holders]
        found += [items for items in across if not _are_nulls(items)]
        return _CLASH if len(found) > 1 else next(iter(found or across), None)

    def leaves(self) -> dict[str, Any]:
        """Every name, with a value that shows its type and nesting. `lookup` gives the true one."""
        leaves: dict[str, Any] = {}
        values, lists = self._contents
        for name, value in values.items():
            if name not in lists or _are_nulls(value):
                leaves[name] = value
            else:
                leaves |= _gathered([item.leaves() for item in lists[name]])
        return leaves

    @cached_property
    def _contents(self) -> _Contents:
        contents = _Contents({}, {})
        self._add(contents, self._prefix, self.original, self._depth)
        return contents

    def _add(self, contents: _Contents, prefix: str, row: dict[str, Any], depth: int) -> None:
        for key, value in row.items():
            name = prefix + key
            kind = type(value) if depth < _MOST_DEPTH else None
            if kind is dict:
                self._add(contents, f"{name}.", value, depth + 1)
                if name not in self._whole:
                    continue
            elif kind is list and all(item is None or type(item) is dict for item in value):
                items = [Flat(item or {}, self._whole, f"{name}.", depth + 1) for item in value]
                contents.lists[name] = items
            contents.values[name] = _CLASH if name in contents.values else value


def _gathered(items: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Each name's values, and after them a sign that some object has none.

    A place for every name in every object could take time in the square of the row's size.
    """
    gathered: dict[str, list[Any]] = {}
    for item in items:
        for name, value in item.items():
            gathered.setdefault(name, []).append(value)
    for name, values in gathered.items():
        if (lacking := next((item for item in items if name not in item), None)) is not None:
            values.append([] if any(lacking.get(p) == [] for p in parents(name)) else None)
    return gathered


def _is_present(value: Any) -> bool:
    return value is not None


def _are_nulls(items: list[Any]) -> bool:
    return not any(map(_is_present, items))


@lru_cache(maxsize=1024)
def parents(name: str) -> tuple[str, ...]:
    """The names of the objects that a dotted name may lie in."""
    return tuple(accumulate(name.split(".", _MOST_DEPTH)[:-1], "{}.{}".format))
