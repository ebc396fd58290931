"""No framework: the user's own Python in one loop. The floor of what a row must cost."""

import itertools
import random

import numpy as np
import workloads as w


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
