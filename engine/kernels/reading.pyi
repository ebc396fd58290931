from ...schema.types import Array

def gather(paths: Array, files: Array, spans: Array, out: Array) -> tuple[int, int]:
    """Copy spans of files into `out`. Sorting them by file and offset saves system calls.

    `paths` holds NUL-terminated paths end to end. Each row of `files` is (start in `paths`, size,
    time of last change in ns), and each row of `spans` is (file, offset, length, start in `out`).
    Returns a failure (0 for none, -1 for a changed file, else an errno) and the file that had it.
    """

def fill(path: bytes, size: int, modified: int, offset: int, out: memoryview) -> int:
    """`gather` for one span of one file. Returns the failure."""
