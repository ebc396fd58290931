"""What each operator means, in plain Python. It shares only the hash functions with the engine.

A row is a dict of Python values, or FAILED. A cell that failed alone is BAD. Operators are
generators, since some never end.
"""

import itertools
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from feedline.engine.kernels import hashing

from . import batching, sources
from .sources import permuted

FAILED, BAD = None, object()
ORDER, VALUES = 0, 1
# What each kind of step draws, in the order in which that is numbered.
DRAWS = {
    "items": [VALUES],
    "generator": [VALUES],
    "map": [VALUES],
    "filter": [VALUES],
    "interleave": [VALUES],
    "shuffle": [ORDER],
    "mix": [ORDER],
}
BRANCHING = {"repeat", "concat", "mix", "interleave"}


@dataclass(eq=False, repr=False)
class Step:
    kind: str
    inputs: tuple = ()
    args: dict = field(default_factory=dict)

    def then(self, kind, **args):
        return Step(kind, (self,), args)

    def __repr__(self):
        shown = {k: getattr(v, "__name__", v) for k, v in self.args.items() if k != "rows"}
        shown |= {"rows": len(self.args["rows"])} if "rows" in self.args else {}
        shown |= {"files": list(map(len, self.args["files"]))} if "files" in self.args else {}
        call = ", ".join(f"{name}={value}" for name, value in shown.items())
        if len(self.inputs) == 1:
            return f"{self.inputs[0]}.{self.kind}({call})"
        return f"{self.kind}({list(self.inputs) or ''}{call})"

    def _repr_pretty_(self, printer, cycle):
        printer.text(repr(self))


@dataclass(frozen=True)
class Place:
    """The numbers of a step's draws, the shards that feed it, and its height among branchings."""

    numbers: dict
    shards: tuple
    level: int


def draws_of(step):
    if step.kind == "sampled":
        return [ORDER for sampler in step.args["samplers"] if sources.sampler_draws(**sampler)]
    if step.args.get("reshuffles") or (step.kind == "files" and step.args["shuffle"]):
        return [ORDER]
    return DRAWS.get(step.kind, [])


def shard_of(step):
    """The id with which a step salts all that follows it, in a list if there is one."""
    if step.kind == "files":
        return list(step.args["shards"] or ())[1:]
    return [a["shard_id"] for a in step.args.get("samplers", [step.args]) if "shard_id" in a][-1:]


def places_of(root):
    places, counters = {}, {ORDER: itertools.count(), VALUES: itertools.count()}

    def visit(step):
        if step not in places:
            below = [visit(item) for item in step.inputs]
            shards = [n for item in step.inputs for n in (*places[item].shards, *shard_of(item))]
            shards = list(dict.fromkeys(shards)) if len(below) > 1 else shards
            numbers = {k: [next(counters[k]) for d in draws_of(step) if d == k] for k in counters}
            level = max((place.level for place in below), default=0) + (step.kind in BRANCHING)
            places[step] = Place(numbers, tuple(shards), level)
        return places[step]

    visit(root)
    return places


@dataclass(frozen=True)
class Pass:
    places: dict
    seed: int
    epoch: int
    path: tuple = ()
    fixed_order: int | None = None
    lane: tuple = ()

    def rows(self, step):
        if self.lane and (not step.inputs or step.kind in ("zip", "cache", "split")):
            return self.own_part(replace(self, lane=()).rows(step))
        return iter(MEANINGS[step.kind](self, step, *step.inputs, **step.args))

    def own_part(self, rows):
        """Each round of rows gives one to each lane, starting at a drawn one."""
        (index, count), key = self.lane, hashing.combine(self.seed, self.epoch, 2, *self.path)
        for number, dealt in enumerate(groups(rows, count)):
            turn = int(hashing.uniform(key, np.array([number]), 1).item() * count)
            yield from dealt[(index + turn) % count :][:1]

    def key(self, step, kind, nth=0):
        if kind == ORDER and self.fixed_order is not None:
            return self.fixed_order
        place = self.places[step]
        site = (kind, place.numbers[kind][nth], len(place.shards), *place.shards)
        return hashing.combine(self.seed, self.epoch, *site, *self.path, *self.lane)

    def rng(self, step, ordinal):
        seed = hashing.combine(self.key(step, VALUES), ordinal)
        return lambda: np.random.Generator(np.random.PCG64(seed))

    def branch(self, step, index):
        if index == 0:
            return self
        turn, fixed = (self.places[step].level, index), self.fixed_order
        fixed = None if fixed is None else hashing.combine(fixed, *turn)
        return replace(self, path=self.path + turn, fixed_order=fixed)


