"""What a right epoch holds. These run outside the timed epochs."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping

import functions as f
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
    """Text counts by its length. `history` holds the items of lists that `offsets` divide."""
    columns = dict(columns)
    if "history" in columns:
        running = np.append(0, columns["history"].cumsum(dtype=np.int64))
        columns["history"] = np.diff(running[columns.pop("offsets")])
    numbers = (
        np.char.str_len(v.astype(str)) if v.dtype.kind in "UO" else v for v in columns.values()
    )
    return sum(v.reshape(len(v), -1).sum(1, dtype=np.float64) for v in numbers)


def checked_column(batch: Mapping, name: str) -> np.ndarray:
    workload = w.WORKLOADS[name]
    values = np.asarray(batch[workload.column])
    sizes = zip(values.shape[1:], workload.row_shape, strict=True)
    assert values.dtype == workload.dtype and all(due in (size, -1) for size, due in sizes), "type"
    assert values.flags.c_contiguous, "the column is not materialized"
    return values


def check_tokens(batches: Iterable[Mapping], may_lose: float) -> None:
    """Each token comes as often as the documents hold it, but for a share of `may_lose`."""
    left = np.load(w.folder("text") / "sums.npy")
    allowed = may_lose * left.sum()
    for batch in batches:
        tokens = checked_column(batch, "text")
        left -= np.bincount(tokens[tokens != f.PADDING], minlength=len(left))
    assert left.min() >= 0 and left.sum() <= allowed, "tokens lost or repeated"


def checked_epoch(batches: Iterable[Mapping], name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the order of the rows, and each row's sum by label."""
    workload = w.WORKLOADS[name]
    order, sums = [], np.zeros(workload.rows)
    for batch in batches:
        columns = {key: np.asarray(value) for key, value in batch.items()}
        labels, values = columns["label"].ravel().astype(np.int64), checked_column(columns, name)
        order.append(labels)
        sums[labels] = row_sums(columns)

    if name == "arrays":
        sources = w.small_images()[0][labels]
        assert all(map(is_a_crop, pixels(values), sources)), "not a normalized crop of its source"
    elif workload.column == "image":
        last = pixels(values)
        assert last.min() > -0.5 and 128 < last.max() < 255.5, "not normalized pixels"
        assert name != "augment" or (values == 0).all(1).any(), "nothing is erased"
    else:
        # Spectra differ in their last bits from one build of SciPy to another.
        np.testing.assert_allclose(sums, expected_sums(name), 1e-5 * (name == "audio"), 1e-3)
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
    return np.load(w.folder(name) / "sums.npy")


def check_two_epochs(first: Iterable[Mapping], second: Iterable[Mapping], name: str) -> None:
    (order_a, sums_a), (order_b, sums_b) = checked_epoch(first, name), checked_epoch(second, name)
    assert not w.WORKLOADS[name].shuffled or (order_a != order_b).mean() > 0.9, "same order twice"
    if w.WORKLOADS[name].column == "image":
        assert (sums_a != sums_b).mean() > 0.9, "same augmentation twice"
