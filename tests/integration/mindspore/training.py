"""A tiny MindSpore job whose rows say which they are. As a script, it is one rank of several."""

import json
import sys
from pathlib import Path

import mindspore
import numpy as np
from mindspore import nn

import feedline.dataset as ds

ROWS, BATCH = 48, 8


class Recorder(mindspore.Callback):
    """Keeps the rows of each epoch, as the network was given them."""

    def __init__(self):
        self.train, self.eval = [], []

    def on_train_epoch_begin(self, _):
        self.train.append([])

    def on_eval_epoch_begin(self, _):
        self.eval.append([])

    def on_train_step_end(self, context):
        self.train[-1] += row_numbers(context.original_args().train_dataset_element)

    def on_eval_step_end(self, context):
        self.eval[-1] += row_numbers(context.original_args().eval_dataset_element)


def row_numbers(batch):
    return (batch[0].asnumpy()[:, 0] * ROWS).round().astype(int).tolist()


def batches(shuffle=True):
    ds.config.set_seed(1)
    x = np.arange(ROWS, dtype=np.float32)[:, None] / ROWS
    data = ds.NumpySlicesDataset({"x": x, "y": 3 * x}, shuffle=shuffle)
    return data.batch(BATCH).distribute().with_output("mindspore")


def model(network=None):
    network = network or nn.Dense(1, 1, "zeros", "zeros")
    optimizer = nn.SGD(network.trainable_params(), 0.3)
    return mindspore.Model(network, nn.MSELoss(), optimizer, metrics={"mae"})


def train(epochs, data, trained=None, **options):
    recorder = Recorder()
    (trained or model()).train(epochs, data, recorder, **options)
    return recorder.train


if __name__ == "__main__":
    from mindspore import communication

    communication.init("mccl")
    mindspore.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True)
    unbroken, data = train(3, batches()), batches()
    data.set_init_step(len(data) + 2)
    seen = {"unbroken": unbroken, "resumed": train(3, data, initial_epoch=1)}
    Path(sys.argv[1], f"{communication.get_rank()}.json").write_text(json.dumps(seen))
