import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import feedline.dataset as ds
from tests.integration.torchrun import ENVIRONMENT, torchrun

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
OFFLINE = {"JAX_PLATFORMS": "cpu", "HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}


def python(script, *arguments):
    command = [sys.executable, *map(str, [script, *arguments])]
    environment = os.environ | ENVIRONMENT | OFFLINE
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def figures(name, job):
    assert job.returncode == 0, job.stderr
    return [float(figure) for figure in re.findall(rf"{name} ([\d.]+)", job.stdout)]


def test_the_manuals_code_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (EXAMPLES.parent / "docs" / "frameworks.md").read_text()
    blocks = re.findall(r"```py\n(.*?)```", page, re.DOTALL)
    assert blocks
    (tmp_path / "manual.py").write_text("\n".join(blocks))
    job = python(tmp_path / "manual.py")
    assert job.returncode == 0, job.stderr


CHAT_CHECKS = """
import pytest
import torch

assert trainer.state.global_step == 8
batch = next(iter(train.to_loader(as_dict=True)))
ids, positions = batch["input_ids"].to(model.device), batch["position_ids"].to(model.device)
alone = model(ids[:, 8:16]).logits
assert torch.allclose(model(ids, position_ids=positions).logits[:, 8:16], alone, atol=1e-5)
assert not torch.allclose(model(ids).logits[:, 8:16], alone, atol=1e-5)

with pytest.raises(ValueError, match="as_dict=True"):
    train.to_loader().attach(trainer)
"""


def test_the_manuals_packed_chats_train_and_do_not_see_each_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (EXAMPLES.parent / "docs" / "language-models.md").read_text()
    blocks = re.findall(r"```py(?:thon)?\n(.*?)```", page.partition("## Flat")[0], re.DOTALL)
    (tmp_path / "manual.py").write_text("\n".join([*blocks, CHAT_CHECKS]))
    job = python(tmp_path / "manual.py")
    assert job.returncode == 0, job.stderr


def test_the_manuals_coco_recipe_keeps_the_columns_of_an_object_together(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train2017").mkdir()
    Image.new("RGB", (64, 48)).save("train2017/a.jpg")
    middle = {"bbox": [8, 8, 48, 32], "segmentation": [[8, 8, 56, 8, 56, 40]], "category_id": 90}
    empty = {"bbox": [1, 1, 0, 0], "segmentation": [[1, 1, 1, 1, 1, 1]], "category_id": 1}
    notes = {
        "images": [{"id": 0, "file_name": "a.jpg", "width": 64, "height": 48}],
        "categories": [{"id": 1, "name": "person"}, {"id": 90, "name": "toothbrush"}],
        "annotations": [
            empty | {"id": 0, "image_id": 0, "iscrowd": 1},
            middle | {"id": 1, "image_id": 0, "iscrowd": 0},
        ],
    }
    Path("instances_train2017.json").write_text(json.dumps(notes))
    page = (EXAMPLES.parent / "docs" / "detection.md").read_text()
    names = {"ds": ds, "vision": ds.vision}
    exec(re.findall(r"```py\n(.*?)```", page, re.DOTALL)[0], names)
    images, (boxes,), (masks,), (categories,), (crowds,) = next(iter(names["data"]))
    assert images.shape == (1, 3, 1024, 1024) and len(boxes) == len(masks) == 1
    assert (categories.tolist(), crowds.tolist()) == ([90], [0])


def test_image_classifier_learns():
    job = python(EXAMPLES / "image_classifier.py", "--epochs=3")
    assert figures("accuracy", job)[-1] > 90


def test_segmenter_learns():
    job = python(EXAMPLES / "segmenter.py", "--epochs=2")
    assert figures("IoU", job)[-1] > 80


def test_baskets_learns():
    job = python(EXAMPLES / "baskets.py", "--orders=5000", "--epochs=4")
    assert figures("accuracy", job)[-1] > 78


def test_language_model_learns_the_same_on_another_world_size_and_takes_changes(
    tmp_path, monkeypatch
):
    # It downloads its tokenizer, but torchrun's ranks may have no network and find it in the cache.
    monkeypatch.setitem(OFFLINE, "HF_HUB_OFFLINE", "0")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    script = [EXAMPLES / "language_model.py", "--checkpoint-every=2", f"--data={tmp_path / 'text'}"]
    whole, resumed = (f"--checkpoint={tmp_path / name}" for name in ("whole.pt", "resumed.pt"))
    expected = figures("loss", python(*script, "--steps=12", whole))
    assert len(expected) == 6
    assert expected[-1] < 0.9 * expected[0]

    first = figures("loss", torchrun(2, *script, "--steps=6", resumed))
    rest = figures("loss", python(*script, "--steps=12", resumed))
    assert first + rest == pytest.approx(expected, abs=1e-3)

    changed = python(*script, "--steps=13", resumed, "--code-share=0.5", "--adapt")
    assert figures("Step", changed) == [13] and "The weights of mix went" in changed.stdout
