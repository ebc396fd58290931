import errno
import threading
import traceback

import pytest

from feedline.engine.runtime.workers.pickling import Pickler
from feedline.engine.runtime.workers.tracebacks import RemoteError
from feedline.schema import CorruptRecordError


class OwnArguments(Exception):
    def __init__(self, row, reason):
        super().__init__(f"row {row}: {reason}")
        self.row = row


class Prefixed(Exception):
    def __init__(self, reason):
        super().__init__(f"bad: {reason}")


class HoldsLock(Exception):
    def __init__(self):
        super().__init__("locked out")
        self.lock = threading.Lock()


class Unbuildable(Exception):
    def __new__(cls, *, secret):
        return super().__new__(cls)

    def __init__(self, *, secret):
        super().__init__("only once")


def raised(error, cause=None):
    try:
        raise error from cause
    except BaseException as caught:
        return caught


def carried(value):
    return Pickler().pickled(value).load()


def printed(error):
    lines = "".join(traceback.format_exception(error)).splitlines()
    return [line for line in lines if line.strip(" ^~")]


@pytest.mark.parametrize(
    "error",
    [
        KeyError("x"),
        StopIteration(),
        SystemExit(3),
        FileNotFoundError(errno.ENOENT, "No such file", "a.txt"),
        UnicodeDecodeError("utf-8", b"\xff", 0, 1, "invalid start byte"),
        OwnArguments(3, "odd"),
        Prefixed("odd"),
        HoldsLock(),
        ValueError(threading.Lock()),
    ],
    ids=lambda error: type(error).__name__,
)
def test_a_cause_keeps_its_type_and_prints_as_it_did(error):
    outer = raised(CorruptRecordError("cut", stage="s", path="p", offset=7), raised(error))
    copy = carried(outer)
    assert type(copy.__cause__) is type(error)
    assert printed(copy) == printed(outer)
    assert (copy.stage, copy.path, copy.offset) == ("s", "p", 7)


def test_an_exception_that_cannot_be_rebuilt_leaves_its_name_message_and_traceback():
    copy = carried(raised(Unbuildable(secret=1)))
    assert isinstance(copy, RemoteError)
    assert "Unbuildable: only once" in str(copy)
    assert "    raise error from cause" in printed(copy)


def test_shared_and_circular_errors_stay_so():
    first, second = ValueError(1), ValueError(2)
    first.__context__, second.__context__ = second, first
    one, other = carried([first, second])
    assert one.__context__ is other and other.__context__ is one
