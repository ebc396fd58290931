"""The arguments that say how cells of different shapes share a batch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np

from ...engine.operators.batching.padding import Pad
from .. import arguments

MOST_LENGTH = 2**31 - 1


class Stacking(TypedDict):
    ragged: tuple[str, ...]
    as_list: tuple[str, ...]
    pads: Mapping[str, Pad] | None


def stacking(ragged: object, pad_info: object, as_list: object = None) -> Stacking:
    names = arguments.optional_columns("ragged", ragged) or ()
    listed = arguments.optional_columns("as_list", as_list) or ()
    padded = pad_info if isinstance(pad_info, Mapping) else ()
    if both := [name for name in listed if name in names or name in padded]:
        raise arguments.wrong_value("as_list", both[0], "names a column that is ragged or padded")
    if pad_info is None:
        return Stacking(ragged=names, as_list=listed, pads=None)
    if not isinstance(pad_info, Mapping):
        raise arguments.wrong_type("pad_info", pad_info, "dict")
    pads = {arguments.column_name("pad_info", name): _pad(how) for name, how in pad_info.items()}
    if both := [name for name in names if name in pads]:
        raise arguments.wrong_value("ragged", both[0], "names a column that pad_info pads")
    return Stacking(ragged=names, as_list=listed, pads=pads)


def pad_value(name: str, value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray) and not value.ndim:
        value = value.item()
    if not isinstance(value, int | float | str | bytes | None):
        raise arguments.wrong_type(name, value, "int, float, str or bytes")
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise arguments.wrong_value(name, value, "does not fit 64 bits")
    return value


def _pad(how: object) -> Pad:
    if how is None:
        return Pad()
    if not isinstance(how, tuple):
        raise arguments.wrong_type("pad_info", how, "tuple of (shape, value)")
    if len(how) != 2:
        raise arguments.wrong_value("pad_info", how, "is not a pair of shape and value")
    shape, value = how
    if shape is not None:
        if not isinstance(shape, list | tuple):
            raise arguments.wrong_type("shape in pad_info", shape, "list")
        sizes = (arguments.optional_integer("size in pad_info", n, 1, MOST_LENGTH) for n in shape)
        shape = tuple(sizes) or None  # MindSpore takes [] for None.
    return Pad(shape, pad_value("value in pad_info", value))
