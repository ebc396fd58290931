"""Boxes, masks and keypoints stay on their objects."""

import json
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import feedline.dataset as ds
from feedline.dataset import transforms, vision
from feedline.dataset.vision import Border, Inter, Joint
from tests.dataset.vision.pictures import assert_identical, encoded, photo

ROLES = ["image", "mask", "masks", "boxes", "keypoints", "per_box"]
IMAGE, BOXES = np.zeros((100, 200, 3), np.uint8), np.float32([[10, 20, 30, 40], [150, 0, 200, 50]])
flip = vision.RandomHorizontalFlip(1)


def scene(seed):
    """Up to three rectangles. Each has a channel of its own, and a keypoint in its middle."""
    rng = np.random.default_rng(seed)
    size, count = rng.integers(70, 110, 2), rng.integers(4)
    image, boxes = np.zeros((*size, 3), np.uint8), np.zeros((count, 4), np.int64)
    for number in range(count):
        top, left = rng.integers(size - 40)
        bottom, right = rng.integers(24, 41, 2) + np.array([top, left])
        image[top:bottom, left:right, number] = 255
        boxes[number] = left, top, right, bottom
    masks = image.transpose(2, 0, 1)[:count] > 0
    points = np.c_[(boxes[:, :2] + boxes[:, 2:]) / 2, np.ones(count)][:, None]
    return image, (image[..., 0] > 0) * np.int64(20), masks, boxes, points, np.arange(count)


def rows_of(steps, seeds, **settings):
    data = ds.GeneratorDataset([scene(seed) for seed in seeds], ROLES, shuffle=False)
    with ds.config._changed(seed=0, executor="inline", **settings):
        data = data.map(Joint(steps, ROLES), ROLES)
        return list(data.create_tuple_iterator(num_epochs=1, output_numpy=True))


sizes = st.tuples(st.integers(60, 110), st.integers(60, 110))
methods = st.sampled_from([Inter.NEAREST, Inter.LINEAR, Inter.CUBIC])
upright = st.one_of(
    st.builds(vision.Resize, sizes, st.sampled_from(Inter), antialias=st.booleans()),
    st.builds(vision.CenterCrop, sizes),
    st.builds(vision.Pad, st.tuples(*[st.integers(0, 12)] * 4)),
    st.builds(vision.RandomCrop, sizes, st.none(), st.just(True)),
    st.builds(vision.RandomResizedCrop, sizes, st.just((0.6, 1))),
    st.builds(vision.ScaleJitter, st.just(100), st.just((0.8, 1.2))),
    st.builds(vision.Rotate, st.sampled_from([90, 180, 270]), methods, st.booleans()),
    st.just(vision.RandomAffine(0, (-0.3, 0.3, -0.3, 0.3), (0.8, 1.2))),
    st.sampled_from([vision.RandomHorizontalFlip(), vision.RandomVerticalFlip()]),
)
slanting = st.one_of(
    st.builds(vision.RandomRotation, st.just(180), methods, st.booleans()),
    st.builds(
        vision.RandomAffine, st.just(30), shear=st.just((-15, 15, -15, 15)), resample=methods
    ),
)


def chains(steps):
    some = st.lists(steps, min_size=1, max_size=2)
    kinds = [transforms.RandomApply, transforms.RandomChoice, transforms.RandomOrder]
    return st.lists(st.one_of(steps, *(some.map(kind) for kind in kinds)), min_size=1, max_size=3)


def bounds(flags):
    ys, xs = np.nonzero(flags)
    return np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1])


def check_row(image, mask, masks, boxes, points, labels, is_tight):
    objects = image.transpose(2, 0, 1) > 127
    edge = 2 * sum(image.shape[:2])
    assert set(np.unique(mask)) <= {0, 20} and ((mask > 0) != objects[0]).sum() < edge
    assert masks.shape == (len(boxes), *mask.shape) and len(points) == len(labels) == len(boxes)
    for dropped in {0, 1, 2}.difference(labels):
        assert objects[dropped].sum() < edge / 2
    for own, box, ((x, y, is_seen),), label in zip(masks, boxes, points, labels, strict=True):
        assert (own != objects[label]).sum() < edge
        if min(box[2:] - box[:2]) > 4 and own.any():
            margins = (bounds(own) - box) * [1, 1, -1, -1]
            assert margins.min() > -3 and (not is_tight or margins.max() < 3)
        if is_seen and 2 < x < mask.shape[1] - 2 and 2 < y < mask.shape[0] - 2:
            assert objects[label][int(y) - 2 : int(y) + 3, int(x) - 2 : int(x) + 3].any()
        assert not is_seen or (0 <= x <= mask.shape[1] and 0 <= y <= mask.shape[0])


