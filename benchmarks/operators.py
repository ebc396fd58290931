"""The operators that look at rows one by one, beside tf.data, and `pack` beside Grain.

Every contestant reads the same token sequences from memory, and delivers NumPy batches. The rates
count input rows. tf.data is timed on its fastest source for such rows, a warm `cache()`.
"""

import harness
import numpy as np

ROWS, LONGEST, BATCH = 16_000, 256, 64
BOUNDARIES = [32, 64, 128, 192]
PACK_LENGTH, PACKS_IN_BATCH, OPEN_PACKS = 1024, 8, 128
SECONDS = 0.5


def sequences():
    """All tokens end to end, each row's offset in them, and a label for each row."""
    draws = np.random.default_rng(0)
    offsets = np.append(0, draws.integers(1, LONGEST, ROWS).cumsum())
    tokens = draws.integers(1, 50_000, offsets[-1], dtype=np.int32)
    return tokens, offsets, draws.integers(0, 10, ROWS)


def features():
    return np.random.default_rng(1).random((ROWS, 16), np.float32)


def rate_of(batches, rows=ROWS):
    def one_pass():
        for _ in batches():
            pass
        return rows

    return harness.rate(one_pass, SECONDS)


def feedline(*names):
    import feedline.dataset as ds

    tokens, offsets, labels = sequences()
    text = ds.NumpySlicesDataset((ds.Ragged(tokens, offsets), labels), ["x", "y"], shuffle=False)
    table = ds.NumpySlicesDataset((features(), labels), ["x", "y"], shuffle=False)
    mixed = ds.mix([table.repeat(), table.repeat(), table.repeat()], [0.5, 0.3, 0.2])
    sizes = [BATCH] * (len(BOUNDARIES) + 1)
    pipelines = {
        "filter": table.filter(lambda y: y < 5, "y").batch(BATCH),
        "padded_batch": text.padded_batch(BATCH, pad_info={}),
        "bucket_batch_by_length": text.bucket_batch_by_length(["x"], BOUNDARIES, sizes),
        "mix": mixed.take(ROWS).batch(BATCH),
        "pack, first fit": text.project("x").pack(PACK_LENGTH).batch(PACKS_IN_BATCH),
        "pack, concatenate": text.project("x").pack(PACK_LENGTH, "concat").batch(PACKS_IN_BATCH),
    }
    return {name: rate_of(pipelines[name]) for name in names}


def tf_data(*names):
    import tensorflow as tf

    tokens, offsets, labels = sequences()
    tokens = tf.constant(tokens)
    spans = tf.data.Dataset.from_tensor_slices((offsets[:-1], offsets[1:], labels))
    text = spans.map(lambda start, stop, y: (tokens[start:stop], y)).cache()
    table = tf.data.Dataset.from_tensor_slices((features(), labels)).cache()
    for cached in (text, table):
        cached.reduce(0, lambda count, _: count + 1)
    mixed = tf.data.Dataset.sample_from_datasets([table.repeat()] * 3, [0.5, 0.3, 0.2], seed=0)
    sizes = [BATCH] * (len(BOUNDARIES) + 1)
    pipelines = {
        "filter": table.filter(lambda x, y: y < 5).batch(BATCH),
        "padded_batch": text.padded_batch(BATCH),
        "bucket_batch_by_length": text.bucket_by_sequence_length(
            lambda x, y: tf.shape(x)[0], BOUNDARIES, sizes
        ),
        "mix": mixed.take(ROWS).batch(BATCH),
    }
    ready = {name: pipelines[name].prefetch(tf.data.AUTOTUNE) for name in names}
    return {name: rate_of(data.as_numpy_iterator) for name, data in ready.items()}


def grain(*names):
    import grain

    tokens, offsets, _ = sequences()
    # A part of the rows keeps a pass short.
    rows = [{"x": x} for x in np.split(tokens, offsets[1:-1])[: ROWS // 4]]
    options = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
    text, lengths = grain.MapDataset.source(rows).to_iter_dataset(options), {"x": PACK_LENGTH}
    pipelines = {
        "pack, first fit": grain.experimental.FirstFitPackIterDataset(
            text, length_struct=lengths, num_packing_bins=OPEN_PACKS, shuffle_bins=False
        ),
        "pack, concatenate": grain.experimental.ConcatThenSplitIterDataset(
            text, length_struct=lengths
        ),
    }
    return {n: rate_of(pipelines[n].batch(PACKS_IN_BATCH).__iter__, len(rows)) for n in names}


def run():
    peers = {
        ("tf.data", tf_data): ["filter", "padded_batch", "bucket_batch_by_length", "mix"],
        ("Grain", grain): ["pack, first fit", "pack, concatenate"],
    }
    for (peer, measure), names in peers.items():
        # One process times all of a library's operators, since starting it takes longer than that.
        rounds = [
            (harness.call(feedline, *names), harness.call(measure, *names, environment="tf"))
            for _ in range(3)
        ]
        for name in names:
            ours, theirs = ([rates[name] for rates in side] for side in zip(*rounds, strict=True))
            harness.compare(name, {"Feedline": ours.pop, peer: theirs.pop})


if __name__ == "__main__":
    harness.main(run)
