"""What the engine costs when batches are small or absent, beside PyTorch's DataLoader."""

from functools import partial

import harness
import numpy as np

ROWS = 20_000


def arrays():
    return np.random.default_rng(0).random((ROWS, 16), np.float32), np.arange(ROWS)


def count(rows):
    for _ in rows:
        pass
    return ROWS


def feedline(batch_size, output):
    import feedline.dataset as ds

    data = ds.NumpySlicesDataset(arrays(), shuffle=True).with_output(output)
    return harness.rate(partial(count, data.batch(batch_size) if batch_size else data), 0.5)


def pytorch(batch_size):
    from torch import from_numpy
    from torch.utils.data import DataLoader, TensorDataset

    data = TensorDataset(*map(from_numpy, arrays()))
    return harness.rate(partial(count, DataLoader(data, batch_size, shuffle=True)), 0.5)


def run():
    for size in (None, 1, 8):
        contestants = {
            "Feedline": partial(harness.call, feedline, size, "numpy"),
            "Feedline, Tensor": partial(harness.call, feedline, size, "tensor"),
            "DataLoader": partial(harness.call, pytorch, size, environment="pt"),
        }
        harness.compare(f"batches of {size}" if size else "single rows", contestants, rounds=1)


if __name__ == "__main__":
    harness.main(run)
