"""Vectors and matrices that store only some of their entries."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from . import offsets
from .errors import import_extra
from .types import Array, DType


class Sparse:
    """A sparse vector of shape `(size,)`, or a CSR matrix of shape `(rows, size)`.

    Row `i` has the values `data[indptr[i]:indptr[i + 1]]` at the matching `indices`, in the
    order given. A vector has one row, and needs no `indptr`. A batch of vectors is a matrix.
    """

    __slots__ = ("data", "indices", "indptr", "shape")
    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, ...]

    def __init__(self, data: Any, indices: Any, shape: Sequence[int], indptr: Any = None) -> None:
        self.data = np.asarray(data)
        self.indices = offsets.as_indices(indices, "indices")
        self.shape = tuple(offsets.as_indices(shape, "shape").tolist())
        count = len(self.indices)
        self.indptr = offsets.checked([0, count] if indptr is None else indptr, count, "indptr")
        if self.data.shape != (count,) or self.data.dtype.kind not in "biuf":
            raise ValueError(f"Argument data must hold one number for each of {count} indices.")
        if (self.shape[:-1] or (1,)) != (len(self.indptr) - 1,) or min(self.shape, default=-1) < 0:
            raise ValueError(f"Argument shape {self.shape} does not have the rows of indptr.")
        if count and not 0 <= self.indices.min() <= self.indices.max() < self.shape[-1]:
            raise ValueError(f"Argument indices must be at least 0 and below {self.shape[-1]}.")

    @classmethod
    def from_dense(cls, array: Any) -> Sparse:
        """The non-zero entries of a vector or matrix."""
        dense = np.asarray(array)
        if dense.ndim not in (1, 2):
            raise ValueError(f"Argument array must have 1 or 2 dimensions, not {dense.ndim}.")
        matrix = np.atleast_2d(dense)
        rows, indices = np.nonzero(matrix)
        indptr = np.searchsorted(rows, np.arange(len(matrix) + 1))
        return cls(matrix[rows, indices], indices, dense.shape, indptr)

    @classmethod
    def from_scipy(cls, matrix: Any) -> Sparse:
        """Any SciPy sparse array or matrix."""
        csr = matrix.tocsr()
        return cls(csr.data, csr.indices, csr.shape, csr.indptr)

    @classmethod
    def from_rows(cls, rows: Sequence[Sparse]) -> Sparse:
        """Stack vectors, or the rows of matrices, of one size and type."""
        if len({(row.shape[-1], row.dtype) for row in rows}) != 1:
            raise ValueError("Argument rows must hold sparse rows of one size and type.")
        indptr = offsets.join([row.indptr for row in rows])
        data = np.concatenate([row.data for row in rows])
        indices = np.concatenate([row.indices for row in rows])
        return _trusted(data, indices, (len(indptr) - 1, rows[0].shape[-1]), indptr)

    @property
    def dtype(self) -> DType:
        """The type of the values."""
        return self.data.dtype

    @property
    def nbytes(self) -> int:
        """The size of the three arrays."""
        return self.data.nbytes + self.indices.nbytes + self.indptr.nbytes

    def to_dense(self) -> Array:
        """A plain array. Values at a repeated index add up, as in SciPy."""
        dense = np.zeros((len(self.indptr) - 1, self.shape[-1]), self.dtype)
        rows = np.repeat(np.arange(len(dense)), np.diff(self.indptr))
        np.add.at(dense, (rows, self.indices), self.data)
        return dense.reshape(self.shape)

    def to_scipy(self) -> Any:
        """A `scipy.sparse.csr_array`; a vector becomes one row."""
        csr_array = import_extra("scipy.sparse", "scipy").csr_array
        shape = (len(self.indptr) - 1, self.shape[-1])
        return csr_array((self.data, self.indices, self.indptr), shape=shape, copy=True)

    def copy(self) -> Sparse:
        """A copy that shares no memory."""
        return _trusted(self.data.copy(), self.indices.copy(), self.shape, self.indptr.copy())

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | slice | Array | Sequence[int]) -> Sparse:
        if len(self.shape) == 1:
            raise TypeError("A sparse vector has no rows; use to_dense(), or indices and data.")
        owned: slice | Array
        if isinstance(rows, int | np.integer):
            owned = offsets.span_of(self.indptr, rows)
            indptr, shape = np.array([0, owned.stop - owned.start]), self.shape[1:]
        else:
            indptr, owned = offsets.select(self.indptr, rows)
            shape = (len(indptr) - 1, self.shape[1])
        return _trusted(self.data[owned], self.indices[owned], shape, indptr)

    def __iter__(self) -> Iterator[Sparse]:
        return map(self.__getitem__, range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sparse) and all(
            np.array_equal(getattr(self, part), getattr(other, part)) for part in self.__slots__
        )

    def __repr__(self) -> str:
        return f"Sparse(shape={self.shape}, dtype={self.dtype}, stored={len(self.data)})"


def _trusted(data: Array, indices: Array, shape: tuple[int, ...], indptr: Array) -> Sparse:
    sparse = Sparse.__new__(Sparse)
    sparse.data, sparse.indices, sparse.shape, sparse.indptr = data, indices, shape, indptr
    return sparse
