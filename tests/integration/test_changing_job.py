"""A job with lanes is killed on 4 ranks, resumes on 3, has its data changed, and ends on 2."""

import gzip
import json
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.dataset.test_tokenize import WORDS, small_tokenizer
from tests.integration import lanes_job as job
from tests.integration.torchrun import torchrun

BEFORE = {"weights": {"web": 1, "code": 1}, "batch_size": 24}
AFTER = {"weights": {"web": 5, "code": 1, "books": 2}, "batch_size": 48}
# The steps of the first run after its last checkpoint are taken again.
STEPS = {4: range(7), 3: range(4, 12), 2: range(12, 60)}
END = WORDS.index("[END]")


def write_shard(folder, name, rows, rng):
    """Gives the tokens of each document that the job's filter keeps, by its origin."""
    documents = [rng.integers(END + 1, len(WORDS), rng.integers(20)).tolist() for _ in range(rows)]
    texts = [" ".join(WORDS[id] for id in ids) for ids in documents]
    (path := folder / name).parent.mkdir(exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"text": texts}), path, row_group_size=10)
    else:
        lines = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
        path.write_bytes(gzip.compress(lines) if path.suffix == ".gz" else lines)
    return {f"{path}:{record}": [*ids, END] for record, ids in enumerate(documents) if ids}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("job")


@pytest.fixture(scope="module")
def documents(folder):
    """Runs the job, and gives the documents that it had in the end."""
    rng, documents = np.random.default_rng(0), {}

    def write(pattern, numbers):
        for number in numbers:
            documents.update(write_shard(folder, pattern.format(number), rng.integers(20, 70), rng))

    def run(ranks, description, *kill):
        (folder / "job.json").write_text(json.dumps(description))
        return torchrun(ranks, job.__file__, folder, STEPS[ranks].stop, *kill)

    (folder / "tokenizer.json").write_text(small_tokenizer().to_str())
    for name in job.SOURCES:
        (folder / f"end-of-{name}.jsonl").write_text('{"text": "be"}\n' * job.LANES)
    write("web/{}.jsonl.gz", range(10, 30, 2))
    write("code/{}.parquet", range(2))
    killed = run(4, BEFORE, "kill")
    assert killed.returncode != 0 and "SIGKILL" in killed.stderr, killed.stderr
    resumed = run(3, BEFORE)
    assert resumed.returncode == 0, resumed.stderr
    write("web/{}.jsonl.gz", [13, 21, 30])
    write("books/{}.jsonl", range(3))
    changed = run(2, AFTER)
    assert changed.returncode == 0, changed.stderr
    return documents


def global_batch(folder, step, size):
    logs = (folder / f"step-{step}-{size}-{rank}" for rank in range(size))
    return [row for log in logs for row in json.loads(log.read_text())]


def corpus_of(origin):
    path = Path(origin.rpartition(":")[0])
    return path.stem.removeprefix("end-of-") if "end-of-" in path.name else path.parent.name


def segments_of_lane(folder, lane):
    for step in range(STEPS[2].stop):
        rows = global_batch(folder, step, min(size for size in STEPS if step in STEPS[size]))
        run = len(rows) // job.LANES
        yield from (segment for row in rows[lane * run : (lane + 1) * run] for segment in row)


def test_until_the_change_the_ranks_see_the_batches_of_the_killed_run(folder, documents):
    for step in set(STEPS[4]) & set(STEPS[3]):
        assert global_batch(folder, step, 3) == global_batch(folder, step, 4)
    assert (folder / "changes-3-0").read_text() == "[]"


def test_each_pass_has_every_document_once_and_whole(folder, documents):
    passes, ended = defaultdict(list), defaultdict(Counter)
    for lane in range(job.LANES):
        segments = groupby(segments_of_lane(folder, lane), lambda segment: segment[0])
        joined = [(origin, [id for _, ids in parts for id in ids]) for origin, parts in segments]
        # The job ended in the middle of the last one.
        for origin, tokens in joined[:-1]:
            corpus = corpus_of(origin)
            if origin in documents:
                assert tokens == documents[origin]
                passes[corpus, ended[corpus][lane]].append(origin)
            else:
                ended[corpus][lane] += 1

    for (corpus, number), origins in passes.items():
        assert len(origins) == len(set(origins)), (corpus, number)
    for corpus in job.SOURCES:
        complete = min(ended[corpus][lane] for lane in range(job.LANES))
        assert complete >= 2, "the job should cross passes"
        expected = {origin for origin in documents if corpus_of(origin) == corpus}
        assert [set(passes[corpus, number]) for number in range(complete)] == [expected] * complete


def test_the_changes_are_named_and_take_effect(folder, documents):
    changes = " ".join(json.loads((folder / "changes-2-1").read_text()))
    for words in ["weights of mix", "'books' was added", "3 files were added", "from 24 to 48"]:
        assert words in changes
    tokens = Counter()
    for step in STEPS[2]:
        rows = global_batch(folder, step, 2)
        assert len(rows) == AFTER["batch_size"]
        for origin, ids in (segment for row in rows for segment in row):
            tokens[corpus_of(origin)] += len(ids)
    shares = {name: 8 * count / tokens.total() for name, count in tokens.items()}
    assert shares == pytest.approx(AFTER["weights"], abs=0.05)
