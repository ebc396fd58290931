"""A two-node Ray cluster that reaches nothing but loopback, for tests and benchmarks alike.

Left to itself, Ray opens a socket toward a public DNS server to learn its address, asks the clouds'
metadata services where it is and whether it has TPUs, and posts a usage report even when told not
to. Check these settings against Ray's source whenever its version changes.
"""

import os
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest import mock

from tests.integration.loopback import only_loopback


@contextmanager
def loopback_cluster(cpus_per_node=1, store_bytes=200 << 20):
    """Yields the `ray` module, connected. Ray must not have been imported yet."""
    if "ray" in sys.modules:
        raise RuntimeError("Ray reads its network settings when it is imported, and it has been")
    with ExitStack() as stack:
        stack.enter_context(only_loopback())
        home = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # skips the metadata services
        environment = {k: v for k, v in os.environ.items() if not _redirects(k)} | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": stack.enter_context(_report_stub()),
        }
        stack.enter_context(mock.patch.dict(os.environ, environment, clear=True))

        import ray
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        stack.callback(cluster.shutdown)
        stack.callback(ray.shutdown)
        for _ in range(2):
            cluster.add_node(
                num_cpus=cpus_per_node,
                resources={"TPU": 0},
                object_store_memory=store_bytes,
                include_dashboard=False,
            )
        ray.init(cluster.address, logging_level="ERROR")
        yield ray


def _redirects(variable):
    return variable.startswith("RAY_") or variable.lower().endswith("_proxy")


class _Discard(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def _report_stub():
    with HTTPServer(("127.0.0.1", 0), _Discard) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
