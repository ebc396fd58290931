"""The plumbing that an expert writes around a library that is not a loader."""

from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

import functions as f
import numpy as np
import workloads as w

GROUPS_IN_WINDOW = 4
permutation = np.random.default_rng().permutation


def chunks(items, size):
    items = iter(items)
    return iter(lambda: list(islice(items, size)), [])


def in_any_order(items):
    return [items[at] for at in permutation(len(items))]


def on_threads(function, items):
    """`map`, with every thread busy and two more items waiting."""
    with ThreadPoolExecutor(w.WORKERS) as pool:
        futures = (pool.submit(function, item) for item in items)
        started = list(islice(futures, w.WORKERS + 1))
        while started:
            started += islice(futures, 1)
            yield started.pop(0).result()


def table_epochs(batches_of, parts, parts_in_window):
    """In each epoch, threads turn windows of random parts into lists of batches."""
    return lambda: chain.from_iterable(
        on_threads(batches_of, chunks(in_any_order(parts), parts_in_window))
    )


def sliced(scalars, lists):
    """The batches of `parquet`, as views of columns that are already shuffled."""
    items, offsets, size = (
        lists.values.to_numpy(),
        lists.offsets.to_numpy(),
        w.WORKLOADS["parquet"].batch,
    )

    def batch(first):
        bounds = offsets[first:][: size + 1]
        history = {"history": items[bounds[0] : bounds[-1]], "offsets": bounds - bounds[0]}
        return {name: values[first : first + size] for name, values in scalars.items()} | history

    return list(map(batch, range(0, len(lists), size)))


def shuffled_and_padded(scalars, lists):
    """The batches of `jsonl`. Each row is copied at the batch's width, and its excess zeroed."""
    items, offsets = lists.values.to_numpy(), lists.offsets.to_numpy()
    starts, lengths = offsets[:-1], np.int32(np.diff(offsets))
    steps = np.arange(most := lengths.max(), dtype=np.int32)
    rows_at = np.lib.stride_tricks.sliding_window_view(np.pad(items, (0, most)), most)

    def batch(rows):
        width = lengths[rows].max()
        tokens = rows_at[starts[rows], :width]
        np.multiply(tokens, lengths[rows, None] > steps[:width], out=tokens)
        return {"input_ids": tokens} | {name: values[rows] for name, values in scalars.items()}

    return list(map(batch, permutation(len(lists)).reshape(-1, w.WORKLOADS["jsonl"].batch)))


def packs(lists_of_documents):
    """The batches of `text`: all tokens end to end, with padding in the very last pack."""
    workload, waiting = w.WORKLOADS["text"], np.empty(0, np.int32)
    shape = workload.batch, *workload.row_shape
    for documents in lists_of_documents:
        waiting = np.concatenate([waiting, *documents])
        while len(waiting) >= (size := shape[0] * shape[1]):
            yield {"input_ids": waiting[:size].reshape(shape)}
            waiting = waiting[size:]
    if len(waiting):
        filler = np.full(-len(waiting) % shape[1], f.PADDING, np.int32)
        yield {"input_ids": np.append(waiting, filler).reshape(-1, shape[1])}
