from ...schema.types import Array

def copy_spans(source: Array, starts: Array, lengths: Array, target: Array, slots: Array) -> None:
    """`target[slot : slot + length] = source[start : start + length]`, for each int64 triple."""
