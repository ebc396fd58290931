"""Delivers cells as MindSpore tensors, without a copy."""

from __future__ import annotations

from typing import Any

from ...schema.errors import import_extra
from ...schema.types import Array
from .arrays import ArrayOutput

mindspore = import_extra("mindspore", "mindspore")


class MindSporeOutput(ArrayOutput):
    """MindSpore itself moves a tensor to its device, when an operator first needs it."""

    def tensor(self, array: Array) -> Any:
        return mindspore.Tensor.from_numpy(array)
