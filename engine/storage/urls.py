"""URLs, which may hold credentials that no message may show."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...schema.errors import PipelineError, import_extra
from .file import Options

_SCHEME = re.compile(r"[A-Za-z][\w+.-]+(://|::\w+:)")
# A password may hold slashes, but "host:8000/a@b" holds no password.
_USER = re.compile(r"(?<=://)([^/@:\s]*:(?!\d+/)[^@\s]*|[^/@\s]+)@(?:[^/@\s]*@)*")
# Outside HTTP, a question mark may be a wildcard.
_QUERY = re.compile(r"\?[^\s'\"/?]*=[^\s'\"]*")
_HTTP_QUERY = re.compile(r"(https?://[^\s'\"?]*)\?[^\s'\"]*")

# The client's own limit of 10 would make the requests of even one task wait for each other.
_S3_CONNECTIONS = 128


def is_url(location: str) -> bool:
    return _SCHEME.match(location) is not None


def public(url: str) -> str:
    """The URL without its user, password and query."""
    return _HTTP_QUERY.sub(r"\1", _QUERY.sub("", _USER.sub("", url)))


def file_system(url: str, options: Options) -> tuple[Any, str]:
    """fsspec's client for a URL, and the URL's path in it."""
    if "s3://" in url or "s3a://" in url:
        import_extra("s3fs", "s3")
    core = import_extra("fsspec.core", "remote")
    options = dict(options or {})
    if url.startswith(("s3://", "s3a://")):
        given = options.get("config_kwargs") or {}
        options["config_kwargs"] = {"max_pool_connections": _S3_CONNECTIONS, **given}
    with failures_named(url, "opened"):
        system, path = core.url_to_fs(url, **options)
    return system, path


@contextmanager
def failures_named(url: str, action: str) -> Iterator[None]:
    """Clients' errors are of every type, and either leave the URL out or show all of it."""
    try:
        yield
    except (PipelineError, FileExistsError):
        raise
    except Exception as error:
        problem = _without_secrets(f"{type(error).__name__}: {error}", url)
        shown = "".join(traceback.format_exception(error))
        cause = error if _without_secrets(shown, url) == shown else None
        raise PipelineError(f"it cannot be {action}: {problem}", path=public(url)) from cause


def _without_secrets(text: str, url: str) -> str:
    secrets = [piece for found in _USER.finditer(url) for piece in re.split("[:/@]", found[0])]
    secrets += [piece for found in _QUERY.finditer(url) for piece in found[0][1:].split("&")]
    # A redirect may lead to a signed URL, whatever this one is.
    text = public(text)
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
