"""Image transforms, for `Dataset.map` or to call on one image.

Images are arrays of shape (height, width) or (..., height, width, channels), and sizes are
(height, width). Decoding needs the `vision` extra; nothing else does.
"""

from . import c_transforms as c_transforms
from . import transforms as transforms
from . import utils as utils
from .transforms import *  # noqa: F403
from .transforms import __all__ as __all__
