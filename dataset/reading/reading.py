"""The methods that read a dataset, or ask about it."""

from __future__ import annotations

import itertools
import operator
import sys
from collections.abc import Iterator as PlainIterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, SupportsIndex
from weakref import WeakKeyDictionary

import numpy as np

from ...engine.blocks.columns import views
from ...engine.delivery.delivery import Delivery
from ...engine.iterators import Iterator
from ...engine.operators.base import ENDLESS, Operator, UnknownLength
from ...engine.operators.freedom import intakes_of, with_nulls_of
from ...engine.outputs import NumpyOutput, Output, TensorOutput
from ...engine.planning import questions
from ...engine.planning.explain import describe_plan
from ...engine.runtime.draws import ambient_key
from ...engine.runtime.workers.processes.idle import IdlePools
from ...schema.column import is_or_holds_null, spec_of
from ...schema.errors import PipelineError, SchemaError
from ...schema.schema import Schema, schema_of
from .. import arguments, config
from ..nodes import columns as column_nodes
from ..nodes.mistakes import notice_unseeded_resume, refuse_wrapping
from ..nodes.node import Tree
from ..nodes.planning import plan_of
from ..nodes.ranks import parts_of
from . import display

_ROWS_FOR_ESTIMATE = 10
_ROWS_FOR_PREVIEW = 5
_ROWS_FOR_NULLABLE = 100

# What is learned by reading is kept here, so that trees stay immutable.
_epochs: WeakKeyDictionary[Tree, PlainIterator[int]] = WeakKeyDictionary()
_sizes: WeakKeyDictionary[Tree, int] = WeakKeyDictionary()
_lookups: WeakKeyDictionary[Tree, Operator] = WeakKeyDictionary()
_init_steps: WeakKeyDictionary[Tree, int] = WeakKeyDictionary()
_idle_pools: WeakKeyDictionary[Tree, IdlePools] = WeakKeyDictionary()
_skipped_epochs = 0


def skip_epochs(count: int) -> None:
    """For a process forked to make one pass, whose parent never learns of the passes before it."""
    global _skipped_epochs
    _skipped_epochs += count


