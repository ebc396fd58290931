"""Every state that the first release saved goes on with all the rows that it had left.

`python -m tests.release.test_states`, run by that release, records the pipelines that are new.
"""

import contextlib
import hashlib
import itertools
import json
import tarfile
import tempfile
from pathlib import Path

import pytest

import feedline.dataset as ds
from tests.release.pipelines import FILE_CASES, PIPELINES, REORDERED
from tests.rows import plain

FOLDER = Path(__file__).parents[2] / "testdata" / "release-1"
STATES = FOLDER / "states.jsonl"
SEED = 2024
# Endless pipelines are followed this far.
MOST_STEPS = 150

pytestmark = pytest.mark.filterwarnings("ignore:.*(dropped failed row|the same in every epoch)")


def unpack(folder):
    with tarfile.open(FOLDER / "files.tar.xz") as archive:
        archive.extractall(folder, filter="data")


def build(name):
    ds.config.set_seed(SEED)  # `split` and `cache` take it as they are built.
    return PIPELINES[name]().with_output("numpy")


def digest(rows):
    return hashlib.sha256(repr(rows).encode()).hexdigest()[:12]


def rest(iterator, step):
    return digest([plain(row) for row in itertools.islice(iterator, MOST_STEPS - step)])


def record(name):
    iterator = build(name).create_tuple_iterator(first_epoch=1)
    rows, cursors = [], [None]
    for row in itertools.islice(iterator, MOST_STEPS):
        rows.append(plain(row))
        state = iterator.state_dict()
        cursors.append(state.pop("cursor"))
    count = len(rows)
    assert count > 1, name
    # Files are slower to read, and their cases are many.
    eighths = [3, 6] if name in FILE_CASES else [1, 3, 4, 6, 8]
    steps = sorted({max(count * eighth // 8, 1) for eighth in eighths})
    saved = [{"step": step, "cursor": cursors[step], "left": digest(rows[step:])} for step in steps]
    return {"name": name, "all": digest(rows), "state": state, "saved": saved}


def recorded():
    return {case["name"]: case for case in map(json.loads, STATES.read_text().splitlines())}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    unpack(folder := tmp_path_factory.mktemp("release"))
    with contextlib.chdir(folder):
        yield recorded()


@pytest.mark.parametrize("name", PIPELINES)
def test_a_state_goes_on_with_the_rows_that_it_had_left(name, cases):
    case, data = cases[name], build(name)
    for saved in case["saved"]:
        iterator = data.create_tuple_iterator()
        iterator.load_state_dict(case["state"] | {"cursor": saved["cursor"]})
        assert rest(iterator, saved["step"]) == saved["left"], f"from step {saved['step']}"
    if name not in REORDERED:
        assert rest(data.create_tuple_iterator(first_epoch=1), 0) == case["all"]


if __name__ == "__main__":
    known = recorded()
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        STATES.open("a") as file,
    ):
        unpack(folder)
        for name in PIPELINES:
            if name not in known:
                print(json.dumps(record(name), separators=(",", ":")), file=file)
