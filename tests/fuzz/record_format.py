"""Damages Record files behind their checksums. The reader must give sound rows, or refuse them.

run_record.sh runs it under the sanitizers. Usage: record_format.py KERNEL_FOLDER SECONDS SEED
"""

import copy
import importlib.util
import random
import sys
import tempfile
import time
from collections import Counter
from itertools import count, takewhile
from pathlib import Path

from tests.fuzz.damage import edit_tree, edited


def fuzz(folder, seed, rounds):
    import feedline.dataset as ds

    chance, outcomes, path = random.Random(seed), Counter(), folder / "fuzzed"
    samples = list(_samples(folder))
    for _ in rounds:
        path.write_bytes(_damaged(*copy.deepcopy(chance.choice(samples)), chance))
        try:
            _read(path, chance)
            outcomes["read"] += 1
        except ds.CorruptRecordError:
            outcomes["refused"] += 1
    return outcomes


def _samples(folder):
    from feedline.schema.schema import schema_of
    from tests.engine.formats.record import specification
    from tests.engine.formats.record.samples import GOLDEN, GOLDEN_2, written

    choices = [
        (golden, columns)
        for golden in (GOLDEN, GOLDEN_2)
        for columns in [list(golden.schema()), *zip(golden.schema())]
    ]
    for number, (golden, columns) in enumerate(choices):
        rows = [
            {spec.name: golden.row(n)[spec.name] for spec in columns} for n in range(1018, 1036)
        ]
        for compression in (None, "zlib"):
            path = written(
                folder / f"{number}-{compression}", schema_of(columns), rows, compression
            )
            yield specification.take_apart(path.read_bytes())


def _damaged(footer, chunks, chance):
    from tests.engine.formats.record import specification

    if chance.random() < 0.35:
        return specification.put_together(footer, chunks, lambda f: edit_tree(f, chance))
    group = chance.randrange(len(chunks[0]))
    pages, segment = chunks[0][group], footer["chunks"][0][2][group]
    page = chance.randrange(len(pages))
    if segment[3] and chance.random() < 0.8:
        pages[page] = specification.deflated(edited(specification.inflated(pages[page]), chance))
    else:
        pages[page] = edited(pages[page], chance)
    content = specification.put_together(footer, chunks)
    return (
        content[:16] + edited(content[16:40], chance) + content[40:]
        if chance.random() < 0.1
        else content
    )


def _read(path, chance):
    import numpy as np

    from feedline.engine import storage
    from feedline.engine.blocks import cells, columns
    from feedline.engine.files import Pick
    from feedline.engine.formats.record.format import RecordFormat
    from feedline.schema import Ragged
    from feedline.schema.column import mismatch

    [file] = storage.find([path])
    format = RecordFormat().resolve(file)
    if chance.random() < 0.3:
        format = format.project([chance.choice(format.specs).name])
    for chunk in format.parts(file):
        some = np.unique([chance.randrange(chunk.rows) for _ in range(4)])
        rows = chance.choice([None, some])
        block = format.pick([Pick(file, chunk, 0, rows)])
        if block.faults:
            raise block.faults[0].error
        for spec in format.specs:
            column = block.columns[spec.name]
            assert len(column) == (chunk.rows if rows is None else len(rows))
            assert not any(mismatch(cell, spec) for cell in columns.views(column))
            for cell in cells.export(column):
                while isinstance(cell, Ragged):
                    cell = Ragged(cell.values, cell.offsets).values


def main(kernels, seconds, seed):
    name = "feedline.engine.kernels.pages"
    spec = importlib.util.spec_from_file_location(name, Path(kernels) / "pages.so")
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    deadline = time.monotonic() + int(seconds)
    with tempfile.TemporaryDirectory() as folder:
        rounds = takewhile(lambda _: time.monotonic() < deadline, count())
        print(f"seed {seed}:", dict(fuzz(Path(folder), int(seed), rounds)))


if __name__ == "__main__":
    main(*sys.argv[1:])
