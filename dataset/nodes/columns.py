"""Nodes that choose, name, check or convert columns."""

from __future__ import annotations

from ...engine.operators.rowwise import Project, Rename, Validate
from ...engine.outputs import NumpyOutput, Output, TensorOutput
from .. import arguments
from .node import Node


def project(columns: object, argument: str = "columns") -> Node:
    names = arguments.columns(argument, columns)
    return Node(
        "project", lambda site: Project(site.name, site.inputs, names), keeps_positions=True
    )


def rename(input_columns: object, output_columns: object) -> Node:
    old = arguments.columns("input_columns", input_columns)
    new = arguments.columns("output_columns", output_columns)
    if len(old) != len(new):
        problem = f"does not have one name for each of input_columns, {list(old)}"
        raise arguments.wrong_value("output_columns", output_columns, problem)
    names = dict(zip(old, new, strict=True))
    return Node("rename", lambda site: Rename(site.name, site.inputs, names), keeps_positions=True)


def validate(schema: object) -> Node:
    specs = tuple(arguments.schema("schema", schema))
    return Node(
        "validate", lambda site: Validate(site.name, site.inputs, specs), keeps_positions=True
    )


def with_output(kind: object, device: object) -> Node:
    name = arguments.choice(
        "kind", kind, ("tensor", "numpy", "torch", "jax", "mindspore", "paddle")
    )
    return Node(
        "with_output",
        lambda site: site.inputs[0],
        in_fingerprint=False,
        detail=repr(name),
        output=_output(name, device),
        keeps_positions=True,
    )


def _output(kind: str, device: object) -> Output:
    if kind == "torch":
        from ...engine.outputs.torch import TorchOutput

        return TorchOutput(device)
    if kind == "jax":
        from ...engine.outputs.jax import JaxOutput

        return JaxOutput(device)
    if kind == "paddle":
        from ...engine.outputs.paddle import PaddleOutput

        return PaddleOutput(device)
    if device not in (None, "cpu"):
        raise arguments.wrong_value("device", device, "needs the output 'torch', 'jax' or 'paddle'")
    if kind == "mindspore":
        from ...engine.outputs.mindspore import MindSporeOutput

        return MindSporeOutput()
    return NumpyOutput() if kind == "numpy" else TensorOutput()
