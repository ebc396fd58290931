"""What the braces and wildcards of a path or URL stand for."""

from __future__ import annotations

import re

from . import urls

_MOST_NAMES = 1_000_000
# The innermost `{000..127}` or `{train,test}`.
_BRACES = re.compile(r"\{(?:(\d+)\.\.(\d+)|([^{},]*,[^{}]*))\}")
# What Spark, Hadoop and their committers leave beside data: unfinished attempts, logs and markers.
_LEFTOVER = re.compile(
    r"(?:^|(?<=/))(?:_temporary|__magic[^/]*|_SUCCESS|_(?:common_|spark_)?metadata|_delta_log"
    r"|_(?:committed|started)_[^/]*|[^/]*_\$folder\$)(?=/|$)"
)


def expanded(pattern: str) -> list[str]:
    """The patterns that ranges and lists in braces stand for, each once."""
    patterns = [pattern]
    while any(map(_BRACES.search, patterns)):
        most = _MOST_NAMES // len(patterns)
        patterns = list(dict.fromkeys(new for old in patterns for new in _one_step(old, most)))
    return patterns


def is_leftover(name: str, pattern: str = "") -> bool:
    """Whether a wildcard led to what a job left beside its data. Spelling it out still finds it."""
    return any(part not in pattern.split("/") for part in _LEFTOVER.findall(name))


def _one_step(pattern: str, most: int) -> list[str]:
    if (found := _BRACES.search(pattern)) is None:
        return [pattern]
    first, last, listed = found.groups()
    count = listed.count(",") + 1 if listed else int(last) + 1 - int(first)
    if not 0 < count <= most:
        raise ValueError(
            f"The pattern {urls.public(pattern)!r} is refused: ranges must rise, and name at most "
            f"{_MOST_NAMES} files."
        )
    # The first number's width pads the others.
    items = (
        listed.split(",") if listed else [f"{int(first) + n:0{len(first)}}" for n in range(count)]
    )
    return [pattern[: found.start()] + item + pattern[found.end() :] for item in items]
