import itertools
import pickle
import time

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.dataset import testing


def sampled(sampler, rows=6, **options):
    return ds.NumpySlicesDataset({"x": np.arange(rows)}, sampler=sampler, **options)


def values(rows):
    return [cell.item() for (cell,) in rows]


class Growing(ds.Sampler):
    """Pass n gives the row n, n + 1 times."""

    passes = 0

    def __iter__(self):
        return iter([self.passes] * (self.passes + 1))

    def reset(self):
        self.passes += 1


class Drawing(ds.Sampler):
    def __iter__(self):
        for _ in range(self.num_samples):
            yield ds.rng().integers(self.dataset_size)

    def __len__(self):
        return self.num_samples


def test_it_is_told_the_sizes():
    class Last(ds.Sampler):
        def __iter__(self):
            return iter([self.dataset_size - 1, self.num_samples - 1, 0])

    assert values(sampled(Last())) == [5, 5, 0]
    assert values(sampled(Last(2))) == [5, 1]
    parent = Last(1)
    parent.add_child(ds.SubsetSampler([4, 2]))
    assert values(sampled(parent)) == [2]


def test_reset_runs_between_passes_whose_lengths_may_differ():
    rows = sampled(Growing()).repeat(2).create_tuple_iterator()
    assert [values(rows), values(rows)] == [[0, 1, 1], [2, 2, 2, 3, 3, 3, 3]]


def test_questions_do_not_move_it_on_but_epochs_do():
    data = sampled(Growing())
    assert (data.get_dataset_size(), data.output_shapes()) == (1, [[]])
    assert [values(data), values(data), values(data)] == [[0], [1, 1], [2, 2, 2]]
    testing.check_resume(data, epochs=3)


def test_the_branches_of_a_zip_share_each_pass():
    class Impure(ds.Sampler):
        def __iter__(self):
            for index in np.random.permutation(self.dataset_size):
                time.sleep(0.001)
                yield index

    data = ds.NumpySlicesDataset({"a": np.arange(50), "b": np.arange(50)}, sampler=Impure())
    pairs = data.project("a").prefetch().zip(data.project("b").prefetch())
    assert [bool(a == b) for a, b in pairs] == [True] * 50


def test_draws_from_rng_follow_the_seed_and_resume():
    ds.config.set_seed(1)
    data = sampled(Drawing(), 9)
    assert len(data) == 9
    assert values(data) != values(data)
    testing.check_same_output(data.repeat(2), workers=[2])
    testing.check_resume(data.repeat(2).batch(4))


def test_resuming_reads_no_delivered_row_again():
    class Items:
        def __len__(self):
            return 6

        def __getitem__(self, index):
            read.append(index)
            return index

    read = []
    data = ds.GeneratorDataset(Items(), "x", sampler=range(5, -1, -1))
    first, resumed = iter(data), data.create_tuple_iterator()
    values(itertools.islice(first, 4))
    resumed.load_state_dict(first.state_dict())
    read.clear()
    assert values(resumed) == read == [1, 0]


def test_the_length_is_unknown_unless_it_says():
    with pytest.raises(TypeError, match="get_dataset_size"):
        len(sampled(Growing()))


def test_an_endless_sampler_is_read_as_far_as_needed():
    class Cycle:
        def __iter__(self):
            return itertools.cycle([1, 2])

    assert values(itertools.islice(sampled(Cycle()), 3)) == [1, 2, 1]
    assert sampled(Cycle(), num_samples=9).get_dataset_size() == 9


def test_changes_made_between_loops_are_seen():
    class Chosen(ds.Sampler):
        def __init__(self):
            self.row = 0

        def __iter__(self):
            yield self.row

    sampler = Chosen()
    data = sampled(sampler)
    sampler.row = 4
    assert values(data) == [4]


def test_a_sampler_may_be_its_own_iterator():
    class Countdown:
        def __iter__(self):
            self.left = 5
            return self

        def __next__(self):
            if not self.left:
                raise StopIteration
            self.left -= 1
            return self.left

    with ds.config._changed(block_rows=2):
        assert values(sampled(Countdown()).repeat(2)) == [4, 3, 2, 1, 0] * 2


def test_a_generator_object_gives_one_pass():
    data = sampled(index for index in [2, 1])
    assert data.output_shapes() == [[]]
    assert values(data) == [2, 1]
    with pytest.raises(ds.PipelineError, match="only one pass; make a list"):
        values(data)


def test_split_parts_stay_apart_whatever_the_sampler_draws_from():
    class Impure:
        def __iter__(self):
            return iter(np.random.permutation(40))

    first, second = sampled(Impure(), 40).split([30, 10])
    for _ in range(2):
        assert sorted(values(first) + values(second)) == list(range(40))
    assert values(pickle.loads(pickle.dumps(second))) == values(second)


@pytest.mark.parametrize(
    ("third", "words"),
    [
        (lambda: 1 / 0, "row 2: ZeroDivisionError"),
        (lambda: 1.5, "row 2: TypeError: 'float'"),
        (lambda: 6, r"index 6 is outside \[0, 6\)"),
    ],
)
def test_a_failure_comes_after_the_good_rows_and_stays(third, words):
    class Failing(ds.Sampler):
        def __iter__(self):
            yield from (4, 3)
            yield third()

    rows = iter(sampled(Failing()).skip_errors())
    assert values(itertools.islice(rows, 2)) == [4, 3]
    for _ in range(2):
        with pytest.raises(ds.PipelineError, match=f"sampler.*{words}"):
            next(rows)


def test_each_inner_dataset_of_a_flat_map_has_its_own_sampler():
    data = sampled(range(3)).flat_map(lambda x: sampled(range(x + 2, x + 4)))
    assert values(data) == [2, 3, 3, 4, 4, 5]


def test_a_bad_index_is_blamed_on_the_source_and_not_on_a_later_stage():
    with pytest.raises(ds.PipelineError, match=r"stage NumpySlicesDataset.*index 7"):
        list(sampled([0, 7]).batch(1))


def test_a_whole_pass_can_be_shuffled_after_a_step_that_takes_many_rows_for_each():
    # Asking for all batches asks the sampler for more indices than 64 bits can count.
    batches = sampled(Growing(), rows=6).batch(4).shuffle(None)
    assert values(batches) == [0]
