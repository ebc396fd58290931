import bz2
import gzip
import io
import lzma
import random
import struct
import zlib
from itertools import pairwise

import pyarrow as pa
import pytest

import feedline.dataset as ds
from feedline.engine.files.compression import compression_of, decompressed
from tests.file_checks import rows_before_error, saved


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


PACKERS = {"gzip": gzip.compress, "zstd": zstd, "bzip2": bz2.compress, "xz": lzma.compress}
EVERY = pytest.mark.parametrize("kind", PACKERS)
TEXT = b"".join(b"%d\n" % (n * 7919 % 10007) for n in range(20_000))


def unpacked(content, kind, step=1 << 20):
    stream = decompressed(io.BytesIO(content), kind)
    return b"".join(iter(lambda: stream.read(step), b""))


@pytest.mark.parametrize("kind", [*PACKERS, "zlib"])
@pytest.mark.parametrize("step", [97, 5000, 1 << 20])
def test_joined_streams_are_read_whole(kind, step):
    pack, draws = PACKERS.get(kind, zlib.compress), random.Random(step)
    cuts = [0, 0, *sorted(draws.sample(range(len(TEXT)), 6)), len(TEXT)]
    content = b"".join(
        pack(TEXT[start:stop]) + bytes(draws.choice([0, 4, 5000])) for start, stop in pairwise(cuts)
    )
    assert unpacked(content, kind, step) == TEXT


def test_a_gzip_header_may_have_every_field():
    whole = gzip.compress(TEXT)
    extra = struct.pack("<H", 9000) + b"x" * 9000
    header = whole[:3] + b"\x1e" + whole[4:10] + extra + b"n" * 30_000 + b"\0" + b"note\0"
    content = header + struct.pack("<H", zlib.crc32(header) & 0xFFFF) + whole[10:]
    assert gzip.decompress(content) == TEXT
    assert unpacked(content * 2, "gzip") == TEXT * 2


def test_a_gzip_trailer_may_lie_across_two_reads():
    noise = random.Random(0).randbytes(1 << 17)
    for size in range(len(noise) - 75, len(noise) - 25):
        assert unpacked(gzip.compress(noise[:size]) * 2, "gzip") == noise[:size] * 2


@EVERY
def test_a_cut_anywhere_or_trailing_garbage_is_damage(kind):
    content = PACKERS[kind](TEXT[:300])
    for broken in [content[:cut] for cut in range(len(content))] + [content + b"x", content + TEXT]:
        with pytest.raises(ds.CorruptRecordError, match=f"the {kind} stream is"):
            unpacked(broken, kind)


def test_a_flipped_bit_in_gzip_never_gives_other_bytes():
    content = gzip.compress(TEXT[:600])
    for at in range(len(content)):
        damaged = bytearray(content)
        damaged[at] ^= 1 << at % 8
        try:
            found = unpacked(damaged, "gzip")
        except ds.CorruptRecordError:
            continue
        assert found == TEXT[:600]


def test_zstd_may_begin_with_a_skippable_frame_and_have_a_long_window():
    def frame(window_bits):
        header = b"\x28\xb5\x2f\xfd\0" + bytes([window_bits - 10 << 3])
        return b"\x50\x2a\x4d\x18\1\0\0\0?" + header + b"\x11\0\0ab"

    assert compression_of(frame(31)) == "zstd"
    assert unpacked(frame(31), "zstd") == b"ab"
    with pytest.raises(ds.CorruptRecordError, match="more than 2 GiB, which is the limit"):
        unpacked(frame(32), "zstd")


@EVERY
@pytest.mark.parametrize(
    ("source", "content"),
    [
        (ds.TextFileDataset, b"1\n2\n"),
        (ds.JsonlDataset, b'{"a": "1"}\n{"a": "2"}\n'),
        (ds.CSVDataset, b"a\n1\n2\n"),
    ],
)
def test_sources_know_compression_by_content(kind, source, content, tmp_path):
    path = tmp_path / "data"
    path.write_bytes(PACKERS[kind](content[:3]) + PACKERS[kind](content[3:]))
    assert [cell.item() for (cell,) in source(path, shuffle=False)] == ["1", "2"]


@pytest.mark.parametrize("content", ["", "\0" * 4096], ids=["empty", "zeros"])
@pytest.mark.parametrize("name", ["a.gz", "a.ZST", "a.bz2", "a.xz"])
@pytest.mark.parametrize("source", [ds.JsonlDataset, ds.TFRecordDataset, ds.WebDataset])
def test_a_compressed_shard_that_was_never_written_is_damage(source, name, content, tmp_path):
    _, error = rows_before_error(source(saved(tmp_path, content, name)))
    assert isinstance(error, ds.CorruptRecordError) and error.path.endswith(name)
