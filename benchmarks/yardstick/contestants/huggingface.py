"""Hugging Face `datasets`, streaming Arrow batches inside a DataLoader's workers."""

import functions as f
import workloads as w
from datasets import load_dataset

from .torch_everyday import text_epochs


def text():
    corpus = load_dataset("json", data_files=w.files("text", "corpus/*.gz"), streaming=True)[
        "train"
    ]
    corpus = corpus.select_columns(["text"]).with_format("arrow")

    def texts_of(worker):
        for table in corpus.shard(w.WORKERS, worker).iter(f.TEXTS_A_CALL):
            yield table.column("text").to_pylist()

    return text_epochs(texts_of)
