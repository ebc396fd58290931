from enum import IntEnum

HEADER_BYTES: int

class Status(IntEnum):
    FREE = 0
    LENT = 1
    SPOILED = 2

def die_with(parent: int) -> None: ...
def mapping_count() -> int: ...

class Mapping:
    nbytes: int
    def __init__(self, descriptor: int, nbytes: int) -> None: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
