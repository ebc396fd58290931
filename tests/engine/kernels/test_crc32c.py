import os
import subprocess
import sys

import numpy as np
import pytest

from feedline.engine.kernels.crc32c import crc32c

NOISE = np.random.default_rng(0).bytes(200_000)


def checksums_of_prefixes(data):
    """The definition, one bit at a time."""
    state = 0xFFFFFFFF
    yield 0
    for byte in data:
        state ^= byte
        for _ in range(8):
            state = (state >> 1) ^ (0x82F63B78 if state & 1 else 0)
        yield state ^ 0xFFFFFFFF


@pytest.mark.parametrize(
    ("data", "expected"),
    [(b"", 0), (b"123456789", 0xE3069283), (bytes(32), 0x8A9136AA), (b"\xff" * 32, 0x62A8AB43)],
)
def test_known_values(data, expected):
    assert crc32c(data) == expected


def test_every_length_across_the_lane_sizes():
    data = memoryview(NOISE)[1:7000]
    found = [crc32c(data[:size]) for size in range(len(data) + 1)]
    assert found == list(checksums_of_prefixes(data))


def test_a_checksum_can_be_continued():
    assert crc32c(NOISE[777:], crc32c(NOISE[:777])) == crc32c(NOISE)


def test_arrays_count_as_their_bytes_and_strided_ones_are_refused():
    array = np.frombuffer(NOISE, np.int64).reshape(-1, 10)
    assert crc32c(array) == crc32c(NOISE)
    with pytest.raises(ValueError, match="contiguous"):
        crc32c(array[:, 0])


def test_the_portable_code_agrees():
    script = (
        "import sys; from feedline.engine.kernels.crc32c import crc32c;"
        "print(crc32c(sys.stdin.buffer.read()))"
    )
    environment = {**os.environ, "FEEDLINE_PORTABLE_KERNELS": "1"}
    output = subprocess.check_output(
        [sys.executable, "-c", script], input=NOISE[3:], env=environment
    )
    assert int(output) == crc32c(NOISE[3:])
