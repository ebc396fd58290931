"""Damages MindRecord files. The reader must give rows of their types, or name the file.

run_mindrecord.sh runs it under the sanitizers. Usage: mindrecord.py KERNEL_FOLDER SECONDS SEED
"""

import json
import random
import sys
import tempfile
import time
from collections import Counter
from itertools import count, takewhile
from pathlib import Path

if __name__ == "__main__":
    import tests.fuzz.sanitized  # noqa: F401

import feedline.dataset as ds
from feedline.engine import storage
from feedline.engine.formats.mindrecord.header import read_header
from feedline.schema.column import mismatch
from tests.fuzz.damage import edit_tree, edited

# The small file is much quicker to read, so it gets most of the rounds.
SAMPLES = storage.find(["testdata/mindrecord/set*", *["testdata/mindrecord/few*"] * 10])


def fuzz(folder, seed, rounds):
    chance, outcomes, path = random.Random(seed), Counter(), folder / "fuzzed"
    for _ in rounds:
        path.write_bytes(_damaged(chance.choice(SAMPLES), chance))
        try:
            _read(path, chance)
            outcomes["read"] += 1
        except ds.PipelineError as error:
            # Any other cause is an accident inside the reader, and no diagnosis.
            assert (error.path, error.__cause__) == (str(path), None), error
            outcomes["refused"] += 1
    return outcomes


def with_header(content, edit):
    """The same file, after `edit` has changed its header's JSON in place."""
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    edit(header)
    text = json.dumps(header, default=str).encode()
    return len(text).to_bytes(8, "little") + text + content[8 + len(text) :]


def _damaged(file, chance):
    content = file.read(0, file.size)
    if chance.random() < 0.3:
        return with_header(content, lambda header: edit_tree(header, chance))
    if chance.random() < 0.05:
        return content[: chance.randrange(len(content))]
    group = chance.choice(read_header(file).groups)
    at = chance.choice(chance.choice([group.raw, group.blob, range(64)]))
    # The size is kept, or nearly every edit would stop at the lengths of the rows.
    piece = edited(content[at : at + 16], chance)[:16].ljust(16, b"\xff")
    return content[:at] + piece + content[at + 16 :]


def _read(path, chance):
    data = ds.MindDataset([path], shuffle=chance.random() < 0.5)
    if chance.random() < 0.3:
        data = data.project(chance.choice(data.get_col_names()))
    specs = list(data.schema)
    for row in data():
        assert not any(map(mismatch, row, specs))


def main(_kernels, seconds, seed):
    deadline = time.monotonic() + int(seconds)
    with tempfile.TemporaryDirectory() as folder:
        rounds = takewhile(lambda _: time.monotonic() < deadline, count())
        print(f"seed {seed}:", dict(fuzz(Path(folder), int(seed), rounds)))


if __name__ == "__main__":
    main(*sys.argv[1:])
