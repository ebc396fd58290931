"""Mixing the images of a batch with one another, and their labels in the same shares."""

from __future__ import annotations

import numpy as np

from ...schema.types import Array
from .images import rounded

# A partner, a share (two numbers), a centre (two numbers) and whether to mix at all.
DRAWS_PER_IMAGE = 6


def mix_up(images: Array, labels: Array, alpha: float, uniform: Array) -> tuple[Array, Array]:
    """One share serves the whole batch. `uniform` has a row of draws for each image."""
    partners, share = uniform[:, 0].argsort(kind="stable"), _beta(alpha, uniform[:1, 1:3])
    precise = np.promote_types(images.dtype, np.float32)
    own, other = precise.type(share[0]), precise.type(1 - share[0])
    mixed = np.empty_like(images)
    # One image at a time stays in the processor's cache, which pays if images are large.
    step = max(1, 2**16 // max(images[0].size, 1))
    for start in range(0, len(images), step):
        rows = slice(start, start + step)
        blend = np.multiply(images[rows], own, dtype=precise)
        blend += np.multiply(images[partners[rows]], other, dtype=precise)
        mixed[rows] = rounded(images.dtype, blend)
    return mixed, _mixed_labels(labels, partners, share)


def cut_mix(
    images: Array, labels: Array, alpha: float, prob: float, is_planar: bool, uniform: Array
) -> tuple[Array, Array]:
    """Each image gets a box of its own, and its label goes by the area that was really pasted."""
    partners, mixed = uniform[:, 0].argsort(kind="stable"), images.copy()
    size = np.array(images.shape[-2:] if is_planar else images.shape[-3:-1])
    sides = np.sqrt(1 - _beta(alpha, uniform[:, 1:3])) * (uniform[:, 5] < prob)
    centres, reaches = uniform[:, 3:5] * size, sides[:, None] * size / 2
    starts, ends = (np.rint(centres + way * reaches).clip(0, size).astype(int) for way in (-1, 1))
    channels = () if is_planar else (slice(None),)
    for row, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        box = (..., *map(slice, start, end), *channels)
        mixed[row][box] = images[partners[row]][box]
    return mixed, _mixed_labels(labels, partners, 1 - (ends - starts).prod(axis=1) / size.prod())


def _mixed_labels(labels: Array, partners: Array, shares: Array) -> Array:
    shares = shares.reshape(-1, *[1] * (labels.ndim - 1))
    mixed: Array = (labels * shares + labels[partners] * (1 - shares)).astype(np.float32)
    return mixed


def _beta(alpha: float, uniform: Array) -> Array:
    """Beta(alpha, alpha) from two draws: a function of Student's t, by Bailey's polar method."""
    stretch = np.expm1(np.minimum(-np.log1p(-uniform[:, 0]) / alpha, 700))
    cos = np.cos(2 * np.pi * uniform[:, 1])
    shares: Array = 0.5 + 0.5 * cos * np.sqrt(stretch / (1 + stretch * cos**2))
    return shares.clip(0, 1)