@given(chains(upright), st.integers(0, 999))
def test_targets_fit_their_rectangles_after_any_upright_chain(steps, seed):
    for row in rows_of(steps, range(seed, seed + 3)):
        check_row(*row, is_tight=True)


@given(chains(upright | slanting), st.integers(0, 999))
def test_targets_lie_on_their_rectangles_after_any_chain(steps, seed):
    for row in rows_of(steps, range(seed, seed + 3)):
        check_row(*row, is_tight=False)


@settings(max_examples=settings.default.max_examples // 2)
@given(chains(upright | slanting | st.just(vision.RandAugment())))
def test_blocks_equal_single_rows(steps):
    alone = rows_of(steps, range(5), optimize=False, block_rows=1)
    for found, expected in zip(rows_of(steps, range(5), block_rows=5), alone, strict=True):
        for cells in zip(found, expected, strict=True):
            assert_identical(*cells)


def test_the_warps_of_a_policy_move_the_targets():
    rows = rows_of(vision.TrivialAugmentWide(), [0] * 60)
    assert len({boxes.tobytes() for _, _, _, boxes, _, _ in rows}) > 10
    for _, _, masks, boxes, _, _ in rows:
        for own, box in zip(masks, boxes, strict=True):
            assert not own.any() or ((bounds(own) - box) * [1, 1, -1, -1]).min() > -1


def test_the_image_gets_what_it_would_alone():
    steps = [vision.RandomCropDecodeResize(20), flip, vision.RandAugment(), vision.ToTensor()]
    steps += [vision.RandomErasing(1), transforms.TypeCast("float16")]
    np.random.seed(0)
    found, _ = Joint(steps, ["image", "boxes"])(encoded(photo()), BOXES)
    np.random.seed(0)
    assert_identical(found, transforms.Compose(steps)(encoded(photo())))


def test_vanished_boxes_take_their_items_and_do_not_come_back():
    joint = Joint([vision.CenterCrop((100, 120)), vision.Pad(50)], ["image", "boxes", "per_box"])
    _, boxes, names = joint(IMAGE, BOXES, ["cat", "dog"])
    assert (boxes.tolist(), names.tolist()) == ([[160, 50, 170, 100]], ["dog"])
    joint = Joint(vision.CenterCrop((100, 120)), ["image", "boxes"], min_size=10)
    assert joint(IMAGE, BOXES)[1].shape == (0, 4)


@pytest.mark.parametrize("nulls", ["error", "keep"])
def test_targets_as_json_holds_them(tmp_path, nulls):
    names = ["boxes", "points", "notes"]
    full = [BOXES.tolist(), [[[15, 30, 2]], [[155, 9, 2]]], [{"name": "cat"}, {"name": "dog"}]]
    lines = [json.dumps(dict(zip(names, row, strict=True))) for row in (full, [[], [], []])]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    data = ds.JsonlDataset(tmp_path / "a.jsonl", shuffle=False, flatten=False, nulls=nulls)
    data = data.zip(ds.NumpySlicesDataset({"image": [IMAGE] * 2}, shuffle=False))
    joint = Joint(vision.CenterCrop((100, 120)), ["boxes", "keypoints", "per_box", "image"])
    data = data.map(joint, [*names, "image"]).batch(2, as_list=names)
    boxes, points, notes, _ = next(data.create_tuple_iterator(output_numpy=True))
    assert [each.tolist() for each in boxes] == [[[110, 0, 120, 50]], []]
    assert [each.tolist() for each in points] == [[[[115, 9, 2]]], []]
    assert notes == [[{"name": "dog"}], []]


def test_an_empty_list_is_no_objects():
    _, *targets = Joint(vision.Resize(10), ROLES[:1] + ROLES[2:])(IMAGE, [], [], [], [])
    assert [each.shape for each in targets] == [(0, 10, 20), (0, 4), (0,), (0,)]


def test_keypoints_are_marked_when_they_leave_and_swap_in_a_mirror():
    points, crop = np.float32([[[10, 20, 2], [90, 50, 1]]]), vision.CenterCrop(100)
    roles = ["image", "keypoints"]
    assert Joint(crop, roles)(IMAGE, points)[1].tolist() == [[[-40, 20, 0], [40, 50, 1]]]
    np.testing.assert_equal(
        Joint(crop, roles)(IMAGE, points[..., :2])[1], [[[np.nan] * 2, [40, 50]]]
    )
    swapped = Joint(flip, roles, mirror_pairs=[(0, 1)])(IMAGE, points)[1]
    assert swapped.tolist() == [[[110, 50, 1], [190, 20, 2]]]


def test_a_palette_mask_keeps_its_indices_and_has_its_own_fill():
    mask = Image.fromarray(photo()).quantize(5)
    steps = [vision.Decode(), vision.Resize(99, Inter.CUBIC), vision.Pad(1, 7), vision.Invert()]
    joint = Joint(steps, ["image", "mask"], mask_fill=255)
    image, found = joint(encoded(photo()), encoded(mask, "PNG"))
    assert_identical(found[1:-1, 1:-1].copy(), np.asarray(mask.resize((133, 99), Image.NEAREST)))
    assert (found[0, 0], image[0, 0, 0]) == (255, 248)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("Joint(flip, ['boxes'])", "no 'image'"),
        ("Joint(flip, ['image', 'box'])", "is not one of"),
        ("Joint(flip, ['image', 'per_box'])", "without 'boxes'"),
        ("Joint([flip, np.fliplr], ['image'])", "function of your own"),
        ("Joint(transforms.RandomApply([np.fliplr]), ['image'])", "function of your own"),
        ("Joint(vision.MixUpBatch(), ['image'])", "cannot be a step"),
        ("Joint([vision.ToTensor(), flip], ['image'])", "before ToTensor"),
        ("Joint(vision.Pad(1, 0, Border.REFLECT), ['image', 'boxes'])", "cannot move the role"),
        ("Joint(flip, ['image', 'boxes'])(IMAGE)", "given 1 columns"),
        ("Joint(flip, ['image', 'boxes'])(IMAGE, [[50, 50, 10, 10]])", "a width and a height"),
        ("Joint(flip, ['image', 'boxes'])(IMAGE, [1, 2, 3, 4])", r"\(N, 4\)"),
        ("Joint(flip, ['image', 'mask'])(IMAGE, IMAGE[1:, :, 0])", r"'mask' has \(99, 200\)"),
        ("Joint(flip, ['image', 'masks'])(IMAGE, IMAGE)", r"'masks' has \(200, 3\)"),
        ("Joint(flip, ['image', 'boxes', 'per_box'])(IMAGE, BOXES, [1])", "2 boxes, but"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((TypeError, ValueError, ds.PipelineError), match=message):
        eval(call, {**globals(), "Border": Border})


@pytest.mark.parametrize("step", [flip, vision.Resize(8), vision.Pad(2), vision.RandomCrop(2)])
@pytest.mark.parametrize(
    ("role", "target"),
    [
        ("boxes", BOXES),
        ("masks", np.zeros((2, 100, 200), np.uint8)),
        ("keypoints", np.ones((9, 17, 3), np.float32)),
    ],
)
def test_targets_are_not_taken_for_images(step, role, target):
    with pytest.raises(ds.PipelineError, match=r"vision\.Joint"):
        step(IMAGE, target)
    assert Joint(step, ["image", role])(IMAGE, target)[0].shape == step(IMAGE).shape


def test_blending_a_mask_is_warned_of():
    mask = (photo()[..., 0] > 99) * np.uint8(20)
    with pytest.warns(UserWarning, match=r"invents classes.*vision\.Joint"):
        vision.Resize(99)(photo(), mask)
    assert set(Joint(vision.Resize(99), ["image", "mask"])(photo(), mask)[1].flat) == {0, 20}


def test_images_of_different_sizes_still_go_together():
    with warnings.catch_warnings(action="error"):
        for other in (photo(9, 9), np.ones((10, 20), np.float32), np.ones((40, 33, 3))):
            assert_identical(flip(IMAGE, other)[1], other[:, ::-1].copy())
        vision.Resize(9, Inter.NEAREST)(IMAGE, IMAGE[..., 0])
        vision.Resize(9)(IMAGE, IMAGE[..., 0].astype(np.float32))
    assert vision.RandomResizedCrop(8)(IMAGE, np.zeros((0, 100, 200, 1)))[1].shape == (0, 8, 8, 1)


def test_an_unlabelled_keypoint_stays_three_zeros():
    steps = [vision.RandomHorizontalFlip(1), vision.Pad(3)]
    joint = vision.Joint(steps, ["image", "keypoints"], mirror_pairs=[(0, 1)])
    _, moved = joint(np.zeros((40, 60), np.uint8), [[[0, 0, 0], [5, 6, 2], [0, 0, 1]]])
    assert moved.tolist() == [[[58, 9, 2], [0, 0, 0], [63, 3, 1]]]


def test_a_clip_has_a_mask_for_each_frame():
    masks = np.arange(24, dtype=np.uint8).reshape(2, 3, 4, 1)
    joint = vision.Joint(vision.RandomHorizontalFlip(1), ["image", "mask"])
    assert np.array_equal(joint(masks.repeat(3, axis=3), masks)[1], masks[:, :, ::-1])
