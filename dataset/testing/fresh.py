"""Runs part of a check in a new interpreter, as another rank or a restarted job would be.

The interpreter runs this file as its script, before it knows where Feedline is installed.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from typing import Any

import cloudpickle


def sendable(data: object) -> bytes:
    __tracebackhide__ = True
    try:
        return bytes(cloudpickle.dumps(data))
    except Exception as error:
        raise AssertionError(f"The pipeline cannot be sent to another process: {error}") from error


def hash_seeds() -> list[str]:
    """Two that this interpreter does not use. With one, a small set might keep its order."""
    return [seed for seed in "123" if seed != os.environ.get("PYTHONHASHSEED")][:2]


def run_fresh(check: Callable[[], object], hash_seed: str) -> None:
    """Fail if `check` fails in an interpreter that hashes text with this seed."""
    __tracebackhide__ = True
    modules = {name: getattr(module, "__dict__", {}) for name, module in list(sys.modules.items())}
    files = {name: str(space.get("__file__") or "") for name, space in modules.items()}
    with tempfile.TemporaryDirectory() as folder:
        request, verdict = Path(folder, "request"), Path(folder, "verdict")
        request.write_bytes(pickle.dumps((sys.path, files, sendable(check))))
        done = subprocess.run(
            [sys.executable, "-P", __file__, request, verdict],
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        if verdict.exists():
            raise AssertionError(verdict.read_text("utf-8"))
    if done.returncode:
        raise AssertionError(f"In a fresh process, the pipeline fails:\n{done.stderr[-2000:]}")


class _ParentsModules:
    """Finds what the parent loaded from outside `sys.path`, as pytest loads test files."""

    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if file := self._files.get(name):
            return spec_from_file_location(name, file)
        is_package = any(other.startswith(f"{name}.") for other in self._files)
        return ModuleSpec(name, None, is_package=True) if is_package else None


def _serve(request: str, verdict: str) -> None:
    sys.path[:], files, check = pickle.loads(Path(request).read_bytes())
    sys.meta_path.append(_ParentsModules(files))
    try:
        pickle.loads(check)()
    except AssertionError as failure:
        Path(verdict).write_text(str(failure), "utf-8", "backslashreplace")


if __name__ == "__main__":
    _serve(*sys.argv[1:])
