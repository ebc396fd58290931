"""The leaves of random trees: rows in memory, behind samplers, or in files."""

from hypothesis import strategies as st

from .interpreter import Step
from .sources import sampled
from .writing import FORMS

# The rows of each file. The last has more files than are read in turn, and fills two windows.
FILE_SIZES = [
    [13],
    [9, 4, 14],
    [5, 0, 8, 3],
    [1, 30, 2],
    [40, 33],
    [n * 5 % 9 + 1 for n in range(19)],
]
limits = st.sampled_from([None, None, 3, 11, 70])


def make_rows(first, count):
    numbers = range(first, first + count)
    return [{"a": n, "v": list(range(n % 4)), "t": "é" * (n % 3) + str(n)} for n in numbers]


@st.composite
def in_memory(draw):
    kind = draw(st.sampled_from(["arrays", "items", "generator"]))
    # Most inputs are long enough to keep every operator busy.
    count = draw(st.sampled_from([13, 24, 8, 17, 5, 30, 2, 1, int(kind == "arrays")]))
    return Step(kind, (), {"rows": make_rows(draw(st.integers(0, 9)) * 100, count)})


@st.composite
def in_files(draw):
    sizes, equal_rows = draw(st.sampled_from(FILE_SIZES)), draw(st.booleans())
    count = draw(st.integers(1, 3 if equal_rows else min(len(sizes), 3)))
    args = {
        "files": [make_rows(number * 50, size) for number, size in enumerate(sizes)],
        "form": draw(st.sampled_from(list(FORMS))),
        "shuffle": draw(st.sampled_from(["chunks", "global", "files", False])),
        "shards": draw(st.sampled_from([None, (count, 0), (count, count - 1)])),
        "equal_rows": equal_rows,
        "num_samples": draw(limits),
    }
    return Step("files", (), args)


def sampler_of(count):
    """The arguments of a sampler for so many rows."""
    indices = st.lists(st.integers(0, count - 1), min_size=1, max_size=20)
    weights = st.lists(st.sampled_from([1, 2, 4, 0]), min_size=count, max_size=count).filter(any)
    kinds = {
        "random": {"replacement": st.booleans()},
        "distributed": {
            "num_shards": st.just(3),
            "shard_id": st.integers(0, 2),
            "shuffle": st.booleans(),
        },
        "weighted": {"weights": weights, "replacement": st.booleans()},
        "sequential": {"start_index": st.integers(0, count - 1)},
        "subset": {"indices": indices},
        "subset_random": {"indices": indices},
        "reversed": {},
    }
    return st.one_of(
        st.fixed_dictionaries({"kind": st.just(kind), "num_samples": limits, **args})
        for kind, args in kinds.items()
    )


@st.composite
def behind_samplers(draw):
    rows = left = make_rows(0, draw(st.sampled_from([17, 8, 30, 1])))
    samplers = []
    for _ in range(draw(st.integers(1, 2))):
        samplers.append(draw(sampler_of(len(left))))
        left = sampled(left, 0, **samplers[-1])
    return Step("sampled", (), {"rows": rows, "samplers": samplers})


def sources():
    return st.one_of(in_memory(), in_memory(), in_files(), behind_samplers())
