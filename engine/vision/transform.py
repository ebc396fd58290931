"""Image transforms, which fuse by handing their pending edits from one to the next."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence

from ..blocks import columns
from ..blocks.columns import Column
from ..operators.transform import Transform
from ..runtime.draws import Draws
from .images import Images, rendered
from .sources import Sources, UnlikeImagesError


class ImageTransform(Transform):
    """Alone or with its neighbours, it runs as a step of a `Fused`."""

    # Whether its input is encoded. `_edit` then gets the images, with their decoding still pending.
    _decodes = False
    # Geometry applies to an image and its mask alike; a change of values does not.
    _takes_several_columns = False
    # One draw picks the same box in two images only if they have the same size.
    _needs_equal_sizes = False
    _puts_channels_first = False

    @abstractmethod
    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images | Column:
        """Note this step's edit on one column, or carry it out."""

    def _apply(self, inputs: list[Column], draws: Sequence[Draws]) -> list[Column]:
        return Fused([self])._apply(inputs, draws)

    def _fuse(self, following: Transform) -> Transform | None:
        return Fused([self])._fuse(following)

    def _objection(self, earlier: Transform) -> str | None:
        is_planar = isinstance(earlier, ImageTransform) and earlier._puts_channels_first
        if not (is_planar and self._takes_several_columns):
            return None
        return (
            f"{self._label} takes images of (height, width, channels), but {earlier._label} has "
            f"put the channels first. Crop, resize and flip before {earlier._label}."
        )

    def _for_batches(self, size: int) -> Transform | None:
        return Fused([self], size)


class Fused(Transform):
    def __init__(self, steps: list[ImageTransform], batch_size: int | None = None) -> None:
        self._steps, self._batch_size = steps, batch_size
        self._draw_count = sum(step._draw_count for step in steps)

    @property
    def _label(self) -> str:
        return "+".join(step._label for step in self._steps)

    def _fuse(self, following: Transform) -> Transform | None:
        if isinstance(following, Fused):
            return Fused([*self._steps, *following._steps])
        return Fused([*self._steps, following]) if isinstance(following, ImageTransform) else None

    def _for_batches(self, size: int) -> Transform | None:
        return Fused(self._steps, size)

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
        values: list[Images | Column] = list(inputs)
        for step in self._steps:
            if step._decodes:
                values = [Images.whole(Sources.of_files(rendered(value))) for value in values]
            if len(values) > 1:
                values = _checked_together(step, values)
            own, draws = draws[: step._draw_count], draws[step._draw_count :]
            values = [step._edit(value, own) for value in values]
        return [rendered(value, self._batch_size) for value in values]


def _checked_together(step: ImageTransform, values: list[Images | Column]) -> list[Images | Column]:
    if not step._takes_several_columns:
        raise ValueError(f"{step._label} takes one column, but was given {len(values)}.")
    if not step._needs_equal_sizes:
        return values
    first, *others = map(Images.of, values)
    for other in others:
        differs = (first.size != other.size).any(axis=1)
        if differs.any():
            sizes = [tuple(images.size[differs.argmax()].tolist()) for images in (first, other)]
            raise ValueError(
                f"{step._label} cuts the same box from all its columns, but their sizes are "
                f"{sizes[0]} and {sizes[1]}."
            )
    return [first, *others]
