"""What the sources of labelled images have in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ....schema.column import ColumnSpec
from ....schema.errors import PipelineError
from ...files import File
from ...operators.base import Operator


@dataclass(frozen=True, eq=False, repr=False)
class ImageSource(Operator):
    """Indexed rows with known columns. `absence` is the message for when there are no files."""

    specs: tuple[ColumnSpec, ...]
    absence: str

    @property
    def files(self) -> Sequence[File]:
        raise NotImplementedError

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.declared)

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return {spec.name: spec for spec in self.specs}

    @cached_property
    def indexed(self) -> bool:
        return True

    @cached_property
    def varies(self) -> bool:
        return False

    def check(self) -> None:
        if not self.files:
            raise PipelineError(self.absence, stage=self.name)

    def narrowed(self, wanted: frozenset[str]) -> Operator:
        return replace(self, specs=tuple(spec for spec in self.specs if spec.name in wanted))
