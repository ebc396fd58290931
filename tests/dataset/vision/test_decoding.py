import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, features

import feedline.dataset as ds
from feedline.dataset import vision
from feedline.engine.vision import codecs
from feedline.engine.vision.images import Images
from feedline.engine.vision.sources import Sources
from tests.dataset.vision.pictures import (
    assert_identical,
    by_pillow,
    encoded,
    jpegs,
    mapped,
    photo,
)

JPEGS = jpegs()
decode = vision.Decode()
# Its box is small, and never reaches the last rows.
decode_top = ds.transforms.Compose([decode, vision.CenterCrop(8)])


@pytest.fixture(params=["walker", "public calls"])
def either_way(request, monkeypatch):
    """Decodes as with a verified version of libjpeg, and as with any other."""
    if request.param == "public calls":
        monkeypatch.setattr(codecs, "_VERIFIED_LIBJPEG_TURBO", ())
    codecs._has_libjpeg.cache_clear()
    yield
    codecs._has_libjpeg.cache_clear()


def crops(files, corners, sizes):
    whole = Images.whole(Sources.of_files([np.frombuffer(file, np.uint8) for file in files]))
    return whole.crop(np.array(corners), np.array(sizes)).render()


@pytest.mark.parametrize("kind", JPEGS)
def test_jpegs_equal_pillows(kind):
    assert_identical(decode(JPEGS[kind]), by_pillow(JPEGS[kind]))


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("kind", JPEGS)
def test_any_crop_has_the_pixels_of_the_whole(kind):
    whole, rng = by_pillow(JPEGS[kind]), np.random.default_rng(0)
    ends = np.sort(rng.integers(whole.shape[:2], size=(300, 2, 2)), axis=1)
    ends[::2, 1] = np.minimum(ends[::2, 0] + rng.integers(3, size=(150, 2)), ends[::2, 1])
    found = crops([JPEGS[kind]] * 300, ends[:, 0], ends[:, 1] - ends[:, 0] + 1)
    for crop, ((top, left), (bottom, right)) in zip(found, ends, strict=True):
        assert_identical(crop, whole[top : bottom + 1, left : right + 1])


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 2), st.integers(1, 100))
def test_jpegs_of_any_size_to_their_last_pixel(height, width, subsampling, quality):
    file = encoded(photo(height, width, noise=60), subsampling=subsampling, quality=quality)
    whole = by_pillow(file)
    assert_identical(decode(file), whole)
    assert_identical(crops([file], [[height - 1, width - 1]], [[1, 1]])[0], whole[-1:, -1:])


def test_a_file_is_not_decoded_with_the_tables_of_the_one_before():
    files = [*JPEGS.values(), encoded(photo(), "PNG"), *reversed(JPEGS.values())]
    with ds.config._changed(block_rows=len(files)):
        for found, file in zip(mapped(files, decode), files, strict=True):
            assert_identical(found, by_pillow(file))


@pytest.mark.skipif(not features.check("libjpeg_turbo"), reason="Pillow has another libjpeg")
def test_the_kernel_finds_pillows_libjpeg():
    assert codecs.is_for_kernel(np.frombuffer(JPEGS["4:2:0"], np.uint8))


def test_pillow_decodes_where_the_kernel_cannot(monkeypatch):
    steps = [vision.RandomCropDecodeResize(20), vision.HWC2CHW()]
    files = list(JPEGS.values())
    expected = np.stack(mapped(files, steps))
    monkeypatch.setattr(codecs, "_has_libjpeg", lambda: False)
    assert_identical(np.stack(mapped(files, steps)), expected)


@pytest.mark.parametrize("format", ["PNG", "WEBP", "BMP", "TIFF", "PPM", "JPEG2000"])
def test_lossless_formats(format):
    image = photo(20, 30)
    assert_identical(decode(encoded(image, format, lossless=True)), image)


