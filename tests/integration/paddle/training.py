"""A tiny Paddle job whose rows say which they are. As a script, it is one rank of several."""

import json
import sys
from pathlib import Path

import numpy as np
import paddle

import feedline.dataset as ds

ROWS, BATCH = 48, 8


class Line(paddle.nn.Layer):
    """Keeps the rows that it trains on."""

    def __init__(self):
        super().__init__()
        self.linear = paddle.nn.Linear(1, 1, paddle.nn.initializer.Constant(0))
        self.seen = []

    def forward(self, x):
        if self.training:
            self.seen[-1] += (x.numpy()[:, 0] * ROWS).round().astype(int).tolist()
        return self.linear(x)


class NewEpoch(paddle.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        self.model.network.seen.append([])


def batches(shuffle=True):
    ds.config.set_seed(1)
    x = np.arange(ROWS, dtype=np.float32)[:, None] / ROWS
    data = ds.NumpySlicesDataset({"x": x, "y": 3 * x}, shuffle=shuffle)
    return data.batch(BATCH).distribute().with_output("paddle")


def model():
    made = paddle.Model(Line())
    made.prepare(paddle.optimizer.SGD(0.3, made.parameters()), paddle.nn.MSELoss())
    return made


def fit(epochs, data, trained=None, **options):
    trained = trained or model()
    trained.fit(data, epochs=epochs, verbose=0, callbacks=NewEpoch(), **options)
    return trained.network.seen


if __name__ == "__main__":
    unbroken, data = fit(3, batches()), batches()
    data.set_init_step(len(data) + 2)
    seen = {"unbroken": unbroken, "resumed": fit(2, data)}
    Path(sys.argv[1], f"{paddle.distributed.get_rank()}.json").write_text(json.dumps(seen))
