from ...schema.types import Array

class JpegError(Exception):
    """libjpeg refused a file, or found it damaged."""

def bind(path: str) -> bool:
    """Decode with the libjpeg-turbo that this loaded library links to, if it is a known one."""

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
    border: int,
    fill: Array,
    table: Array | None,
    planar: bool,
) -> None:
    """Write each source, of its height and width in `sizes`, to its output.

    `axes[row]` holds the six fields of an `Axis` (see `compose.h`) for y, then for x. `fill` is one
    pixel, and so gives the sources' type and channels. `table[channel, byte]` is an output value.
    """
