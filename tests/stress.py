"""Runs the worker tests over and over while other processes keep every CPU busy.

python -m tests.stress [rounds] [--burners N]
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).parent.parent
TESTS = [
    "tests/faults/test_workers*.py",
    "tests/engine/runtime",
    "tests/engine/test_profile.py",
]
# It ends by itself if this script is killed.
BURN = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): pass"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rounds", nargs="?", type=int, default=20)
    parser.add_argument("--burners", type=int, default=os.cpu_count(), help="busy processes")
    arguments = parser.parse_args()

    with ExitStack() as stack:
        for _ in range(arguments.burners):
            burner = subprocess.Popen([sys.executable, "-c", BURN, str(os.getpid())])
            stack.enter_context(burner)
            stack.callback(burner.kill)
        passed = sum(run_round(number) for number in range(1, arguments.rounds + 1))
    print(f"{passed} of {arguments.rounds} rounds passed")
    return passed < arguments.rounds


def run_round(number):
    paths = [path for pattern in TESTS for path in sorted(ROOT.glob(pattern))]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *paths]
    start = time.monotonic()
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    report = done.stdout + done.stderr if done.returncode else done.stdout.splitlines()[-1]
    load = f"{time.monotonic() - start:.0f} s at a load of {os.getloadavg()[0]:.1f}"
    print(f"round {number} ({load}): {report}", flush=True)
    return done.returncode == 0


if __name__ == "__main__":
    sys.exit(main())
