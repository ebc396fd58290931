from collections.abc import Iterable

from ...schema.types import Array

def join_ids(each: Iterable[Array], before: Array, after: Array, limit: int) -> tuple[Array, Array]:
    """Int32 values and their offsets: each array's first `limit` ids, between the other two."""