@pytest.mark.filterwarnings("error")
def test_every_kind_of_colour_becomes_rgb():
    rgb = photo(20, 30)
    grey, alpha = rgb[..., 0], rgb[..., 1]
    greys, palette = np.dstack([grey] * 3), Image.fromarray(rgb).quantize(16)
    colours = np.reshape(palette.getpalette(), (-1, 3)).astype(np.uint8)[np.asarray(palette)]
    second = Image.new("P", palette.size)
    for file, expected in [
        (encoded(grey, "PNG"), greys),
        (encoded(grey > 99, "PNG"), (greys > 99) * np.uint8(255)),
        (encoded(np.dstack([grey, alpha]), "PNG"), greys),
        (encoded(np.dstack([rgb, alpha]), "PNG"), rgb),
        (encoded(grey.astype(np.uint16) * 257, "PNG"), greys),
        (encoded(grey.astype(np.uint16) * 257, "TIFF"), greys),
        (encoded(grey.astype(np.uint16) * 257, "PPM"), greys),
        (encoded(palette, "PNG", transparency=bytes(range(16))), colours),
        (encoded(palette, "GIF", save_all=True, append_images=[second]), colours),
        (encoded(Image.fromarray(rgb).convert("CMYK"), "TIFF"), rgb),
    ]:
        assert_identical(decode(file), expected)


def test_black_ink_counts():
    inks = np.dstack([photo(20, 30), photo(20, 30)[::-1, :, 0]])
    file = encoded(Image.frombytes("CMYK", (30, 20), inks.tobytes()))
    assert_identical(decode(file), by_pillow(file))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_exif_is_ignored_whether_sound_or_not(format):
    turned, expected = Image.Exif(), by_pillow(encoded(photo(), format))
    turned[0x0112] = 6
    for exif in (turned.tobytes(), b"Exif\0\0II*\0\xff\xff\xff\x7f", b"Exif\0\0nonsense"):
        assert_identical(decode(encoded(photo(), format, exif=exif)), expected)


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, -1), (8, 1)])
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_tiff_is_turned_by_its_orientation(orientation, turns, compression):
    tags = Image.Exif()
    tags[0x0112] = orientation
    file = encoded(photo(), "TIFF", exif=tags, compression=compression)
    assert_identical(decode(file), np.rot90(photo(), turns).copy())


@pytest.mark.parametrize("kind", ["4:2:0", "restarts", "progressive", "grey"])
def test_spare_bytes_before_the_end_are_passed_over(kind):
    file = JPEGS[kind]
    for spare in (b"written by a scanner, model 9000", bytes(range(1, 200))):
        assert_identical(decode(file[:-2] + spare + file[-2:]), by_pillow(file))


