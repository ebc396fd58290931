"""Zephon as its guide builds a pipeline, with its own tokenizing and packing steps.

Its tokenizer is a `transformers` one, which brings `tokenizers` 0.x where the others have 1.x. It
inflates each file once, to a copy beside it, which later epochs reuse.
"""

import functions as f
import numpy as np
import workloads as w
from transformers import PreTrainedTokenizerFast
from zephon import Pipeline
from zephon.io import Dataset
from zephon.work import MixtureSpec, StaticMixtureWorkSource

# It drops the packs and batches that are not full.
MAY_LOSE = 0.01


def text():
    workload, folder = w.WORKLOADS["text"], w.folder("text")
    corpus = Dataset.from_path("corpus", str(folder / "corpus"))
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "gpt2/tokenizer.json"))
    ending = {"special_tokens": "eos", "eos_token_id": f.END_OF_TEXT}

    def epoch():
        work = StaticMixtureWorkSource([corpus], MixtureSpec({"corpus": 1.0}), chunk_size=512)
        pipeline = (
            Pipeline(work)
            .fetch(max_batch=4096)  # Each fetch reads its JSON Lines file from the start.
            .map_transform(lambda row: row if f.is_long(row["text"]) else None)
            .tokenize(tokenizer, field="text", add_attention_mask=False, **ending)
            .pack_flat(*workload.row_shape, algorithm="wrap", emit_positions=False)
            .batch(workload.batch)
        )
        for batch in pipeline:
            yield {"input_ids": batch.to_training(dtype=np.int32)["input_ids"]}

    return epoch
