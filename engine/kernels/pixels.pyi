from collections.abc import Sequence

from ...schema.types import Array

class JpegError(Exception):
    """libjpeg refused a file, or found it damaged."""

def bind(path: str, may_walk: bool) -> bool:
    """Decode with the libjpeg-turbo that this loaded library links to, if it is a known one.

    Without `may_walk`, only the library's public calls are used. No decoding may be under way.
    """

def jpeg_sizes(files: list[Array]) -> Array:
    """The height and width in each file's header."""

def render(
    sources: Array | list[Array],
    sizes: Array,
    axes: Array,
    outputs: Array | list[Array],
    *,
    are_jpegs: bool,
    frames: int,
    method: int,
    antialias: bool,
    border: int,
    fill: Array,
    effects: Sequence[tuple[Array, Array | None]],
    table: Array | None,
    stages: Array | None,
    planar: bool,
) -> None:
    """Write each source, of its height and width in `sizes`, to its output.

    `axes[row]` holds the six fields of an `Axis` (see `compose.h`) for y, then for x. `fill` is one
    pixel, and so gives the sources' type and channels. `table[channel, byte]` is an output value.
    `stages` may hold the formula that filled it (see `rgb_rows.h`), and changes only the speed.
    """

def erase(
    images: Array | list[Array], sizes: Array, boxes: Array, frames: int, colours: Array
) -> None:
    """Paint each (top, bottom, left, right) of `boxes[row]` in all the frames of an image.

    The frames take the pixels of `colours` in turn, so they may be the planes of its channels.
    """
