import numpy as np
import pytest

from feedline.engine.kernels.spans import copy_spans


@pytest.mark.parametrize("kind", ["i1", "f8", "S3", "M8[s]", object])
def test_spans_are_copied_from_any_layout(kind):
    source = np.arange(24).reshape(6, 4).astype(kind)[::-1, ::2]
    target = np.zeros((5, 2), kind)
    expected = target.copy()
    expected[0:2], expected[4:5] = source[4:6], source[0:1]
    copy_spans(source, np.array([4, 6, 0]), np.array([2, 0, 1]), target, np.array([0, 5, 4]))
    assert target.tolist() == expected.tolist()


@pytest.mark.parametrize("span", [(-1, 1, 0), (0, -1, 0), (0, 1, -1), (3, 2, 0), (0, 2, 2)])
def test_a_span_outside_either_array_is_refused(span):
    start, length, slot = np.array(span)[:, None]
    with pytest.raises(IndexError):
        copy_spans(np.ones(4), start, length, np.ones(3), slot)
