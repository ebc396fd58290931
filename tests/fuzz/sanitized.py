"""Puts the kernels in the folder `sys.argv[1]` in place of the ordinary ones. Import it first."""

import importlib.util
import sys
from pathlib import Path

for library in Path(sys.argv[1]).glob("*.so"):
    name = f"feedline.engine.kernels.{library.stem}"
    found = importlib.util.spec_from_file_location(name, library)
    sys.modules[name] = importlib.util.module_from_spec(found)
    found.loader.exec_module(sys.modules[name])
