"""How long a program and its workers take to go, after Ctrl-C or SIGKILL at a random moment."""

import os
import random
import signal
import subprocess
import sys
import time

import harness

TRIALS = 8
PROGRAM = """
import signal, sys, time
import numpy as np
import feedline.dataset as ds

signal.signal(signal.SIGINT, signal.default_int_handler)
seconds = float(sys.argv[2])
data = ds.NumpySlicesDataset(np.arange(1000), ["x"]).map(
    lambda x: time.sleep(seconds) or np.zeros(100_000),
    num_parallel_workers=2,
    python_multiprocessing=sys.argv[1] == "processes",
)
print(flush=True)
for row in data.repeat().prefetch():
    pass
"""


def trial(place, row_seconds, number):
    command = [sys.executable, "-c", PROGRAM, place, str(row_seconds)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, process_group=0, **pipes) as program:
        program.stdout.readline()
        time.sleep(random.uniform(0, 0.6))
        start = time.perf_counter()
        os.killpg(program.pid, number)
        _, errors = program.communicate()  # Workers hold these pipes until they end.
    return time.perf_counter() - start, errors.count("Traceback")


def run():
    for number, place in [
        (signal.SIGINT, "threads"),
        (signal.SIGINT, "processes"),
        (signal.SIGKILL, "processes"),
    ]:
        for state, row_seconds in [("busy", 0), ("stuck", 600)]:
            results = [trial(place, row_seconds, number) for _ in range(TRIALS)]
            seconds, tracebacks = zip(*results, strict=True)
            print(
                f"{number.name:8}{state:6}{place:10} all gone within {max(seconds):.2f} s; "
                f"tracebacks: {sorted(set(tracebacks))}"
            )


if __name__ == "__main__":
    harness.main(run)
