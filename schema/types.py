"""Translation between our types and every other way of spelling them."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from . import dtype

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
DType: TypeAlias = "np.dtype[Any]"

_BY_NAME: dict[str, DType] = {name.rstrip("_"): getattr(dtype, name) for name in dtype.__all__}
_NAMES = {value: name for name, value in _BY_NAME.items()}


class Text(np.ndarray[Any, np.dtype[np.object_]]):
    """An object array of `str`, marked so that it differs from bytes even when it is empty.

    NumPy's own text arrays pad every value to the longest, and drop trailing NULs.
    """


class Objects(np.ndarray[Any, np.dtype[np.object_]]):
    """An object array of plain Python values. Users get `tolist()` of it, and never the array."""


def to_dtype(value: object, argument: str = "dtype") -> DType:
    """Accept a name, or a Python, NumPy, MindSpore or PyTorch type."""
    if type(value).__module__.partition(".")[0] in ("torch", "mindspore"):
        value = str(value).removeprefix("torch.").lower()
    if isinstance(value, str) and value in _BY_NAME:
        return _BY_NAME[value]
    if isinstance(value, str | type | np.dtype):
        try:
            found = _canonical(np.dtype(value))
        except TypeError:
            found = None
        # NumPy calls every class that it does not know an object.
        is_other_class = found == dtype.object_ and isinstance(value, type)
        is_other_class &= value not in (object, np.object_)
        if found is not None and not is_other_class and (found in _NAMES or _is_time(found)):
            return found
    problem = ValueError if isinstance(value, str) else TypeError
    known = f"{', '.join(_BY_NAME)}, datetime64[unit], timedelta64[unit]"
    raise problem(f"Argument {argument} with value {value!r} is not one of {known}.")


def type_name(value: DType) -> str:
    return _NAMES.get(value, str(value))


def type_of(array: Array) -> DType:
    """The column type of an array's values: text and bytes have one type at any width."""
    if array.dtype.kind != "O":
        return _canonical(array.dtype)
    if isinstance(array, Objects):
        return dtype.object_
    is_text = isinstance(array, Text) or (array.size > 0 and isinstance(array.flat[0], str))
    return dtype.string if is_text else dtype.bytes


def _is_time(value: DType) -> bool:
    return value.kind in "Mm" and np.datetime_data(value)[0] != "generic"


def _canonical(value: DType) -> DType:
    if value.kind in "UTS":
        return dtype.bytes if value.kind == "S" else dtype.string
    return value if value.isnative else value.newbyteorder("=")