def test_a_scan_that_damage_ends_early_is_not_taken_for_spare_bytes():
    file = JPEGS["4:2:0"]
    for place in range(len(file) // 2, len(file) - 700, 23):
        with pytest.raises(ds.CorruptRecordError):
            decode(file[: place + 600] + file[place:])


def test_a_lossless_grey_jpeg():
    """Its four samples differ from their predictions by nothing, which takes one bit each."""
    frame = b"\xff\xc3" + struct.pack(">HBHHB3B", 11, 8, 2, 2, 1, 1, 0x11, 0)
    table = b"\xff\xc4" + struct.pack(">HB16sB", 20, 0, b"\x01", 0)
    scan = b"\xff\xda" + struct.pack(">H6B", 8, 1, 1, 0, 1, 0, 0) + b"\x0f"
    found = decode(b"\xff\xd8" + frame + table + scan + b"\xff\xd9")
    assert_identical(found, np.full((2, 2, 3), 128, np.uint8))


@pytest.mark.usefixtures("either_way")
def test_what_cameras_add_is_harmless():
    file = JPEGS["4:2:0"]
    tables = file.index(b"\xff\xdb")
    for padded in (
        file + b"a video follows",
        file + file,
        file[:-2] + bytes(40) + file[-2:],
        file[:-2] + b"\xff\xff" + file[-2:],
        file[:tables] + b"stray" + file[tables:],
    ):
        assert_identical(decode(padded), by_pillow(file))
        assert_identical(decode_top(padded), decode_top(file))


def test_a_file_may_be_bytes_or_an_array():
    file = encoded(np.zeros((4, 4, 3), np.uint8), "BMP")
    assert file.endswith(b"\0")
    spaced = np.frombuffer(file, np.uint8).repeat(2)[::2]
    for spelling in (file, np.array(file), np.frombuffer(file, np.int8), spaced):
        for transform in (decode, vision.Decode(rgb=True)):
            assert_identical(transform(spelling), np.zeros((4, 4, 3), np.uint8))


@pytest.mark.parametrize("kind", ["4:2:0", "restarts", "progressive", "PNG", "GIF", "WEBP", "BMP"])
def test_a_cut_anywhere_is_found_even_below_the_crop(kind):
    file = JPEGS.get(kind) or encoded(photo(), kind)
    for size in range(0, len(file) - 4, len(file) // 40):
        for transform in (decode, decode_top):
            with pytest.raises(ds.CorruptRecordError):
                transform(file[:size])


@pytest.mark.usefixtures("either_way")
def test_a_cut_is_found_although_the_end_marker_follows():
    for transform in (decode, decode_top):
        with pytest.raises(ds.CorruptRecordError, match="premature end"):
            transform(JPEGS["4:2:0"][:-50] + b"\xff\xd9")


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("kind", ["4:2:0", "restarts", "own tables"])
def test_the_verdict_on_a_changed_byte_does_not_depend_on_the_crop(kind):
    def outcome(transform, file):
        try:
            return transform(file).tobytes()
        except ds.PipelineError as error:
            return error.args[0]

    refusals, start = 0, JPEGS[kind].index(b"\xff\xc4")
    for place in np.linspace(start, len(JPEGS[kind]) - 1, 100, dtype=int):
        file = bytearray(JPEGS[kind])
        file[place] ^= 0x55
        whole = outcome(lambda file: vision.CenterCrop(8)(decode(file)), bytes(file))
        assert outcome(decode_top, bytes(file)) == whole
        refusals += isinstance(whole, str)
    assert refusals > 10


def test_a_changed_png_byte_is_found():
    file = bytearray(encoded(photo(), "PNG", compress_level=0))
    file[len(file) // 2] ^= 1
    with pytest.raises(ds.CorruptRecordError, match="checksum"):
        decode(bytes(file))


def claiming(format, height, width):
    """A small file whose header has this size."""
    file = bytearray(encoded(photo(8, 8), format))
    if format == "JPEG":
        struct.pack_into(">2H", file, file.index(b"\xff\xc0") + 5, height, width)
    else:
        struct.pack_into(">2I", file, 16, width, height)
        struct.pack_into(">I", file, 29, zlib.crc32(file[12:29]))
    return bytes(file)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_the_pixel_limit_is_checked_from_the_header(format):
    for height, width in [(8000, 10_001), (10_000, 10_000), (65_000, 65_000)]:
        for transform in (decode, vision.RandomCropDecodeResize(8)):
            with pytest.raises(ds.PipelineError, match="over the limit of 80,000,000 pixels"):
                transform(claiming(format, height, width))
    with pytest.raises(ds.CorruptRecordError):
        decode_top(claiming(format, 8000, 10_000))


def test_endless_scans_are_refused():
    file = JPEGS["scan-per-colour"]
    last_scan = file[file.rindex(b"\xff\xda") : -2]
    with pytest.raises(ds.CorruptRecordError, match="over 500 scans"):
        decode(file[:-2] + last_scan * 600 + file[-2:])


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (b"<html>Not found</html>", "start with b'<html>Not fo'"),
        (b"", "These 0 bytes"),
        (b"%!PS-Adobe-3.0 EPSF-3.0", "not a whole image"),
        (encoded(np.zeros((2, 2), np.float32), "TIFF"), "range is not known"),
        ("cat.jpg", "Expected an encoded image"),
        (photo(2, 2), "Expected an encoded image"),
    ],
    ids=["html", "empty", "postscript", "floats", "path", "pixels"],
)
def test_what_is_no_image_is_described(cell, message):
    with pytest.raises(ds.PipelineError, match=message):
        decode(cell)
