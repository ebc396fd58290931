"""Feeds mutated records and files to sanitized kernels. `run_tfrecord.sh` builds and starts it.

Mutated records get valid checksums, so that they reach the parser, and whatever protobuf makes of
one is compared with what we make of it.
"""

import io
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

import tests.fuzz.sanitized  # noqa: F401

# isort: split
from feedline.engine.blocks import columns
from feedline.engine.blocks.block import Origin
from feedline.engine.files import Records
from feedline.engine.formats.tfrecord.decoder import Decoder
from feedline.engine.formats.tfrecord.frames import local_frames, stream_frames
from feedline.engine.kernels.example import list_features
from feedline.engine.storage.local import LocalFile
from feedline.schema import CorruptRecordError, dtype
from feedline.schema.column import ColumnSpec
from tests.engine.formats.tfrecord import messages

NAMES = ["a", "bb", "exactly8", "a_rather_long_feature_name", "n" * 120]
TYPES = [getattr(dtype, name) for name in dtype.__all__ if name != "object_"]
KIND_OF = {dtype.int64: "int64_list", dtype.float32: "float_list", dtype.bytes: "bytes_list"}
TELLING_BYTES = [0, 1, 0x08, 0x0A, 0x0B, 0x0C, 0x0D, 0x12, 0x1A, 0x7F, 0x80, 0xFF]


def random_values():
    count = random.choice([0, 1, 1, 1, 2, 4, random.randrange(100)])
    bits = random.choice([1, 7, 8, 21, 56, 64])
    kind, make = random.choice(
        [
            (int, lambda: random.getrandbits(bits) - (2**63 if bits == 64 else 0)),
            (float, lambda: float(random.choice([0.5, 3, -1e5, 2**63, "nan", "inf"]))),
            (bytes, lambda: random.randbytes(random.randrange(5))),
        ]
    )
    return [make() for _ in range(count)] or kind


def random_record():
    names = random.sample(NAMES, len(NAMES))
    context = {name: random_values() for name in names[: random.randint(1, 5)]}
    steps = [random_values()] * random.randrange(3)
    return messages.sequence_example(context, **dict.fromkeys(names[random.randint(3, 5) :], steps))


def mutated(data, others):
    data = bytearray(data)
    for _ in range(random.choice([0, 1, 1, 1, 2, 8])):
        at = random.randint(0, len(data))
        other = random.choice(others)
        start, stop, replacement = random.choice(
            [
                (at, at + 1, random.randbytes(1)),
                (at, at + 1, [random.choice(TELLING_BYTES)]),
                (at, at + 1, [(byte + random.choice([-1, 1])) % 256 for byte in data[at : at + 1]]),
                (at, at + 1, messages.varint(2 ** random.randrange(65) - 1)),
                (at, at + random.randrange(8), other[at : at + random.randrange(8)]),
                (at, at + 12, b"\xff" * 12),
                (at, len(data), b""),
                (len(data), len(data), other),
            ]
        )
        data[start:stop] = replacement
    return bytes(data)


def random_spec(name):
    ragged_rank = random.choice([0, 0, 1, 2])
    shape = random.choice([None, (), (1,), (2,)] + [(-1, 2), (2, -1), (0,)] * (not ragged_rank))
    default = [] if (ragged_rank or shape is None) and random.random() < 0.3 else None
    return ColumnSpec(name, random.choice(TYPES), shape, default, ragged_rank)


def decode(frames, specs):
    """The data is an allocation of its own, so that a read past either end is caught."""
    lengths = np.array([len(frame) for frame in frames], np.int64)
    starts = np.cumsum(lengths) - lengths
    padding = bytes(random.choice([0, random.randrange(160)]))
    data = np.frombuffer(b"".join(frames) + padding, np.uint8).copy()
    block = Decoder(specs).decode(Records(data, starts, lengths, starts, Origin(starts, starts)))
    for column in block.columns.values():
        assert len(columns.take(column, np.arange(len(frames)))) == len(frames)
    return block


def compare_with_protobuf(records, tally):
    specs = [ColumnSpec(name, random.choice(list(KIND_OF))) for name in NAMES]
    block = decode([messages.frame(record) for record in records], specs)
    failed = {(fault.row, fault.column) for fault in block.faults}
    for row, record in enumerate(records):
        try:
            features = messages.Example.FromString(record).features
        except DecodeError:
            continue
        # Protobuf's implementations disagree on entries with unknown fields; this one drops them.
        if len(UnknownFieldSet(features)):
            continue
        tally["records equal to protobuf's"] += 1
        assert (row, None) not in failed, record
        for spec in specs:
            feature = features.feature.get(spec.name)
            values = None if feature is None else messages.values_of(feature)
            if values and feature.WhichOneof("kind") != KIND_OF[spec.dtype]:
                continue
            ours = columns.cell_at(block.columns[spec.name], row).tolist()
            assert repr(None if (row, spec.name) in failed else ours) == repr(values), record


def lengths_found(frames):
    lengths = []
    try:
        for found in frames:
            lengths += found.lengths.tolist()
    except CorruptRecordError as error:
        return lengths, str(error)
    return lengths, None


def scan_both_ways(frames, path):
    claim = messages.checked((2 ** random.randrange(65) - 1).to_bytes(8, "little"))
    data = mutated(b"".join(frames) + random.choice([b"", claim]), frames)
    path.write_bytes(data)
    indexed = lengths_found(local_frames(LocalFile.at(str(path))))
    assert indexed == lengths_found(stream_frames(io.BytesIO(data))), data
    assert indexed[1] or sum(indexed[0]) == len(data), data


def fuzz(seconds, path):
    tally = Counter()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        seeds = [random_record() for _ in range(4)]
        for _ in range(8):
            records = [mutated(random.choice(seeds), seeds) for _ in range(random.choice([1, 24]))]
            frames = [messages.frame(record) for record in records]
            compare_with_protobuf(records, tally)
            for record in records:
                list_features(record)
            decode(frames, [random_spec(name) for name in NAMES])
            tally["records"] += len(records)
        decode([mutated(frame, frames) for frame in frames], [random_spec(NAMES[0])])
        scan_both_ways(frames, path)
        tally["files"] += 1
    return tally


if __name__ == "__main__":
    print(f"Fuzzing TFRecord for {sys.argv[2]} s with seed {sys.argv[3]}", flush=True)
    random.seed(int(sys.argv[3]))
    with tempfile.TemporaryDirectory() as folder:
        tally = fuzz(float(sys.argv[2]), Path(folder, "mutated.tfrecord"))
    print("No fault in", ", ".join(f"{count} {what}" for what, count in tally.items()))
