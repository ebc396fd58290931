"""Nodes with several inputs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ...engine.operators.base import ENDLESS, Operator
from ...engine.operators.combining.concat import Concat
from ...engine.operators.combining.mix import Mix
from ...engine.operators.combining.zip import Zip
from .. import arguments
from . import mistakes
from .node import Node, Tree
from .planning import Site

if TYPE_CHECKING:
    from ..tree.dataset import Dataset


def inputs(datasets: object) -> list[Dataset]:
    """One dataset or several, as a list."""
    listed: list[Any]
    listed = [datasets] if isinstance(datasets, Tree) else arguments.sequence("datasets", datasets)
    for item in listed:
        if not isinstance(item, Tree):
            raise arguments.wrong_type("datasets", item, "Dataset")
    return listed


def zip_(datasets: list[Dataset]) -> tuple[Node, list[Dataset]]:
    mistakes.notice_zip(datasets)
    return Node("zip", lambda site: Zip(site.name, site.inputs), keeps_positions=True), datasets


def concat(datasets: list[Dataset]) -> tuple[Node, list[Dataset]]:
    # A loop of `data += part` would otherwise make a tree as deep as the parts are many.
    first, *others = datasets
    flat = [*first.children, *others] if first._node.kind == "concat" else datasets
    return Node("concat", lambda site: Concat(site.name, site.inputs, site.branching())), flat


def mix(datasets: list[Dataset], weights: object, stop: object) -> tuple[Node, list[Dataset]]:
    listed = weights.tolist() if isinstance(weights, np.ndarray) else weights
    listed = [1] * len(datasets) if listed is None else arguments.sequence("weights", listed)
    shares = tuple(arguments.number("weights", weight, 0, 1e300) for weight in listed)
    if len(shares) != len(datasets):
        problem = f"does not have one weight for each of {len(datasets)} datasets"
        raise arguments.wrong_value("weights", weights, problem)
    if not any(shares):
        raise arguments.wrong_value("weights", weights, "has no positive weight")
    until_all_end = arguments.choice("stop", stop, ("first", "last")) == "last"

    def lower(site: Site) -> Operator:
        return Mix(site.name, site.inputs, site.branching(), shares, until_all_end, site.order())

    return Node("mix", lower, {"weights": shares, "stop": stop}, shuffle_window=ENDLESS), datasets
