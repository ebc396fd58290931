"""The first batch of 10^9 globally shuffled rows, from the start and after resuming midway."""

import json
import resource
import time

import harness

BATCH_SIZE = 256


class Numbers:
    def __init__(self, count):
        self.count, self.calls = count, 0

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.calls += 1
        return index


def first_batch(rows, resumes):
    import feedline.dataset as ds

    source = Numbers(rows)
    data = ds.GeneratorDataset(source, "x", shuffle=True).batch(BATCH_SIZE)
    state = data.create_tuple_iterator().state_dict()
    # Stands for a run that had delivered half of the batches, which would take too long to make.
    state["cursor"] = {"at": len(data) // 2}

    start = time.perf_counter()
    iterator = data.create_tuple_iterator()
    if resumes:
        iterator.load_state_dict(state)
    next(iterator)
    milliseconds, calls = (time.perf_counter() - start) * 1000, source.calls
    for _ in range(1000):
        next(iterator)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return milliseconds, calls, len(json.dumps(iterator.state_dict())), megabytes


def run():
    for rows in (10**6, 10**9):
        for resumes in (False, True):
            milliseconds, calls, size, megabytes = harness.call(first_batch, rows, resumes)
            print(
                f"{rows:>13,} rows, {'resumed' if resumes else 'fresh':8} first batch in "
                f"{milliseconds:4.1f} ms and {calls} calls; state {size} B; peak {megabytes:.0f} MB"
            )


if __name__ == "__main__":
    harness.main(run)
