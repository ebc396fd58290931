"""`PaddedDataset`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .. import arguments
from .generator import GeneratorDataset


class PaddedDataset(GeneratorDataset):
    """The given dicts as rows, in order. Add it to a dataset so that its shards come out equal."""

    def __init__(self, padded_samples: Sequence[Mapping[str, Any]]) -> None:
        rows = arguments.sequence("padded_samples", padded_samples)
        for row in rows:
            if not isinstance(row, Mapping):
                raise arguments.wrong_type("padded_samples", row, "dict")
        super().__init__(rows, shuffle=False, python_multiprocessing=False, as_dict=True)