class Reading(Tree):
    def create_tuple_iterator(
        self,
        columns: str | list[str] | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
        *,
        first_epoch: int = 0,
    ) -> Iterator[tuple[Any, ...]]:
        """Iterate over rows as tuples, of `columns` if they are given.

        `StopIteration` ends each of `num_epochs` epochs (-1: no end). Cells are `Tensor`, or what
        `with_output` chose, unless `output_numpy` is set. They are always yours to keep and change,
        so `do_copy` has no effect.
        """
        arguments.optional_flag("do_copy", do_copy)
        names = arguments.optional_columns("columns", columns)
        return self._iterator(num_epochs, output_numpy, first_epoch, names=names)

    def create_dict_iterator(
        self,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
        *,
        first_epoch: int = 0,
    ) -> Iterator[dict[str, Any]]:
        """Like `create_tuple_iterator`, but each row is a dict, in the order of the columns."""
        arguments.optional_flag("do_copy", do_copy)
        return self._iterator(num_epochs, output_numpy, first_epoch, as_dicts=True)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        """One epoch of tuples. Each loop over the same dataset is its next epoch."""
        return self._iterator(1, False, self._next_epoch(), idle_pools=self._idle_pools())

    def __call__(self) -> Iterator[tuple[Any, ...]]:
        """The next epoch as tuples of NumPy arrays, which makes a dataset a Paddle reader."""
        return self._iterator(1, True, self._next_epoch(), idle_pools=self._idle_pools())

    def __getitem__(self, index: SupportsIndex) -> tuple[Any, ...]:
        """One row of the first epoch, reading no others. A stream raises `TypeError`."""
        if isinstance(index, bool) or not isinstance(index, SupportsIndex):
            raise TypeError(
                f"A dataset's index is an int, not a {type(index).__name__}. Use project() for "
                "columns, and skip() and take() for a range of rows."
            )
        refuse_wrapping(self, sys._getframe(1).f_globals.get("__name__", ""))
        settings = config._current()
        if self not in _lookups:
            _lookups[self] = plan_of(self).prepared(settings)[0]
        if not _lookups[self].indexed:
            raise TypeError("This dataset is a stream, so it has no index. cache() gives it one.")
        block = questions.row_at(_lookups[self], operator.index(index), settings)
        return next(self._output().rows(block))

    def __len__(self) -> int:
        """The rows of one epoch. Raises `TypeError` if that takes user code, or has no end."""
        try:
            length = questions.known_length(plan_of(self), config._current())
        except UnknownLength as stage:
            raise TypeError(
                f"The length is unknown until {stage} has run. get_dataset_size() counts the rows."
            ) from None
        if length >= ENDLESS:
            raise TypeError("The dataset is endless, so it has no length.")
        return length

    def __bool__(self) -> bool:
        return True

    def reset(self) -> None:
        """MindSpore's `Model` calls this after each epoch. There is nothing to reset."""

    def set_init_step(self, init_step: int) -> None:
        """Start new iterators, and the next loop, as if this many rows had been delivered.

        This resumes trainers that make their own iterator, if the seed is the same as before. Whole
        epochs cost nothing to pass over, and the rest of the rows are read and dropped.
        """
        _init_steps[self] = arguments.integer("init_step", init_step)
        _epochs.pop(self, None)

    def get_init_step(self) -> int:
        """What `set_init_step` was given, here or earlier in a chain of steps; otherwise 0."""
        if self in _init_steps or len(self.children) != 1:
            return _init_steps.get(self, 0)
        return self.children[0].get_init_step()

    def __repr__(self) -> str:
        types = self._column_types()
        return f"{super().__repr__()[:-1]}{f' with {display.one_line(types)}' * bool(types)}>"

    def _repr_html_(self) -> str:
        types, rows = self._column_types(), []
        with suppress(PipelineError):
            if types and display.is_quick_to_preview(plan_of(self).root):
                rows = self._head(_ROWS_FOR_PREVIEW, NumpyOutput())
        return display.html_table(super().__repr__()[1:-1], types, rows)

    def head(self, n: int = 5) -> list[dict[str, Any]]:
        """The first `n` rows of the first epoch as dicts, without using up an epoch.

        Cells are NumPy arrays, or what `with_output` chose. A notebook shows the rows as a table.
        """
        output = self._output()
        is_default = not any(node.output for node in self._lineage())
        return self._head(arguments.integer("n", n), NumpyOutput() if is_default else output)

    def get_dataset_size(self) -> int:
        """The rows of one epoch, counted by running the pipeline if need be, and remembered.

        A repeated stream is run once, and its other passes are taken to be as long.
        """
        if self._counted_size() >= ENDLESS:
            raise PipelineError("the dataset is endless, so it has no size; bound it with take()")
        return _sizes[self]

    def get_col_names(self) -> list[str]:
        """The columns' names, in order. No map is run."""
        return list(plan_of(self).root.columns)

    def output_shapes(self, estimate: bool = False) -> list[list[int | None]]:
        """The first row's shapes. With `estimate`, sizes that vary in ten rows are None."""
        rows = self._first_rows(_ROWS_FOR_ESTIMATE if arguments.flag("estimate", estimate) else 1)
        columns = zip(*([getattr(cell, "shape", ()) for cell in row] for row in rows), strict=True)
        return [
            [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=False)]
            for shapes in columns
        ]

    def output_types(self) -> list[np.dtype[Any]]:
        """The first row's NumPy dtypes."""
        cells = (cell for row in self._first_rows(1) for cell in row)
        return [getattr(cell, "dtype", np.dtype(object)) for cell in cells]

    @property
    def schema(self) -> Schema:
        """The columns, as their source or `validate` declared them.

        Any other column has the type and rank of the first row's cell, and sizes of -1. If it is
        nullable, that is the first cell without a null in 100 rows.
        """
        plan = plan_of(self)
        plan.check()
        specs = dict(plan.root.declared)
        if unknown := [name for name in plan.root.columns if name not in specs]:
            intakes = intakes_of(plan.root)
            may_be_null = any(name in intakes and intakes[name].nullable for name in unknown)
            count = _ROWS_FOR_NULLABLE if may_be_null else 1
            block = questions.first_rows(plan, count, config._current())
            if block is None:
                raise SchemaError("the dataset is empty, so its type is unknown", column=unknown[0])
            for name in unknown:
                cell = next(
                    itertools.filterfalse(is_or_holds_null, views(block.columns[name])), None
                )
                specs[name] = with_nulls_of(plan.root, spec_of(name, cell))
        return schema_of(specs[name] for name in plan.root.columns)

    def get_batch_size(self) -> int:
        """The size of the last batching: 1 if there is none, and -1 if it varies."""
        known = (node.batch_sizes for node in self._lineage() if node.batch_sizes is not None)
        sizes = set(next(known, (1,)))
        return sizes.pop() if len(sizes) == 1 else -1

    def get_repeat_count(self) -> int:
        """The count of the last `repeat`: 1 if there is none, and -1 if it is endless."""
        return next((node.repeat_count for node in self._lineage() if node.repeat_count), 1)

    def num_classes(self) -> int | None:
        """How many classes the source has, if it is a labelled one."""
        return self.children[0].num_classes() if self.children else None

    def get_class_indexing(self) -> dict[str, Any]:
        """The label of each class, by name, if the source has named classes."""
        return self.children[0].get_class_indexing() if self.children else {}

    def explain(self) -> None:
        """Print the tree, the plan with the place where each stage runs, and what was rewritten."""
        settings = config._current()
        root, rewrites = plan_of(self).prepared(settings)
        sections = {
            "Tree": _outline(self, set()),
            "Plan": describe_plan(root, settings),
            "Rewrites": rewrites or ["none"],
        }
        for title, lines in sections.items():
            print(f"{title}:", *(f"  {line}" for line in lines), sep="\n")

    def _iterator(
        self,
        num_epochs: object,
        output_numpy: object,
        first_epoch: object,
        names: tuple[str, ...] | None = None,
        as_dicts: bool = False,
        idle_pools: IdlePools | None = None,
    ) -> Iterator[Any]:
        is_numpy = arguments.optional_flag("output_numpy", output_numpy)
        epochs = arguments.count_or_all("num_epochs", num_epochs)
        first = arguments.integer("first_epoch", first_epoch)
        step = self.get_init_step()
        epochs_done, rows_done = divmod(step, self._counted_size() or 1) if step else (0, 0)
        first, rows_done = first + epochs_done, 0 if first else rows_done
        if rows_done and config._current().seed is None and not plan_of(self).shared_by_ranks:
            notice_unseeded_resume(self)
        copied: Any = self._copied()
        tree = copied
        if names is not None:
            tree = Tree(replace(column_nodes.project(names), in_fingerprint=False), [copied])
        output = NumpyOutput() if is_numpy else self._output()
        delivery = Delivery(
            plan_of(tree), config._current(), output, as_dicts, first, epochs, idle_pools
        )
        for _ in range(rows_done):
            delivery.next_row()
        return Iterator(copied, delivery)

    def _counted_size(self) -> int:
        if self not in _sizes:
            _sizes[self] = questions.counted_length(plan_of(self), config._current())
        return _sizes[self]

    def _drawn_pass(self) -> Iterator[tuple[Any, ...]]:
        """A pass for the pipeline that is calling, whose seed and epoch choose its order."""
        settings = replace(config._current(), seed=0)
        delivery = Delivery(plan_of(self), settings, NumpyOutput(), False, ambient_key(), 1)
        return Iterator(self, delivery)

    def _output(self) -> Output:
        return self._chosen_output() or TensorOutput()

    def _chosen_output(self) -> Output | None:
        output = next((node.output for node in self._lineage() if node.output), None)
        return output and output.of_part(parts_of(self))

    def _idle_pools(self) -> IdlePools:
        if self not in _idle_pools:
            _idle_pools[self] = IdlePools(self)
        return _idle_pools[self]

    def _next_epoch(self) -> int:
        return _skipped_epochs + next(_epochs.setdefault(self, itertools.count()))

    def _column_types(self) -> dict[str, str]:
        try:
            return display.column_types(plan_of(self))
        except Exception:
            # A debugger calls `repr` too. Iterating will say what is wrong.
            return {}

    def _head(self, count: int, output: Output) -> list[dict[str, Any]]:
        block = questions.first_rows(plan_of(self), count, config._current()) if count else None
        if block is None:
            return display.Rows()
        return display.Rows(
            dict(zip(block.columns, row, strict=True)) for row in output.rows(block)
        )

    def _first_rows(self, count: int) -> list[tuple[Any, ...]]:
        return [tuple(row.values()) for row in self._head(count, NumpyOutput())]


def _outline(tree: Tree, seen: set[Tree]) -> list[str]:
    if tree in seen:
        return [f"{tree._node.label} (shared, as above)"]
    seen.add(tree)
    below = (line for child in tree.children for line in _outline(child, seen))
    return [tree._node.label, *(f"  {line}" for line in below)]
