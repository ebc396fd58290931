"""Imports go one way between the three folders, and extras load only when they are used."""

import ast
import importlib.util
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from tests.processes import output_of

ROOT = Path(__file__).parent.parent
LAYERS = ["schema", "engine", "dataset"]
EXTRAS = [
    "PIL",
    "fsspec",
    "hypothesis",
    "jax",
    "mindspore",
    "paddle",
    "psutil",
    "pyarrow",
    "ray",
    "s3fs",
    "scipy",
    "torch",
]
WITHOUT_EXTRAS = f"""
import sys
sys.modules.update(dict.fromkeys({EXTRAS}))
import feedline.dataset as ds
from feedline.dataset import *
digits = {str(ROOT / "testdata/digits")!r}
"""


def imported_by(file):
    package = ".".join(["feedline", *file.relative_to(ROOT).parent.parts])
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", LAYERS)
def test_a_folder_imports_only_those_below_it(folder):
    names = (name for file in (ROOT / folder).rglob("*.py") for name in imported_by(file))
    used = {name.split(".")[1] for name in names if name.startswith("feedline.")}
    assert used == set(LAYERS[: LAYERS.index(folder) + 1])


def unit_of(name):
    """The package of a module. One that lies loose in a top folder stands for itself."""
    parts = name.split(".")[1:]
    depth = max(n for n in range(len(parts) + 1) if ROOT.joinpath(*parts[:n]).is_dir())
    return ".".join(parts[: 2 if depth == 1 and parts[0] != "schema" else depth])


def test_no_packages_import_each_other_in_a_circle():
    """Imports inside functions, and those that are only for types, count too."""
    uses = defaultdict(set)
    for file in (file for folder in LAYERS for file in (ROOT / folder).rglob("*.py")):
        unit = unit_of(".".join(["feedline", *file.relative_to(ROOT).with_suffix("").parts]))
        used = {unit_of(name) for name in imported_by(file) if name.startswith("feedline.")}
        uses[unit] |= used - {unit}
    order = list(TopologicalSorter(uses).static_order())
    assert (
        order.index("engine.runtime")
        < order.index("engine.operators")
        < order.index("dataset.tree")
    )


def test_the_main_job_needs_no_extra(tmp_path):
    job = (
        "print(len(list(TFRecordDataset(digits + '/test-*', digits + '/schema.json').batch(100))))"
    )
    assert output_of(tmp_path, WITHOUT_EXTRAS + job) == "4"


@pytest.mark.parametrize(
    ("use", "extra"),
    [
        (
            "print('PAR1' * 4, file=open('p', 'w'), end='', flush=True); list(ParquetDataset('p'))",
            "arrow",
        ),
        ("list(CSVDataset('train.py'))", "arrow"),
        ("list(NumpySlicesDataset([b'GIF89a']).map(vision.Decode()))", "vision"),
        ("NumpySlicesDataset([1]).with_output('torch')", "torch"),
        ("NumpySlicesDataset([1]).to_torch()", "torch"),
        ("NumpySlicesDataset([1]).to_loader()", "torch"),
        ("NumpySlicesDataset([1]).with_output('jax')", "jax"),
        ("NumpySlicesDataset([1]).with_output('mindspore')", "mindspore"),
        ("NumpySlicesDataset([1]).with_output('paddle')", "paddle"),
        ("config.set_executor('ray'); list(TextFileDataset('train.py'))", "ray"),
        ("TextFileDataset('s3://bucket/key')", "s3"),
        ("Sparse.from_dense([[1]]).to_scipy()", "scipy"),
        ("testing.schemas()", "testing"),
    ],
)
def test_a_missing_extra_gives_its_install_command(tmp_path, use, extra):
    attempt = f"try:\n    {use}\nexcept Exception as error:\n    print(error)"
    assert f'pip install ".[{extra}]"' in output_of(tmp_path, WITHOUT_EXTRAS + attempt)
