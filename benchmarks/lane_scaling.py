"""What one rank pays under `distribute(lanes=1024)`, through gzip, filter, tokenize, mix and pack.

The last rank of each world runs alone, in a fresh process. Its ideal share is what one process
without lanes pays for a step, divided by the world size. Times are CPU times of all threads.

It takes under two minutes with `tokenizers` 1.x, and many times as long with 0.x.
"""

import gzip
import json
import resource
import time
from itertools import islice
from pydoc_data.topics import topics

import harness
import numpy as np
import psutil

import feedline.dataset as ds

LANES, LENGTH, END_OF_TEXT = 1024, 2049, 50256
WORLD_SIZES = [16, 64, 256, 1024]
# Each corpus has many names for a few files, whose sizes differ as those of a crawl's shards do.
FILES, DISTINCT_FILES, DOCUMENTS = 4096, 16, 1500
MEASURED_ROWS, LEAST_STEPS = 12_000, 450
WEIGHTS = {"web": 7, "code": 3}
BUDGET = 256 << 20
MB = 2**20


def write_files(folder):
    import tokenizers

    tokenizers.Tokenizer.from_pretrained("openai-community/gpt2").save(str(folder / "gpt2.json"))
    rng = np.random.default_rng(0)
    paragraphs = np.array("\n\n".join(topics.values()).split("\n\n"), object)
    for number in range(DISTINCT_FILES):
        lengths = rng.lognormal(2, 1, int(DOCUMENTS * rng.lognormal(0, 0.3))).astype(int) + 1
        texts = ("\n".join(rng.choice(paragraphs, length)) for length in lengths)
        lines = "".join(json.dumps({"text": text}) + "\n" for text in texts)
        (folder / f"{number}.gz").write_bytes(gzip.compress(lines.encode(), 6))
    for name in WEIGHTS:
        for number in range(FILES):
            target = folder / f"{rng.integers(DISTINCT_FILES)}.gz"
            (folder / f"{name}-{number:04}.jsonl.gz").hardlink_to(target)


def is_long(texts):
    return [len(text) > 300 for text in texts]


def packs(folder, files, passes=None):
    """`files` says how many of each corpus to read."""
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/gpt2.json")
    tokenize = ds.text.Tokenize(tokenizer, append=END_OF_TEXT)

    def corpus(name):
        documents = ds.JsonlDataset(f"{folder}/{name}-{{0000..{files[name] - 1:04}}}.jsonl.gz")
        kept = documents.repeat(passes).filter(is_long, batched=True)
        return kept.map(tokenize, "text", "tokens")

    corpora = {name: corpus(name) for name in WEIGHTS}
    return ds.mix(corpora, WEIGHTS, weigh_by="tokens", stop="last").pack(LENGTH, "concat")


def spent():
    """The seconds of CPU and the bytes that this process has used and read."""
    return np.array([time.process_time(), psutil.Process().io_counters().read_chars])


def peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def without_lanes(folder):
    """The cost of a row in one whole pass over a few files, so that nothing is read in vain."""
    data, start = packs(folder, WEIGHTS, passes=1).batch(LANES), spent()
    rows = sum(len(tokens) for tokens, *_ in data())
    return dict(zip(("seconds a row", "bytes a row"), (spent() - start) / rows, strict=True))


