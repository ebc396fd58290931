"""A pipeline as it was written, which is what a state's fingerprint describes."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..operators.base import Operator
from ..storage import File

_AFTER_ARGUMENTS = re.compile(r"\)(?: of steps (\[[\d, ]*\]))?(?: reading (.*))?", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Step:
    """`arguments` are those that affect order, as JSON, and `data` sums up a source's rows.

    Only the steps of a live plan have `operator` and `files`.
    """

    kind: str
    arguments: Mapping[str, Any]
    inputs: tuple[Step, ...]
    data: str | None = None
    operator: Operator | None = None
    files: Callable[[], Sequence[File]] | None = None

    def __str__(self) -> str:
        # Unset arguments are left out, so that adding one to a step breaks no saved state.
        given = sorted((name, v) for name, v in self.arguments.items() if v is not None)
        return f"{self.kind}({', '.join(f'{name}={json.dumps(v)}' for name, v in given)})"


def as_lines(root: Step) -> list[str]:
    """One line for each step, inputs first. A step reads the line before it, unless it says."""
    lines: list[str] = []
    numbers: dict[Step, int] = {}

    def visit(step: Step) -> int:
        if step not in numbers:
            inputs = list(map(visit, step.inputs))
            line = str(step) + (
                f" of steps {inputs}" if inputs not in ([], [len(lines) - 1]) else ""
            )
            numbers[step] = len(lines)
            lines.append(line if step.data is None else f"{line} reading {step.data}")
        return numbers[step]

    visit(root)
    return lines


def from_lines(lines: Sequence[Any]) -> Step:
    """Raises `ValueError` unless `as_lines` could have given them."""
    steps: list[Step] = []
    try:
        for line in lines:
            kind, _, rest = line.partition("(")
            arguments = {}
            while not (end := _AFTER_ARGUMENTS.fullmatch(rest)):
                name, _, rest = rest.partition("=")
                arguments[name], length = json.JSONDecoder().raw_decode(rest)
                rest = rest[length:].removeprefix(", ")
            numbers, data = end.groups()
            # A source sums up its data or, if it cannot, is at least named after its class.
            is_source = data is not None or kind[0].isupper()
            inputs = json.loads(numbers) if numbers else [] if is_source else [len(steps) - 1]
            steps.append(Step(kind, arguments, tuple(steps[n] for n in inputs), data))
        return steps[-1]
    except (ValueError, IndexError, AttributeError):
        raise ValueError("Argument state is not a state_dict(): 'pipeline' is damaged.") from None


def proportions(weights: Any) -> Any:
    """A mix's weights or schedule, in a form in which equal proportions are equal."""
    if not isinstance(weights[0], list):
        return [float(f"{weight / sum(weights):.12g}") for weight in weights]
    return [[start, proportions(shares)] for start, shares in weights]


def differing(old: Step, new: Step) -> list[str]:
    """The names of the arguments that differ between two steps of one kind."""
    first, second = ({**step.arguments} for step in (old, new))
    if old.kind == new.kind == "mix":
        first["weights"], second["weights"] = map(
            proportions, (first["weights"], second["weights"])
        )
    return sorted(name for name in first | second if first.get(name) != second.get(name))
