"""Transforms that mix the images of a batch. They take its images and its one-hot labels."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from ...engine.blocks import columns
from ...engine.blocks.columns import Column
from ...engine.operators.transform import Transform
from ...engine.runtime.draws import Draws
from ...engine.vision import mixing
from ...engine.vision.sources import checked_numbers
from ...schema.types import Array
from .. import arguments
from . import checks
from .utils import ImageBatchFormat


class _Mixing(Transform):
    _draw_count = 1

    def __init__(self, alpha: float = 1.0) -> None:
        self._alpha = arguments.number("alpha", alpha, 0)
        if not self._alpha:
            raise arguments.wrong_value("alpha", alpha, "is not positive")

    @abstractmethod
    def _mix(self, images: Array, labels: Array, uniform: Array) -> tuple[Array, Array]: ...

    def _apply(self, inputs: list[Column], draws: Sequence[Draws]) -> list[Column]:
        if len(inputs) != 2:
            raise ValueError(
                f"{self._label} takes two columns, the images and their labels, not {len(inputs)}."
            )
        mixed = []
        for row, batch in enumerate(zip(*map(columns.views, inputs), strict=True)):
            images, labels = map(checked_numbers, batch)
            self._check(images.shape, labels.shape)
            own = draws[0]._replace(ordinals=draws[0].ordinals[row : row + 1])
            uniform = own.uniform(len(images) * mixing.DRAWS_PER_IMAGE).reshape(len(images), -1)
            mixed.append(self._mix(images, labels, uniform))
        return [columns.OwnCells(cells) for cells in zip(*mixed, strict=True)]

    def _check(self, images: tuple[int, ...], labels: tuple[int, ...]) -> None:
        if len(images) < 4 or 0 in images or images[:1] != labels[:1]:
            raise ValueError(
                f"{self._label} takes a batch of images with a channel axis and a label for each, "
                f"but found the shapes {images} and {labels}. Put it after batch(), and give grey "
                "images a channel axis of size 1."
            )
        if len(labels) < 2 or labels[-1] < 2:
            raise ValueError(
                f"{self._label} takes one-hot labels, but found the shape {labels}. "
                "Apply transforms.OneHot(num_classes) to them before batch()."
            )


class MixUpBatch(_Mixing):
    """Blend each image, and its label, with another of the batch.

    One share, from Beta(alpha, alpha), serves the whole batch. Images keep their type, and labels
    become float32. The method is from "mixup" by Zhang, Cissé, Dauphin and Lopez-Paz (2017).
    """

    def _mix(self, images: Array, labels: Array, uniform: Array) -> tuple[Array, Array]:
        return mixing.mix_up(images, labels, self._alpha, uniform)


class CutMixBatch(_Mixing):
    """Paste into each image, with probability `prob`, a random box of another of the batch.

    The box's share of the area is from Beta(alpha, alpha), less what lies outside the image. Labels
    are mixed by the same share, as float32. The method is from "CutMix" by Yun and others (2019).
    """

    def __init__(
        self, image_batch_format: ImageBatchFormat, alpha: float = 1.0, prob: float = 1.0
    ) -> None:
        super().__init__(alpha)
        self._format = checks.member("image_batch_format", image_batch_format, ImageBatchFormat)
        self._prob = arguments.number("prob", prob, 0, 1)

    def _mix(self, images: Array, labels: Array, uniform: Array) -> tuple[Array, Array]:
        is_planar = self._format == ImageBatchFormat.NCHW
        channels, other = np.take(images.shape, [-3, -1] if is_planar else [-1, -3])
        if channels > 4 and other in (1, 3):
            raise ValueError(
                f"image_batch_format is {self._format.name}, but a batch of shape {images.shape} "
                "seems to have the other format."
            )
        return mixing.cut_mix(images, labels, self._alpha, self._prob, is_planar, uniform)
