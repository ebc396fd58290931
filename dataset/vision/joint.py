"""`Joint`: one draw of each step, for an image and its targets."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from ...engine.blocks.columns import Column
from ...engine.operators.map import as_transform
from ...engine.operators.transform import Chain, Transform, flattened
from ...engine.operators.user_code import label_of
from ...engine.runtime.draws import Draws
from ...engine.transforms.branches import Branches
from ...engine.vision.images import Images, rendered
from ...engine.vision.scene import ROLES, Roles
from ...engine.vision.transform import Fused, ImageTransform, Movement
from .. import arguments
from ..transforms import TypeCast
from . import checks


class Joint(Chain):
    """Apply one draw of each step to several columns, each by its role.

    - `"image"` gets every step. The others get only the geometry.
    - `"mask"` is (height, width), and `"masks"` (N, height, width). They take the nearest pixel.
      What is uncovered gets `mask_fill` in a mask, and 0 in masks. `Decode` keeps a mask's indices.
    - `"boxes"` is (N, 4): left, top, right and bottom in pixels. They are moved and clipped, and
      come out as float32. A box is dropped unless both its sides are longer than `min_size`.
    - `"keypoints"` is (N, K, 2 or 3), and comes out as float32. One that leaves the image gets 0 as
      its third number, or else becomes NaN. An unlabelled (0, 0, 0) stays as it is. In a mirror
      image, each of `mirror_pairs` changes places, so that a left eye stays a left eye.
    - `"per_box"` is (N, ...), such as labels.

    Masks, keypoints and per-box items are dropped with their boxes. N may be 0.
    """

    def __init__(
        self,
        steps: Sequence[Callable[..., Any]] | Callable[..., Any],
        roles: Sequence[str],
        *,
        mask_fill: int = 0,
        min_size: float = 0,
        mirror_pairs: Sequence[Sequence[int]] = (),
    ) -> None:
        cast = Roles(
            _role_names(roles),
            arguments.integer("mask_fill", mask_fill, -(2**63), 2**63 - 1),
            arguments.number("min_size", min_size, 0),
            _pairs(mirror_pairs),
        )
        listed = [steps] if callable(steps) else arguments.sequence("steps", steps)
        chain = [_built_in(step) for step in flattened(listed)]
        _check_chain(chain, cast, [])
        parts = list(_jointly(chain, cast))
        # Targets get their types even in a row that takes none of the first step's branches.
        self._parts = (*([] if isinstance(parts[0], Fused) else [Fused([], roles=cast)]), *parts)


class _OnImages(ImageTransform):
    def __init__(self, transform: Transform) -> None:
        self._transform = transform

    @property
    def _label(self) -> str:
        return self._transform._label

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Column:
        return self._transform._apply([rendered(value)], ())[0]


def _jointly(chain: Sequence[Transform], roles: Roles) -> Iterator[Transform]:
    for are_branches, run in groupby(chain, lambda step: isinstance(step, Branches)):
        if not are_branches:
            steps = [each if isinstance(each, ImageTransform) else _OnImages(each) for each in run]
            yield Fused(steps, roles=roles)
        for step in run if are_branches else ():
            assert isinstance(step, Branches)
            chains = [list(_jointly(inner, roles)) for inner in step._chains]
            yield Branches(step._label, step._route, chains)


def _built_in(step: object) -> Transform:
    if transform := as_transform(step):
        return transform
    raise TypeError(
        f"Joint cannot tell how {label_of(step)} moves targets. Its steps must be built-in "
        "transforms; put a function of your own before or after it."
    )


def _check_chain(chain: Sequence[Transform], roles: Roles, earlier: list[Transform]) -> None:
    points = sorted({"boxes", "keypoints"}.intersection(roles.names))
    for step in chain:
        if isinstance(step, Branches):
            before = list(earlier)
            for inner in step._chains:
                _check_chain(inner, roles, seen := list(before))
                earlier += seen[len(before) :]
            continue
        if not isinstance(step, ImageTransform | TypeCast) or step._gives_pil:
            raise TypeError(f"{step._label} cannot be a step of Joint; put it before or after.")
        if isinstance(step, Movement) and step._repeats_pixels and points:
            raise ValueError(
                f"{step._label} cannot move the role {points[0]!r}, since its border would show "
                "objects twice. Use Border.CONSTANT."
            )
        if why := next(filter(None, map(step._objection, earlier)), None):
            raise ValueError(why)
        earlier.append(step)


def _role_names(roles: object) -> tuple[str, ...]:
    names = tuple(arguments.choice("roles", r, ROLES) for r in arguments.sequence("roles", roles))
    if "image" not in names:
        raise arguments.wrong_value("roles", roles, "has no 'image'")
    if names.count("boxes") > 1:
        raise arguments.wrong_value("roles", roles, "has 'boxes' more than once")
    if "per_box" in names and "boxes" not in names:
        raise arguments.wrong_value("roles", roles, "has 'per_box' without 'boxes'")
    return names


def _pairs(pairs: Any) -> tuple[tuple[int, ...], ...]:
    if not checks.is_sequence(pairs) or any(len(checks.listed(pair)) != 2 for pair in pairs):
        raise arguments.wrong_type("mirror_pairs", pairs, "list of pairs")
    checked = tuple(tuple(arguments.integer("mirror_pairs", k) for k in pair) for pair in pairs)
    if len({keypoint for pair in checked for keypoint in pair}) < 2 * len(checked):
        raise arguments.wrong_value("mirror_pairs", pairs, "names a keypoint twice")
    return checked
