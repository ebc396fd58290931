"""No framework: the user's own Python in one loop, or on threads where it frees the GIL.

It is the floor of what a row must cost.
"""

import gzip
import itertools
import json
import random

import functions as f
import numpy as np
import workloads as w

from .by_hand import chunks, on_threads, packs, permutation


def batches(rows):
    while chunk := list(itertools.islice(rows, 64)):
        x, label = zip(*chunk, strict=False)
        yield {"x": np.array(x), "label": np.array(label)}


def generator():
    def rows():
        source = ((w.light(x), i) for x, i in w.generate())
        while pool := list(itertools.islice(source, 1024)):
            random.shuffle(pool)
            yield from pool

    return lambda: batches(rows())


def python_map():
    values, labels = w.vectors()
    return lambda: batches(zip(map(w.heavy, values), labels, strict=False))


def text():
    """The tokenizer alone: reading and filtering are done before the clock starts."""
    texts = []
    for path in w.files("text", "corpus/*.gz"):
        with gzip.open(path) as lines:
            texts += [text for line in lines if f.is_long(text := json.loads(line)["text"])]
    return lambda: packs(on_threads(f.tokenize, chunks(texts, f.TEXTS_A_CALL)))


def audio():
    paths, size = w.files("audio", "*.flac"), w.WORKLOADS["audio"].batch

    def batch(labels):
        return f.padded_clips([(f.log_mel(paths[label]), label) for label in labels])

    return lambda: on_threads(batch, chunks(permutation(len(paths)), size))
