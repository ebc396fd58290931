"""The framework-free tensor that iterators yield by default."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .types import Array, DType, to_dtype


class Tensor(NDArrayOperatorsMixin):
    """An array, wrapped without a copy. It speaks `__array__` and DLPack, and does arithmetic."""

    __slots__ = ("_array",)

    def __init__(self, data: Any, dtype: object = None) -> None:
        self._array: Array = np.asarray(data, None if dtype is None else to_dtype(dtype))

    def asnumpy(self) -> Array:
        """The wrapped array itself."""
        return self._array

    def numpy(self) -> Array:
        """The same as `asnumpy`."""
        return self._array

    def item(self) -> Any:
        """The only value, as a Python scalar."""
        return self._array.item()

    def tolist(self) -> Any:
        """The values as nested Python lists."""
        return self._array.tolist()

    def astype(self, dtype: object) -> Tensor:
        """A copy with another type."""
        return Tensor(self._array.astype(to_dtype(dtype)))

    def reshape(self, *shape: Any) -> Tensor:
        """The same values in another shape."""
        return Tensor(self._array.reshape(*shape))

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each dimension."""
        return tuple(self._array.shape)

    @property
    def dtype(self) -> DType:
        """The NumPy dtype, which equals its namesake in `feedline.schema.dtype`."""
        return self._array.dtype

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self._array.ndim

    @property
    def size(self) -> int:
        """The number of values."""
        return self._array.size

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        # NumPy 1 passes no `copy`, and refuses None for it.
        if copy is None:
            return np.asarray(self._array, dtype)
        return np.array(self._array, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if "out" in options:
            options["out"] = tuple(map(_unwrapped, options["out"]))
        result = getattr(ufunc, method)(*map(_unwrapped, inputs), **options)
        if result is None:
            return None
        return tuple(map(Tensor, result)) if isinstance(result, tuple) else Tensor(result)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    if not TYPE_CHECKING:  # A type checker would take this as leave to use any name at all.

        def __getattr__(self, name: str) -> object:
            raise AttributeError(
                f"Feedline's Tensor has no attribute {name!r}. Call asnumpy() on it, or choose "
                'what the dataset yields with with_output("numpy"), "torch" or "jax".'
            )

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, index: Any) -> Tensor:
        return Tensor(self._array[_unwrapped(index)])

    def __iter__(self) -> Iterator[Tensor]:
        return map(Tensor, self._array)

    def __bool__(self) -> bool:
        return bool(self._array)

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        return self._array.__index__()

    def __format__(self, spec: str) -> str:
        return format(self._array, spec)

    def __str__(self) -> str:
        return str(self._array)

    def __repr__(self) -> str:
        return f"Tensor(shape={list(self.shape)}, dtype={self.dtype}, value={self._array})"


def _unwrapped(value: Any) -> Any:
    return value.asnumpy() if isinstance(value, Tensor) else value
