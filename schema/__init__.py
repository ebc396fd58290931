"""What data is: types, schemas, containers and the errors that name bad data."""

from . import dtype, enforce
from .errors import CorruptRecordError, PipelineError, SchemaError
from .ragged import Ragged
from .schema import Schema
from .sparse import Sparse
from .tensor import Tensor

__all__ = [
    "CorruptRecordError",
    "PipelineError",
    "Ragged",
    "Schema",
    "SchemaError",
    "Sparse",
    "Tensor",
    "dtype",
    "enforce",
]
