"""A job for test_torchrun.py: `torchrun_job.py FOLDER [STEP_AT_WHICH_A_RANK_IS_KILLED]`.

It logs the global batches that its ranks saw between them, and takes a checkpoint every few steps.
"""

import json
import os
import pickle
import signal
import sys
from pathlib import Path

import numpy as np
from torch import distributed

import feedline.dataset as ds
from feedline.dataset import vision

DIGITS = Path(__file__).resolve().parents[2] / "testdata" / "digits"
BATCH_SIZE, STEPS, CHECKPOINT_EVERY = 12, 24, 3


def pipelines():
    """An indexed pipeline and a streamed one. Both end on a short batch, at different steps."""
    files = str(DIGITS / "train-*.tfrecord")
    images = ds.TFRecordDataset(files, DIGITS / "schema.json", num_samples=101)
    images = images.map([vision.RandomCrop(8, padding=2), vision.RandomHorizontalFlip()], "image")

    short = ds.NumpySlicesDataset({"tokens": np.arange(150)})
    long = ds.GeneratorDataset(lambda: range(1000, 1100), ["tokens"]).shuffle(16)
    text = ds.mix([short, long], [2, 1], stop="last").filter(lambda token: token % 5 != 0)
    text = text.map(lambda token: np.full(ds.rng().integers(1, 9), token)).pack(12)
    text = text.map(lambda tokens: np.where(ds.rng().random(12) < 0.2, -1, tokens), "tokens")
    return images.batch(BATCH_SIZE), text.batch(BATCH_SIZE)


def next_batch(rows):
    return next(rows, None) or next(rows)


def from_every_rank(value):
    values = [None] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return values


def global_batch(own):
    slices = from_every_rank(own)
    whole = {name: np.concatenate([part[name] for part in slices]) for name in own}
    real = whole.pop("real")
    return {name: rows[real] for name, rows in whole.items()}


def mean_of_ten_numbers():
    data = ds.NumpySlicesDataset(np.arange(10)).batch(BATCH_SIZE).distribute(mask_column="real")
    total = count = 0
    for x, real in data.with_output("torch"):
        total, count = total + x[real].sum(), count + real.sum()
    distributed.all_reduce(total)
    distributed.all_reduce(count)
    return total.item() / count.item()


def main(folder, fatal_step):
    distributed.init_process_group("gloo")
    rank, size = distributed.get_rank(), distributed.get_world_size()
    (folder / f"mean-{rank}-of-{size}").write_text(repr(mean_of_ten_numbers()))

    checkpoint, step = folder / "checkpoint.json", 0
    iterators = [
        data.distribute(mask_column="real").create_dict_iterator(output_numpy=True)
        for data in pipelines()
    ]
    if checkpoint.exists():
        step, states = json.loads(checkpoint.read_text())
        for rows, state in zip(iterators, states, strict=True):
            rows.load_state_dict(state)

    while step < STEPS:
        distributed.barrier()
        if step == fatal_step and rank == size - 1:
            os.kill(os.getpid(), signal.SIGKILL)
        batches = [global_batch(next_batch(rows)) for rows in iterators]
        states = [rows.state_dict() for rows in iterators]
        assert from_every_rank(states) == [states] * size
        if rank == 0:
            (folder / f"step-{step}-on-{size}").write_bytes(pickle.dumps(batches))
        step += 1
        if rank == 0 and step % CHECKPOINT_EVERY == 0:
            checkpoint.write_text(json.dumps([step, states]))
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else None)