def interpret(step, seed, epoch):
    rows = Pass(places_of(step), seed, epoch).rows(step)
    return [row if is_sound(row) else FAILED for row in rows]


def is_sound(row):
    return row is not FAILED and BAD not in row.values()


def groups(rows, size):
    return iter(lambda: list(itertools.islice(rows, size)), [])


def collated(rows):
    return FAILED if FAILED in rows else {name: [row[name] for row in rows] for name in rows[0]}


def source(run, step, rows):
    return rows


def files(run, step, **args):
    return sources.file_rows(args["shuffle"] and run.key(step, ORDER), **args)


def sampled(run, step, rows, samplers):
    """The innermost child comes first in `samplers`."""
    drawn = itertools.count()
    for sampler in samplers:
        key = run.key(step, ORDER, next(drawn)) if sources.sampler_draws(**sampler) else 0
        rows = sources.sampled(rows, key, **sampler)
    return rows


def cache_(run, step, source, seed, on_disk):
    return interpret(source, seed, 0)


def map_(run, step, source, function):
    for ordinal, row in enumerate(run.rows(source)):
        try:
            yield row and function(dict(row), run.rng(step, ordinal))
        except ArithmeticError:
            yield FAILED


def transform(run, step, source, width):
    return (row and {**row, "v": (row["v"] + [7] * width)[:width]} for row in run.rows(source))


def filter_(run, step, source, function):
    rows = enumerate(run.rows(source))
    return (row for ordinal, row in rows if row is FAILED or function(row, run.rng(step, ordinal)))


def skip_errors(run, step, source):
    return filter(is_sound, run.rows(source))


def unchanged(run, step, source):
    return run.rows(source)


def project(run, step, source, names):
    return (row and {name: row[name] for name in names} for row in run.rows(source))


def rename(run, step, source, names):
    return (row and {names.get(n, n): v for n, v in row.items()} for row in run.rows(source))


def take(run, step, source, count):
    return itertools.islice(run.rows(source), count)


def skip(run, step, source, count):
    return itertools.islice(run.rows(source), count, None)


def shard(run, step, source, num_shards, shard_id):
    return itertools.islice(run.rows(source), shard_id, None, num_shards)


def shuffle(run, step, source, window):
    window = window or 2**62
    for number, rows in enumerate(groups(run.rows(source), window)):
        yield from permuted(rows, run.key(step, ORDER), window, number * window)


def repeat(run, step, source, count):
    for number in itertools.count() if count is None else range(count):
        rows = list(run.branch(step, number).rows(source))
        if not rows and count is None and not run.lane:
            return
        yield from rows


def split(run, step, source, sizes, part, randomize, reshuffles, seed):
    rows = list(replace(run, fixed_order=hashing.combine(seed, 1)).rows(source))
    rows = permuted(rows, hashing.combine(seed, 0), len(rows)) if randomize else rows
    rows = rows[sum(sizes[:part]) :][: sizes[part]]
    return permuted(rows, run.key(step, ORDER), 2**62) if reshuffles else rows


def zip_(run, step, left, right):
    pairs = zip(run.rows(left), run.rows(right), strict=False)
    return (first and second and first | second for first, second in pairs)


def form_of(value):
    """A cell's type and rank, or None if it is empty."""
    array = np.asarray(value)
    return (array.dtype.kind, array.ndim) if array.size else None


def admitted(run, step, number):
    """The rows of an input of `concat` or `mix`. Only the column w ever differs in its type."""

    @cache
    def expected():
        cells = (row["w"] for row in run.rows(step.inputs[0]) if is_sound(row))
        return next(filter(None, map(form_of, cells)))

    for row in run.branch(step, number).rows(step.inputs[number]):
        differs = row and "w" in row and form_of(row["w"]) not in (None, expected())
        yield row | {"w": BAD} if differs else row


