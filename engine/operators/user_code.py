"""Calls a user's function row by row: the one place where the engine pays for Python."""

from __future__ import annotations

import copy
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any, TypeAlias

import numpy as np

from ...schema.errors import PipelineError, SchemaError
from ...schema.types import Array
from ..blocks import cells
from ..kernels.rows import RowCollector
from ..runtime.control import Results, current_control
from ..runtime.draws import Draws, RowScope

# The error of each row that failed, by its index among the rows tried.
Failures: TypeAlias = dict[int, PipelineError]


def call_rows(
    function: Callable[..., Any],
    rows: Iterable[tuple[Any, ...]],
    draws: Draws,
    results: RowCollector,
    seed_global_rng: bool = False,
    columns: Sequence[str] = (),
) -> Failures:
    """Add `function(*row)` to `results` for each row. A row that fails adds nothing.

    If a row's values are cells, `columns` names them for the advice in errors.
    """
    failures: Failures = {}
    results.expected = len(draws.ordinals)
    scope, add, control = RowScope(draws.key), results.add, current_control()
    results.limit(control.most_bytes)
    control.returned.append(partial(_returned, draws, results, failures))
    if control.recovered:
        function = _recovering(function, scope, control.recovered)
    if seed_global_rng:
        function = _seeding(function, scope)
    with scope, _global_generators_kept() if seed_global_rng else nullcontext():
        for scope.ordinal, row in zip(draws.ordinals.tolist(), rows, strict=True):
            if control.stopped or results.is_full:
                control.check(results.nbytes)
            try:
                result = function(*row)
            except Exception as error:
                advice = _advice(error, row, columns) if columns else ""
                failures[results.count + len(failures)] = user_error(error, advice)
                continue
            try:
                add(result)
            except Exception as error:
                failures[results.count + len(failures)] = bad_value(error)
    return failures


def user_error(error: Exception, advice: str = "") -> PipelineError:
    """An error of this stage, even if what the user's code raised was another pipeline's."""
    failure = PipelineError(f"{type(error).__name__}: {error}{advice}")
    failure.__cause__ = error
    return failure


def _advice(error: Exception, row: tuple[Any, ...], columns: Sequence[str]) -> str:
    """What a function was given, if its error suggests that it was written for something else."""
    if not isinstance(error, TypeError | AttributeError | IndexError):
        return ""
    if "positional argument" in str(error) or "are valid indices" in str(error):
        return f" (its arguments are the cells of {list(columns)}; input_columns chooses them)"
    if any(isinstance(c, np.ndarray) and not c.ndim and c.dtype.kind in "UO" for c in row):
        return " (text and bytes arrive as 0-d arrays; cell.item() gives the str or bytes)"
    return ""


def bad_value(error: Exception) -> PipelineError:
    return error if isinstance(error, SchemaError) else user_error(error)


def survivors(count: int, failures: Failures) -> Array:
    return np.delete(np.arange(count), list(failures)) if failures else np.arange(count)


def values_by_key(names: Sequence[str], advice: str | None, row: Any) -> tuple[Any, ...]:
    """A dict row's values in column order. Other keys are refused if there is `advice` for that."""
    if not isinstance(row, Mapping):
        raise SchemaError(f"expected the row as a dict, found a {type(row).__name__}")
    for name in names:
        if name not in row:
            problem = f"the row has no such key, only {list(row)}"
            raise SchemaError(f"{problem}; {advice}" if advice else problem, column=name)
    if advice and len(row) > len(names):
        extra = next(key for key in row if key not in names)
        raise SchemaError(f"the key is not among {list(names)}; {advice}", column=str(extra))
    return tuple(row[name] for name in names)


def label_of(function: object) -> str:
    """A name for a user's callable, found without running any of its code."""
    if type(function) in (FunctionType, MethodType, BuiltinFunctionType, np.ufunc, type):
        return str(getattr(function, "__name__", "method"))
    return type(function).__name__


def _returned(draws: Draws, results: RowCollector, failures: Failures) -> Results:
    ordinals = draws.ordinals[survivors(results.count + len(failures), failures)].tolist()
    rows = zip(*map(cells.export, cells.collected(results)), strict=True)
    return {(draws.key, ordinal): row for ordinal, row in zip(ordinals, rows, strict=False)}


def _recovering(
    function: Callable[..., Any], scope: RowScope, recovered: Results
) -> Callable[..., Any]:
    return lambda *row: recovered.pop((scope.key, scope.ordinal), None) or function(*row)


def _seeding(function: Callable[..., Any], scope: RowScope) -> Callable[..., Any]:
    def seeded(*row: Any) -> Any:
        seed = scope.seed()
        random.seed(seed)
        # The extra word keeps NumPy's Mersenne Twister apart from Python's.
        np.random.seed([seed >> 32, seed & 0xFFFFFFFF, 1])
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(seed)
            return function(*row)
        # If the function imports PyTorch, it draws before that can be seeded, and must run again.
        spare = copy.deepcopy(row)
        result = function(*row)
        return seeded(*spare) if sys.modules.get("torch") else result

    return seeded


@contextmanager
def _global_generators_kept() -> Iterator[None]:
    torch = sys.modules.get("torch")
    python_state, numpy_state = random.getstate(), np.random.get_state()
    torch_state = torch and torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        if torch:
            torch.set_rng_state(torch_state)
