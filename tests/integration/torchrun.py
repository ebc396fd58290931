"""Starts real jobs under torchrun, on loopback alone."""

import os
import subprocess
import sys

from tests.integration.loopback import only_loopback

ENVIRONMENT = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


def torchrun(ranks, script, *arguments):
    # `--standalone` would advertise the host's name.
    command = [
        *(sys.executable, "-m", "torch.distributed.run", "--nnodes=1", f"--nproc-per-node={ranks}"),
        *("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"),
        *map(str, [script, *arguments]),
    ]
    environment = os.environ | ENVIRONMENT
    with only_loopback():
        job = subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
    with job:
        try:
            output, errors = job.communicate()
        finally:
            job.terminate()  # On a timeout, this lets torchrun stop its ranks.
    return subprocess.CompletedProcess(command, job.returncode, output, errors)
