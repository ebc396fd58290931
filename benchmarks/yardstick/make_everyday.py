"""Write the files of one everyday workload, and the sums by which its epochs are checked."""

from __future__ import annotations

import gzip
import io
import json
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from pydoc_data import topics

import functions as f
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import soundfile
import workloads as w
from checks import row_sums
from huggingface_hub import hf_hub_download
from photographs import photographs

rng = np.random.default_rng(1)


def parts(rows: int, count: int) -> Iterator[tuple[str, np.ndarray]]:
    for number, labels in enumerate(np.arange(rows).reshape(count, -1)):
        yield f"part-{number:02}", labels


def skewed(most: float, size: object) -> np.ndarray:
    """Ids of which small ones are common, as they are in logs and vocabularies."""
    return np.exp(rng.random(size) * np.log(most)).astype(np.int64)


def parquet(folder: Path, rows: int) -> Iterator[np.ndarray]:
    """40 scalars and a list of up to 20 ids. The files take turns with Snappy and zstd."""
    for number, (stem, labels) in enumerate(parts(rows, 8)):
        size = len(labels)
        scalars = {"label": labels, **{name: rng.random(size, np.float32) for name in w.DENSE}}
        scalars |= {name: skewed(10 ** (at % 7 + 1), size) for at, name in enumerate(w.SPARSE)}
        offsets = np.cumsum([0, *rng.integers(21, size=size)], dtype=np.int32)
        history = np.int32(skewed(1e5, offsets[-1]))
        pyarrow.parquet.write_table(
            pa.table({**scalars, "history": pa.ListArray.from_arrays(offsets, history)}),
            folder / f"{stem}.parquet",
            row_group_size=f.GROUP_ROWS,
            compression=("snappy", "zstd")[number % 2],
        )
        yield row_sums({**scalars, "history": history, "offsets": offsets})


def text(folder: Path, rows: int) -> Iterator[np.ndarray]:
    """Paragraphs of Python's manual, in documents whose lengths are log-normal."""
    hf_hub_download("openai-community/gpt2", "tokenizer.json", local_dir=folder / "gpt2")
    manual = "\n\n".join(topics.topics.values()).split("\n\n")
    paragraphs = np.array([" ".join(paragraph.split()) for paragraph in manual], object)
    counts = np.zeros(f.END_OF_TEXT + 1, np.int64)
    (folder / "corpus").mkdir(exist_ok=True)
    for stem, labels in parts(rows, 8):
        lines, long_ones = [], []
        while len(long_ones) < len(labels):
            body = "\n".join(rng.choice(paragraphs, int(rng.lognormal(2, 1.3)) + 1))
            lines.append(
                json.dumps({"id": rng.bytes(8).hex(), "text": body, "score": rng.random()})
            )
            long_ones += filter(f.is_long, [body])
        content = gzip.compress("\n".join([*lines, ""]).encode(), 6)
        (folder / f"corpus/{stem}.jsonl.gz").write_bytes(content)
        counts += np.bincount(np.concatenate(f.tokenize(long_ones)), minlength=len(counts))
    yield counts


def jsonl(folder: Path, rows: int) -> Iterator[np.ndarray]:
    """Three scalars, and 16 to 384 tokens."""
    for stem, labels in parts(rows, 16):
        with (folder / f"{stem}.jsonl").open("w") as file:
            for label in labels.tolist():
                row = {
                    "label": label,
                    "source": int(rng.integers(20)),
                    "score": round(rng.random(), 4),
                }
                tokens = skewed(50_000, rng.integers(16, 385)).tolist()
                file.write(json.dumps({**row, "input_ids": tokens}) + "\n")
                yield [sum(row.values()) + sum(tokens)]


def shards(folder: Path, rows: int) -> Iterator[np.ndarray]:
    images = photographs(rows, rng)
    for stem, labels in parts(rows, 8):
        with tarfile.open(folder / f"{stem}.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
            for label in labels:
                for suffix, content in [("cls", b"%08d" % label), ("jpg", next(images))]:
                    header = tarfile.TarInfo(f"{label}.{suffix}")
                    header.size = len(content)
                    archive.addfile(header, io.BytesIO(content))
        yield labels


def augment(folder: Path, rows: int) -> Iterator[np.ndarray]:
    """Each image is alone in its class, which makes its label unique."""
    for label, content in enumerate(photographs(rows, rng)):
        (home := folder / "classes" / f"{label:05}").mkdir(parents=True, exist_ok=True)
        (home / "image.jpg").write_bytes(content)
        yield [label]


def audio(folder: Path, rows: int) -> Iterator[np.ndarray]:
    """1 to 10 seconds of harmonics that swell and fade, over faint noise."""
    for label in range(rows):
        time = np.arange(int(rng.uniform(1, 10) * f.HERTZ)) / f.HERTZ
        pitch = 2 * np.pi * rng.uniform(100, 240) * time
        voice = sum(np.sin(n * pitch) / n for n in (1, 2, 3, 5)) * np.abs(np.sin(6 * time))
        path = str(folder / f"{label:05}.flac")
        soundfile.write(path, voice / 10 + rng.normal(0, 0.002, len(time)), f.HERTZ)
        yield row_sums(f.padded_clips([(f.log_mel(path), label)]))


def torch_dataset(folder: Path, rows: int) -> Iterator[np.ndarray]:
    for row in map(f.Samples().__getitem__, range(rows)):
        yield row_sums({name: np.asarray(value)[None] for name, value in row.items()})


if __name__ == "__main__":
    [workload] = sys.argv[1:]
    (home := w.folder(workload)).mkdir(parents=True, exist_ok=True)
    sums = globals()[workload](home, w.WORKLOADS[workload].rows)
    np.save(home / "sums.npy", np.concatenate(list(sums)))
