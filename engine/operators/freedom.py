"""Which columns may hold None or plain objects, even after functions have rewritten them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from ...schema import dtype
from ...schema.column import ColumnSpec
from ..blocks.cells import Intake
from .base import Operator
from .rowwise import Rename

_known: WeakKeyDictionary[Operator, Mapping[str, Intake]] = WeakKeyDictionary()


def intakes_of(operator: Operator) -> Mapping[str, Intake]:
    """For the output columns that are nullable or objects, what a function may return for them.

    It follows from the plan alone, so a value becomes the same cell in whichever block it is.
    """
    if operator not in _known:
        own: Mapping[str, Intake] | None = getattr(operator, "intakes", None)
        _known[operator] = _passed_on(operator) if own is None else own
    return _known[operator]


def _passed_on(operator: Operator) -> Mapping[str, Intake]:
    found = {name: how for item in operator.inputs for name, how in intakes_of(item).items()}
    if isinstance(operator, Rename):
        found = {operator.new_names.get(name, name): how for name, how in found.items()}
    for name, spec in operator.declared.items():
        found[name] = Intake(nullable=spec.nullable, keeps_plain=spec.dtype == dtype.object_)
    return {name: how for name, how in found.items() if how != Intake()}


def with_nulls_of(operator: Operator, spec: ColumnSpec) -> ColumnSpec:
    """What one cell suggests for an output column, made nullable if another may be None."""
    is_nullable = intakes_of(operator).get(spec.name, Intake()).nullable
    return replace(spec, nullable=is_nullable and spec.dtype != dtype.object_)


def after_function(
    source: Operator, reads: Sequence[str], writes: Sequence[str]
) -> Mapping[str, Intake]:
    """A rewritten column stays what it was. A new one is nullable if any input can be None."""
    before = intakes_of(source)
    if not any(name in before for name in reads):
        return {name: how for name, how in before.items() if name not in writes}
    made = {
        name: before.get(name, Intake()) if name in reads else Intake(nullable=True)
        for name in writes
    }
    return {name: how for name, how in before.items() if name not in reads} | made
