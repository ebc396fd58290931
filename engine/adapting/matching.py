"""Pairs the steps of a saved pipeline with those of the current one, and names what differs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

from ..operators.base import Operator
from ..operators.combining.mix import Phase
from ..planning.steps import Step, differing
from .added_files import earlier_files

# A "free" step is one that may be added or removed. Those that drop rows have cursors of their own.
DROPPING = ("filter", "skip_errors")
_FREE = ("map", "project", "rename", "validate", *DROPPING)
_MAY_CHANGE = {
    "mix": {"weights", "names"},
    "batch": {"batch_size"},
    "padded_batch": {"batch_size"},
    "pack": {"length"},
}
# The steps whose order of rows does not depend on what is in the rows.
_BY_POSITION = {
    *("batch", "padded_batch", "shuffle", "repeat", "take", "skip", "shard", "split", "cache"),
    *("zip", "concat", "mix", "distribute"),
}


def refusal(difference: str, advice: str = "") -> ValueError:
    return ValueError(f"The state cannot be adapted: {difference}.{advice and f' {advice}.'}")


@dataclass(eq=False)
class Pair:
    """One step in both pipelines, with the free steps that follow it in each, last first."""

    old: Step
    new: Step
    old_chain: list[Step]
    new_chain: list[Step]
    # None stands for a dataset that was added to a mix.
    inputs: list[Pair | None] = field(default_factory=list)
    removed: dict[str, Step] = field(default_factory=dict)
    changed_arguments: list[str] = field(default_factory=list)
    # If files were added, the numbers of the files that the saved pipeline had.
    kept_files: list[int] | None = None

    @property
    def operator(self) -> Any:
        return self.new.operator

    @property
    def source(self) -> Pair:
        assert self.inputs[0] is not None
        return self.inputs[0]

    @property
    def dropping_kinds(self) -> list[list[str]]:
        """The kinds of the following steps that drop rows: first the old ones, then the new."""
        return [[k for k in _kinds(c) if k in DROPPING] for c in (self.old_chain, self.new_chain)]

    @cached_property
    def has_other_cells(self) -> bool:
        """Whether a map was added or removed, here or below."""
        old, new = (_kinds(chain).count("map") for chain in (self.old_chain, self.new_chain))
        return old != new or self._has_other_inputs

    @cached_property
    def is_same_step(self) -> bool:
        """Whether the step itself gives the rows that it gave, in that order."""
        return not (
            self.changed_arguments
            or self.kept_files
            or (self._looks_inside and self._has_other_inputs)
            or not all(item and item.is_same for item in self.inputs)
        )

    @cached_property
    def is_same(self) -> bool:
        """`is_same_step`, for the step with those that follow it."""
        old, new = (_deciding(chain) for chain in (self.old_chain, self.new_chain))
        return self.is_same_step and old == new and not (new and self._has_other_inputs)

    @cached_property
    def has_added_files(self) -> bool:
        return bool(self.kept_files) or any(item and item.has_added_files for item in self.inputs)

    @property
    def _looks_inside(self) -> bool:
        return self.new.kind not in _BY_POSITION or "weigh_by" in self.new.arguments

    @cached_property
    def _has_other_inputs(self) -> bool:
        return any(item and item.has_other_cells for item in self.inputs)

    def as_before(self, with_cells: bool = False) -> Operator:
        """An operator that gives the step's old rows. Their cells match only if `with_cells`."""
        operator: Operator = self.operator
        if self.kept_files:
            return operator.over_files(self.kept_files)
        if self.is_same_step and not (with_cells and self._has_other_inputs):
            return operator
        if self.removed:
            raise _cannot_replay(f"the dataset {next(iter(self.removed))!r} was removed")
        old, changes = self.old.arguments, dict[str, Any]()
        with_cells = with_cells or self._looks_inside
        inputs = tuple(item.followed_as_before(with_cells) for item in self.inputs if item)
        if self.old.kind == "mix":
            names = old.get("names")
            changes = {"schedule": schedule_of(old["weights"]), "names": names and tuple(names)}
        elif self.changed_arguments:
            changes = {"length": old["length"]} if "length" in old else {"size": old["batch_size"]}
        return replace(operator, inputs=inputs, **changes)

    def followed_as_before(self, with_cells: bool = False) -> Operator:
        """`as_before`, with the free steps that followed it."""
        if not (with_cells or _deciding(self.old_chain)):
            return self.as_before()
        added: list[Step] = []
        for change, kinds, steps in _chain_changes(self):
            # A state does not say which functions it had, so an added one is known by its kind.
            if change == "removed" or set(kinds) & set(_kinds(self.old_chain)):
                raise _cannot_replay(f"a {kinds[0]} was {change} after {self.new}")
            added += steps
        operator = self.as_before(with_cells=True)
        for step in reversed(self.new_chain):
            if step.operator is not None and step not in added:
                operator = replace(step.operator, inputs=(operator,))
        return operator


def _cannot_replay(change: str) -> ValueError:
    return refusal(
        f"{change}, and the rows of an open window would have to be read again without it",
        "Adapt a state that was saved when that window had just ended",
    )


