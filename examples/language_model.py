"""Train a small language model on mixed and packed text, on any number of ranks.

    torchrun --nproc-per-node=2 examples/language_model.py

Stop it at any moment, and start it again on 1, 2, 3 or 4 ranks: it goes on from its last checkpoint
with the very batches that it would have had. Plain `python` runs it as one rank.

The text comes with Python: the language reference behind `help()`, and the source of some standard
modules (Python Software Foundation License).
"""

import argparse
import importlib
import inspect
import os
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import torch
from torch import distributed, nn

import feedline.dataset as ds

MODULES = ["argparse", "calendar", "configparser", "difflib", "pprint", "tarfile"]
LENGTH = 96
GLOBAL_BATCH_SIZE = 24
WIDTH, HEADS, LAYERS = 64, 4, 2


def paragraphs(texts: list[str]) -> ds.Dataset:
    pieces = [piece.encode() for text in texts for piece in text.split("\n\n") if piece.strip()]
    return ds.GeneratorDataset(pieces, ["tokens"]).repeat()


def to_tokens(text: np.ndarray) -> np.ndarray:
    return np.frombuffer(text.item(), np.uint8).astype(np.int64)


def batches() -> ds.Dataset:
    prose = paragraphs(list(topics.values()))
    code = paragraphs([inspect.getsource(importlib.import_module(name)) for name in MODULES])
    data = ds.mix([prose, code], weights=[0.7, 0.3]).map(to_tokens)
    data = data.pack(LENGTH, overlong="split")
    return data.batch(GLOBAL_BATCH_SIZE).distribute().with_output("torch")


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.token, self.position = nn.Embedding(256, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, dropout=0, batch_first=True)
            for _ in range(LAYERS)
        )
        self.head = nn.Linear(WIDTH, 256)

    def forward(self, tokens, segment_ids, positions) -> torch.Tensor:
        """The loss of each token that has a successor in its own paragraph."""
        elsewhere = segment_ids[:, :, None] != segment_ids[:, None, :]
        later = torch.ones(LENGTH, LENGTH, dtype=torch.bool).triu(1)
        unseen = (elsewhere | later).repeat_interleave(HEADS, dim=0)
        hidden = self.token(tokens) + self.position(positions)
        for layer in self.layers:
            hidden = layer(hidden, unseen)
        # Segment 0 is padding.
        counted = (segment_ids[:, 1:] == segment_ids[:, :-1]) & (segment_ids[:, 1:] != 0)
        scores = self.head(hidden[:, :-1][counted])
        return nn.functional.cross_entropy(scores, tokens[:, 1:][counted], reduction="none")


def train_step(model: nn.Module, optimizer: torch.optim.Optimizer, batch: dict) -> float:
    """Descend on the mean loss of the global batch, however it is split among ranks."""
    losses = model(**batch)
    totals = torch.tensor([losses.sum().item(), len(losses)])
    distributed.all_reduce(totals)
    total, count = totals.tolist()
    optimizer.zero_grad()
    # DistributedDataParallel divides gradients by the world size.
    (losses.sum() * distributed.get_world_size() / count).backward()
    optimizer.step()
    return total / count


def save(path: Path, step: int, parts: dict) -> None:
    draft = path.with_suffix(".draft")
    torch.save({"step": step} | {name: part.state_dict() for name, part in parts.items()}, draft)
    draft.replace(path)


def restore(path: Path, parts: dict) -> int:
    checkpoint = torch.load(path)
    for name, part in parts.items():
        part.load_state_dict(checkpoint[name])
    return checkpoint["step"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--checkpoint", type=Path, default=Path("language_model.pt"))
    parser.add_argument("--checkpoint-every", type=int, default=50)
    options = parser.parse_args()

    if "RANK" in os.environ:
        distributed.init_process_group("gloo")
    else:
        distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    is_first_rank = distributed.get_rank() == 0
    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(Transformer())
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    data = batches().create_dict_iterator()

    # All ranks have the same data state, so one file from the first serves any later world size.
    parts = {"model": model, "optimizer": optimizer, "data": data}
    done = restore(options.checkpoint, parts) if options.checkpoint.exists() else 0
    if is_first_rank:
        print(f"{done} of {options.steps} steps are done; checkpoints go to {options.checkpoint}")
    for step in range(done + 1, options.steps + 1):
        loss = train_step(model, optimizer, next(data))
        if is_first_rank and (step % options.checkpoint_every == 0 or step == options.steps):
            save(options.checkpoint, step, parts)
            print(f"Step {step}: loss {loss:.4f}", flush=True)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
