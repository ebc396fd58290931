"""Wrote the files beside it. Saved states depend on their bytes, so do not write them again."""

import gzip
import io
import tarfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import feedline.dataset as ds

for number in range(3):
    stem, rows = Path(__file__).with_name(f"part-{number}"), range(number * 100, number * 100 + 24)
    stem.with_suffix(".csv").write_text("".join(f"{x}\n" for x in ["x", *rows]))
    lines = "".join(f'{{"x": {x}}}\n' for x in rows)
    stem.with_suffix(".jsonl.gz").write_bytes(gzip.compress(lines.encode(), mtime=0))
    pq.write_table(pa.table({"x": list(rows)}), stem.with_suffix(".parquet"), row_group_size=8)
    ds.NumpySlicesDataset({"x": rows}, shuffle=False).save(stem.with_suffix(".record"))
    with tarfile.open(stem.with_suffix(".tar"), "w") as archive:
        for x in rows[:8]:
            member = tarfile.TarInfo(f"{x}.cls")
            member.size = len(str(x))
            archive.addfile(member, io.BytesIO(str(x).encode()))