def one_rank(folder, world_size, files=FILES, budget=None):
    if budget:
        ds.config.set_memory_budget(budget)
    data, own_rows = packs(folder, dict.fromkeys(WEIGHTS, files)), LANES // world_size
    data = data.batch(LANES).distribute(world_size, world_size - 1, lanes=LANES)
    memory, start = psutil.Process().memory_info().rss, spent()
    with data.create_tuple_iterator(output_numpy=True) as steps:
        next(steps)
        first, at_first = spent() - start, psutil.Process().memory_info().rss
        # Each lane must go on for so long that what it has read ahead matters little.
        measured = max(MEASURED_ROWS // own_rows, LEAST_STEPS)
        sum(1 for _ in islice(steps, measured // 3))
        start = spent()
        sum(1 for _ in islice(steps, measured))
        seconds, nbytes = (spent() - start) / (measured * own_rows)
        state = json.dumps(steps.state_dict())
    return {
        "seconds a row": seconds,
        "bytes a row": nbytes,
        "seconds to start": first[0],
        "bytes to start": first[1],
        "memory at first": at_first - memory,
        "peak memory": peak_memory() - memory,
        "state": len(state),
    }


def write_uneven_files(folder):
    rng = np.random.default_rng(0)
    for number, rows in enumerate(rng.lognormal(5.5, 1, 1024).astype(int) + 1):
        lines = "".join(f"{rng.bytes(16).hex()}\n" for _ in range(rows))
        (folder / f"{number:04}.txt.gz").write_bytes(gzip.compress(lines.encode()))


def rows_of_each_lane(folder, files, lanes=64):
    """How many rows each lane gets in one pass, after which it gives zeros."""
    ones = ds.TextFileDataset(f"{folder}/{{0000..{files - 1:04}}}.txt.gz")
    ones = ones.map(lambda lines: np.ones(len(lines), np.int64), batched=True)
    zeros = ds.NumpySlicesDataset({"text": np.zeros(lanes * 1000, np.int64)}).repeat()
    counts = np.zeros(lanes, np.int64)
    for (marks,) in (ones + zeros).batch(lanes * 64).distribute(1, 0, lanes=lanes)():
        if not marks.any():
            break
        counts += marks.reshape(lanes, -1).sum(1)
    return counts


def line(title, figures, form):
    print(f"{title:44}", *(f"{figure:10{form}}" for figure in figures), flush=True)


def print_costs(ranks, ideal, world_sizes):
    for title, key, unit in [("CPU ms", "seconds a row", 1e-3), ("KiB read", "bytes a row", 1024)]:
        steps = [rank[key] * LANES / size for rank, size in zip(ranks, world_sizes, strict=True)]
        line(f"{title} a step", [cost / unit for cost in steps], ",.2f")
        line("  times the ideal share", [rank[key] / ideal[key] for rank in ranks], ".2f")


def run():
    folder = harness.data_folder("lane_scaling", write_files)
    ideal = harness.call(without_lanes, folder)
    ranks = [harness.call(one_rank, folder, size) for size in WORLD_SIZES]
    lanes = [LANES // size for size in WORLD_SIZES]
    line("World size", WORLD_SIZES, ",")
    line("Lanes of the rank", lanes, ",")
    print_costs(ranks, ideal, WORLD_SIZES)
    line("CPU s to the first batch", [rank["seconds to start"] for rank in ranks], ".2f")
    line("MiB read for the first batch", [rank["bytes to start"] / MB for rank in ranks], ".1f")
    line("Peak MiB", [rank["peak memory"] / MB for rank in ranks], ".0f")
    line("Bytes of the rank's state", [rank["state"] for rank in ranks], ",")
    for title, key in [("at the first batch", "memory at first"), ("at the peak", "peak memory")]:
        each = (ranks[0][key] - ranks[-1][key]) / (lanes[0] - lanes[-1])
        line(f"MiB for each further lane, {title}", [each / MB], ".1f")
    peak = harness.call(one_rank, folder, WORLD_SIZES[0], FILES, BUDGET)["peak memory"]
    line(f"Peak MiB of {lanes[0]} lanes, on a budget of {BUDGET // MB}", [peak / MB], ".0f")

    counts = [256, 1024, FILES]
    line(f"\nFiles of each corpus, at {LANES} ranks".ljust(45), counts, ",")
    fewer = [harness.call(one_rank, folder, LANES, files) for files in counts[:-1]]
    print_costs([*fewer, ranks[-1]], ideal, [LANES] * len(counts))

    folder, counts = harness.data_folder("uneven_files", write_uneven_files), [16, 64, 256, 1024]
    rows = [rows_of_each_lane(folder, files) for files in counts]
    line("\nFiles of log-normal sizes, on 64 lanes".ljust(45), counts, ",")
    line("Shortest pass of a lane, over the mean", [own.min() / own.mean() for own in rows], ".2f")
    line("Longest pass of a lane, over the mean", [own.max() / own.mean() for own in rows], ".2f")


if __name__ == "__main__":
    harness.main(run)
