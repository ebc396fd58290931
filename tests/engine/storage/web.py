"""A web server on loopback, with the habits of real ones."""

import gzip
import hashlib
import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Site:
    """`interfere` sees each request first, and returns True if it has answered it."""

    files: dict = field(default_factory=dict)
    url: str = ""
    mark: str | None = "ETag"
    ranges: bool = True
    compresses: bool = False
    interfere: object = lambda request: False
    requests: list = field(default_factory=list)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        site = self.server.site
        site.requests.append(self.command)
        if site.interfere(self):
            return None
        if (body := site.files.get(self.path.partition("?")[0])) is None:
            return self.answer(404)
        headers = {site.mark: hashlib.sha1(body[:99]).hexdigest()} if site.mark else {}
        if site.compresses:
            body, headers["Content-Encoding"] = gzip.compress(body, 1, mtime=0), "gzip"
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not (span and site.ranges):
            return self.answer(200, headers, body)
        first, last = int(span[1]), min(int(span[2]), len(body) - 1)
        if first > last:
            return self.answer(416, {"Content-Range": f"bytes */{len(body)}"})
        headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
        return self.answer(206, headers, body[first : last + 1])

    do_HEAD = do_GET

    def answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)
        return True


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    block_on_close = False


@contextmanager
def serving():
    with Server(("127.0.0.1", 0), Handler) as server:
        server.site = Site(url=f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.site
        finally:
            server.shutdown()
