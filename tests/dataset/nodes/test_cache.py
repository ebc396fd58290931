import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.dataset import testing, vision
from tests.engine.formats.record.samples import GOLDEN, rows_of, schema_with, written
from tests.leaks import nothing_left
from tests.processes import output_of, running
from tests.rows import indexed, streamed, until_error, values

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["memory", "disk"])
def path(request, tmp_path):
    return tmp_path / "new" / "cache" if request.param == "disk" else None


def noting(calls):
    return lambda x: calls.append(int(x)) or x


def test_the_input_runs_once_and_only_when_it_is_needed(path):
    calls = []
    data = indexed(10).map(noting(calls)).cache(path)
    data.explain()
    assert (len(data), calls) == (10, [])
    assert values(data.take(2)) == [0, 1]
    assert values(data.repeat(2)) == values(data) * 2 == calls * 2 == list(range(10)) * 2


def test_a_generator_object_gets_an_index_and_many_epochs(path):
    data = ds.GeneratorDataset(({"x": n} for n in range(20)), as_dict=True).cache(path)
    assert (data.output_shapes(), len(data), data[-1][0].numpy()) == ([[]], 20, 19)
    shuffled = data.shuffle()
    first, second = values(shuffled), values(shuffled)
    assert first != second
    assert sorted(first) == sorted(second) == list(range(20))
    assert sorted(np.ravel(list(map(values, data.split([0.5, 0.5]))))) == list(range(20))


def test_shared_checks(path):
    def build():
        data = streamed(9).map(lambda x: x + ds.rng().random()).cache(path)
        return data.shuffle().batch(2)

    testing.check_same_output(build)
    testing.check_resume(build)


def test_every_kind_of_column_is_kept_and_can_be_projected(path):
    source = ds.RecordDataset(GOLDEN.PATH, shuffle=False).skip(1015)
    data = source.cache(path)
    assert rows_of(data.project(["bags"])) == rows_of(source.project(["bags"]))
    assert (rows_of(data), data.schema) == (rows_of(source), source.schema)
    assert values(streamed(0).cache(path).shuffle()) == []


def test_memory_holds_what_a_file_cannot(tmp_path):
    data = ds.GeneratorDataset(lambda: iter([(1,), ("a",), ({"k": 2.5},)]), "x")
    assert rows_of(data.cache()) == rows_of(data)
    with pytest.raises(ds.SchemaError, match=r"cache.*row 1, column 'x'.*one type"):
        rows_of(data.cache(tmp_path))


def test_writing_to_a_row_does_not_change_the_cache(path):
    data = ds.NumpySlicesDataset(np.zeros((1, 3)), shuffle=False).cache(path).with_output("numpy")
    for _ in range(2):
        for (cell,) in data.map(lambda x: np.add(x, 1, out=x)):
            assert cell.tolist() == [1, 1, 1]
            cell += 5


