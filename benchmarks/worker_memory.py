"""The memory of a whole process tree: over 100 epochs, and with a large array at several workers.

PSS divides each shared page among the processes that map it, so its sum counts every page once.
"""

import os

import harness
import numpy as np
import psutil

MB = 2**20
TABLE_MB = 512


def usage():
    tree = [psutil.Process(), *psutil.Process().children(recursive=True)]
    files = {}
    for process in tree:
        for entry in os.scandir(f"/proc/{process.pid}/fd"):
            if "memfd:" in os.path.realpath(entry):
                files[entry.stat().st_ino] = entry.stat().st_size
    return {
        "pss": sum(process.memory_full_info().pss for process in tree) / MB,
        "descriptors": sum(process.num_fds() for process in tree),
        "shared": sum(files.values()) / MB,
    }


def hundred_epochs():
    import feedline.dataset as ds

    data = ds.NumpySlicesDataset(np.arange(256), ["x"]).map(
        lambda x: ds.rng().random((3, 64, 64)), num_parallel_workers=2, python_multiprocessing=True
    )
    batches, samples = data.batch(32).create_tuple_iterator(), {}
    for epoch in range(1, 101):
        assert sum(1 for _ in batches) == 8
        if epoch in (1, 10, 25, 50, 75, 100):
            samples[epoch] = usage()
    return samples


class Table:
    def __init__(self, megabytes):
        self.values = np.ones((megabytes, MB), np.uint8)

    def __len__(self):
        return 32

    def __getitem__(self, index):
        return self.values[:, ::4096].sum()  # Every worker touches every page.


def with_table(workers, megabytes):
    import feedline.dataset as ds

    data = ds.GeneratorDataset(Table(megabytes), ["sum"], num_parallel_workers=workers)
    rows = data.create_tuple_iterator()
    for _ in range(20):
        list(rows)
    return usage()


def run():
    for epoch, sample in harness.call(hundred_epochs).items():
        print(
            f"epoch {epoch:>3}: PSS {sample['pss']:6.1f} MB, {sample['descriptors']} descriptors, "
            f"{sample['shared']:.1f} MB of shared memory"
        )
    for workers in (1, 2, 4, 8):
        large, small = (harness.call(with_table, workers, size) for size in (TABLE_MB, 1))
        copies = (large["pss"] - small["pss"]) / (TABLE_MB - 1)
        print(f"{workers} worker(s): PSS {large['pss']:6.0f} MB, {copies:.2f} copies of the array")


if __name__ == "__main__":
    harness.main(run)
