"""Affine maps of shape (rows, 2, 3), which take (x, y, 1) to (x, y). Sizes are (y, x) pairs.

A pixel's centre lies at its index plus a half. A warp is given as Pillow takes it: by the map from
the result back to the source. Products are written out, since BLAS rounds by processor.
"""

from __future__ import annotations

import numpy as np

from ...schema.types import Array


def of(rows: int, *entries: float | Array) -> Array:
    """From six entries, row by row. Each is one value for all images, or one for each."""
    matrices = np.empty((rows, 6))
    for index, values in enumerate(entries):
        matrices[:, index] = values
    return matrices.reshape(rows, 2, 3)


def scaling(factors: Array, shifts: Array) -> Array:
    return of(len(factors), factors[:, 1], 0, shifts[:, 1], 0, factors[:, 0], shifts[:, 0])


def applied(matrices: Array, points: Array) -> Array:
    """Where points of shape (rows, count, 2) go."""
    x, y, columns = points[..., :1], points[..., 1:], matrices[:, None]
    moved: Array = columns[..., 0] * x + columns[..., 1] * y + columns[..., 2]
    return moved


def inverted(matrices: Array) -> Array:
    a, b, c, d, e, f = matrices.reshape(-1, 6).T
    adjugates = of(len(a), e, -b, b * f - c * e, -d, a, c * d - a * f)
    inverses: Array = adjugates / (a * e - b * d)[:, None, None]
    return inverses


def rotation(sizes: Array, degrees: Array, centre: Array | None = None) -> Array:
    """The warp that turns images anticlockwise about an (x, y) point, or about their middles."""
    angles = -np.radians(degrees % 360)
    # The rounding makes quarter turns exact.
    cos, sin = np.cos(angles).round(15), np.sin(angles).round(15)
    centres = sizes[:, ::-1] / 2 if centre is None else np.broadcast_to(centre, sizes.shape)
    return _anchored(of(len(sizes), cos, sin, 0, -sin, cos, 0), centres, centres)


def expanded(warps: Array, sizes: Array) -> tuple[Array, Array]:
    """Rotations about the middle that show all of each image, and the sizes that this takes."""
    corners = applied(warps, sizes[:, None, ::-1] * np.array([[0, 0], [0, 1], [1, 0], [1, 1]]))
    grown = (np.ceil(corners.max(axis=1)) - np.floor(corners.min(axis=1)))[:, ::-1]
    # A quarter turn would gain a row and a column where its corners fall between pixels.
    grown = np.where(warps[:, :1, 0] == 0, sizes[:, ::-1], grown).astype(np.int64)
    shifted = warps.copy()
    shifted[..., 2] = applied(warps, (sizes - grown)[:, None, ::-1] / 2)[:, 0]
    return shifted, grown


def affine(sizes: Array, degrees: Array, shifts: Array, scales: Array, shears: Array) -> Array:
    """The warp that shears, scales and turns images clockwise about their middles, and then shifts
    them. `shifts` and `shears` are (x, y) pairs, in pixels and degrees.
    """
    angles, (along_x, along_y) = np.radians(degrees), np.radians(shears).T
    a, c = np.cos(angles - along_y) / np.cos(along_y), np.sin(angles - along_y) / np.cos(along_y)
    b, d = -a * np.tan(along_x) - np.sin(angles), -c * np.tan(along_x) + np.cos(angles)
    centres = sizes[:, ::-1] / 2
    linear = of(len(sizes), d, -b, 0, -c, a, 0) / scales[:, None, None]
    return _anchored(linear, centres + shifts, centres)


def _anchored(linear: Array, points: Array, images: Array) -> Array:
    """Fill in the shifts that take `points` to `images`."""
    linear[..., 2] = applied(linear, -points[:, None])[:, 0] + images
    return linear