def test_a_failed_filling_keeps_nothing(path):
    broken = [7]
    data = indexed(10).map(lambda x: x // (int(x) not in broken or None)).cache(path)
    with nothing_left():
        rows, error = until_error(data)
    assert (rows, error.record, error.stage) == ([], 7, "map(<lambda>)")
    assert not (path and os.listdir(path))
    broken.clear()
    assert values(data) == list(range(10))


def test_the_error_of_a_source_with_one_pass_is_not_hidden_by_a_second_try():
    data = ds.GeneratorDataset((1 // n for n in (1, 0)), "x").cache()
    with ds.config._changed(block_rows=8), pytest.raises(ds.PipelineError, match="ZeroDivision"):
        next(iter(data))


def test_an_endless_input_is_an_error():
    with pytest.raises(ds.PipelineError, match="endless"):
        len(indexed(3).repeat().cache())


def test_a_changed_source_file_refills_the_cache(tmp_path, path):
    source = written(tmp_path / "source", schema_with(x="int8"), [[1]])
    data = ds.RecordDataset(source, shuffle=False).cache(path)
    assert values(data) == [1]
    source.unlink()
    written(source, schema_with(x="int8"), [[2]])
    assert values(data) == [2]


def test_a_file_serves_later_pipelines_until_the_key_or_seed_changes(tmp_path):
    def runs(key, workers=1):
        calls = []
        data = indexed(3).map(noting(calls), num_parallel_workers=workers).cache(tmp_path, key=key)
        assert values(data) == [0, 1, 2]
        return bool(calls)

    assert [runs(None), runs(None, 2), runs("a"), runs("a"), runs(None)] == [1, 0, 1, 0, 0]
    ds.config.set_seed(1)
    assert runs(None)


def test_a_cut_or_deleted_file_is_made_again(tmp_path):
    data = streamed(5).cache(tmp_path)
    assert len(data) == 5
    [file] = tmp_path.iterdir()
    os.truncate(file, 60)
    with pytest.warns(match="damaged, and will be made again"):
        assert values(data) == list(range(5))
    file.unlink()
    assert values(data) == list(range(5))


def test_two_jobs_that_fill_at_once_end_up_with_one_file(tmp_path):
    both_writing = threading.Barrier(2)

    def rows():
        yield threading.get_ident()
        both_writing.wait(60)

    with ThreadPoolExecutor(2) as jobs:
        first, second = jobs.map(
            values, [ds.GeneratorDataset(rows, "x").cache(tmp_path) for _ in "ab"]
        )
    assert first == second
    assert len(os.listdir(tmp_path)) == 1


SCRIPT = """
    import itertools, json, os, pathlib, signal, sys
    import feedline.dataset as ds

    def rows():
        for number in range(6000):
            if number == 5000 and sys.argv[1] != "fill":
                os.kill(os.getpid(), signal.SIGKILL)
            yield number

    iterator = ds.GeneratorDataset(rows, "x").cache("cache").shuffle().create_tuple_iterator()
    saved = pathlib.Path("state")
    if saved.exists():
        iterator.load_state_dict(json.loads(saved.read_text()))
    else:
        next(iterator)
        saved.write_text(json.dumps(iterator.state_dict()))
    print([int(x.numpy()) for x, in itertools.islice(iterator, 9)])
"""


def test_a_killed_job_leaves_dataset_cache_and_a_later_one_resumes_from_a_whole_one(tmp_path):
    with running(tmp_path, SCRIPT, "die") as process:
        assert process.wait(200) < 0
    assert not list((tmp_path / "cache").glob("[!.]*"))
    assert output_of(tmp_path, SCRIPT, "fill") == output_of(tmp_path, SCRIPT, "die if run again")


def test_what_is_frozen_is_the_first_epoch_whoever_fills_it(path):
    ds.config.set_seed(4)
    source = indexed(20).shuffle()
    with pytest.warns(match="order of shuffle.*same in every epoch") as warned:
        data = source.cache(path)
    assert warned[0].filename == __file__
    expected, other = values(source), indexed(20, "y").shuffle()
    ds.config.set_seed(5)
    with pytest.warns(match="shuffled independently"):
        rows = ds.zip([other, data]).create_tuple_iterator(first_epoch=3, output_numpy=True)
    assert [x for _, x in values(rows)] == expected == values(data.cache())
    assert values(pickle.loads(pickle.dumps(data))) == expected


def test_a_frozen_random_transform_is_warned_of():
    images = ds.NumpySlicesDataset(np.zeros((2, 4, 4, 3), np.uint8), shuffle=False)
    images.map(vision.HWC2CHW()).cache()
    with pytest.warns(match="draws of RandomHorizontalFlip"):
        images.map([vision.RandomHorizontalFlip(), vision.HWC2CHW()]).batch(2).cache()


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("path", 3, TypeError),
        ("path", "", ValueError),
        ("path", __file__, ValueError),
        ("path", "memory://cache", ValueError),
        ("key", 3, TypeError),
    ],
)
def test_bad_arguments_are_named(name, value, error):
    with pytest.raises(error, match=name):
        indexed(1).cache(**{name: value})
