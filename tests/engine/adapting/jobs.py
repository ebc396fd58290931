"""Language-model pipelines whose every token says where it came from, and changes to them."""

import gzip
import json
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from hypothesis import strategies as st

import feedline.dataset as ds

NAMES = ("books", "code", "web")
FILES, DOCUMENTS, PASSES = 5, 7, 2
PAD, FILLER = -1, -2


def tokens_of(document):
    return [document * 10 + position for position in range(1 + document * 7 % 6)]


def documents_in(name, file):
    first = (NAMES.index(name) * FILES + file) * DOCUMENTS
    return range(first, first + DOCUMENTS)


def write_corpora(folder):
    for name in NAMES:
        for file in range(FILES):
            lines = "".join(
                json.dumps({"x": tokens_of(n)}) + "\n" for n in documents_in(name, file)
            )
            (folder / f"{name}-{file}.jsonl").write_text(lines)
            (folder / f"{name}-{file}.jsonl.gz").write_bytes(gzip.compress(lines.encode()))


def is_kept(x):
    return x[0] < 0 or x[0] // 10 % 4 != 0


@dataclass(frozen=True)
class Job:
    """The first fields stay for a whole run. `adapt=True` takes changes of the others."""

    suffix: str = "jsonl"
    shuffle: object = True
    weigh_by: str | None = None
    inner_window: int | None = None
    window: int | None = None
    method: str | None = "concat"
    pack_window: int | None = None
    lanes: int | None = None

    weights: tuple = (("code", 1), ("web", 2))
    files: tuple = (1, 3)
    filters_sources: bool = False
    filters_mix: bool = False
    maps: bool = False
    length: int = 8
    batch: int = 6

    def corpus(self, folder, name):
        files = [folder / f"{name}-{file}.{self.suffix}" for file in self.files]
        data = ds.JsonlDataset(files, shuffle=self.shuffle)
        data = data.filter(is_kept) if self.filters_sources else data
        data = data.shuffle(self.inner_window) if self.inner_window else data
        data = (data.map(np.copy) if self.maps else data).repeat(PASSES)
        # Lanes cannot end, so each goes on with filler.
        filler = ds.NumpySlicesDataset({"x": np.full((12, 3), FILLER)}).repeat()
        return data + filler if self.lanes else data

    def dataset(self, folder, world_size=1, rank=0):
        corpora = {name: self.corpus(folder, name) for name, _ in self.weights}
        data = ds.mix(corpora, dict(self.weights), stop="last", weigh_by=self.weigh_by)
        data = data.filter(is_kept) if self.filters_mix else data
        data = data.shuffle(self.window) if self.window else data
        if self.method:
            data = data.pack(
                self.length, self.method, overlong="split", open_packs=3, pad_value=PAD
            )
            data = data.shuffle(self.pack_window) if self.pack_window else data
        data = data.project("x").padded_batch(self.batch, pad_info={"x": ([self.length], PAD)})
        return data.distribute(world_size, rank, mask_column="real", lanes=self.lanes)


def weights(names):
    shares = st.dictionaries(names, st.integers(1, 4), min_size=1)
    return shares.map(lambda chosen: tuple(chosen.items()))


jobs = st.builds(
    Job,
    suffix=st.sampled_from(["jsonl", "jsonl.gz"]),
    shuffle=st.sampled_from([False, True, ds.Shuffle.CHUNKS]),
    weigh_by=st.sampled_from([None, "x"]),
    inner_window=st.none() | st.integers(2, 9),
    window=st.none() | st.integers(2, 20),
    method=st.sampled_from([None, "concat", "first_fit"]),
    pack_window=st.none() | st.integers(2, 9),
    lanes=st.sampled_from([None, None, 2, 3]),
    weights=weights(st.sampled_from(NAMES)),
    filters_sources=st.booleans(),
    filters_mix=st.booleans(),
    maps=st.booleans(),
)


@st.composite
def changed(draw, job):
    more_files = st.integers(0, FILES - 1).map(lambda n: tuple(sorted({*job.files, n})))
    options = {
        "weights": weights(st.sampled_from(NAMES)),
        "files": more_files,
        "filters_sources": st.booleans(),
        "filters_mix": st.booleans(),
        "maps": st.booleans(),
        "length": st.integers(6, 11),
        "batch": st.sampled_from([6, 12]),
    }
    names = draw(st.sets(st.sampled_from(sorted(options)), min_size=1, max_size=3))
    return replace(job, **{name: draw(options[name]) for name in sorted(names)})


def run(job, folder, state, steps, world_size):
    """The tokens of up to so many steps on all ranks, and the state after them."""
    tokens, states = Counter(), []
    for rank in range(world_size):
        data = job.dataset(folder, world_size, rank)
        with data.create_tuple_iterator(output_numpy=True) as rows:
            if state is not None:
                rows.load_state_dict(json.loads(json.dumps(state)), adapt=True)
            saved = rows.state_dict()
            for x, real in islice(rows, steps):
                tokens.update(x[real][x[real] >= 0].tolist())
                saved = rows.state_dict()
            states.append(saved)
    return tokens, ds.merge_states(states)


def run_to_the_end(job, folder, state):
    """The tokens up to the end, or until all lanes have given only filler for a long while."""
    tokens, silent_steps = Counter(), 0
    with job.dataset(folder).create_tuple_iterator(output_numpy=True) as rows:
        rows.load_state_dict(state, adapt=True)
        for x, real in rows:
            tokens.update(found := x[real][x[real] >= 0].tolist())
            if (silent_steps := 0 if found else silent_steps + 1) > 20:
                break
    return tokens
