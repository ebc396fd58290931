"""What the benchmarks share: peers in environments of their own, fresh processes, and ratios.

A benchmark is a script that ends with `harness.main(run)`. It imports Feedline and its peers only
inside functions, since each peer's interpreter loads the same script.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HOME = Path(os.environ.get("YARDSTICK_HOME", Path(tempfile.gettempdir()) / "yardstick"))
ENVIRONMENTS = {
    "tf": ["tensorflow-cpu", "grain", "pillow", "scikit-image"],
    "ms": ["mindspore", "numpy<2"],
    "pt": ["torch==2.13.0", "tfrecord", "pillow", "numpy"],
    "pd": ["paddlepaddle", "setuptools"],
    "tables": [
        *("torch==2.13.0", "datasets", "polars", "orjson", "zstandard"),
        *("scikit-image", "soundfile", "tokenizers>=1"),
    ],
    "opencv": ["opencv-python-headless", "simplejpeg", "tfrecord"],
    "dali": ["nvidia-dali-cuda120", "numpy", "pillow"],
    "tv": ["torchvision"],
    "albumentations": ["albumentations", "pillow", "simplejpeg"],
    "zephon": ["zephon", "transformers"],
}


def python(environment=None):
    """The interpreter of a peer, which is installed on first use, or else this one."""
    if environment is None:
        return sys.executable
    root = HOME / environment
    if not (root / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", root], check=True)
        subprocess.run([root / "bin/pip", "install", "-q", *ENVIRONMENTS[environment]], check=True)
        (root / "ready").touch()
    return str(root / "bin/python")


def data_folder(name, fill):
    """A folder of input files, which `fill(folder)` makes the first time."""
    folder = HOME / "data" / name
    if not (folder / "ready").exists():
        folder.mkdir(parents=True, exist_ok=True)
        fill(folder)
        (folder / "ready").touch()
    return folder


def call(function, *args, environment=None):
    """Run one of the script's functions in a fresh process. Arguments and result are JSON."""
    request = json.dumps([function.__name__, *args], default=str)
    command = [python(environment), sys.argv[0], "--call", request]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{function.__name__} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def rate(one_pass, seconds=1.5):
    """Rows/s of a function that returns how many rows it read, after one pass to warm up."""
    one_pass()
    rows, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        rows += one_pass()
    return rows / (time.perf_counter() - start)


def compare(title, contestants, rounds=3):
    """Run functions that return rows/s in turn; print the medians, and the first one's ratios."""
    results = [{name: measure() for name, measure in contestants.items()} for _ in range(rounds)]
    medians = {name: statistics.median(r[name] for r in results) for name in contestants}
    ours = next(iter(medians))
    for name, speed in medians.items():
        ratio = "" if name == ours else f"  {ours} is {medians[ours] / speed:.2f}x"
        print(f"{title:28}{name:24}{speed:14,.0f} rows/s{ratio}", flush=True)
    return medians


def main(run):
    if sys.argv[1:2] != ["--call"]:
        run()
        return
    name, *args = json.loads(sys.argv[2])
    print(json.dumps(getattr(sys.modules["__main__"], name)(*args)))
