"""Transforms for any kind of data, for `Dataset.map` or to call on one value."""

from . import c_transforms as c_transforms
from . import transforms as transforms
from .transforms import *  # noqa: F403
from .transforms import __all__ as __all__
