"""The contents of `feedline.dataset.vision`, under the name that MindSpore 1 scripts import."""

from .transforms import *  # noqa: F403
from .transforms import __all__ as __all__
