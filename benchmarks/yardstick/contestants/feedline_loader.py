"""Feedline: the script that MindSpore runs too, and the workloads that MindSpore cannot express."""

import functions as f
import workloads as w

import feedline.dataset as ds
from feedline.dataset import vision

from .mindspore_style import (  # noqa: F401
    arrays,
    augment,
    clicks,
    epochs,
    epochs_of_batches,
    generator,
    jpeg,
    python_map,
    tokens,
)


def parquet():
    data = ds.ParquetDataset(w.files("parquet", "*.parquet"))
    epoch = epochs_of_batches(data.batch(w.WORKLOADS["parquet"].batch, ragged="history"))

    def as_the_peers_give_it(batch):
        batch["history"], batch["offsets"] = batch["history"].values, batch["history"].offsets
        return batch

    return lambda: map(as_the_peers_give_it, epoch())


def documents():
    return ds.JsonlDataset(w.files("text", "corpus/*.gz"), columns_list="text", shuffle=False)


def pack_epochs(data):
    packs = data.pack(*w.WORKLOADS["text"].row_shape, "concat", pad_value=f.PADDING)
    return epochs(packs.project("input_ids"), "text")


def text():
    data = documents().filter(lambda texts: list(map(f.is_long, texts)), batched=True)
    tokenize = ds.text.Tokenize(f.tokenizer(), append=f.END_OF_TEXT)
    return pack_epochs(data.map(tokenize, "text", "input_ids"))


def jsonl():
    schema = ds.Schema()
    for name, kind in (f.JSONL_TYPES | {"input_ids": "int32"}).items():
        schema.add_column(name, kind, [] if name in f.JSONL_TYPES else [-1])
    data = ds.JsonlDataset(w.files("jsonl", "*.jsonl"), schema)
    return epochs_of_batches(data.padded_batch(w.WORKLOADS["jsonl"].batch, pad_info={}))


def shards():
    steps = [vision.RandomCropDecodeResize(224), vision.RandomHorizontalFlip()]
    steps += [vision.Normalize(w.MEAN, w.STD), vision.HWC2CHW()]
    data = ds.WebDataset(w.files("shards", "*.tar"), columns_list=["cls", "jpg"])
    return epochs(data.map(steps, "jpg", "image").rename("cls", "label"), "shards")


def audio():
    clips = f.Clips(w.files("audio", "*.flac"))
    threads = {"num_parallel_workers": w.WORKERS, "python_multiprocessing": False}
    data = ds.GeneratorDataset(clips, ["mel", "label"], **threads)
    data = data.map(lambda mel: (mel, len(mel)), "mel", ["mel", "frames"])
    return epochs_of_batches(data.padded_batch(w.WORKLOADS["audio"].batch, pad_info={}))


def tensors():
    data = ds.GeneratorDataset(f.Samples(), num_parallel_workers=w.WORKERS, as_dict=True)
    return data.batch(w.WORKLOADS["torch_dataset"].batch).with_output("torch")


def torch_dataset():
    iterator = tensors().create_dict_iterator()
    return lambda: iterator
