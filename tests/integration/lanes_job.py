"""A job for test_changing_job.py: `lanes_job.py FOLDER STOP [kill]`. `job.json` describes its data.

Each rank logs what it got at each step, and every few steps the ranks take a checkpoint together.
"""

import json
import os
import signal
import sys
from pathlib import Path

import tokenizers
from torch import distributed

import feedline.dataset as ds

LANES, LENGTH, CHECKPOINT_EVERY = 8, 16, 4
SOURCES = {"web": ds.JsonlDataset, "code": ds.ParquetDataset, "books": ds.JsonlDataset}


def batches(folder, weights, batch_size):
    tokenize = ds.text.Tokenize(tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")))

    def corpus(name):
        documents = SOURCES[name](f"{folder}/{name}/*", origin="origin")
        # Lanes end their passes at different steps. This file has a row for each, to mark when.
        mark = ds.JsonlDataset(folder / f"end-of-{name}.jsonl", origin="origin")
        kept = (documents + mark).repeat().filter(lambda text: text != "", "text")
        return kept.map(tokenize, "text", "tokens")

    mixed = ds.mix({name: corpus(name) for name in weights}, weights, weigh_by="tokens")
    return mixed.pack(LENGTH, "concat", per_segment="origin").batch(batch_size)


def segments_of_each_row(batch):
    """Each segment is its origin and its tokens."""
    rows = zip(batch["tokens"], batch["segment_ids"], batch["origin"], strict=True)
    return [
        [[str(origin), tokens[ids == n].tolist()] for n, origin in enumerate(origins, 1)]
        for tokens, ids, origins in rows
    ]


def main(folder, stop, is_killed):
    distributed.init_process_group("gloo")
    rank, size = distributed.get_rank(), distributed.get_world_size()
    data = batches(folder, **json.loads((folder / "job.json").read_text()))
    steps = data.distribute(lanes=LANES).create_dict_iterator(output_numpy=True)
    checkpoint, done = folder / "checkpoint.json", 0
    if checkpoint.exists():
        done, state = json.loads(checkpoint.read_text())
        changes = steps.load_state_dict(state, adapt=True)
        (folder / f"changes-{size}-{rank}").write_text(json.dumps(changes))

    for step in range(done, stop):
        rows = segments_of_each_row(next(steps))
        (folder / f"step-{step}-{size}-{rank}").write_text(json.dumps(rows))
        if (step + 1) % CHECKPOINT_EVERY == 0:
            states = [None] * size
            distributed.all_gather_object(states, steps.state_dict())
            if rank == 0:
                checkpoint.write_text(json.dumps([step + 1, ds.merge_states(states)]))
    distributed.barrier()
    if is_killed and rank == size - 1:
        os.kill(os.getpid(), signal.SIGKILL)
    distributed.barrier()
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), "kill" in sys.argv[3:])
