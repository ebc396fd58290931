"""What the tests of MindSpore's and Paddle's trainers share."""

import json
import os
import re
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.integration.loopback import only_loopback


def joined(epochs):
    return [row for epoch in epochs for row in epoch]


def check_epochs(epochs, count, rows):
    """Each epoch has every row once, in an order of its own."""
    assert [sorted(epoch) for epoch in epochs] == [list(range(rows))] * count
    assert len(set(map(tuple, epochs))) == count


def check_ranks(folder, rows, skipped):
    """Two ranks have each saved three epochs, and what they saw when resumed after some rows."""
    ranks = [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]
    check_epochs([a + b for a, b in zip(*(r["unbroken"] for r in ranks), strict=True)], 3, rows)
    for rank in ranks:
        assert joined(rank["resumed"]) == joined(rank["unbroken"])[skipped // 2 :]


def run_manual(page, heading):
    """Run the `py` blocks of a page from a heading on, in the current folder."""
    text = (Path(__file__).parents[2] / "docs" / page).read_text().partition(heading)[2]
    blocks = re.findall(r"^```py\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    exec("\n".join(blocks), {"__name__": __name__})


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def run_together(folder, command, environments):
    """Run the command once with each environment, on loopback alone. All must succeed."""
    log = folder / "output.txt"
    with only_loopback(), log.open("w") as output:
        options = {"cwd": folder, "stdout": output, "stderr": output, "process_group": 0}
        jobs = [subprocess.Popen(command, env=os.environ | e, **options) for e in environments]
    try:
        assert [job.wait(200) for job in jobs] == [0] * len(jobs), log.read_text()[-3000:]
    finally:
        for job in jobs:
            with suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
            job.wait()