def schedule_of(weights: Any) -> tuple[Phase, ...]:
    phases = weights if isinstance(weights[0], list) else [(0, weights)]
    return tuple(Phase(start, tuple(shares)) for start, shares in phases)


class Matcher:
    """`changes` are the differences that it has accepted, in words. It raises on any other."""

    def __init__(self) -> None:
        self.changes: list[str] = []
        self._pairs: dict[tuple[Step, Step], Pair] = {}

    def match(self, old: Step, new: Step) -> Pair:
        if (old, new) not in self._pairs:
            self._pairs[old, new] = self._match(old, new)
        return self._pairs[old, new]

    def _match(self, old: Step, new: Step) -> Pair:
        (old, old_chain), (new, new_chain) = split_chain(old), split_chain(new)
        pair = Pair(old, new, old_chain, new_chain)
        if old.kind == new.kind:
            pair.changed_arguments = differing(old, new)
        is_allowed = _MAY_CHANGE.get(new.kind, set()).issuperset(pair.changed_arguments)
        is_named = {"names" in step.arguments for step in (old, new)}
        is_sized = "function" not in (step.arguments.get("batch_size") for step in (old, new))
        if old.kind != new.kind or not is_allowed or len(is_named) > 1:
            raise refusal(f"it has {old} where this has {new}")
        if pair.changed_arguments and not is_sized:
            raise refusal(f"it has {old} where this has {new}")
        if old.data != new.data:
            self._match_files(pair)
        if is_named == {True}:
            self._match_names(pair)
        elif len(old.inputs) != len(new.inputs):
            counts = f"{len(old.inputs)} inputs to {old.kind} where this has {len(new.inputs)}"
            advice = "Only the datasets of a mix that takes a dict can come and go"
            raise refusal(f"it has {counts}", advice)
        else:
            pair.inputs = list(map(self.match, old.inputs, new.inputs))
        for name in pair.changed_arguments:
            if name != "names":
                before, after = (_shown(step, name) for step in (old, new))
                self.changes.append(f"The {name} of {new.kind} went from {before} to {after}.")
        for change, kinds, _ in _chain_changes(pair, _FREE):
            self.changes += [f"A {kind} was {change} after {new.kind}." for kind in kinds]
        return pair

    def _match_files(self, pair: Pair) -> None:
        old, new = pair.old, pair.new
        files = new.files() if new.files else ()
        pair.kept_files = earlier_files(old.data, files)
        if pair.kept_files is None:
            raise refusal(
                f"its {old.kind} read {old.data}, where this reads {new.data}",
                "Files can be added, but not removed, changed or put in another order. If you "
                "have only added some, give them names that sort last" * bool(files),
            )
        if fixed := sorted({"shards", "num_samples"} & new.arguments.keys()):
            raise refusal(
                f"files were added to {new}, which changes the rows that {fixed[0]} means"
            )
        added = len(files) - len(pair.kept_files)
        were = "file was" if added == 1 else "files were"
        self.changes.append(f"{added} {were} added to {new.kind}.")

    def _match_names(self, pair: Pair) -> None:
        pair.removed = dict(zip(pair.old.arguments["names"], pair.old.inputs, strict=True))
        for name, step in zip(pair.new.arguments["names"], pair.new.inputs, strict=True):
            earlier = pair.removed.pop(name, None)
            pair.inputs.append(None if earlier is None else self.match(earlier, step))
            self.changes += [f"The dataset {name!r} was added to mix."] * (earlier is None)
        self.changes += [f"The dataset {name!r} was removed from mix." for name in pair.removed]


def split_chain(step: Step) -> tuple[Step, list[Step]]:
    """The first step down from this one that is not free, and the free ones on the way."""
    chain = []
    while step.kind in _FREE or (step.kind == "take" and not step.arguments):
        chain += [step] * (step.kind != "take")
        step = step.inputs[0]
    return step, chain


def _kinds(chain: list[Step]) -> list[str]:
    return [step.kind for step in chain]


def _deciding(chain: list[Step]) -> list[str]:
    """The kinds of the steps that decide which rows are dropped."""
    kinds = [kind for kind in _kinds(chain) if kind in ("map", *DROPPING)]
    while kinds and kinds[0] == "map":
        del kinds[0]
    return kinds


def _chain_changes(
    pair: Pair, counted: tuple[str, ...] = ("map", *DROPPING)
) -> Iterator[tuple[str, list[str], list[Step]]]:
    """Each run of free steps that was "added" or "removed", as kinds and as steps."""
    old, new = (
        [s for s in chain if s.kind in counted] for chain in (pair.old_chain, pair.new_chain)
    )
    blocks = SequenceMatcher(None, _kinds(old), _kinds(new), autojunk=False).get_opcodes()
    for tag, *bounds in blocks:
        runs = {"removed": old[slice(*bounds[:2])], "added": new[slice(*bounds[2:])]}
        for change, steps in runs.items():
            if tag != "equal" and steps:
                yield change, _kinds(steps), steps


def _shown(step: Step, name: str) -> Any:
    """An argument as the user wrote it."""
    value, names = step.arguments[name], step.arguments.get("names")
    if not names:
        return value
    phases = [(start, dict(zip(names, own, strict=True))) for start, own in schedule_of(value)]
    return phases if len(phases) > 1 else phases[0][1]
