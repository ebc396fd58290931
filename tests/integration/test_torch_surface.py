"""What `tests/test_surface.py` pins, for the classes that need PyTorch."""

import pytest

import feedline.dataset as ds
from tests.test_surface import line

SHARED = ["load_state_dict(state, *, adapt=False)", "set_epoch(epoch)", "state_dict()"]


@pytest.mark.parametrize(
    ("method", "pinned"), [("to_torch", SHARED), ("to_loader", ["attach(trainer)", *SHARED])]
)
def test_methods_and_signatures_are_those_pinned(method, pinned):
    made = getattr(ds.NumpySlicesDataset({"x": [1, 2]}), method)()
    members = sorted(vars(type(made)).items())
    assert [line(name, m) for name, m in members if callable(m) and name[0] != "_"] == pinned
