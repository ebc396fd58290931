"""Feeds odd and damaged JSON to sanitized kernels. `run_json.sh` builds and starts it.

Each row must be what Python's `json` makes of it, and an array's items those that it finds.
"""

import json
import random
import sys
import time
from collections import Counter

import numpy as np

import tests.fuzz.sanitized  # noqa: F401

# isort: split
from feedline.engine.formats.text.json_array import JsonSplitter
from feedline.engine.kernels import jsonl
from tests.engine.formats.text import json_samples


def items_found(format, content, cut):
    """The records of a file that arrives in two pieces, and what is wrong after them."""
    split, items, start, problem = JsonSplitter(format.split), [], 0, None
    for stop, last in (cut, False), (len(content), True):
        if not problem and start < stop:
            data = np.frombuffer(content[start:stop], np.uint8).copy()
            (starts, lengths, _), used, _, problem = split(data, last, 1, ord("\n"))
            items += [data[at:][:size].tobytes() for at, size in zip(starts, lengths, strict=True)]
            start += used
    return items, problem


def check_array(rng, format, lines):
    content = b" [ {}," + b",\n".join(lines) + b"]\n"
    items, problem = items_found(format, content, rng.randrange(len(content)))
    try:
        expected = json.loads(content.decode())
    except ValueError:
        return
    assert not problem, content
    assert repr([json.loads(item.decode()) for item in items]) == repr(expected), content


def fuzz(rng, seconds):
    tally = Counter()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        format, lines = rng.choice([json_samples.random_case, json_samples.token_case])(rng)
        tally["parsed by the kernel"] += json_samples.check_against_python(format, lines)
        tally["rows"] += len(lines)
        check_array(rng, format, lines)
        # A record that ends anywhere, and with it its memory, shows any read that goes too far.
        for end in rng.choices(range(1, len(lines[0]) + 1), k=12):
            format.decode(json_samples.records_of([lines[0][:end]]))
            jsonl.nesting(lines[0][:end])
    return tally


if __name__ == "__main__":
    print(f"Fuzzing JSON for {sys.argv[2]} s with seed {sys.argv[3]}", flush=True)
    tally = fuzz(random.Random(int(sys.argv[3])), float(sys.argv[2]))
    print("No fault in", ", ".join(f"{count} {what}" for what, count in tally.items()))
