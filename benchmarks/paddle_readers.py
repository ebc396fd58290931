"""Each reader decorator beside PaddlePaddle's own, on small samples.

The plain decorators differ by less than one process differs from the next, so the two libraries
take turns in one process. Those that start threads or processes run apart.
"""

import gc
import site
import statistics
import sysconfig
import time

import harness

SAMPLES, SECONDS = 20_000, 0.25
TURNS, ROUNDS = 300, 5
SLOW_READER_SECONDS = 0.2


def samples(count=SAMPLES):
    def reader():
        for number in range(count):
            yield [number, 0.5, 1.5, 2.5], number % 10

    return reader


def same(sample):
    return sample


def decorators(library):
    if library == "Paddle":
        from paddle import batch
        from paddle import reader as rd
    else:
        from feedline.dataset import reader as rd
        from feedline.dataset.reader import batch

    # Otherwise each collection would visit the many objects that Paddle imports.
    gc.freeze()
    return rd, batch


def plain_cases(rd, batch):
    source, halves = samples(), [samples(SAMPLES // 2)] * 2
    return {
        "map_readers": rd.map_readers(same, source),
        "shuffle": rd.shuffle(source, 1000),
        "chain": rd.chain(*halves),
        "compose": rd.compose(*halves),
        "firstn": rd.firstn(samples(2 * SAMPLES), SAMPLES),
        "cache": rd.cache(source),
        "batch": batch(source, 32),
    }


def seconds_for_a_pass(reader):
    start = time.perf_counter()
    for _ in reader():
        pass
    return time.perf_counter() - start


def plain_ratios(feedline_packages):
    """Runs in Paddle's environment. Each decorator's quartiles of Paddle's time over ours."""
    site.addsitedir(feedline_packages)
    ours, theirs = (plain_cases(*decorators(library)) for library in ("Feedline", "Paddle"))
    return {
        name: statistics.quantiles(
            seconds_for_a_pass(theirs[name]) / seconds_for_a_pass(ours[name]) for _ in range(TURNS)
        )
        for name in ours
    }


def concurrent_cases(rd):
    """Each decorated reader, and how many samples a pass of it reads."""
    source, halves = samples(), [samples(SAMPLES // 2)] * 2
    return {
        "buffered": (rd.buffered(source, 100), SAMPLES),
        "xmap_readers": (rd.xmap_readers(same, source, 2, 100), SAMPLES),
        "multiprocess_reader, pipe": (rd.multiprocess_reader(halves, True), SAMPLES),
        "multiprocess_reader, queue": (rd.multiprocess_reader(halves, False), SAMPLES),
        # Paddle's threads spin while they wait for their turn, so a long pass would take minutes.
        "xmap_readers, ordered": (rd.xmap_readers(same, samples(200), 2, 100, True), 200),
    }


def measure(library):
    rd, _ = decorators(library)

    def rate_of(reader, count):
        def one_pass():
            for _ in reader():
                pass
            return count

        return harness.rate(one_pass, SECONDS)

    rates = {name: rate_of(*case) for name, case in concurrent_cases(rd).items()}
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
    plain = harness.call(plain_ratios, sysconfig.get_path("purelib"), environment="pd")
    for case, (low, median, high) in plain.items():
        print(f"{case:28}Feedline is {median:.2f}x, with quartiles of {low:.2f}x and {high:.2f}x")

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
