"""Random trees of steps. Between operations, every tree has the columns a, v and t."""

from hypothesis import strategies as st

from .building import COLUMNS
from .interpreter import FAILED, Step, interpret, places_of, shard_of
from .random_sources import make_rows, sources
from .sources import files_are_indexed, sampler_draws

MOST_ROWS = 150
STREAMS = {
    "generator",
    "filter",
    "skip_errors",
    "mix",
    "interleave",
    "unbatch",
    "bucket",
    "by_weight",
    "pack",
}


def reading(*names, adds=()):
    def mark(function):
        function.reads, function.adds = list(names), list(adds)
        return function

    return mark


@reading("a")
def add_one(row, rng):
    return row | {"a": row["a"] + 1}


@reading("a")
def add_noise(row, rng):
    return row | {"a": row["a"] + int(rng().integers(1000))}


@reading("a")
def fail_on_sevens(row, rng):
    return row | {"a": row["a"] + 0 // ((row["a"] + 3) % 7)}


@reading("a", "b")
def fold(row, rng):
    return row | {"a": (row["a"] * 31 + row["b"]) % 100_003}


@reading("a", adds="w")
def add_integer(row, rng):
    return row | {"w": row["a"]}


@reading("a", adds="w")
def add_float(row, rng):
    return row | {"w": row["a"] + 0.5}


@reading("a", adds="w")
def add_anything(row, rng):
    return row | {"w": [7, 0.5, [7], "text", [], 7][row["a"] % 6]}


def is_odd(row, rng):
    return row["a"] % 2 == 1


def by_chance(row, rng):
    return rng().random() < 0.7


def expand(row, rng):
    rows = make_rows(row["a"], (row["a"] + int(rng().integers(2))) % 4)
    source = Step("items" if row["a"] % 3 else "generator", (), {"rows": rows})
    return source.then("shuffle", window=3).then("map", function=add_noise)


def kinds_in(step):
    return {known.kind for known in places_of(step)}


def is_indexed(step):
    if step.kind == "files":
        return files_are_indexed(**step.args)
    if step.kind == "repeat" and not is_steady(step.inputs[0]):
        return False
    return step.kind == "cache" or (step.kind not in STREAMS and all(map(is_indexed, step.inputs)))


def is_steady(step):
    """A user's sampler may give each pass another length."""
    has_own = any(sampler["kind"] == "reversed" for sampler in step.args.get("samplers", ()))
    return step.kind == "cache" or (not has_own and all(map(is_steady, step.inputs)))


def reshuffles(step):
    match step.kind:
        case "split":
            return step.args["reshuffles"]
        case "files":
            return bool(step.args["shuffle"])
        case "sampled":
            return any(sampler_draws(**s) for s in step.args["samplers"] if s["kind"] != "reversed")
        case "cache":
            return False
    return step.kind == "shuffle" or any(map(reshuffles, step.inputs))


def may_fail(step):
    is_failing = step.args.get("function") is fail_on_sevens
    return step.kind != "skip_errors" and (is_failing or any(map(may_fail, step.inputs)))


def reorder(draw, step):
    """An operation that never looks inside rows, and so suits batches and endless inputs too."""
    match draw(st.sampled_from(["shuffle", "skip", "shard", "prefetch"])):
        case "shuffle":
            return step.then("shuffle", window=draw(st.integers(2, 9)))
        case "skip":
            return step.then("skip", count=draw(st.integers(0, 4)))
        case "shard":
            count = draw(st.integers(1, 3))
            return step.then("shard", num_shards=count, shard_id=draw(st.integers(0, count - 1)))
    return step.then("prefetch")


def take(draw, step):
    return step.then("take", count=draw(st.integers(1, 30)))


def repeat(draw, step):
    return step.then("repeat", count=draw(st.integers(1, 3)))


def endless(draw, step):
    step = step.then("repeat", count=None)
    for _ in range(draw(st.integers(0, 2))):
        step = draw(st.sampled_from([reorder, map_]))(draw, step)
    return take(draw, step)


def shuffle_all(draw, step):
    return step.then("shuffle", window=None if is_indexed(step) else 1000)


def map_(draw, step):
    return step.then("map", function=draw(st.sampled_from([add_noise, add_one, fail_on_sevens])))


def transform(draw, step):
    return step.then("transform", width=draw(st.integers(1, 3)))


def filter_(draw, step):
    return step.then("filter", function=draw(st.sampled_from([is_odd, by_chance])))


def check(draw, step):
    return step.then(draw(st.sampled_from(["skip_errors", "validate"])))


def split(draw, step):
    total = len(interpret(step, 0, 0))
    is_shared = any(shard_of(known) or known.kind == "distribute" for known in places_of(step))
    if total < 2 or not is_indexed(step) or is_shared:
        return step
    first = draw(st.integers(1, total - 1))
    return step.then(
        "split",
        sizes=[first, total - first],
        part=draw(st.integers(0, 1)),
        randomize=draw(st.booleans()),
        reshuffles=reshuffles(step),
        seed=draw(st.integers(0, 3)),
    )


def cache(draw, step):
    seed, on_disk = draw(st.integers(0, 3)), draw(st.booleans())
    return without_failures(step).then("cache", seed=seed, on_disk=on_disk)


def interleave(draw, step):
    # The columns are those of the first inner dataset, so there must be one in every epoch.
    first = Step("items", (), {"rows": make_rows(1, 1)})
    sizes = {name: draw(st.integers(1, 3)) for name in ("cycle_length", "block_length")}
    return Step("concat", (first, step)).then("interleave", function=expand, **sizes)


def batch(draw, step):
    world_size = draw(st.integers(1, 3))
    size, drops = world_size * draw(st.integers(1, 3)), draw(st.booleans())
    is_distributed = draw(st.booleans())
    # A rank that reads only its own rows cannot know that another rank's have failed.
    step = without_failures(step) if is_distributed and draw(st.booleans()) else step
    step = step.then("batch", size=size, drop_remainder=drops)
    if draw(st.booleans()):
        step = draw(st.sampled_from([reorder, take, repeat]))(draw, step)
    if not is_distributed:
        return step
    step = step.then("distribute", world_size=world_size, rank=draw(st.integers(0, world_size - 1)))
    return without_failures(step)


def batch_by_length(draw, step):
    step, sizes = without_failures(step), st.integers(1, 5)
    match draw(st.sampled_from(["padded_batch", "bucket", "by_weight"])):
        case "padded_batch":
            return step.then("padded_batch", size=draw(sizes))
        case "bucket":
            return step.then("bucket", boundaries=[1, 3], sizes=[draw(sizes) for _ in range(3)])
    return step.then("by_weight", budget=draw(sizes))


def pack(draw, step):
    method = draw(st.sampled_from([{"method": "concat"}, {"open_packs": 2}]))
    sequences = without_failures(step).then("project", names=["v"])
    return reorder(draw, sequences.then("pack", length=draw(st.integers(2, 6)), **method))


def without_failures(step):
    return step.then("skip_errors") if may_fail(step) else step


def batch_and_back(draw, step):
    return (
        draw(st.sampled_from([batch, batch_by_length]))(draw, step)
        .then("unbatch")
        .then("project", names=COLUMNS)
    )


def zip_(draw, step, other):
    other = other.then("rename", names={"a": "b"}).then("project", names=["b"])
    return Step("zip", (step, other)).then("map", function=fold).then("project", names=COLUMNS)


def concat(draw, step, other):
    return Step("concat", (*step.inputs, other) if step.kind == "concat" else (step, other))


def mix(draw, step, other):
    weights = draw(st.sampled_from([[1, 1], [0.2, 3], [1, 0], [0, 2]]))
    stop = draw(st.sampled_from(["first", "last"]))
    return Step("mix", (step, other), {"weights": weights, "stop": stop})


def map_then_drop(draw, step):
    """The shape that the optimizer turns round, which chance alone would seldom make."""
    step = step.then("map", function=add_noise)
    if draw(st.booleans()):
        return step.then("shard", num_shards=3, shard_id=draw(st.integers(0, 2)))
    return batch(draw, step).then("unbatch").then("project", names=COLUMNS)


def fail_then_skip(draw, step):
    """Failed rows that travel some way, and do not end the epoch."""
    between = draw(st.sampled_from([reorder, take, filter_, batch_and_back]))
    return between(draw, step.then("map", function=fail_on_sevens)).then("skip_errors")


def mix_filtered(draw, step, other):
    """Inputs whose blocks end at odd places, and whose states are not just counts."""
    return mix(draw, filter_(draw, step), filter_(draw, other))


def mismatch(draw, step, other):
    """Inputs whose column w differs in type. The first has a sound row, to set that type."""
    first = Step("concat", (Step("items", (), {"rows": make_rows(1, 1)}), step))
    first = first.then("map", function=draw(st.sampled_from([add_integer, add_float])))
    other = other.then("map", function=draw(st.sampled_from([add_float, add_anything])))
    union = draw(st.sampled_from([concat, mix]))(draw, first, other)
    return draw(st.sampled_from([reorder, shuffle_all, take]))(draw, union)


def mismatch_and_recover(draw, step, other):
    """The failed cells go with their rows, or else with their column."""
    step = mismatch(draw, step, other)
    return (step.then("skip_errors") if draw(st.booleans()) else step).then(
        "project", names=COLUMNS
    )


@st.composite
def mismatched_trees(draw):
    operation = draw(st.sampled_from([mismatch, mismatch_and_recover, mismatch_and_recover]))
    return operation(draw, draw(sources()), draw(sources()))


UNARY = [
    *(reorder, take, repeat, endless, shuffle_all, map_, transform),
    *(filter_, check, split, cache, interleave, batch_and_back, map_then_drop, fail_then_skip),
]
BINARY = [zip_, concat, mix, mix_filtered, mismatch_and_recover]


@st.composite
def trees(draw):
    made = [draw(sources())]
    for _ in range(draw(st.sampled_from([4, 6, 3, 8, 2, 1, 0]))):
        operation = draw(st.sampled_from(UNARY + BINARY))
        # Earlier trees come back as second inputs, which makes shared subtrees.
        others = [draw(sources() | st.sampled_from(made))] if operation in BINARY else []
        step = operation(draw, made[-1], *others)
        if len(interpret(step, 0, 0)) <= MOST_ROWS:
            made.append(step)
    ending = draw(st.sampled_from([None, None, None, batch, batch, batch_by_length, pack]))
    step = ending(draw, made[-1]) if ending else made[-1]
    if ending is not pack and draw(st.booleans()):
        names = draw(st.permutations(COLUMNS))[: draw(st.integers(1, 2))]
        step = step.then("project", names=names)
    return step


def until_failure(rows):
    """What an iterator delivers of these rows: all up to and including the first failure."""
    return rows[: rows.index(FAILED) + 1] if FAILED in rows else rows


@st.composite
def lane_trees(draw):
    """Endless rows, from steps that may run as lanes. Files have tests of their own."""

    def shuffle(draw, step):
        return step.then("shuffle", window=draw(st.integers(2, 9)))

    def noise(draw, step):
        return step.then("map", function=add_noise)

    def thin_out(draw, step):
        return step.then("filter", function=by_chance)

    def some_steps(step):
        for _ in range(draw(st.integers(0, 2))):
            step = draw(st.sampled_from([shuffle, noise, thin_out, transform]))(draw, step)
        return step

    def corpus():
        kind, count = draw(st.sampled_from(["arrays", "generator"])), draw(st.integers(1, 30))
        step = Step(kind, (), {"rows": make_rows(count, count)})
        other = Step("items", (), {"rows": make_rows(2, 30)})
        step = draw(st.sampled_from([zip_, concat, lambda *given: given[1]]))(draw, step, other)
        return some_steps(step).then("repeat", count=None)

    return some_steps(mix(draw, corpus(), corpus()) if draw(st.booleans()) else corpus())
