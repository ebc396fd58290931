import gzip
import io
import struct
import tracemalloc
import zlib

import pytest

from feedline.engine.formats.tfrecord.frames import compression_of, local_frames, stream_frames
from feedline.engine.kernels.framing import LARGEST_RECORD
from feedline.engine.storage.local import LocalFile
from feedline.schema import CorruptRecordError, PipelineError
from tests.engine.formats.tfrecord.messages import checked, frame


@pytest.fixture(params=["indexed", "streamed"])
def scan(request, tmp_path):
    """Gives the (offset, size) of each frame in some bytes, and the error that followed them."""

    def run(data):
        path = tmp_path / "data"
        path.write_bytes(data)
        indexed = request.param == "indexed"
        found = []
        try:
            for part in (
                local_frames(LocalFile.at(str(path)))
                if indexed
                else stream_frames(io.BytesIO(data))
            ):
                found += zip(
                    (part.starts + part.offset).tolist(), part.lengths.tolist(), strict=True
                )
                assert indexed or data[part.offset :].startswith(part.data.tobytes())
        except CorruptRecordError as error:
            return found, error
        return found, None

    return run


def test_records_of_every_size_are_found(scan):
    sizes = [0, 1, 3_000_000, *range(1500), 20_000, 20_000, 5, 200_000, 0]
    found, error = scan(b"".join(frame(bytes(size)) for size in sizes))
    assert error is None
    assert [size - 16 for _, size in found] == sizes
    assert [offset for offset, _ in found] == [0] + [sum(span) for span in found[:-1]]


def test_an_empty_file_has_no_records(scan):
    assert scan(b"") == ([], None)


def test_a_cut_anywhere_raises_after_the_whole_records(scan):
    whole = frame(b"first") + frame(b"second")
    for size in range(22, len(whole)):
        found, error = scan(whole[:size])
        assert found == [(0, 21)]
        assert "cut short" in str(error)
        assert error.offset == 21


def test_a_flip_anywhere_in_a_header_raises(scan):
    for position in range(21, 33):
        data = bytearray(frame(b"first") + frame(b"second"))
        data[position] ^= 4
        found, error = scan(bytes(data))
        assert (found, error.offset) == ([(0, 21)], 21)
        assert "length is damaged" in str(error)


@pytest.mark.parametrize(
    ("length", "message"),
    [
        (2**64 - 1, "limit"),
        (2**40, "limit"),
        (LARGEST_RECORD + 1, "limit"),
        (LARGEST_RECORD, "cut"),
    ],
)
def test_a_huge_length_is_refused_without_a_huge_allocation(scan, length, message):
    tracemalloc.start()
    _, error = scan(frame(b"first") + checked(struct.pack("<Q", length)) + bytes(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert message in str(error)
    assert str(length) in str(error)
    assert peak < 4_000_000


@pytest.mark.parametrize("data", [b"hi\n", b"name,age\nAda,36\n\x1b[2J"])
def test_another_format_is_called_that(scan, data):
    assert "not a TFRecord file" in str(scan(data)[1])


def test_a_file_that_shrinks_is_not_called_corrupt(tmp_path):
    path = tmp_path / "data"
    path.write_bytes(frame(b"first") * 3)
    file = LocalFile.at(str(path))
    path.write_bytes(frame(b"first"))
    with pytest.raises(PipelineError, match="changed"):
        list(local_frames(file))


def test_compression_is_told_by_content():
    for data in (b"", frame(b"record") * 20):
        assert compression_of(data[:64]) is None
        assert compression_of(gzip.compress(data)[:64]) == "gzip"
        for level in (0, 1, 6, 9):
            assert compression_of(zlib.compress(data, level)[:64]) == "zlib"
    assert compression_of(b"x,y\n1,2\n3,4\n5,6\n") is None


@pytest.mark.parametrize("length", [0x088B1F, 0x9C78, 0x0178])
def test_a_length_that_looks_like_a_magic_number_is_still_plain(length):
    assert compression_of(frame(bytes(length))[:64]) is None
