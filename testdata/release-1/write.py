"""Wrote files.tar.xz with the first release. Saved states depend on its bytes: never replace it.

Each format has up to four sets of files, which reach the sizes that decide an order. A first row
of a megabyte shrinks windows and turns, so that few rows fill several of them.
"""

import gzip
import io
import itertools
import json
import struct
import tarfile
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

import feedline.dataset as ds

# The rows of each file. In the first two sets, files 0 and 1 start with a large row.
SETS = {
    "few": [300, 41, 170],
    "many": [3 + number * 7 % 23 for number in range(70)],
    "long": [21000, 5000, 9500],
    "turns": [2500 if number % 3 else 700 for number in range(18)],
}
# Values repeat, so that the archive is small. No size of a window is a multiple of this one.
PERIOD = 1009


def columns():
    schema = ds.Schema()
    schema.add_column("x", "int64", [])
    schema.add_column("pad", "string", [])
    return schema


def written_by(writer):
    def write(path, rows):
        with writer(path, columns()) as opened:
            for x, pad in rows:
                opened.write({"x": x, "pad": pad})

    return write


def text(path, rows):
    path.write_text("".join(f"{x}{pad}\n" for x, pad in rows))


def csv(path, rows):
    path.write_text("x,pad\n" + "".join(f'{x},"a\n{pad}"\n' for x, pad in rows))


def jsonl(path, rows):
    path.write_text("".join(json.dumps({"x": x, "pad": pad}) + "\n" for x, pad in rows))


def parquet(path, rows):
    table = pa.table(dict(zip(["x", "pad"], zip(*rows, strict=True), strict=True)))
    with pq.ParquetWriter(path, table.schema, compression="none", use_dictionary=False) as writer:
        writer.write_table(table[:1])
        writer.write_table(table[1:], row_group_size=1500 if len(rows) > 500 else 11)


def tar(path, rows):
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for x, pad in rows:
            for name, content in [(f"{x}.cls", str(x)), (f"{x}.txt", pad)]:
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content.encode()))


def stored_gzip(content):
    return gzip.compress(content, 0, mtime=0)


# For each format: its writer, its sets, and the other forms in which the first two are saved.
FORMATS = {
    "tfrecord": (
        written_by(ds.TFRecordWriter),
        SETS,
        {"gz": stored_gzip, "zlib": lambda content: zlib.compress(content, 0)},
    ),
    "record": (written_by(ds.RecordWriter), SETS | {"long": [90000, 5000, 50000]}, {}),
    "txt": (text, SETS, {"gz": stored_gzip, "utf16": lambda raw: raw.decode().encode("utf-16")}),
    "csv": (csv, {name: SETS[name] for name in ("few", "many")}, {"gz": stored_gzip}),
    "jsonl": (jsonl, SETS, {"gz": stored_gzip}),
    "parquet": (parquet, SETS, {}),
    "tar": (tar, {name: SETS[name] for name in ("few", "many")}, {"gz": stored_gzip}),
}


def write_sets(root):
    for suffix, (write, sets, forms) in FORMATS.items():
        for name, sizes in sets.items():
            numbers, padded = itertools.count(), name in ("few", "many")
            (root / name).mkdir(exist_ok=True)
            for file, size in enumerate(sizes):
                rows = [(next(numbers) % PERIOD, "") for _ in range(size)]
                if padded and file < 2:
                    rows[0] = (rows[0][0], "-" * (1 << 20))
                path = root / name / f"{file:02}.{suffix}"
                write(path, rows)
                for form, convert in forms.items():
                    if padded or (suffix, form) == ("jsonl", "gz"):
                        Path(f"{path}.{form}").write_bytes(convert(path.read_bytes()))


def write_images(root):
    for number in range(30):
        folder = root / "photos" / f"class-{number % 4}"
        folder.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 3), (number, 0, 255 - number)).save(folder / f"{number}.png")
    for name in ("mnist", "cifar10", "cifar100"):
        (root / name).mkdir()
    for prefix, numbers in {"train": range(25), "t10k": range(25, 40)}.items():
        labels = np.array(numbers, np.uint8)
        for name, array in [
            ("images-idx3", labels.repeat(784).reshape(-1, 28, 28)),
            ("labels-idx1", labels % 10),
        ]:
            header = struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape)
            (root / "mnist" / f"{prefix}-{name}-ubyte").write_bytes(header + array.tobytes())
    for at, name in enumerate(["data_batch_1", "data_batch_2", "test_batch", "train", "test"]):
        folder, labels = ("cifar10", 1) if "batch" in name else ("cifar100", 2)
        rows = [bytes([n % 10] * labels + [n] * 3072) for n in range(at * 13, at * 13 + 13)]
        (root / folder / f"{name}.bin").write_bytes(b"".join(rows))


with tempfile.TemporaryDirectory() as folder:
    root = Path(folder)
    write_sets(root)
    write_images(root)
    paths = sorted(root.rglob("*.*"), key=lambda path: (path.suffixes, path))
    with tarfile.open(Path(__file__).with_name("files.tar.xz"), "x:xz") as archive:
        for path in [*paths, *sorted(root.glob("mnist/*"))]:
            member = tarfile.TarInfo(str(path.relative_to(root)))
            member.size = path.stat().st_size
            archive.addfile(member, io.BytesIO(path.read_bytes()))
