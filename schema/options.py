"""The keywords `nulls`, `defaults` and `flatten`, which adjust columns without a whole schema."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from . import objects
from .column import ColumnSpec, with_default
from .errors import SchemaError

Nulls: TypeAlias = Literal["error", "keep"]
Defaults: TypeAlias = Mapping[str, Any] | None

# What a source adds to the message about a null that its column does not accept.
NULL_ADVICE = 'pass defaults={name: value} to fill nulls, or nulls="keep" to get None'


@dataclass(frozen=True)
class ColumnOptions:
    """Formats read `flatten` as they infer columns. The other two reach them in their specs."""

    keep_nulls: bool = False
    defaults: Mapping[str, Any] = field(default_factory=dict)
    flatten: bool = True

    @classmethod
    def of(
        cls, nulls: object = "error", defaults: object = None, flatten: object = True
    ) -> ColumnOptions:
        """The options that a user's arguments stand for."""
        if not isinstance(nulls, str) or nulls not in ("error", "keep"):
            raise ValueError(f'Argument nulls with value {nulls!r} is not "error" or "keep".')
        if not isinstance(flatten, bool):
            raise TypeError(f"Argument flatten with value {flatten!r} is not of type bool.")
        defaults = {} if defaults is None else defaults
        if not isinstance(defaults, Mapping) or not all(isinstance(key, str) for key in defaults):
            raise TypeError(f"Argument defaults with value {defaults!r} is not a dict by column.")
        try:
            return cls(nulls == "keep", objects.plain(defaults), flatten)
        except TypeError as error:
            raise TypeError(f"Argument defaults has a value that fits no column: {error}") from None

    def applied(self, specs: Iterable[ColumnSpec]) -> tuple[ColumnSpec, ...]:
        """All of a source's columns, adjusted. Raises `SchemaError` for a default that is amiss."""
        by_name = {spec.name: spec for spec in specs}
        if self.keep_nulls:
            by_name = {name: replace(spec, nullable=True) for name, spec in by_name.items()}
        for name, default in self.defaults.items():
            if name not in by_name:
                problem = f"defaults names no such column; the columns are {list(by_name)}"
                raise SchemaError(problem, column=name)
            if default is None:
                by_name[name] = replace(by_name[name], default=None, nullable=True)
                continue
            try:
                by_name[name] = with_default(by_name[name], default)
            except SchemaError as error:
                problem = f"its value in defaults does not fit: {error.args[0]}"
                raise SchemaError(f"{problem}; a schema can set the type", column=name) from None
        return tuple(by_name.values())
