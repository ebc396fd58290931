"""From process start to the first batch of a small TFRecord file, beside `import numpy` alone.

And the first batch from 2,000 shards, which waits for all of them only under a global shuffle.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import harness

DIGITS = Path(__file__).resolve().parent.parent / "testdata" / "digits"
SHARDS = 2000
ROUNDS = 11

FIRST_BATCH = """
import feedline.dataset as ds
data = ds.TFRecordDataset({files!r}, {schema!r}, shuffle=ds.Shuffle.{shuffle})
next(iter(data.batch(32)))
"""


def first_batch(files, shuffle):
    return FIRST_BATCH.format(files=str(files), schema=str(DIGITS / "schema.json"), shuffle=shuffle)


def copy_shards(folder):
    for number in range(SHARDS):
        shutil.copy(DIGITS / "train-0.tfrecord", folder / f"{number:04}.tfrecord")


def seconds(script):
    """The process ends on the spot, since the time that it takes to exit is not start-up."""
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", f"{script}\nimport os; os._exit(0)"], check=True)
    return time.perf_counter() - start


def run():
    # An installed package has bytecode. A checkout gets it in the first round.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(harness.HOME / "bytecode")
    shards = harness.data_folder("digit_shards", copy_shards) / "*.tfrecord"
    scripts = {
        "import numpy": "import numpy",
        "first batch of one file": first_batch(DIGITS / "train-0.tfrecord", "GLOBAL"),
        f"{SHARDS} shards, Shuffle.FILES": first_batch(shards, "FILES"),
        f"{SHARDS} shards, Shuffle.GLOBAL": first_batch(shards, "GLOBAL"),
    }
    rounds = [{name: seconds(script) for name, script in scripts.items()} for _ in range(ROUNDS)]
    medians = {name: statistics.median(times[name] for times in rounds) for name in scripts}
    for name, median in medians.items():
        print(f"{name:32}{median:7.3f} s  {median - medians['import numpy']:+.3f} s")


if __name__ == "__main__":
    harness.main(run)
