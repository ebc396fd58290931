"""Paddle's data providers: typed generators, run once for each file, pooled and batched."""

from .paddle.provider.batches import DataBatch
from .paddle.provider.data_provider import DataConfig, DataProvider
from .paddle.provider.declaration import CacheType, provider
from .paddle.provider.slots import (
    SequenceType,
    dense_vector,
    dense_vector_sequence,
    dense_vector_sub_sequence,
    index_slot,
    integer_value,
    integer_value_sequence,
    integer_value_sub_sequence,
    sparse_binary_vector,
    sparse_binary_vector_sequence,
    sparse_binary_vector_sub_sequence,
    sparse_float_vector,
    sparse_float_vector_sequence,
    sparse_float_vector_sub_sequence,
    sparse_vector,
    sparse_vector_sequence,
    sparse_vector_sub_sequence,
)

__all__ = [
    "CacheType",
    "DataBatch",
    "DataConfig",
    "DataProvider",
    "SequenceType",
    "dense_vector",
    "dense_vector_sequence",
    "dense_vector_sub_sequence",
    "index_slot",
    "integer_value",
    "integer_value_sequence",
    "integer_value_sub_sequence",
    "provider",
    "sparse_binary_vector",
    "sparse_binary_vector_sequence",
    "sparse_binary_vector_sub_sequence",
    "sparse_float_vector",
    "sparse_float_vector_sequence",
    "sparse_float_vector_sub_sequence",
    "sparse_vector",
    "sparse_vector_sequence",
    "sparse_vector_sub_sequence",
]
