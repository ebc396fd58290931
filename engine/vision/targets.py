"""The objects in a column of images, laid end to end. `owners` says which row each belongs to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...schema.ragged import Ragged
from ...schema.types import Array, Objects
from ..blocks import columns
from ..blocks.columns import Column
from . import matrices
from .images import Images
from .rendering import render_into
from .sources import Sources, UnlikeImagesError

# The corners of a box, as places in (left, top, right, bottom).
_CORNERS = np.array([[0, 1], [2, 1], [0, 3], [2, 3]])


class Boxes(NamedTuple):
    owners: Array
    edges: Array

    @classmethod
    def of(cls, column: Column) -> Boxes:
        cells = _checked(column, "boxes", "(N, 4)", lambda shape: shape[1:] == (4,))
        edges = np.concatenate([cell.reshape(-1, 4) for cell in cells], dtype=np.float64)
        is_sound = np.isfinite(edges).all(axis=1) & (edges[:, 2:] >= edges[:, :2]).all(axis=1)
        if not is_sound.all():
            raise ValueError(
                f"The box {edges[is_sound.argmin()].tolist()} is not (left, top, right, bottom). "
                "If it ends with a width and a height, add its left and top to those first, or "
                'give CocoDataset targets=["boxes"].'
            )
        return cls(owners_of(cells), edges)

    def moved(self, maps: Array, sizes: Array) -> Boxes:
        """The boxes around the moved corners, clipped. One that has vanished stays empty."""
        corners = matrices.applied(maps[self.owners], self.edges[:, _CORNERS])
        corners = corners.clip(0, sizes[self.owners, None, ::-1])
        edges = np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1)
        return self._replace(edges=edges * self.larger_than(0)[:, None])

    def larger_than(self, least: float) -> Array:
        edges = self.edges.astype(np.float32)
        flags: Array = np.all(edges[:, 2:] - edges[:, :2] > least, axis=1)
        return flags

    def cells(self, kept: Array, rows: int) -> list[Array]:
        return _by_row(self.edges[kept].astype(np.float32), self.owners[kept], rows)


class Keypoints(NamedTuple):
    owners: Array
    points: Array
    # Which keypoint takes the place of each in a mirror image.
    mirrored: Array

    @classmethod
    def of(cls, column: Column, mirror_pairs: Sequence[Sequence[int]]) -> Keypoints:
        cells = _checked(
            column, "keypoints", "(N, K, 2 or 3)", lambda s: len(s) == 3 and s[2] in (2, 3)
        )
        if len({cell.shape[1:] for cell in cells}) > 1:
            raise UnlikeImagesError
        cells = [cell if cell.ndim == 3 else np.empty((0, 0, 2)) for cell in cells]
        points = np.concatenate(cells, dtype=np.float64)
        mirrored = np.arange(points.shape[1])
        for pair in mirror_pairs if len(points) else ():
            if max(pair) >= len(mirrored):
                raise ValueError(
                    f"mirror_pairs names keypoint {max(pair)}, but there are {len(mirrored)}."
                )
            mirrored[list(pair)] = pair[::-1]
        return cls(owners_of(cells), points, mirrored)

    def moved(self, maps: Array, sizes: Array) -> Keypoints:
        maps, points = maps[self.owners], self.points.copy()
        points[..., :2] = places = matrices.applied(maps, points[..., :2])
        outside = ~np.all((places >= 0) & (places <= sizes[self.owners, None, ::-1]), axis=2)
        if points.shape[2] == 3:
            points[outside, 2] = 0
            # COCO writes an unlabelled keypoint as three zeros, which are no place.
            points[~self.points.any(axis=2)] = 0
        else:
            points[outside] = np.nan
        is_mirrored = maps[:, 0, 0] * maps[:, 1, 1] < maps[:, 0, 1] * maps[:, 1, 0]
        points[is_mirrored] = points[is_mirrored][:, self.mirrored]
        return self._replace(points=points)

    def cells(self, kept: Array, rows: int) -> list[Array]:
        if self.points.shape[:2] == (0, 0):
            # An empty list stays one, and so fits into a batch with any number of keypoints.
            return [np.empty(0)] * rows
        return _by_row(self.points[kept].astype(np.float32), self.owners[kept], rows)


class Masks(NamedTuple):
    """Each mask is a row of `images`, which is None if there are no masks at all."""

    owners: Array
    images: Images | None
    sizes: Array
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, column: Column) -> Masks:
        cells = _checked(column, "masks", "(N, height, width)", lambda shape: len(shape) == 3)
        cells = [cell if cell.ndim == 3 else np.empty((0, 0, 0), np.uint8) for cell in cells]
        if len({cell.dtype for cell in cells}) > 1:
            raise UnlikeImagesError
        planes = [plane for cell in cells for plane in cell]
        images = Images.whole(Sources.of_pixels(planes)) if planes else None
        sizes = np.array([cell.shape[1:] for cell in cells], np.int64)
        return cls(owners_of(cells), images, sizes, cells[0].dtype)

    def cells(self, kept: Array, rows: int) -> list[Array]:
        counts = np.bincount(self.owners[kept], minlength=rows).tolist()
        shapes = zip(counts, *self.sizes.T.tolist(), strict=True)
        stacks = [np.empty(shape, self.dtype) for shape in shapes]
        if self.images is not None and kept.any():
            planes = [plane for stack in stacks for plane in stack]
            render_into(self.images.take(np.flatnonzero(kept).tolist()), planes)
        return stacks


def owners_of(cells: Sequence[Any]) -> Array:
    return np.arange(len(cells)).repeat([len(cell) for cell in cells])


def _by_row(values: Array, owners: Array, rows: int) -> list[Array]:
    return np.split(values, np.bincount(owners, minlength=rows).cumsum()[:-1])


def _dense(cell: Any, role: str, expected: str) -> Any:
    """Lists of lists, as Parquet and JSON hold them, do not say that their lengths are equal."""
    if isinstance(cell, Objects):
        return np.array(cell.tolist())
    if not isinstance(cell, Ragged):
        return cell
    values, lengths = _dense(cell.values, role, expected), cell.lengths
    if not len(cell):
        return values.reshape(0)
    if (lengths != lengths[0]).any():
        raise ValueError(
            f"The role {role!r} takes the shape {expected}, not lists of many lengths."
        )
    return values.reshape(len(cell), lengths[0], *values.shape[1:])


def _checked(column: Column, role: str, expected: str, fits: Callable[..., bool]) -> list[Array]:
    """An empty list has no shape to go by, so it passes for no objects of any role."""
    cells = [_dense(cell, role, expected) for cell in columns.views(column)]
    for cell in cells:
        if not isinstance(cell, np.ndarray) or cell.dtype.kind not in "biuf":
            found = cell.dtype if isinstance(cell, np.ndarray) else type(cell).__name__
            raise TypeError(f"The role {role!r} takes numbers, but found {found}.")
        if cell.shape != (0,) and not fits(cell.shape):
            raise ValueError(f"The role {role!r} takes the shape {expected}, not {cell.shape}.")
    return cells
