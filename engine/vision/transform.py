"""Image transforms, which fuse by handing their pending edits from one to the next."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from ...schema.types import Array
from ..blocks import columns
from ..blocks.columns import Column
from ..operators.transform import Transform
from ..runtime.draws import Draws
from . import together
from .decoding import Decoding
from .images import Images, map_arrays, rendered
from .scene import Roles, Scene
from .sources import UnlikeImagesError

Movable = TypeVar("Movable", Images, Scene)


class ImageTransform(Transform):
    """Alone or with its neighbours, it runs as a step of a `Fused`."""

    # How its input is decoded, if it is encoded. `_edit` then gets the images.
    _decoding: Decoding | None = None
    # Geometry applies to several images alike; a change of values does not.
    _takes_several_columns = False
    _puts_channels_first = False
    _gives_pil: bool | None = None

    @abstractmethod
    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images | Column:
        """Note this step's edit on one column, or carry it out."""

    def _apply(self, inputs: list[Column], draws: Sequence[Draws]) -> list[Column]:
        return Fused([self])._apply(inputs, draws)

    def _fuse(self, following: Transform) -> Transform | None:
        return Fused([self])._fuse(following)

    def _objection(self, earlier: Transform) -> str | None:
        is_planar = isinstance(earlier, ImageTransform) and earlier._puts_channels_first
        if not (is_planar and (self._takes_several_columns or isinstance(self, Movement))):
            return None
        return (
            f"{self._label} takes images of (height, width, channels), but {earlier._label} has "
            f"put the channels first. Crop, resize and flip before {earlier._label}."
        )

    def _for_batches(self, size: int) -> Transform | None:
        return Fused([self], size)


class Movement(ImageTransform):
    """A step that moves pixels, and in a `Joint` the targets with them."""

    _takes_several_columns = True
    # One draw picks the same pixels in two images only if they have the same size.
    _needs_equal_sizes = False
    # Whether new pixels are a blend of old ones, which is wrong for the labels of a mask.
    _blends = False
    # Whether it shows parts of the image twice, where no box or keypoint could follow.
    _repeats_pixels = False

    @abstractmethod
    def _move(self, images: Movable, draws: Sequence[Draws]) -> Movable: ...

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images:
        return self._move(Images.of(value), draws)


class Painting(ImageTransform):
    """A step that writes over finished images. They may lie in their batch's array already."""

    @abstractmethod
    def _paint(self, images: Array | list[Array], draws: Sequence[Draws]) -> None: ...

    def _edit(
        self, value: Images | Column, draws: Sequence[Draws], batch_size: int | None = None
    ) -> Column:
        if isinstance(value, Images):
            images = value.render(batch_size)
        else:
            images = map_arrays(value, np.ndarray.copy)
        self._paint(images, draws)
        return images


class Fused(Transform):
    """With `roles`, the columns are a scene. Without, each is an image."""

    def __init__(
        self, steps: list[ImageTransform], batch_size: int | None = None, roles: Roles | None = None
    ) -> None:
        self._steps, self._batch_size, self._roles = steps, batch_size, roles
        self._draw_count = sum(step._draw_count for step in steps)

    @property
    def _label(self) -> str:
        label = "+".join(step._label for step in self._steps)
        return f"Joint({label})" if self._roles else label

    def _fuse(self, following: Transform) -> Transform | None:
        if isinstance(following, ImageTransform):
            following = Fused([following])
        if not isinstance(following, Fused) or self._roles or following._roles:
            return None
        return Fused([*self._steps, *following._steps])

    def _for_batches(self, size: int) -> Transform | None:
        return Fused(self._steps, size, self._roles)

    def _apply(self, inputs: list[Column], draws: Sequence[Draws]) -> list[Column]:
        try:
            return self._apply_together(inputs, draws)
        except UnlikeImagesError:
            rows = [self._apply_to_row(inputs, draws, row) for row in range(len(inputs[0]))]
            return [columns.concat(parts) for parts in zip(*rows, strict=True)]

    def _apply_to_row(self, inputs: list[Column], draws: Sequence[Draws], row: int) -> list[Column]:
        return self._apply_together(
            [column[row : row + 1] for column in inputs],
            [each._replace(ordinals=each.ordinals[row : row + 1]) for each in draws],
        )

    def _apply_together(self, inputs: list[Column], draws: Sequence[Draws]) -> list[Column]:
        if self._roles:
            return self._apply_to_scene(Scene.of(self._roles, inputs), draws)
        values: list[Images | Column] = list(inputs)
        for step in self._steps:
            own, draws = draws[: step._draw_count], draws[step._draw_count :]
            if step._decoding:
                values = [step._decoding.images(rendered(value)) for value in values]
            if len(values) > 1:
                values = _checked_together(step, values)
            values = [self._edited(step, own, value) for value in values]
        return [rendered(value, self._batch_size) for value in values]

    def _apply_to_scene(self, scene: Scene, draws: Sequence[Draws]) -> list[Column]:
        for step in self._steps:
            own, draws = draws[: step._draw_count], draws[step._draw_count :]
            if step._decoding:
                scene = scene.edited("image", rendered).edited("image", step._decoding.images)
                scene = scene.edited("mask", step._decoding.masks)
            if isinstance(step, Movement):
                scene = step._move(scene.ready_to_move(), own)
            else:
                scene = scene.edited("image", partial(self._edited, step, own))
        return scene.render(self._batch_size)

    def _edited(
        self, step: ImageTransform, draws: Sequence[Draws], value: Images | Column
    ) -> Images | Column:
        if isinstance(step, Painting) and step is self._steps[-1]:
            return step._edit(value, draws, self._batch_size)
        return step._edit(value, draws)


def _checked_together(step: ImageTransform, values: list[Images | Column]) -> list[Images | Column]:
    if not step._takes_several_columns:
        raise ValueError(
            f"{step._label} takes one column, but was given {len(values)}. "
            "For an image with its targets, use vision.Joint(steps, roles)."
        )
    if not isinstance(step, Movement):
        return values
    images = together.as_images(step._label, values)
    check = together.check_equal_sizes if step._needs_equal_sizes else together.check_all_images
    check(step._label, images)
    if step._blends:
        together.notice_blended_labels(step._label, images)
    return [*images]
