"""Writes the API reference from the docstrings of the public names. `make api` runs this."""

import enum
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import feedline.dataset as ds
from feedline.engine import iterators
from tests.test_surface import has_signature, public

FOLDER = Path(__file__).parent
WIDTH = 100
NOTICE = "<!-- Made from the docstrings by `make api`. Change those, and not this page. -->"
TITLES = {
    "sources": "Sources and writers",
    "dataset": "Datasets and iterators",
    "samplers": "Samplers",
    "schema": "Schemas, cells and errors",
    "transforms": "Transforms and text",
    "vision": "Image transforms",
    "config": "Settings",
    "testing": "Testing",
    "paddle": "Paddle's readers, providers and checks",
}
# The first pattern that matches the start of a name gives its page.
PAGES = {
    r"ds\.(provider|reader)\b|feedline\.schema\.enforce": "paddle",
    r"ds\.(transforms|text)\b": "transforms",
    r"ds\.vision": "vision",
    r"ds\.config": "config",
    r"ds\.testing": "testing",
    r"ds\.\w*Sampler": "samplers",
    r"ds\.(\w+Dataset|\w+Writer|from_arrow|Shuffle|DatasetCache)\b": "sources",
    r"feedline\.schema|ds\.(\w+Error|Ragged|Schema|Sparse|Tensor)\b": "schema",
    r"": "dataset",
}


class Source(str):
    """A default value that a signature shows as it is written, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def escaped(text: str) -> str:
    """Markdown that shows `text` as it is, with its spans in backticks as code."""
    parts = re.split(r"(`[^`]+`)", " ".join(text.split()))
    parts[::2] = [re.sub(r"[\\`*_<>\[\]&#|~$]", r"\\\g<0>", part) for part in parts[::2]]
    # At the start of a line, these would begin a list or a rule.
    return re.sub(r"^(\d+(?=[.)])|(?=[-+]))", r"\1\\", "".join(parts))


def blocks(docstring: str) -> Iterator[str]:
    """A docstring's paragraphs, and its lists, whose items start with a dash."""
    for block in filter(None, docstring.split("\n\n")):
        if block.startswith("- "):
            items = re.split(r"^- ", block, flags=re.MULTILINE)[1:]
            yield "\n".join(f"- {escaped(item)}" for item in items)
        else:
            yield escaped(block)


def default(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return Source(f"{type(value).__name__}.{value.name}")
    if inspect.isclass(value) and value is not inspect.Parameter.empty:
        return Source(f"{value.__module__}.{value.__name__}")
    return value


def call(name: str, value: Any) -> str:
    parameters = [
        parameter.replace(annotation=parameter.empty, default=default(parameter.default))
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    text = f"{name}{inspect.Signature(parameters)}"
    lines = textwrap.fill(text, WIDTH, subsequent_indent="    ", break_on_hyphens=False)
    return f"```py\n{lines}\n```"


def has_docstring(value: Any) -> bool:
    """A constant has only the docstring of its type, which says nothing about it."""
    kinds = (inspect.ismodule, inspect.isclass, inspect.isroutine)
    return isinstance(value, property) or any(is_kind(value) for is_kind in kinds)


def entries() -> dict[str, Any]:
    """Each public name as users write it, with the members of a module or class right after it."""
    named = {name.replace("feedline.dataset.", "ds."): value for name, value in public()}
    # This module is public only for MindSpore's tests, and so no other module lists it.
    named[iterators.__name__] = iterators
    place = {name: number for number, name in enumerate(named)}

    def path(name: str) -> list[int]:
        owner = name.rpartition(".")[0]
        return [*(path(owner) if owner in named else []), place[name]]

    return {name: named[name] for name in sorted(named, key=path)}


def entry(name: str, named: dict[str, Any]) -> Iterator[str]:
    owner, _, last = name.rpartition(".")
    value = named[name]
    is_member = inspect.isclass(named.get(owner))
    if value is None and owner == "ds":
        yield f"## `{name}`"
        yield f"The same as `{first_name(getattr(ds, last), named)}`."
    elif has_docstring(value):
        yield f"{'###' if is_member else '##'} `{name}`"
        if has_signature(value):
            yield call(last, value)
        yield from blocks(inspect.getdoc(value) or "")
        if names := attributes(name, named):
            yield "Attributes: " + ", ".join(f"`{name}`" for name in names) + "."


def attributes(owner: str, named: dict[str, Any]) -> list[str]:
    """The constants and fields of a module or class, which its own docstring explains."""
    plain = (name.rpartition(".") for name in named if not has_docstring(named[name]))
    return [last for start, _, last in plain if start == owner]


def first_name(value: Any, named: dict[str, Any]) -> str:
    return next(name for name in named if named[name] is value)


def pages() -> dict[Path, str]:
    named = entries()
    texts = {page: [NOTICE, f"# {title}"] for page, title in TITLES.items()}
    for name in named:
        page = next(page for pattern, page in PAGES.items() if re.match(pattern, name))
        texts[page] += entry(name, named)
    index = [
        NOTICE,
        "# API reference",
        "In these pages, `ds` is the module that `import feedline.dataset as ds` gives.",
        "\n".join(f"- [{title}](api/{page}.md)" for page, title in TITLES.items()),
    ]
    files = {FOLDER / f"{page}.md": text for page, text in texts.items()}
    files[FOLDER.with_suffix(".md")] = index
    return {path: "\n\n".join(text) + "\n" for path, text in files.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
