"""`from_arrow` with a global shuffle, beside a PyTorch `DataLoader` over the same table.

The table is a memory-mapped Hugging Face dataset, in that library's usual chunks of 1,000 rows.
Both sides deliver batches of NumPy arrays or tensors, with every column.
"""

from functools import partial

import harness

ROWS = 200_000
BATCH_SIZE = 256
SHAPES = {"scalars": "16 numbers", "tokens": "128 tokens, a label"}


def write_table(name, folder):
    import datasets
    import numpy as np

    random = np.random.default_rng(0)
    columns = {"label": np.arange(ROWS)}
    if name == "scalars":
        columns |= {f"x{i}": random.random(ROWS, np.float32) for i in range(15)}
    else:
        columns["input_ids"] = random.integers(0, 50_000, (ROWS, 128), np.int32)
    datasets.Dataset.from_dict(columns).save_to_disk(folder / "table")


def with_feedline(path):
    import datasets

    import feedline.dataset as ds

    data = ds.from_arrow(datasets.load_from_disk(path)).shuffle().batch(BATCH_SIZE)
    data = data.with_output("numpy")
    return harness.rate(lambda: sum(len(batch[0]) for batch in data))


def with_dataloader(path, workers):
    """It has no need to finish an epoch, as every batch costs the same."""
    import itertools

    import datasets
    from torch.utils.data import DataLoader

    table = datasets.load_from_disk(path).with_format("torch")
    loader = DataLoader(table, BATCH_SIZE, shuffle=True, num_workers=workers)
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    return harness.rate(lambda: sum(len(b["label"]) for b in itertools.islice(batches, 20)))


def run():
    for name, title in SHAPES.items():
        path = harness.data_folder(f"arrow_{name}", partial(write_table, name)) / "table"
        contestants = {
            "feedline": partial(harness.call, with_feedline, path),
            "DataLoader": partial(harness.call, with_dataloader, path, 0),
            "DataLoader, 2 workers": partial(harness.call, with_dataloader, path, 2),
        }
        harness.compare(title, contestants)


if __name__ == "__main__":
    harness.main(run)
