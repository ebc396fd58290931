"""PyTorch's DataLoader on the everyday workloads, with workers that outlast an epoch."""

import gzip
from itertools import chain
from pathlib import Path

import functions as f
import orjson
import torch
import workloads as w
from torch.utils import data

from .by_hand import chunks, packs

torch.set_num_threads(1)


def loader(dataset, **options):
    return data.DataLoader(dataset, num_workers=w.WORKERS, persistent_workers=True, **options)


def text_epochs(texts_of):
    """`texts_of(worker)` gives lists of texts. Batches cross to the consumer 32 at a time."""

    class Packs(data.IterableDataset):
        def __iter__(self):
            lists = texts_of(data.get_worker_info().id)
            return chunks(
                packs(f.tokenize([t for t in texts if f.is_long(t)]) for texts in lists), 32
            )

    bundles = loader(Packs(), batch_size=None, collate_fn=list)
    return lambda: chain.from_iterable(bundles)


def text():
    def texts_of(worker):
        for path in w.files("text", "corpus/*.gz")[worker :: w.WORKERS]:
            lines = gzip.decompress(Path(path).read_bytes()).rstrip(b"\n").split(b"\n")
            yield from chunks((orjson.loads(line)["text"] for line in lines), f.TEXTS_A_CALL)

    return text_epochs(texts_of)


def audio():
    def collate(rows):
        # Tensors cross in shared memory, and arrays through a pipe.
        return data.default_convert(f.padded_clips(rows))

    clips, size = f.Clips(w.files("audio", "*.flac")), w.WORKLOADS["audio"].batch
    batches = loader(clips, batch_size=size, shuffle=True, collate_fn=collate)
    return lambda: batches


def torch_dataset():
    batches = loader(f.Samples(), batch_size=w.WORKLOADS["torch_dataset"].batch, shuffle=True)
    return lambda: batches
