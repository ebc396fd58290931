import os

import pytest
from hypothesis import HealthCheck, settings

from feedline.dataset import config

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("FEEDLINE_EXAMPLES", 50)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _default_config():
    """Whatever a test sets in `ds.config` ends with the test."""
    with config._changed():
        yield
