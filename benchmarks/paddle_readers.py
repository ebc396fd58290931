"""Each reader decorator beside PaddlePaddle's own, on small samples.

The plain decorators cost little more than the generator that they wrap, in either library.
"""

import gc
import statistics
import time

import harness

SAMPLES, SECONDS = 20_000, 0.25
ROUNDS = 15  # The plain decorators differ by less than one round differs from the next.
SLOW_READER_SECONDS = 0.2


def samples(count=SAMPLES):
    def reader():
        for number in range(count):
            yield [number, 0.5, 1.5, 2.5], number % 10

    return reader


def same(sample):
    return sample


def cases(rd, batch):
    """Each decorated reader, and how many samples a pass of it reads."""
    source, few, halves = samples(), samples(200), [samples(SAMPLES // 2)] * 2
    readers = {
        "map_readers": rd.map_readers(same, source),
        "shuffle": rd.shuffle(source, 1000),
        "chain": rd.chain(*halves),
        "compose": rd.compose(*halves),
        "firstn": rd.firstn(samples(2 * SAMPLES), SAMPLES),
        "cache": rd.cache(source),
        "batch": batch(source, 32),
        "buffered": rd.buffered(source, 100),
        "xmap_readers": rd.xmap_readers(same, source, 2, 100),
        "multiprocess_reader, pipe": rd.multiprocess_reader(halves, True),
        "multiprocess_reader, queue": rd.multiprocess_reader(halves, False),
    }
    # Paddle's threads spin while they wait for their turn, so a long pass would take minutes.
    ordered = {"xmap_readers, ordered": (rd.xmap_readers(same, few, 2, 100, True), 200)}
    return {name: (reader, SAMPLES) for name, reader in readers.items()} | ordered


def measure(library):
    if library == "Paddle":
        from paddle import batch
        from paddle import reader as rd
    else:
        from feedline.dataset import reader as rd
        from feedline.dataset.reader import batch

    # Otherwise Paddle would pay, at each collection, for the many objects that it imports.
    gc.freeze()

    def rate_of(reader, count):
        def one_pass():
            for _ in reader():
                pass
            return count

        return harness.rate(one_pass, SECONDS)

    rates = {name: rate_of(*case) for name, case in cases(rd, batch).items()}
    slow = {
        "buffered": rd.buffered(slow_reader, 100),
        "xmap_readers": rd.xmap_readers(same, slow_reader, 2, 100, True),
        "multiprocess_reader": rd.multiprocess_reader([slow_reader]),
    }
    return rates, {name: seconds_to_first_sample(reader) for name, reader in slow.items()}


def slow_reader():
    yield [0]
    time.sleep(SLOW_READER_SECONDS)
    yield [1]


def seconds_to_first_sample(reader):
    start = time.perf_counter()
    return min([time.perf_counter() - start for _ in reader()])


def run():
    environments = {"Feedline": None, "Paddle": "pd"}
    rounds = [
        {name: harness.call(measure, name, environment=e) for name, e in environments.items()}
        for _ in range(ROUNDS)
    ]
    rates, delays = rounds[0]["Feedline"]
    for case in rates:
        measured = {name: [r[name][0][case] for r in rounds].pop for name in environments}
        harness.compare(case, measured, ROUNDS)
    print(f"\nThe first sample of a reader that then sleeps for {SLOW_READER_SECONDS} s:")
    for case in delays:
        for name in environments:
            median = statistics.median(r[name][1][case] for r in rounds)
            print(f"{case:28}{name:24}{median * 1000:14.1f} ms")


if __name__ == "__main__":
    harness.main(run)
