"""A dataset at the prompt and in a notebook. Showing one never runs a user's code."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from ...engine.files.operators import FileSource
from ...engine.operators.base import Operator, walk
from ...engine.operators.combining.interleave import Interleave
from ...engine.operators.sources.rows import UserSource
from ...engine.operators.user_sampling import UserOrder
from ...engine.planning.plan import Plan
from ...engine.runtime.task import Workers
from ...schema.showing import brief, printable, short_type

_MOST_COLUMNS = 40
# The first rows of a shuffle may take a pass over all files, which a glance must not wait for.
_MOST_PREVIEW_BYTES = 1 << 26


class Rows(list[dict[str, Any]]):
    """A list of rows, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        return html_table("", dict.fromkeys(self[0] if self else (), ""), self)


def column_types(plan: Plan) -> dict[str, str]:
    """Each column's type, or "" where only a row can tell. Empty if that holds for the names."""
    root = plan.root
    for item in walk(root):
        if isinstance(item, Interleave) or (isinstance(item, UserSource) and item.infers_columns):
            return {}
    plan.check()
    origin = root
    while origin.inputs and origin.declared is origin.source.declared:
        origin = origin.source
    specs = origin.row_format().specs if isinstance(origin, UserSource) else root.declared
    return {name: short_type(specs[name]) if name in specs else "" for name in root.columns}


def is_quick_to_preview(root: Operator) -> bool:
    operators = list(walk(root))
    sources = [item for item in operators if isinstance(item, FileSource)]
    files = [file for source in sources for file in source.shard.catalog.files]
    return not (
        any(isinstance(item, UserSource | Interleave | UserOrder) for item in operators)
        or any(isinstance(stage.place, Workers) for item in operators for stage in item.stages)
        or any(file.is_remote for file in files)
        or sum(file.size for file in files) > _MOST_PREVIEW_BYTES
    )


def one_line(types: Mapping[str, str]) -> str:
    words = [f"{name}: {kind}" if kind else name for name, kind in types.items()]
    rest = [f"and {len(words) - _MOST_COLUMNS} more"] * (len(words) > _MOST_COLUMNS)
    return printable(", ".join(words[:_MOST_COLUMNS] + rest))


def html_table(caption: str, types: Mapping[str, str], rows: Sequence[Mapping[str, Any]]) -> str:
    lines = [_html_row("th", types)]
    if any(types.values()):
        lines.append(_html_row("th", types.values()))
    lines += [_html_row("td", map(brief, row.values())) for row in rows]
    # These classes keep MathJax from reading the text between dollar signs as a formula.
    start = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{start}<caption>{_as_html(caption)}</caption>{''.join(lines)}</table>"


def _html_row(tag: str, texts: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{_as_html(text)}</{tag}>' for text in texts)}</tr>"


def _as_html(text: str) -> str:
    return escape(printable(text))
