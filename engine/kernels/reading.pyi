from ...schema.types import Array

def gather(paths: Array, files: Array, spans: Array, out: Array) -> tuple[int, int]:
    """Copy spans of files into `out`. Sorting them by file and offset saves system calls.

    `paths` holds NUL-terminated paths end to end. Each row of `files` is (start in `paths`, size,
    mtime and ctime in ns, inode or 0), and of `spans` (file, offset, length, start in `out`).
    Returns a failure (0 for none, -1 for a changed file, else an errno) and the file that had it.
    """

def gather_strings(paths: Array, files: Array, spans: Array, out: Array) -> tuple[int, int]:
    """`gather` into a new `bytes` for each span. Its last number is its place among `out`."""

def fill(path: bytes, stamp: tuple[int, int, int, int], offset: int, out: memoryview) -> int:
    """`gather` for one span of one file. Returns the failure."""

def tar_members(
    path: bytes, stamp: tuple[int, int, int, int], offset: int, largest: int
) -> tuple[int, list[tuple[str, int, int, int]]]:
    """The failure, and some files of a tar archive from `offset` on, as (name, size, start, stop).

    It passes over folders, and stops at a member that is unusual, damaged or above `largest` bytes.
    """
