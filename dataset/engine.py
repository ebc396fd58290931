"""MindSpore's `dataset.engine`, which holds the same names as `feedline.dataset` itself."""

import sys

from .. import dataset
from ..engine import iterators

# MindSpore spreads its classes over these modules, and scripts import from any of them.
_MODULES = dict.fromkeys(
    [
        "cache_client",
        "datasets",
        "datasets_standard_format",
        "datasets_text",
        "datasets_user_defined",
        "datasets_vision",
        "samplers",
    ],
    dataset,
) | {"iterators": iterators}
sys.modules.update({f"{__name__}.{name}": module for name, module in _MODULES.items()})

__all__ = dataset.__all__


def __getattr__(name: str) -> object:
    if name in __all__:
        return getattr(dataset, name)
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _MODULES[name]
