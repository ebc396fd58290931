from ...schema.types import Array

LARGEST_RECORD: int

# Why a scan stopped. 0 means that nothing was wrong.
CUT: int
BAD_LENGTH: int
TOO_LARGE: int

def scan(data: bytes | bytearray) -> tuple[Array, int]:
    """Where the whole frames at the start of `data` end, and why the scan stopped.

    Fewer bytes than a header at the end are not a reason.
    """

def scan_file(path: bytes, position: int, stop: int, size: int) -> tuple[Array, int]:
    """`scan` of a file of `size` bytes, from a frame at `position` to at least `stop`.

    It runs without the GIL, and reads only the headers of large records.
    """

def frame(record: bytes) -> bytes:
    """A record between its length and its checksum."""
