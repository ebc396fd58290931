from collections.abc import Callable
from typing import Any

from ...schema.types import Array

def copy_plain(value: Any, levels: int, other: Callable[[Any, int], Any] = ...) -> Any:
    """`schema.objects.plain`, with the types that JSON gives copied in C. `other` gets the rest."""

def object_cell(cls: type[Array], value: str | bytes) -> Array:
    """A 0-d object array of this class."""

def text_cell(text: str) -> Array:
    """A 0-d array of NumPy text, or of an object if NumPy would drop a NUL at the end."""

class ContentBuffer:
    """Makes `tobytes()` an object's buffer, which a class cannot do in Python before 3.12."""
