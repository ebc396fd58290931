"""The types of a provider's slots."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Literal

from ..arguments import as_count

_Kind = Literal["dense", "index", "sparse_binary", "sparse_float"]


class SequenceType(enum.IntEnum):
    """Whether a slot holds one step, a sequence of steps, or a sequence of sequences."""

    NO_SEQUENCE = 0
    SEQUENCE = 1
    SUB_SEQUENCE = 2


@dataclass(frozen=True)
class InputType:
    """A slot's type, made by `dense_vector` and its siblings."""

    kind: _Kind
    dim: int
    seq_type: SequenceType


def dense_vector(dim: int, seq_type: int = 0) -> InputType:
    """Each step is `dim` floats."""
    return _input_type("dense", dim, seq_type)


def integer_value(dim: int, seq_type: int = 0) -> InputType:
    """Each step is one id, from 0 to `dim - 1`."""
    return _input_type("index", dim, seq_type)


def sparse_binary_vector(dim: int, seq_type: int = 0) -> InputType:
    """Each step lists the columns, out of `dim`, that are 1."""
    return _input_type("sparse_binary", dim, seq_type)


def sparse_float_vector(dim: int, seq_type: int = 0) -> InputType:
    """Each step lists `(column, value)` pairs, with columns below `dim`."""
    return _input_type("sparse_float", dim, seq_type)


def dense_vector_sequence(dim: int) -> InputType:
    """A sequence of `dense_vector` steps."""
    return dense_vector(dim, SequenceType.SEQUENCE)


def dense_vector_sub_sequence(dim: int) -> InputType:
    """A sequence of sequences of `dense_vector` steps."""
    return dense_vector(dim, SequenceType.SUB_SEQUENCE)


def integer_value_sequence(dim: int) -> InputType:
    """A sequence of `integer_value` steps."""
    return integer_value(dim, SequenceType.SEQUENCE)


def integer_value_sub_sequence(dim: int) -> InputType:
    """A sequence of sequences of `integer_value` steps."""
    return integer_value(dim, SequenceType.SUB_SEQUENCE)


def sparse_binary_vector_sequence(dim: int) -> InputType:
    """A sequence of `sparse_binary_vector` steps."""
    return sparse_binary_vector(dim, SequenceType.SEQUENCE)


def sparse_binary_vector_sub_sequence(dim: int) -> InputType:
    """A sequence of sequences of `sparse_binary_vector` steps."""
    return sparse_binary_vector(dim, SequenceType.SUB_SEQUENCE)


def sparse_float_vector_sequence(dim: int) -> InputType:
    """A sequence of `sparse_float_vector` steps."""
    return sparse_float_vector(dim, SequenceType.SEQUENCE)


def sparse_float_vector_sub_sequence(dim: int) -> InputType:
    """A sequence of sequences of `sparse_float_vector` steps."""
    return sparse_float_vector(dim, SequenceType.SUB_SEQUENCE)


index_slot = integer_value
sparse_vector = sparse_float_vector
sparse_vector_sequence = sparse_float_vector_sequence
sparse_vector_sub_sequence = sparse_float_vector_sub_sequence


def _input_type(kind: _Kind, dim: int, seq_type: int) -> InputType:
    if seq_type not in list(SequenceType):
        raise ValueError(f"Argument seq_type with value {seq_type!r} is not 0, 1 or 2.")
    return InputType(kind, as_count(dim, "dim", least=1), SequenceType(seq_type))
