"""Delivers cells as Paddle tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...schema import arrays
from ...schema.errors import import_extra
from ...schema.types import Array
from .arrays import ArrayOutput

paddle = import_extra("paddle", "paddle")


class PaddleOutput(ArrayOutput):
    """Without a `device`, tensors go to the one that `paddle.set_device` chose."""

    def __init__(self, device: Any = None) -> None:
        try:
            paddle.to_tensor(0, place=device)
        except ValueError as error:
            message = f"Argument device is {device!r}, which Paddle refuses: {error}"
            raise ValueError(message) from error
        self.device = device

    def tensor(self, array: Array) -> Any:
        # Paddle takes uint16 for the bits of bfloat16, and refuses the wider unsigned types.
        if array.dtype.kind == "u" and array.itemsize > 1:
            array = arrays.cast_exactly(array, np.dtype(np.int64))
        return paddle.to_tensor(array, place=self.device)
