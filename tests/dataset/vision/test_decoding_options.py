import io

import numpy as np
import pytest
from PIL import Image, ImageOps

import feedline.dataset as ds
from feedline.dataset import transforms, vision
from feedline.engine.vision import codecs
from feedline.schema import Ragged
from tests.dataset.vision.pictures import assert_identical, by_pillow, encoded, mapped, photo

FILE = encoded(photo())


def test_pil_images_reach_the_caller_and_functions():
    def kind(image):
        return f"{image.mode} {image.size}" if isinstance(image, Image.Image) else "array"

    to_pil, small = vision.Decode(to_pil=True), vision.Resize((4, 6))
    assert_identical(np.asarray(to_pil(FILE)), by_pillow(FILE))
    assert kind(to_pil(FILE)) == kind(vision.ToPIL()(photo())) == "RGB (101, 75)"
    for steps, expected in [
        ([to_pil], "RGB (101, 75)"),
        ([to_pil, transforms.RandomApply([small], 1), vision.Grayscale()], "L (6, 4)"),
        ([vision.Decode(), small, vision.ToPIL()], "RGB (6, 4)"),
        ([to_pil, vision.ToTensor()], "array"),
        ([vision.Decode()], "array"),
    ]:
        assert mapped([FILE], [*steps, kind]) == [expected]
        assert transforms.Compose([*steps, kind])(FILE) == expected
    (found,) = mapped([FILE], [to_pil, ImageOps.invert, vision.Invert()])
    assert_identical(found, by_pillow(FILE))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("mode", ["RGB", "UNCHANGED"])
def test_exif_orientation_on_request(format, mode):
    files, tags = [], Image.Exif()
    for tags[0x0112] in range(10):
        files.append(encoded(photo(20, 30), format, exif=tags))
    steps = [vision.Decode(mode=mode, apply_exif_orientation=True), vision.RandomVerticalFlip(1)]
    with ds.config._changed(block_rows=10):
        for found, file in zip(mapped(files, steps), files, strict=True):
            expected = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
            assert_identical(found, np.asarray(expected)[::-1].copy())


def test_exif_that_cannot_be_read_turns_nothing():
    file = encoded(photo(), exif=b"Exif\0\0nonsense")
    assert_identical(vision.Decode(apply_exif_orientation=True)(file), by_pillow(file))


def test_grey_on_request():
    for file in (FILE, encoded(photo()[..., 0]), encoded(photo(), "PNG")):
        expected = np.asarray(Image.open(io.BytesIO(file)).convert("L"))[..., None]
        assert_identical(vision.Decode(mode="GRAY")(file), expected)


def test_samples_as_they_are_stored():
    grey, palette = photo()[..., 0].copy(), Image.fromarray(photo()).quantize(9)
    for image, format, expected in [
        (palette, "PNG", np.asarray(palette)),
        (grey > 99, "PNG", (grey > 99).astype(np.uint8)),
        (deep := grey * np.uint16(200), "PNG", deep),
        (alpha := np.dstack([photo(), grey]), "PNG", alpha),
        (floats := grey / np.float32(7), "TIFF", floats),
    ]:
        assert_identical(vision.Decode(mode="UNCHANGED")(encoded(image, format)), expected)


def test_a_list_of_files_is_a_clip():
    files = [FILE, encoded(photo(noise=50), "PNG")]
    clip = np.stack(list(map(by_pillow, files)))
    data = ds.GeneratorDataset([(files,), (files[:1],)], ["clip"], shuffle=False)
    rows = data.map(vision.Decode(frames=True)).create_tuple_iterator(output_numpy=True)
    for (found,), expected in zip(rows, (clip, clip[:1]), strict=True):
        assert_identical(found, expected)
    assert vision.RandomCropDecodeResize(8)(files).shape == (2, 8, 8, 3)
    arrays = Ragged.from_rows(np.frombuffer(file, np.uint8) for file in files)
    assert_identical(vision.Decode()(arrays), clip)
    assert vision.Decode()(files[:1]).shape == (75, 101, 3)
    with pytest.raises(ds.PipelineError, match=r"shapes \(9, 9, 3\) and \(75, 101, 3\)"):
        vision.Decode()([FILE, encoded(photo(9, 9))])


def test_all_the_frames_of_an_animation(monkeypatch):
    clip = np.stack([photo(noise=noise) for noise in (0, 30, 60)])
    file = encoded(
        clip[0], "PNG", save_all=True, append_images=list(map(Image.fromarray, clip[1:]))
    )
    assert_identical(vision.Decode(frames=True)(file), clip)
    monkeypatch.setattr(codecs, "MAX_PIXELS", 20_000)
    with pytest.raises(ds.PipelineError, match="frames together are over the limit"):
        vision.Decode(frames=True)(file)
