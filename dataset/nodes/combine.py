"""Nodes with several inputs."""

from __future__ import annotations

from typing import Any

from ...engine.operators.combining.concat import Concat
from ...engine.operators.combining.zip import Zip
from .. import arguments
from . import mistakes
from .node import Node, Tree


def inputs(datasets: object) -> list[Tree]:
    """One dataset or several, as a list."""
    listed: list[Any]
    listed = [datasets] if isinstance(datasets, Tree) else arguments.sequence("datasets", datasets)
    for item in listed:
        if not isinstance(item, Tree):
            raise arguments.wrong_type("datasets", item, "Dataset")
    return listed


def zip_(datasets: list[Tree]) -> tuple[Node, list[Tree]]:
    mistakes.notice_zip(datasets)
    return Node("zip", lambda site: Zip(site.name, site.inputs), keeps_positions=True), datasets


def concat(datasets: list[Tree]) -> tuple[Node, list[Tree]]:
    # A loop of `data += part` would otherwise make a tree as deep as the parts are many.
    first, *others = datasets
    flat = [*first.children, *others] if first._node.kind == "concat" else datasets
    return Node("concat", lambda site: Concat(site.name, site.inputs, site.branching())), flat
