import contextlib
import gc
import threading
import weakref

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.engine.iterators import ITERATORS_LIST, _cleanup
from feedline.schema import dtype
from tests.leaks import nothing_left
from tests.processes import eventually
from tests.rows import both_paths, indexed, plain, values


@both_paths
def test_epochs_end_with_stop_iteration_and_then_raise(numbers):
    iterator = numbers(3).create_tuple_iterator(num_epochs=2)
    assert values(iterator) == values(iterator) == [0, 1, 2]
    for _ in range(2):
        with pytest.raises(RuntimeError, match="EOF buffer encountered"):
            next(iterator)


@both_paths
def test_a_loop_after_break_goes_on_mid_epoch(numbers):
    iterator = numbers(5).create_tuple_iterator()
    for _ in iterator:
        break
    assert plain(iterator.get_next()) == 1
    assert values(iterator) == [2, 3, 4]


def test_each_loop_is_the_next_epoch_and_iterators_start_at_their_own():
    ds.config.set_seed(3)
    data = indexed(50).shuffle()
    loops = [values(data) for _ in range(3)]
    iterator = data.create_tuple_iterator()
    assert [values(iterator) for _ in range(3)] == loops
    assert values(data.create_tuple_iterator(first_epoch=2)) == loops[2]
    assert len(set(map(tuple, loops))) == 3


def test_the_seed_is_captured_when_the_iterator_is_made():
    ds.config.set_seed(1)
    data = indexed(50).shuffle()
    expected, iterator = values(data.create_tuple_iterator()), data.create_tuple_iterator()
    ds.config.set_seed(2)
    assert values(iterator) == expected != values(data.create_tuple_iterator())


def test_unseeded_iterators_differ_unless_ranks_must_agree():
    data = indexed(60).shuffle()
    assert values(data.create_tuple_iterator()) != values(data.create_tuple_iterator())
    shards = [values(data.shard(3, number)) for number in range(3)]
    assert sorted(np.ravel(shards)) == list(range(60))


def test_output_forms():
    data = ds.NumpySlicesDataset(
        {"x": np.ones((2, 3), np.float32), "t": ["a", "bc"]}, shuffle=False
    )
    tensor, text = next(iter(data))
    assert isinstance(tensor, ds.Tensor) and tensor.dtype == dtype.float32
    assert isinstance(text, np.ndarray) and text.dtype == "U1"
    assert type(next(iter(data.with_output("numpy").batch(2)))[0]) is np.ndarray
    row = next(data.with_output("tensor").create_dict_iterator(output_numpy=True))
    assert list(row) == ["x", "t"] and type(row["x"]) is np.ndarray
    iterator = data.create_tuple_iterator(["t"])
    assert iterator.get_col_names() == ["t"] and values(iterator) == ["a", "bc"]


@pytest.mark.parametrize("batch", [None, 4])
def test_delivered_cells_are_the_users_own(batch):
    source = np.asfortranarray(np.arange(4000.0).reshape(1000, 2, 2))
    data = ds.NumpySlicesDataset({"x": source}, shuffle=False)
    data = data.batch(batch) if batch else data
    for (cell,) in data.repeat(2).with_output("numpy"):
        assert cell.flags.c_contiguous and cell.min() >= 0
        assert cell.base is None or cell.base.nbytes == cell.nbytes
        cell[...] = -1
    assert source.min() == 0


def test_the_registry_is_weak_and_del_needs_no_collector():
    ITERATORS_LIST.clear()
    gc.disable()
    try:
        iterator = indexed(10**5).prefetch().create_tuple_iterator()
        next(iterator)
        assert [reference() for reference in ITERATORS_LIST] == [iterator]
        del iterator
        assert [reference() for reference in ITERATORS_LIST] == [None]
    finally:
        gc.enable()


@pytest.mark.parametrize("fails", [False, True])
def test_an_iterator_that_its_own_pipeline_refers_to_is_collected(fails):
    class Trainer:
        def __init__(self):
            self.rows = indexed(10**5).map(self.prepare, num_parallel_workers=2)()

        def prepare(self, x):
            return 1 // (not fails)

    with nothing_left():
        trainer = Trainer()
        with contextlib.suppress(ds.PipelineError):
            next(trainer.rows)
        reference = weakref.ref(trainer)
        del trainer
        eventually(lambda: gc.collect() >= 0 and reference() is None)


def test_dead_references_are_pruned_only_past_a_thousand():
    ITERATORS_LIST.clear()
    data = indexed(1)
    for _ in range(1001):
        data.create_tuple_iterator()
    assert len(ITERATORS_LIST) == 1001
    data.create_tuple_iterator()
    assert len(ITERATORS_LIST) == 1


@pytest.mark.parametrize("how", ["release", "stop", "__exit__", "cleanup"])
def test_a_released_iterator_says_so(how):
    iterator = indexed(100).create_tuple_iterator()
    for _ in range(5):
        next(iterator)
    for _ in range(2):
        _cleanup() if how == "cleanup" else getattr(iterator, how)()
    with pytest.raises(AttributeError, match=r"object has no attribute 'depipeline'.*released"):
        next(iterator)
    assert iterator.state_dict()["cursor"] == {"at": 5}


def test_dropping_an_iterator_closes_the_users_generator():
    closed = []

    def rows():
        try:
            yield from range(10**9)
        finally:
            closed.append(True)

    iterator = ds.GeneratorDataset(rows, "x").map(abs).shuffle(4).batch(2).create_tuple_iterator()
    next(iterator)
    del iterator
    assert closed == [True]


def test_a_dataset_is_not_kept_alive_by_having_been_read():
    data = indexed(3)
    values(data), data.get_dataset_size(), data[0]
    reference = weakref.ref(data)
    del data
    assert reference() is None


def test_the_tree_is_copied_and_callables_are_never_probed():
    class Touchy(dict):
        def __getattr__(self, key):
            return self[key]

        def __call__(self, value):
            return value

    source = indexed(3)
    mapped = source.map([Touchy()])
    iterator = (mapped + mapped).create_tuple_iterator()
    left, right = iterator.dataset.children
    assert left is right and left is not mapped and left.children[0] is not source
    assert left.operations[0] is mapped.operations[0]
    assert values(iterator) == [0, 1, 2] * 2


def test_threads_may_share_an_iterator():
    iterator, seen = indexed(5000).create_tuple_iterator(), []

    def consume():
        seen.extend([plain(next(iterator)) for _ in range(1250)])

    threads = [threading.Thread(target=consume) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(seen) == list(range(5000))


@both_paths
def test_iteration_goes_on_after_a_keyboard_interrupt(numbers):
    interrupts = [KeyboardInterrupt()]

    def interrupt_once(x):
        if x == 20 and interrupts:
            raise interrupts.pop()
        return x

    iterator = numbers(40).map(interrupt_once).create_tuple_iterator()
    head = []
    with pytest.raises(KeyboardInterrupt):
        head.extend(map(plain, iterator))
    assert head + values(iterator) == list(range(40))
