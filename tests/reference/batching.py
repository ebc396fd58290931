"""What each batching operator means, in plain Python. A row is a dict of NumPy arrays."""

import bisect
import itertools

import numpy as np

from feedline.schema import Ragged


def stacked(rows, ragged=(), pad_info=None, free=None):
    """One batch. `free` is what a None in a shape of `pad_info` stands for, if not the largest."""
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    pads = dict.fromkeys(set(columns) - set(ragged)) if pad_info == {} else pad_info or {}
    for name, pad in pads.items():
        shape, value = pad or (None, None)
        largest = [max(sizes) for sizes in zip(*(c.shape for c in columns[name]), strict=True)]
        if shape is not None:
            largest = [size or free or most for size, most in zip(shape, largest, strict=True)]
        columns[name] = [padded(cell, largest, value) for cell in columns[name]]
    return {
        name: Ragged.from_rows(cells) if name in ragged else np.stack(cells)
        for name, cells in columns.items()
    }


def padded(cell, shape, value=None):
    is_text = cell.dtype.kind == "U"
    result = np.full(shape, value or ("" if is_text else 0), object if is_text else cell.dtype)
    for index in np.ndindex(*map(min, cell.shape, shape)):
        result[index] = cell[index].item()
    return result.astype(str) if is_text else result


def runs(rows, size, drop_remainder=False):
    """Lists of consecutive rows. `size` is a number, or a function of the batch's number."""
    rows = iter(rows)
    for number in itertools.count():
        wanted = size(number) if callable(size) else size
        run = list(itertools.islice(rows, wanted))
        if not run or (drop_remainder and len(run) < wanted):
            return
        yield run


def batch(rows, size, drop_remainder=False, ragged=(), pad_info=None):
    """With `pad_info`, this is `padded_batch`."""
    return [stacked(run, ragged, pad_info) for run in runs(rows, size, drop_remainder)]


def mapped_batch(rows, size, function, inputs, outputs, drop_remainder=False):
    """`function` takes a list of cells for each input, then the batch's number."""
    batches = []
    for number, run in enumerate(runs(rows, size, drop_remainder)):
        columns = {name: [row[name] for row in run] for name in run[0]}
        results = dict(zip(outputs, function(*map(columns.get, inputs), number), strict=True))
        if len(inputs) == len(outputs):
            names = [outputs[inputs.index(n)] if n in inputs else n for n in columns]
        else:
            names = [*outputs, *(name for name in columns if name not in inputs)]
        batches.append({name: np.stack((columns | results)[name]) for name in names})
    return batches


def unbatch(batches):
    return [
        dict(zip(batch, map(np.asarray, cells), strict=True))
        for batch in batches
        for cells in zip(*batch.values(), strict=True)
    ]


def distribute(batches, world_size, rank, mask_column=None):
    slices = []
    for batch in batches:
        size = len(next(iter(batch.values())))
        share = -(-size // world_size)
        slots = np.arange(rank * share, (rank + 1) * share)
        mask = {mask_column: slots < size} if mask_column else {}
        slices.append({name: cell[slots % size] for name, cell in batch.items()} | mask)
    return slices


def bucket_batch_by_length(
    rows, length_of, boundaries, sizes, pad_info=None, to_boundary=False, drop_remainder=False
):
    buckets, done = [[] for _ in sizes], []
    for row in rows:
        number = bisect.bisect_right(boundaries, length_of(row))
        buckets[number].append(row)
        if len(buckets[number]) == sizes[number]:
            done.append((number, buckets[number]))
            buckets[number] = []
    done += [(number, run) for number, run in enumerate(buckets) if run and not drop_remainder]
    return [
        stacked(run, (), pad_info or {}, boundaries[number] - 1 if to_boundary else None)
        for number, run in done
    ]


def batch_by_weight(rows, budget, weight_of, overshoot=False, ragged=(), pad_info=None):
    groups, total = [], 0
    for row in rows:
        weight = weight_of(row)
        is_full = total >= budget if overshoot else total + weight > budget
        if not groups or (is_full and weight and total):
            groups.append([])
            total = 0
        groups[-1].append(row)
        total += weight
    return [stacked(group, ragged, pad_info) for group in groups]


def pack(rows, length, method="first_fit", overlong="split", open_packs=128, pad_value=None):
    """`length` is a number or, for first fit without splitting, a dict by column."""
    limits = length if isinstance(length, dict) else dict.fromkeys(rows[0] if rows else (), length)
    if overlong == "truncate":
        rows = [{name: cell[: limits[name]] for name, cell in row.items()} for row in rows]
    rows = [row for row in rows if any(map(len, row.values()))]
    if method == "concat":
        packs = _concatenated(rows, length)
    else:
        if not isinstance(length, dict):
            rows = [_cut(r, at, at + length) for r in rows for at in range(0, _size(r), length)]
        packs = _first_fit(rows, limits, open_packs)
    return [_packed(segments, limits, isinstance(length, dict), pad_value) for segments in packs]


def _first_fit(rows, limits, open_packs):
    def fits(segments):
        return all(sum(len(s[name]) for s in segments) <= limits[name] for name in limits)

    closed, packs = [], []
    for row in rows:
        if home := next((segments for segments in packs if fits([*segments, row])), None):
            home.append(row)
        elif len(packs) < open_packs:
            packs.append([row])
        else:
            closed, packs = closed + packs, [[row]]
    return closed + packs


def _concatenated(rows, length):
    packs, room = [], 0
    for row in rows:
        while _size(row):
            if not room:
                packs.append([])
                room = length
            packs[-1].append(_cut(row, 0, room))
            row, room = _cut(row, room, None), room - _size(packs[-1][-1])
    return packs


def _packed(segments, limits, by_column, pad_value):
    row, extras = {}, {}
    for name in segments[0]:
        cells, prefix = [segment[name] for segment in segments], f"{name}_" * by_column
        row[name] = padded(np.concatenate(cells), [limits[name], *cells[0].shape[1:]], pad_value)
        ids = [number for number, cell in enumerate(cells, 1) for _ in cell]
        positions = [position for cell in cells for position in range(len(cell))]
        extras[f"{prefix}segment_ids"] = padded(np.array(ids, np.int32), [limits[name]])
        extras[f"{prefix}positions"] = padded(np.array(positions, np.int32), [limits[name]])
    return row | extras


def _size(row):
    return len(next(iter(row.values())))


def _cut(row, start, stop):
    return {name: cell[start:stop] for name, cell in row.items()}
