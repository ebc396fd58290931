"""What a right epoch holds. These run outside the timed epochs."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping

import numpy as np
import workloads as w

Columns = dict[str, np.ndarray]


def pixels(batch: np.ndarray) -> np.ndarray:
    return batch.transpose(0, 2, 3, 1) * np.float32(w.STD) + np.float32(w.MEAN)


def is_a_crop(image: np.ndarray, source: np.ndarray) -> bool:
    padded = np.pad(source, ((4, 4), (4, 4), (0, 0)))
    return any(
        np.abs(padded[y : y + 32, x : x + 32][:, ::step] - image).max() < 0.01
        for y, x, step in itertools.product(range(9), range(9), (1, -1))
    )


def row_sums(columns: Columns) -> np.ndarray:
    return sum(v.reshape(len(v), -1).sum(1, dtype=np.float64) for v in columns.values())


def checked_epoch(batches: Iterable[Mapping], name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the order of the rows, and each row's sum by label."""
    workload = w.WORKLOADS[name]
    order, sums = [], np.zeros(workload.rows)
    for batch in batches:
        columns = {key: np.asarray(value) for key, value in batch.items()}
        labels, values = columns["label"].ravel().copy(), columns[workload.column]
        assert (values.shape[1:], values.dtype) == (workload.row_shape, workload.dtype), "type"
        assert values.flags.c_contiguous, "the column is not materialized"
        order.append(labels)
        sums[labels] = row_sums(columns)

    if name == "arrays":
        sources = w.small_images()[0][labels]
        assert all(map(is_a_crop, pixels(values), sources)), "not a normalized crop of its source"
    elif name == "jpeg":
        last = pixels(values)
        assert last.min() > -0.01 and 128 < last.max() < 255.01, "not normalized pixels"
    else:
        np.testing.assert_allclose(sums, expected_sums(name), rtol=0, atol=1e-3)
    seen = np.concatenate(order)
    assert np.array_equal(np.sort(seen), np.arange(workload.rows)), "rows lost or repeated"
    assert not workload.shuffled or (np.abs(np.diff(seen)) == 1).mean() < 0.05, "not shuffled"
    return seen, sums


def expected_sums(name: str) -> np.ndarray:
    if name == "generator":
        return np.arange(w.WORKLOADS[name].rows) * (64 * 2 + 1.0)
    if name == "python_map":
        values, labels = w.vectors()
        return row_sums({"x": w.heavy(values), "label": labels})
    return np.load(w.DATA / name / "sums.npy")


def check_two_epochs(first: Iterable[Mapping], second: Iterable[Mapping], name: str) -> None:
    (order_a, sums_a), (order_b, sums_b) = checked_epoch(first, name), checked_epoch(second, name)
    assert not w.WORKLOADS[name].shuffled or (order_a != order_b).mean() > 0.9, "same order twice"
    if name in ("arrays", "jpeg"):
        assert (sums_a != sums_b).mean() > 0.9, "same augmentation twice"
