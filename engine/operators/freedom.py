"""Which columns may hold None or plain objects, even after functions have rewritten them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...schema import dtype
from ..blocks.cells import Intake
from .base import Operator
from .rowwise import Rename


def intakes_of(operator: Operator) -> Mapping[str, Intake]:
    """For the output columns that are nullable or objects, what a function may return for them.

    It follows from the plan alone, so a value becomes the same cell in whichever block it is.
    """
    own: Mapping[str, Intake] | None = getattr(operator, "intakes", None)
    if own is not None:
        return own
    found = {name: how for item in operator.inputs for name, how in intakes_of(item).items()}
    if isinstance(operator, Rename):
        found = {operator.new_names.get(name, name): how for name, how in found.items()}
    for name, spec in operator.declared.items():
        found[name] = Intake(nullable=spec.nullable, keeps_plain=spec.dtype == dtype.object_)
    return {name: how for name, how in found.items() if how != Intake()}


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
