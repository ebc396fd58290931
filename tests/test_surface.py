"""Programs written against a release must keep working, so every public signature is pinned.

To add a name or a keyword, run `python -m tests.test_surface` and check that lines were only added.
"""

import enum
import importlib
import inspect
import types
from pathlib import Path

from feedline.dataset import BatchInfo, Dataset
from feedline.engine.delivery.profile import Profile
from feedline.engine.iterators import Iterator

PINNED = Path(__file__).with_name("surface.txt")
MODULES = [
    "feedline.schema",
    "feedline.schema.dtype",
    "feedline.schema.enforce",
    "feedline.engine.iterators",
    "feedline.dataset",
    "feedline.dataset.config",
    "feedline.dataset.provider",
    "feedline.dataset.reader",
    "feedline.dataset.testing",
    "feedline.dataset.text",
    "feedline.dataset.transforms",
    "feedline.dataset.vision",
]
# Users get these from methods, and never import them.
RETURNED = [Iterator, Profile]


def public():
    """Each public name and its object. A member is listed under the first class that has it."""
    modules = map(importlib.import_module, MODULES)
    named = [(f"{m.__name__}.{name}", getattr(m, name)) for m in modules for name in m.__all__]
    named += [(kind.__name__, kind) for kind in RETURNED]
    classes = {value for _, value in named if inspect.isclass(value)}
    seen = set()
    for name, value in named:
        if inspect.isclass(value) and value in seen:
            yield name, None
            continue
        yield name, value
        if inspect.isclass(value):
            seen.add(value)
            inherited = {n for base in value.__mro__[1:] if base in classes for n in dir(base)}
            ours = [base for base in value.__mro__ if base.__module__.startswith("feedline")]
            members = {n for base in ours for n in vars(base) if not n.startswith("_")}
            yield from ((f"{name}.{n}", getattr(value, n)) for n in sorted(members - inherited))


def has_signature(value):
    if inspect.isclass(value) and not issubclass(value, enum.Enum):
        return inspect.isfunction(value.__init__) and value not in [*RETURNED, BatchInfo, Dataset]
    return inspect.isroutine(value)


def line(name, value):
    if not has_signature(value):
        return name
    parameters = inspect.signature(value).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def surface():
    return [line(name, value) for name, value in public()]


def test_names_and_signatures_are_those_pinned():
    assert surface() == PINNED.read_text().splitlines()


def test_everything_public_has_a_docstring():
    kinds = type | types.FunctionType | types.MethodType | types.ModuleType | property
    assert [
        name for name, value in public() if isinstance(value, kinds) and not value.__doc__
    ] == []


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n")
