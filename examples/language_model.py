"""Train a small language model on a mix of gzipped JSON Lines and Parquet, on any number of ranks.

    torchrun --nproc-per-node=2 examples/language_model.py

Each rank reads and tokenizes only its own lanes. Stop it at any moment, and start it again on 1, 2,
3, 4 or 6 ranks: it goes on from its last checkpoint with the very batches that it would have had.
With `--adapt`, it also goes on with another `--code-share` or `--batch-size`, or with more files.
Plain `python` runs it as one rank.

It needs `torch`, `pyarrow` and `tokenizers`, and downloads GPT-2's tokenizer. Unless `--data` has
files already, it writes text there that comes with Python: the language reference behind `help()`,
and the source of some standard modules (Python Software Foundation License).
"""

import argparse
import gzip
import importlib
import inspect
import json
import os
from pathlib import Path
from pydoc_data.topics import topics

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from tokenizers import Tokenizer
from torch import distributed, nn

import feedline.dataset as ds

TOKENIZER, VOCABULARY, END_OF_TEXT = "openai-community/gpt2", 50257, 50256
MODULES = ["argparse", "calendar", "configparser", "difflib", "pprint", "tarfile"]
LENGTH, LANES = 96, 12
WIDTH, HEADS, LAYERS = 64, 4, 2


def write_corpora(folder: Path) -> None:
    for name in ("prose", "code"):
        (folder / name).mkdir(parents=True)
    for topic, text in topics.items():
        with gzip.open(folder / "prose" / f"{topic}.jsonl.gz", "wt") as file:
            file.writelines(json.dumps({"text": part}) + "\n" for part in text.split("\n\n"))
    for module in MODULES:
        parts = inspect.getsource(importlib.import_module(module)).split("\n\n")
        path = folder / "code" / f"{module}.parquet"
        pq.write_table(pa.table({"text": parts}), path, row_group_size=32)


def is_long_enough(texts: list[str]) -> list[bool]:
    return [len(text) >= 40 for text in texts]


def batches(folder: Path, code_share: float, batch_size: int) -> ds.Dataset:
    tokenize = ds.text.Tokenize(Tokenizer.from_pretrained(TOKENIZER), append=END_OF_TEXT)

    def tokens(documents: ds.Dataset) -> ds.Dataset:
        kept = documents.repeat().filter(is_long_enough, "text", batched=True)
        return kept.map(tokenize, "text", "tokens")

    prose = ds.JsonlDataset(f"{folder}/prose/*.jsonl.gz", columns_list=["text"])
    code = ds.ParquetDataset(f"{folder}/code/*.parquet", columns_list=["text"])
    mixed = ds.mix(
        {"prose": tokens(prose), "code": tokens(code)},
        {"prose": 1 - code_share, "code": code_share},
        weigh_by="tokens",
    )
    packs = mixed.pack(LENGTH, "concat")
    return packs.batch(batch_size).distribute(lanes=LANES).with_output("torch")


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.token, self.position = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, dropout=0, batch_first=True)
            for _ in range(LAYERS)
        )
        # GPT-2's common tokens have low ids, so this spares a CPU most of the softmax.
        self.head = nn.AdaptiveLogSoftmaxWithLoss(WIDTH, VOCABULARY, cutoffs=[1000, 10_000])

    def forward(self, tokens, segment_ids, positions) -> torch.Tensor:
        """The loss of each token that has a successor in its own document."""
        elsewhere = segment_ids[:, :, None] != segment_ids[:, None, :]
        later = torch.ones(LENGTH, LENGTH, dtype=torch.bool).triu(1)
        unseen = (elsewhere | later).repeat_interleave(HEADS, dim=0)
        hidden = self.token(tokens) + self.position(positions)
        for layer in self.layers:
            hidden = layer(hidden, unseen)
        counted = segment_ids[:, 1:] == segment_ids[:, :-1]
        return -self.head(hidden[:, :-1][counted], tokens[:, 1:][counted].long()).output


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


def save(path: Path, step: int, model: nn.Module, optimizer: torch.optim.Optimizer, data) -> None:
    """All ranks call this, since each knows only where its own lanes are."""
    states = [None] * distributed.get_world_size()
    distributed.all_gather_object(states, data.state_dict())
    if distributed.get_rank() == 0:
        checkpoint = {
            "step": step,
            "model": model.state_dict(),
            "optimizer": optimizer.state_dict(),
            "data": ds.merge_states(states),
        }
        torch.save(checkpoint, draft := path.with_suffix(".draft"))
        draft.replace(path)


def report(message: str) -> None:
    if distributed.get_rank() == 0:
        print(message, flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--data", type=Path, default=Path("language_model_data"))
    parser.add_argument("--code-share", type=float, default=0.3, help="of the tokens")
    parser.add_argument("--batch-size", type=int, default=24, help=f"a multiple of {LANES}")
    parser.add_argument("--checkpoint", type=Path, default=Path("language_model.pt"))
    parser.add_argument("--checkpoint-every", type=int, default=50)
    parser.add_argument("--adapt", action="store_true", help="resume in a changed pipeline")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    if "RANK" in os.environ:
        distributed.init_process_group("gloo")
    else:
        distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    if distributed.get_rank() == 0 and not any(options.data.glob("*")):
        write_corpora(options.data)
    distributed.barrier()

    torch.manual_seed(0)
    # A rank's slice may hold no rare token, and so leave a part of the head unused.
    model = nn.parallel.DistributedDataParallel(Transformer(), find_unused_parameters=True)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    data = batches(options.data, options.code_share, options.batch_size).create_dict_iterator()

    done = 0
    if options.checkpoint.exists():
        checkpoint = torch.load(options.checkpoint)
        done = checkpoint["step"]
        model.load_state_dict(checkpoint["model"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        for change in data.load_state_dict(checkpoint["data"], adapt=options.adapt) or ():
            report(change)
    report(f"{done} of {options.steps} steps are done; checkpoints go to {options.checkpoint}")
    for step in range(done + 1, options.steps + 1):
        loss = train_step(model, optimizer, next(data))
        if step % options.checkpoint_every == 0 or step == options.steps:
            save(options.checkpoint, step, model, optimizer, data)
            report(f"Step {step}: loss {loss:.4f}")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
