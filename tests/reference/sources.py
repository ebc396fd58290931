"""Which rows files and samplers give in one pass, in plain Python."""

import itertools
import math
from collections import deque

import numpy as np

from feedline.engine.kernels import hashing

# The tests shrink the engine's window to this, so that small files fill several.
WINDOW_ROWS = 64
LANES = CHUNKS_IN_LOAD = 16
RUNS_IN_WINDOW = 64
ROW_GROUP_ROWS = 6
INDEXED_FORMS = ("record", "tfrecord", "jsonl")


def permuted(rows, key, window=2**62, start=0):
    positions = np.arange(start, start + len(rows))
    return [rows[i - start] for i in hashing.permute(key, positions, window, start + len(rows))]


def cut(rows, size):
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def joined(lists):
    return list(itertools.chain.from_iterable(lists))


def files_are_indexed(form, shuffle, **_):
    return form in INDEXED_FORMS and shuffle != "chunks"


def file_rows(key, files, form, shuffle, shards, equal_rows, num_samples):
    """There are never more than 64 files here, so they are all mixed with each other."""
    count, shard_id = shards or (1, 0)
    equal_rows = equal_rows and count > 1
    files = own = files if equal_rows else files[shard_id::count]
    is_global = shuffle == "global" and form in INDEXED_FORMS
    if shuffle and (not is_global or equal_rows or num_samples):
        files = permuted(files, hashing.combine(key, 1))
    # A stretch is what the shard has of one file, with each row's number in that file.
    stretches = [list(enumerate(rows)) for rows in files]
    if equal_rows:
        total = sum(map(len, files))
        share = math.ceil(total / count)
        stretches = _between(stretches * 2, shard_id * share % max(total, 1), share)
    if num_samples:
        stretches = _between(stretches, 0, num_samples)

    if is_global:
        numbered = permuted(joined(stretches), key)
    elif shuffle in ("global", "chunks"):
        window = WINDOW_ROWS
        if form == "record":
            window = max(window, CHUNKS_IN_LOAD * len(next(filter(None, own), [])))
        mixed = _chunks(stretches, form, len(own), hashing.combine(hashing.combine(key, 1), 0))
        numbered = permuted(mixed, key, window)
    else:
        numbered = joined(stretches)
    return [row for _, row in numbered]


def _between(stretches, first, count):
    kept = []
    for stretch in stretches:
        kept.append(stretch[max(first, 0) : max(first + count, 0)])
        first -= len(stretch)
    return list(filter(None, kept))


def _chunks(stretches, form, file_count, key):
    if form == "record":  # Each of these small files is one chunk.
        return _in_loads(list(filter(None, stretches)), key)
    if form in INDEXED_FORMS and file_count < LANES:
        return _in_loads(cut(joined(stretches), WINDOW_ROWS // RUNS_IN_WINDOW), key)
    if form == "parquet":
        by_group = (itertools.groupby(s, lambda item: item[0] // ROW_GROUP_ROWS) for s in stretches)
        stretches = [list(rows) for groups in by_group for _, rows in groups]
    return list(_in_turns(permuted(stretches, key)))


def _in_loads(chunks, key):
    loads = cut(permuted(range(len(chunks)), key), CHUNKS_IN_LOAD)
    return joined(chunks[number] for load in loads for number in sorted(load))


def _in_turns(parts):
    waiting, lanes, turn = deque(parts), deque(), WINDOW_ROWS // LANES
    while waiting or lanes:
        if waiting and len(lanes) < LANES:
            lanes.appendleft(waiting.popleft())
        rows = lanes.popleft()
        yield from rows[:turn]
        if len(rows) >= turn:
            lanes.append(rows[turn:])


def sampler_draws(kind, shuffle=True, **_):
    return kind not in ("sequential", "subset") and shuffle


def sampled(rows, key, kind, num_samples, **args):
    """What one sampler makes of its child's rows."""
    draws = hashing.uniform(key, np.arange(len(rows)), 1)[:, 0].tolist()
    match kind, args:
        case "sequential", {"start_index": start}:
            rows = rows[start:]
        case "subset", {"indices": indices}:
            rows = [rows[index] for index in indices]
        case "subset_random", {"indices": indices}:
            rows = permuted([rows[index] for index in indices], key)
        case "random", {"replacement": False}:
            rows = permuted(rows, key)
        case "random", {"replacement": True}:
            rows = [rows[int(draw * len(rows))] for draw in draws]
        case "weighted", {"weights": weights, "replacement": True}:
            bounds = [total / sum(weights) for total in itertools.accumulate(weights)]
            rows = [rows[sum(bound <= draw for bound in bounds)] for draw in draws]
        case "weighted", {"weights": weights, "replacement": False}:
            pairs = zip(draws, weights, strict=True)
            waits = [-math.log1p(-draw) / weight if weight else math.inf for draw, weight in pairs]
            rows = [rows[index] for index in sorted(range(len(rows)), key=waits.__getitem__)]
        case "distributed", {"num_shards": count, "shard_id": shard_id, "shuffle": shuffle}:
            rows = permuted(rows, key) if shuffle else rows
            slots = range(shard_id, math.ceil(len(rows) / count) * count, count)
            rows = [rows[slot % len(rows)] for slot in slots]
        case "reversed", _:
            rows = rows[::-1]
    return rows[:num_samples]
