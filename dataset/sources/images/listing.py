"""The `dataset_dir` argument."""

from __future__ import annotations

import os

from ....engine import storage
from ....engine.storage import urls
from ... import arguments


def list_folder(dataset_dir: object, storage_options: object) -> tuple[storage.Listing, str]:
    """What is below the folder, and its name for messages."""
    if not isinstance(dataset_dir, str | os.PathLike):
        raise arguments.wrong_type("dataset_dir", dataset_dir, "str or Path")
    name = os.fsdecode(dataset_dir)
    shown = urls.public(name) if urls.is_url(name) else name
    return storage.walk(name, arguments.storage_options(storage_options)), shown
