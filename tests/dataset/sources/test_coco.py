import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as library

import feedline.dataset as ds
from feedline.dataset import vision

TARGETS = ["boxes", "masks", "keypoints"]


def document():
    blob = np.asfortranarray(np.random.default_rng(0).random((30, 40)) < 0.1, np.uint8)
    blob[:, :9] = blob[:, 31:] = 0
    packed = library.encode(blob) | {"counts": library.encode(blob)["counts"].decode()}
    shapes = [
        (3, [[2.5, 3, 20, 4.2, 11, 28.9], [30, 1, 45, 1, 45, 9, 30, 9]]),
        (5, {"size": [50, 20], "counts": [0, 7, 143, 100, 750]}),
        (3, packed),
        (3, [[1, 2, 3, 4]]),
    ]
    images = [(5, "b.png", 50, 20), (9, "empty.png", 8, 8), (3, "more/a.png", 30, 40)]
    return {
        "images": [
            dict(zip(["id", "file_name", "height", "width"], i, strict=True)) for i in images
        ],
        "categories": [{"id": 1, "name": "person"}, {"id": 90, "name": "toothbrush"}],
        "annotations": [
            {
                "id": number,
                "image_id": image,
                "category_id": 90 if number else 1,
                "bbox": [number, 2, 3.5, 4],
                "segmentation": shape,
                "keypoints": [1, 2, 2, 0, 0, 0],
                "num_keypoints": 1,
                "caption": f"number {number}",
                **({"iscrowd": 1} if number == 1 else {}),
            }
            for number, (image, shape) in enumerate(shapes)
        ],
    }


@pytest.fixture
def coco(tmp_path):
    (tmp_path / "more").mkdir()
    for image in document()["images"]:
        Image.new("RGB", (image["width"], image["height"])).save(tmp_path / image["file_name"])

    def make(*task, change=lambda content: None, **options):
        change(content := document())
        (tmp_path / "notes.json").write_text(json.dumps(content))
        return ds.CocoDataset(tmp_path, tmp_path / "notes.json", *task, shuffle=False, **options)

    return make


def rows(data):
    return list(data.create_dict_iterator(num_epochs=1, output_numpy=True))


@pytest.mark.filterwarnings("ignore:__array__")
def test_targets_equal_those_of_cocos_own_library(coco):
    from pycocotools.coco import COCO

    data, reference = coco(targets=TARGETS, decode=True), COCO()
    reference.dataset = document()
    reference.createIndex()
    assert data.get_class_indexing() == {"person": [1], "toothbrush": [90]}
    first, empty, last = rows(data)
    assert list(first) == ["image", *TARGETS, "category_id", "iscrowd", "image_id"]
    assert [cell.shape for cell in empty.values()][:5] == [
        (8, 8, 3),
        (0, 4),
        (0, 8, 8),
        (0, 2, 3),
        (0,),
    ]
    assert (first["iscrowd"].tolist(), first["image_id"]) == ([1], 5)
    assert last["boxes"].tolist() == [[0, 2, 3.5, 6], [2, 2, 5.5, 6], [3, 2, 6.5, 6]]
    assert last["category_id"].tolist() == [1, 90, 90]
    for mask, number in [(first["masks"][0], 1), (last["masks"][0], 0), (last["masks"][1], 2)]:
        assert mask.any() and np.array_equal(mask, reference.annToMask(reference.anns[number]))
    assert not last["masks"][2].any()


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Detection", {"bbox": [[1, 2, 3.5, 4]], "category_id": [[90]], "iscrowd": [[1]]}),
        ("Keypoint", {"keypoints": [[1, 2, 2, 0, 0, 0]], "num_keypoints": [[1]]}),
        ("Captioning", {"captions": [["number 1"]]}),
    ],
)
def test_tasks_have_mindspores_columns(coco, task, expected):
    first, _ = rows(coco(task))
    assert {name: cell.tolist() for name, cell in first.items() if name != "image"} == expected


