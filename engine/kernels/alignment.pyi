from collections.abc import Iterator
from typing import TypeVar

_Item = TypeVar("_Item")

def aligned_next(iterator: Iterator[_Item]) -> _Item: ...