def concat(run, step, *inputs):
    for number in range(len(inputs)):
        yield from admitted(run, step, number)


def mix(run, step, *inputs, weights, stop):
    alive = {number: admitted(run, step, number) for number, weight in enumerate(weights) if weight}
    ordinal = 0
    while alive:
        bounds = list(itertools.accumulate(weights[number] for number in alive))
        draw = hashing.uniform(run.key(step, ORDER), np.array([ordinal]), 1).item() * bounds[-1]
        number = next(n for n, bound in zip(alive, bounds, strict=True) if draw < bound)
        if rows := list(itertools.islice(alive[number], 1)):
            yield rows[0]
            ordinal += 1
        elif stop == "first":
            return
        else:
            del alive[number]


def interleave(run, step, source, function, cycle_length, block_length):
    def inner(ordinal, row):
        if row is FAILED:
            return iter([FAILED])
        made = function(row, run.rng(step, ordinal))
        return replace(run.branch(step, ordinal + 1), places=places_of(made)).rows(made)

    waiting = list(itertools.starmap(inner, enumerate(run.rows(source))))
    slots = {}
    for number in itertools.cycle(range(cycle_length)):
        if not waiting and not slots:
            return
        if waiting and number not in slots:
            slots[number] = waiting.pop(0)
        rows = list(itertools.islice(slots.get(number, ()), block_length))
        yield from rows
        if len(rows) < block_length:
            slots.pop(number, None)


def batch(run, step, source, size, drop_remainder):
    whole = (
        rows for rows in groups(run.rows(source), size) if len(rows) == size or not drop_remainder
    )
    return map(collated, whole)


def unbatch(run, step, source):
    for row in run.rows(source):
        if row is FAILED:
            yield FAILED
        else:
            yield from (
                dict(zip(row, cells, strict=True)) for cells in zip(*row.values(), strict=True)
            )


def distribute(run, step, source, world_size, rank):
    for row in run.rows(source):
        size = len(row["a"]) if row else 0
        share = -(-size // world_size)
        slots = range(rank * share, (rank + 1) * share)
        mask = {"real": [slot < size for slot in slots]}
        yield row and {name: [v[slot % size] for slot in slots] for name, v in row.items()} | mask


def lanes(run, step, source, count, size):
    """Global batches, each with an equal run of rows from every lane."""
    copies = [replace(run, lane=(index, count)).rows(source) for index in range(count)]
    while True:
        yield collated([row for rows in copies for row in itertools.islice(rows, size // count)])


def on_arrays(meaning):
    """One of the meanings in `batching`, which know arrays and no failures."""

    def rows(run, step, source, **args):
        rows = [{name: _array(v) for name, v in row.items()} for row in run.rows(source)]
        return [{name: v.tolist() for name, v in row.items()} for row in meaning(rows, **args)]

    return rows


def _array(value):
    return np.array(value, None if isinstance(value, str) else np.int64)


def _length(row):
    return len(row["v"])


MEANINGS = {
    "padded_batch": on_arrays(partial(batching.batch, pad_info={})),
    "bucket": on_arrays(partial(batching.bucket_batch_by_length, length_of=_length)),
    "by_weight": on_arrays(partial(batching.batch_by_weight, weight_of=_length, ragged=["v"])),
    "pack": on_arrays(batching.pack),
    "arrays": source,
    "items": source,
    "generator": source,
    "files": files,
    "sampled": sampled,
    "cache": cache_,
    "map": map_,
    "transform": transform,
    "filter": filter_,
    "skip_errors": skip_errors,
    "prefetch": unchanged,
    "validate": unchanged,
    "project": project,
    "rename": rename,
    "take": take,
    "skip": skip,
    "shard": shard,
    "shuffle": shuffle,
    "repeat": repeat,
    "split": split,
    "zip": zip_,
    "concat": concat,
    "mix": mix,
    "interleave": interleave,
    "batch": batch,
    "unbatch": unbatch,
    "lanes": lanes,
    "distribute": distribute,
}
