"""Encoded images. Our kernel decodes JPEG with Pillow's libjpeg-turbo, and Pillow the rest."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np

from ...schema.errors import CorruptRecordError, import_extra
from ...schema.types import Array, type_name, type_of
from ..kernels import pixels

# Just under the size at which Pillow starts to warn.
MAX_PIXELS = 80_000_000

# Not all that Pillow knows: some formats have no signature, and EPS would run Ghostscript.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "PPM", "AVIF", "JPEG2000")

# The kernel relies on how these lay out their structures. With any other, Pillow decodes.
_KNOWN_LIBJPEG_TURBO = ("2.", "3.")

# Its walk through the Huffman codes replaces a private part of the library. Add a version here only
# once the decoding tests and the fuzzer have passed with it. Any other gets the public calls alone.
_VERIFIED_LIBJPEG_TURBO = frozenset({"3.1.1", "3.1.2", "3.1.3", "3.1.4.1", "3.2.0"})

_ORIENTATION_TAG = 0x0112


def file_bytes(cell: Any) -> Array:
    """An encoded image as a contiguous uint8 array."""
    if not isinstance(cell, np.ndarray):
        raise TypeError(f"Expected an encoded image, but found a {type(cell).__name__}.")
    if cell.size == 1 and isinstance(cell.item(), bytes):
        # `item` would drop the trailing NULs of a fixed-width value.
        return np.frombuffer(cell.item() if cell.dtype.hasobject else cell.tobytes(), np.uint8)
    if cell.ndim != 1 or cell.dtype not in (np.uint8, np.int8):
        raise TypeError(
            "Expected an encoded image (bytes, or a 1-D array of uint8 or int8), but found "
            f"{type_name(type_of(cell))} of shape {cell.shape}."
        )
    return np.ascontiguousarray(cell).view(np.uint8)


def is_for_kernel(file: Array) -> bool:
    """Whether the pixel kernel decodes this file. If not, `decode` does."""
    return file.ndim == 1 and _has_libjpeg() and file[:3].tobytes() == b"\xff\xd8\xff"


def measure(files: list[Array]) -> Array:
    """Each image's height and width, from its header. None is over the limit."""
    sizes = np.empty((len(files), 2), np.int64)
    jpegs = []
    for row, file in enumerate(files):
        if is_for_kernel(file):
            jpegs.append(row)
        else:
            with _opened(file) as image:
                sizes[row] = image.height, image.width
    if jpegs:
        with reporting_damage():
            sizes[jpegs] = pixels.jpeg_sizes([files[row] for row in jpegs])
    check_limit(sizes)
    return sizes


def check_limit(sizes: Array) -> None:
    areas = sizes[:, 0].astype(np.float64) * sizes[:, 1]
    if areas.max() > MAX_PIXELS:
        height, width = sizes[areas.argmax()]
        raise ValueError(
            f"An image of {height} x {width} pixels is over the limit of {MAX_PIXELS:,} pixels."
        )


def decode(file: Array, to_rgb: bool = True) -> Array:
    """The first frame of a measured file: as RGB bytes without its transparency, or as stored."""
    return next(_frames(file, to_rgb))


def decode_frames(file: Array, to_rgb: bool) -> list[Array]:
    """Every frame or page. The limit on pixels holds for all of them together."""
    return list(_frames(file, to_rgb))


def orientation(file: Array) -> int:
    """The EXIF orientation that is still to be applied, or 1 if none can be read."""
    with _opened(file) as image, suppress(Exception):
        found = image.getexif().get(_ORIENTATION_TAG)
        # Pillow turns a TIFF by itself.
        if found in range(2, 9) and image.format != "TIFF":
            return int(found)
    return 1


def _frames(file: Array, to_rgb: bool) -> Iterator[Array]:
    # Decoding alone does not look at PNG's checksums.
    with _opened(file) as image:
        image.verify()
    total = 0
    with _opened(file) as image:
        for frame in import_extra("PIL.ImageSequence", "vision").Iterator(image):
            total += frame.height * frame.width
            if total > MAX_PIXELS or (to_rgb and _has_no_range(frame)):
                break
            yield _rgb(frame) if to_rgb else _as_stored(frame)
        else:
            return
    if total > MAX_PIXELS:
        raise ValueError(f"The frames together are over the limit of {MAX_PIXELS:,} pixels.")
    raise ValueError(
        "The image has signed, 32-bit or float samples, whose range is not known. "
        'Decode(mode="UNCHANGED") gives them as they are.'
    )


def _has_no_range(image: Any) -> bool:
    return image.mode in ("I", "F") and (image.mode, image.format) != ("I", "PPM")


def _rgb(image: Any) -> Array:
    if image.mode.startswith("I"):
        return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
    # Pillow warns when a palette's transparency is dropped in one step.
    opaque = image.convert("RGBA") if "transparency" in image.info else image
    return np.asarray(opaque if opaque.mode == "RGB" else opaque.convert("RGB"))


def _as_stored(image: Any) -> Array:
    samples = np.asarray(image)
    if image.mode == "1":
        return samples.view(np.uint8).clip(0, 1)
    return samples.astype(samples.dtype.newbyteorder("="), copy=False)


@contextmanager
def reporting_damage() -> Iterator[None]:
    """For calls to the pixel kernel."""
    try:
        yield
    except pixels.JpegError as error:
        raise CorruptRecordError(f"The JPEG image cannot be decoded: {error}.") from error


@cache
def _has_libjpeg() -> bool:
    version = import_extra("PIL.features", "vision").version("libjpeg_turbo") or ""
    library = getattr(import_extra("PIL.Image", "vision").core, "__file__", "")
    may_walk = version in _VERIFIED_LIBJPEG_TURBO
    return version.startswith(_KNOWN_LIBJPEG_TURBO) and pixels.bind(library, may_walk)


@contextmanager
def _opened(file: Array) -> Iterator[Any]:
    pillow = import_extra("PIL.Image", "vision")
    try:
        with pillow.open(io.BytesIO(file.data), formats=_FORMATS) as image:
            yield image
    except (pillow.DecompressionBombError, pillow.DecompressionBombWarning) as error:
        raise ValueError(f"The image is over the limit of {MAX_PIXELS:,} pixels.") from error
    except pillow.UnidentifiedImageError as error:
        raise CorruptRecordError(
            f"These {len(file)} bytes, which start with {file[:12].tobytes()!r}, are not a whole "
            f"image in any of the formats {', '.join(_FORMATS)}."
        ) from error
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders report damage with many types.
        raise CorruptRecordError(f"The image cannot be decoded: {error}.") from error
