from ...schema.types import Array

def crc32c(buffer: bytes | bytearray | memoryview | Array, value: int = 0) -> int:
    """The CRC32C of a C-contiguous buffer, continuing from the checksum `value`."""
