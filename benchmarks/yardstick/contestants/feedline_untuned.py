"""Feedline as a user may write it first: their own tokenizing function, and a plain `for` loop."""

import functions as f
import workloads as w

from .feedline_loader import documents, pack_epochs, tensors


def text():
    def tokenize(cells, info):
        return (f.tokenize([text for cell in cells if f.is_long(text := cell.item())]),)

    batches = documents().batch(
        f.TEXTS_A_CALL,
        num_parallel_workers=w.WORKERS,
        per_batch_map=tokenize,
        output_columns="input_ids",
        ragged="input_ids",
    )
    return pack_epochs(batches.unbatch())


def torch_dataset():
    data = tensors()
    names = data.get_col_names()

    def epoch():
        for batch in data:
            yield dict(zip(names, batch, strict=True))

    return epoch
