"""Images with their targets. A scene moves as `Images` do, and takes each column along."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...schema import objects
from ...schema.types import Array
from ..blocks import columns
from ..blocks.batches import items_of
from ..blocks.columns import Column
from . import matrices
from .effects import Effect
from .images import Images, rendered
from .rendering import NEAREST
from .targets import Boxes, Keypoints, Masks, owners_of

ROLES = ("image", "mask", "masks", "boxes", "keypoints", "per_box")

# Moves the pixels of a column. It gets their images, which of the scene's rows each one belongs to,
# and their own fill if they are masks.
Move = Callable[[Images, "Array | slice", Sequence[int] | None], Images]


class Roles(NamedTuple):
    names: tuple[str, ...]
    mask_fill: int
    min_size: float
    mirror_pairs: tuple[tuple[int, ...], ...]


class Scene(NamedTuple):
    roles: Roles
    members: list[Any]
    rows: int

    @classmethod
    def of(cls, roles: Roles, inputs: list[Column]) -> Scene:
        if len(inputs) != len(roles.names):
            raise ValueError(
                f"Joint has the roles {list(roles.names)}, but was given {len(inputs)} columns."
            )
        scene = cls(roles, list(inputs), len(inputs[0]))
        scene = scene.edited("boxes", Boxes.of).edited("masks", Masks.of)
        return scene.edited("keypoints", lambda column: Keypoints.of(column, roles.mirror_pairs))

    def edited(self, role: str, edit: Callable[[Any], Any]) -> Scene:
        pairs = zip(self.roles.names, self.members, strict=True)
        return self._replace(members=[edit(each) if name == role else each for name, each in pairs])

    def ready_to_move(self) -> Scene:
        scene = self.edited("image", Images.of).edited("mask", Images.of)
        sizes = scene.size
        for role, member in zip(scene.roles.names, scene.members, strict=True):
            images, rows = (member.images, member.owners) if role == "masks" else (member, ...)
            if isinstance(images, Images) and (differs := images.size != sizes[rows]).any():
                row = differs.any(axis=1).argmax()
                raise ValueError(
                    f"The image has the size {tuple(sizes[rows][row].tolist())}, but a column with "
                    f"the role {role!r} has {tuple(images.size[row].tolist())}."
                )
        # What lies outside from the start must not come into view.
        unmoved = matrices.of(self.rows, 1, 0, 0, 0, 1, 0)
        return scene._with_points_moved(unmoved, sizes)

    @property
    def size(self) -> Array:
        first: Images = self.members[self.roles.names.index("image")]
        return first.size

    def crop(self, corner: Array, size: Array) -> Scene:
        size = np.broadcast_to(size, corner.shape)
        maps = matrices.scaling(np.ones(corner.shape), -corner)
        return self._moved(lambda images, rows, _: images.crop(corner[rows], size[rows]), maps)

    def pad(self, before: Array, after: Array, border: str, fill: Sequence[int]) -> Scene:
        before, after = (np.broadcast_to(widths, self.size.shape) for widths in (before, after))

        def move(images: Images, rows: Array | slice, own: Sequence[int] | None) -> Images:
            return images.pad(before[rows], after[rows], border, own or fill)

        return self._moved(move, matrices.scaling(np.ones(before.shape), before))

    def resize(self, size: Array, method: int, antialias: bool) -> Scene:
        size = np.broadcast_to(size, self.size.shape)
        # Pillow's nearest pixel is the one at the centre of what the other methods blend.
        nearest = NEAREST, antialias or method != NEAREST

        def move(images: Images, rows: Array | slice, own: Sequence[int] | None) -> Images:
            return images.resize(size[rows], *(nearest if own else (method, antialias)))

        return self._moved(move, matrices.scaling(size / self.size, np.zeros(size.shape)))

    def flip(self, axis: int, chosen: Array) -> Scene:
        flips = chosen[:, None] & (np.arange(2) == axis)
        maps = matrices.scaling(np.where(flips, -1.0, 1.0), self.size * flips)
        return self._moved(lambda images, rows, _: images.flip(axis, chosen[rows]), maps)

    def warp(self, warps: Array, size: Array, method: int, fill: Sequence[int]) -> Scene:
        def move(images: Images, rows: Array | slice, own: Sequence[int] | None) -> Images:
            return images.warp(warps[rows], size[rows], NEAREST if own else method, own or fill)

        return self._moved(move, matrices.inverted(warps))

    def change_levels(self, effect: Effect) -> Scene:
        return self.edited("image", lambda images: images.change_levels(effect))

    def render(self, batch_size: int | None) -> list[Column]:
        """The columns, without the objects whose boxes have vanished."""
        pairs = list(zip(self.roles.names, self.members, strict=True))
        boxes = next((member for role, member in pairs if role == "boxes"), None)
        kept = None if boxes is None else boxes.larger_than(self.roles.min_size)
        results: list[Column] = []
        for role, member in pairs:
            if role in ("image", "mask"):
                results.append(rendered(member, batch_size))
            elif role == "per_box":
                assert boxes is not None and kept is not None
                results.append(_kept_items(member, boxes, kept))
            else:
                if boxes is not None:
                    _check_counts(role, member.owners, boxes, self.rows)
                flags = np.ones(len(member.owners), bool) if kept is None else kept
                cells = member.cells(flags, self.rows)
                results.append(cells if role == "masks" else columns.from_cells(cells))
        return results

    def _moved(self, move: Move, maps: Array) -> Scene:
        scene = self.edited("image", lambda images: move(images, slice(None), None))
        scene = scene.edited("mask", lambda mask: move(mask, slice(None), [self.roles.mask_fill]))
        sizes = scene.size

        def move_masks(masks: Masks) -> Masks:
            images = None if masks.images is None else move(masks.images, masks.owners, [0])
            return masks._replace(images=images, sizes=sizes)

        return scene.edited("masks", move_masks)._with_points_moved(maps, sizes)

    def _with_points_moved(self, maps: Array, sizes: Array) -> Scene:
        scene = self.edited("boxes", lambda boxes: boxes.moved(maps, sizes))
        return scene.edited("keypoints", lambda keypoints: keypoints.moved(maps, sizes))


def _check_counts(role: str, owners: Array, boxes: Boxes, rows: int) -> None:
    found, expected = (np.bincount(each, minlength=rows) for each in (owners, boxes.owners))
    if (differs := found != expected).any():
        raise ValueError(
            f"There are {expected[differs][0]} boxes, but a column with the role {role!r} has "
            f"{found[differs][0]} items."
        )


def _kept_items(column: Column, boxes: Boxes, kept: Array) -> Column:
    cells = list(columns.views(column))
    lists = [items_of(cell) for cell in cells]
    if any(columns.length_of(items) == columns.NO_LENGTH for items in lists):
        raise TypeError("The role 'per_box' takes an array or a list, with an item for each box.")
    _check_counts("per_box", owners_of(lists), boxes, len(cells))
    flags = np.split(kept, np.cumsum([len(items) for items in lists])[:-1])
    results: list[Any] = []
    for cell, items, own in zip(cells, lists, flags, strict=True):
        taken = columns.take(items, np.flatnonzero(own))
        # An object stays one list.
        results.append(taken if items is cell else objects.cell_of(np.asarray(taken).tolist()))
    return columns.from_cells(results)
