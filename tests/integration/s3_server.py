"""moto's S3 server on loopback, for tests and benchmarks alike, with a network that can be spoiled.

Left to themselves, AWS clients ask the cloud's metadata service for credentials and send requests
to Amazon. `loopback_s3` sets an environment in which they can do neither.
"""

import json
import logging
import os
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from collections import Counter
from contextlib import contextmanager
from unittest import mock

KEY, SECRET = "test-key", "test-secret-do-not-show"
BUCKET = "data"


class Store:
    """`options` are the `storage_options` that reach it, and `files` is a client."""

    def __init__(self, endpoint):
        import s3fs

        self.endpoint = endpoint
        self.options = {"endpoint_url": endpoint, "key": KEY, "secret": SECRET}
        self.files = s3fs.S3FileSystem(**self.options, skip_instance_cache=True)
        self.files.mkdir(BUCKET)

    def upload(self, folder, prefix):
        """Copy a local folder's files, and give the URL of the copy."""
        self.files.put(f"{folder}/", f"{BUCKET}/{prefix}/", recursive=True)
        return f"s3://{BUCKET}/{prefix}"

    def network(self, delay=0.0, cut_every=0):
        """Delay each request, and drop the connection halfway through every n-th download.

        Returns what was counted since the last call: `requests`, `cuts` and `bytes` of objects.
        """
        return Counter(self._post("/network", json.dumps({"delay": delay, "cut_every": cut_every})))

    @contextmanager
    def refusing_access(self):
        """moto then checks credentials, and it knows none."""
        self._post("/moto-api/reset-auth", "0")
        try:
            yield
        finally:
            self._post("/moto-api/reset-auth", "inf")

    def _post(self, path, text):
        headers = {"Content-Type": "text/plain"}
        request = urllib.request.Request(self.endpoint + path, text.encode(), headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.load(reply)


@contextmanager
def loopback_s3():
    """Yields a `Store`. Its server is a process of its own, so it does not share our GIL."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "FSSPEC_")) and not name.lower().endswith("_proxy")
    } | {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
    }
    command, pipe = [sys.executable, __file__], subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe) as server:
        # A client that is given no options must come here too.
        environment["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{int(server.stdout.readline())}"
        with mock.patch.dict(os.environ, environment, clear=True):
            yield Store(environment["AWS_ENDPOINT_URL"])


class _Network:
    """A WSGI application in front of moto's."""

    def __init__(self, moto):
        self._moto, self._lock = moto, threading.Lock()
        self._settings, self._counts = {"delay": 0, "cut_every": 0}, Counter()

    def __call__(self, environ, start_response):
        if environ["PATH_INFO"] == "/network":
            self._settings = json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
            counts, self._counts = self._counts, Counter()
            start_response("200 OK", [])
            yield json.dumps(counts).encode()
            return
        time.sleep(self._settings["delay"])
        body = b"".join(self._moto(environ, start_response))
        is_download = environ["REQUEST_METHOD"] == "GET" and "HTTP_RANGE" in environ
        with self._lock:
            self._counts.update(requests=1, downloads=is_download, bytes=len(body) * is_download)
            every = self._settings["cut_every"]
            is_cut = bool(is_download and every and self._counts["downloads"] % every == 0)
            self._counts["cuts"] += is_cut
        yield body[: len(body) // 2] if is_cut else body
        if is_cut:
            environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)


def _serve_until_stdin_closes():
    from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    application = _Network(DomainDispatcherApplication(create_backend_app))
    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.port, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _serve_until_stdin_closes()
