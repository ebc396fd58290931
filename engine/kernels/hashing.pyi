from ...schema.types import Array

def combine(*numbers: int) -> int:
    """A 64-bit hash of a sequence of 64-bit unsigned numbers."""

def uniform(key: int, ordinals: Array, count: int) -> Array:
    """`count` floats in [0, 1) for each int64 ordinal. Asking for more keeps the first ones."""

def permute(key: int, positions: Array, window: int, total: int) -> Array:
    """Where int64 positions go when each run of `window` rows, out of `total`, is shuffled."""
