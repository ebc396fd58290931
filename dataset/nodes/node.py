"""One step of a pipeline as it was written, and the tree that such steps form."""

from __future__ import annotations

import copy
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from ...engine.operators.base import Operator
from ...engine.outputs import Output
from ...engine.storage import File

if TYPE_CHECKING:
    from .planning import Site

_MOST_DEPTH = 500
_FRAMES_A_STEP = 12


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """Checked arguments, and the function that turns them into operators.

    `kind`, `arguments` and `digest` make its line of a saved state's fingerprint, so they can never
    change. `arguments` are the plain values that affect order, and `digest` sums up the data.
    """

    kind: str
    lower: Callable[[Site], Operator]
    arguments: Mapping[str, Any] = field(default_factory=dict)
    digest: Callable[[], str] | None = None
    in_fingerprint: bool = True
    state_version: int = 1
    # The files of a source that can deal them out to lanes, and take more under `adapt=True`.
    files: Callable[[], Sequence[File]] | None = None
    input_names: tuple[str, ...] = ()
    # Follows the kind in errors, profiles and `repr`, as in `batch(32)`.
    detail: str = ""

    # What the getters report. Later nodes inherit them.
    batch_sizes: tuple[int, ...] | None = None  # Empty if they vary.
    repeat_count: int | None = None
    operations: tuple[Callable[..., Any], ...] = ()
    output: Output | None = None

    shard_id: int | None = None
    is_distributed: bool = False
    world_size: int = 1
    # The same step on another input, with the ranks that the job has by then.
    made_again: Callable[[Tree], Node] | None = None

    # What the warnings about order go by.
    shuffle_window: int | None = None
    keeps_positions: bool = False  # Row i comes from row i, apart from `shuffle_window`.
    freezes_order: bool = False  # Its input's order is the same in every epoch.
    may_be_endless: bool = False

    @property
    def label(self) -> str:
        return f"{self.kind}({self.detail})" if self.detail else self.kind

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        # Plain pickle, which multiprocessing uses, refuses closures and users' lambdas.
        return _unpickled, (cloudpickle.dumps(vars(self)),)


def _unpickled(fields: bytes) -> Node:
    return Node(**pickle.loads(fields))


class Tree:
    """A node and its inputs. Subtrees may be shared, and are told apart by identity."""

    def __init__(self, node: Node, children: Sequence[Any] = ()) -> None:
        self._node = node
        self._children = tuple(children)
        self._depth: int = max((child._depth + 1 for child in self._children), default=0)
        # An iterator may add a step of its own, which is in no fingerprint.
        if self._depth > _MOST_DEPTH and node.in_fingerprint:
            raise ValueError(
                f"A pipeline can be {_MOST_DEPTH} steps deep at most. Give one zip or concat a "
                "list of datasets, or one map several columns, in place of a loop."
            )
        # Planning and running recurse. Half of Python's default limit is left to the caller.
        if (frames := 500 + _FRAMES_A_STEP * self._depth) > sys.getrecursionlimit():
            sys.setrecursionlimit(frames)

    @property
    def children(self) -> tuple[Self, ...]:
        """The datasets that this one reads."""
        return self._children

    @property
    def operations(self) -> list[Callable[..., Any]]:
        """The functions and transforms that were given to `map`, if that made this dataset."""
        return list(self._node.operations)

    def __repr__(self) -> str:
        return f"<Dataset {self._written(depth=12)}>"

    def _written(self, depth: int) -> str:
        call = f"{self._node.kind}({self._node.detail})"
        if not self._children:
            return call
        if depth <= 0:
            return f"[...].{call}"
        shown = self._children[:3]
        inputs = [child._written(depth // len(shown) - 1) for child in shown]
        if len(self._children) == 1:
            return f"{inputs[0]}.{call}"
        return f"{self._node.kind}({', '.join(inputs + ['...'] * (len(self._children) > 3))})"

    def _walk(self) -> list[Tree]:
        """Every subtree once: children first, left to right."""
        found: dict[Tree, None] = {}
        self._add_to(found)
        return list(found)

    def _add_to(self, found: dict[Tree, None]) -> None:
        if self not in found:
            for child in self._children:
                child._add_to(found)
            found[self] = None

    def _lineage(self) -> Iterator[Node]:
        """This node, then its first input's, and so on down to a source."""
        tree: Tree | None = self
        while tree is not None:
            yield tree._node
            tree = next(iter(tree._children), None)

    def _copied(self) -> Self:
        """New handles on the same nodes. What was shared stays shared."""
        copies: dict[Tree, Any] = {}
        for tree in self._walk():
            copies[tree] = copy.copy(tree)
            copies[tree]._children = tuple(copies[child] for child in tree._children)
        root: Self = copies[self]
        return root