def test_a_panoptic_file_gives_its_segments(coco):
    def panoptic(content):
        segments = [
            {"id": 7, "category_id": 1, "iscrowd": 0, "bbox": [1, 1, 2, 2], "area": 4},
            {"id": 8, "category_id": 93, "iscrowd": 0, "bbox": [0, 0, 40, 30], "area": 1196},
        ]
        content["annotations"] = [{"image_id": 3, "file_name": "3.png", "segments_info": segments}]
        content["categories"] = [{"id": 93, "name": "sky", "isthing": 0}]

    data = coco("Panoptic", change=panoptic)
    (row,) = rows(data)
    assert list(row) == ["image", "bbox", "category_id", "iscrowd", "area"]
    assert row["area"].tolist() == [[4], [1196]] and row["area"].dtype == np.uint32
    assert data.get_class_indexing() == {"sky": [93, 0]}
    assert rows(coco(targets="boxes", change=panoptic))[2]["boxes"][0].tolist() == [1, 1, 3, 3]


def test_the_advice_for_stuff_works(coco):
    with pytest.raises(ValueError, match=r'targets=\["masks"\]'):
        coco("Stuff")
    assert rows(coco(targets=["masks"]))[2]["masks"][1].any()


@pytest.mark.filterwarnings("ignore:__array__")
def test_what_labelling_tools_write_gives_the_same_rows(coco):
    def loosely(content):
        first, _, last = content["images"]
        first.update(file_name="./b.png", height=50.0, width=20.0)
        last.update(file_name="more\\a.png", height="30", width="40")

    np.testing.assert_equal(
        rows(coco(targets=TARGETS, change=loosely)), rows(coco(targets=TARGETS))
    )
    with pytest.raises(ds.CorruptRecordError, match=r"image 5 has the height and width \[50.5"):
        coco(targets="masks", change=lambda content: content["images"][0].update(height=50.5))


def test_from_files_to_batches(coco):
    steps = [vision.Decode(), vision.ScaleJitter(32, (0.5, 2)), vision.RandomHorizontalFlip()]
    names = ["image", *TARGETS, "category_id"]
    data = coco(targets=TARGETS).map(vision.Joint(steps, ["image", *TARGETS, "per_box"]), names)
    data = data.project(names).batch(2, as_list=names)
    assert [len(boxes) for batch in rows(data) for boxes in batch["boxes"]] == [1, 0, 3]
    ds.testing.check_same_output(data)
    ds.testing.check_resume(data)


def test_a_state_notices_changed_annotations(coco):
    state = coco().create_dict_iterator().state_dict()
    changed = coco(change=lambda content: content["annotations"][0].update(category_id=90))
    with pytest.raises(ValueError, match="digest"):
        changed.create_dict_iterator().load_state_dict(state)


def test_a_file_without_annotations_gives_images_alone(coco):
    found = rows(coco(targets=TARGETS, change=lambda content: content.pop("annotations")))
    assert [row["boxes"].shape for row in found] == [(0, 4)] * 3


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"bbox": [1, 2, 3]}, "notes.json.*'bbox' of annotation 2"),
        ({"bbox": [9, 9, -3, 3]}, "annotation 2.*width, height"),
        ({"category_id": 1.5}, "'category_id' of annotation 2"),
        ({"keypoints": [1, 2, 2]}, "annotation 2 has 3 numbers, but annotation 1 has 6"),
        ({"segmentation": [1, 1, 9, 1, 9, 9]}, "neither a list of polygons"),
        ({"image_id": 77}, "unlisted image 77"),
        ({"segmentation": {"size": [30, 40], "counts": "11"}}, "a.png.*object 1.*do not cover"),
        ({"segmentation": {"size": [40, 30], "counts": [1200]}}, "its size is"),
        ({"segmentation": [[0, 0, 1e9, 0, 5, 5]]}, "near the image"),
    ],
)
def test_bad_annotations_are_named(coco, fields, message):
    with pytest.raises(ds.CorruptRecordError, match=message):
        rows(coco(targets=TARGETS, change=lambda content: content["annotations"][2].update(fields)))


def test_a_missing_image_is_named(coco):
    with pytest.raises(ValueError, match=r"lacks 1 of the 2 images.*'c\.png'"):
        coco(change=lambda content: content["images"][0].update(file_name="c.png"))
