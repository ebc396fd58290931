"""Checks to run on your own pipelines, and Hypothesis strategies that make data for them.

A check returns nothing, or raises an `AssertionError` that names the step, the column and the
first difference. The strategies and `check_no_leaks` need the `testing` extra.
"""

from .checks import check_resume, check_same_output, check_schema
from .everything import check_all
from .leaks import check_no_leaks
from .ranks import check_shards, check_world_sizes
from .strategies import datasets, pipelines, rows, schemas

__all__ = [
    "check_all",
    "check_no_leaks",
    "check_resume",
    "check_same_output",
    "check_schema",
    "check_shards",
    "check_world_sizes",
    "datasets",
    "pipelines",
    "rows",
    "schemas",
]
