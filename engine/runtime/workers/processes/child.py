"""A child process that cannot outlive its parent, and a channel to it."""

from __future__ import annotations

import gc
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn, TypeAlias

from ....kernels.process import die_with
from .. import isolation
from .channel import Channel, socket_pair

Main: TypeAlias = Callable[[Channel], object]

# A killed process goes at once, unless it is waiting for a disk or a network file system.
_REAP_SECONDS = 0.5
_BOOTSTRAP = f"""# feedline worker
import sys
sys.path[:] = sys.argv[3:]
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
from {__name__} import _run_spawned
_run_spawned(int(sys.argv[1]), int(sys.argv[2]))"""


class Child:
    """Runs `main(channel)` in a new process, which ends when `main` does.

    A forked child inherits `main`. Any other is a fresh interpreter, which receives it pickled,
    keeps the descriptors in `share`, and does not run the user's script. The child leads its own
    process group: Ctrl-C reaches the parent alone, and whatever the child starts is killed with
    it. That happens on `stop`, when this object is dropped, and when the parent ends in any way.
    """

    def __init__(self, main: Main, *, fork: bool, share: Sequence[int] = ()) -> None:
        ours, theirs = socket_pair(socket.SOCK_STREAM)
        self.channel = Channel(ours, in_child=False)
        with _ctrl_c_deferred(), theirs:
            self._process = _Fork(main, theirs) if fork else _spawn(theirs, share)
            self._stop = weakref.finalize(self, _stop, self._process, self.channel, os.getpid())
        self._stop.atexit = False  # Its owner may still be watching it, and would see a death.
        self.pid = self._process.pid
        if not fork:
            with suppress(EOFError):  # The first `receive` will tell.
                self.channel.send((sys.argv, main))

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def kill(self) -> None:
        """Return at once. Safe from any thread, while another is using the channel."""
        if self._stop.alive:
            _kill(self._process)

    def stop(self) -> None:
        """Kill the process, wait for it, and close the channel. Safe to repeat."""
        self._stop()

    def fate(self) -> str:
        """Stop a child whose channel has ended, and say how it went: "was killed by SIGSEGV"."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_REAP_SECONDS)
        self.stop()
        status = self._process.returncode
        if status is None or status >= 0:
            return f"exited with status {status}"
        names = {known.value: known.name for known in signal.Signals}
        return f"was killed by {names.get(-status, 'a signal')} (signal {-status})"


def flush_output() -> None:
    """A child is killed, not asked to exit, so what it has printed must not wait in a buffer."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Python discards an exception in a fork's hooks, and one just after would lose the child."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed = []
    signal.signal(signal.SIGINT, lambda number, frame: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            handler(signal.SIGINT, None)


def _spawn(connection: socket.socket, share: Sequence[int]) -> subprocess.Popen[bytes]:
    options = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    arguments = map(str, [os.getpid(), connection.fileno(), *sys.path])
    # The parent's own seed cannot be read back, but its children can at least agree on `hash`.
    hash_seed = {"PYTHONHASHSEED": str(hash("feedline") % 2**32)}
    return subprocess.Popen(
        [sys.executable, *options, "-c", _BOOTSTRAP, *arguments],
        stdin=subprocess.DEVNULL,
        pass_fds=[connection.fileno(), *share],
        env={**hash_seed, **os.environ, **isolation.ONE_THREAD},
        process_group=0,
    )


def _run_spawned(parent: int, descriptor: int) -> NoReturn:
    def receive_main(channel: Channel) -> None:
        sys.argv, main = channel.receive()
        main(channel)

    os.set_inheritable(descriptor, False)
    _run(receive_main, socket.socket(fileno=descriptor), parent)


def _run(main: Main, connection: socket.socket, parent: int) -> NoReturn:
    status = 1
    try:
        die_with(parent)
        main(Channel(connection, in_child=True))
        status = 0
    except EOFError:
        pass  # The parent has gone, or has stopped listening.
    except BaseException:
        traceback.print_exc()
    finally:
        flush_output()
        os._exit(status)


class _Fork:
    """A forked process, with the little of `Popen`'s interface that `Child` uses."""

    def __init__(self, main: Main, connection: socket.socket) -> None:
        def detach_and_run(channel: Channel) -> None:
            _detach_from_parent()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            main(channel)

        self.returncode: int | None = None
        parent = os.getpid()
        flush_output()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self.pid = os.fork()
            if not self.pid:
                _run(detach_and_run, connection, parent)
            with suppress(OSError):  # Both sides do this, since either may run first.
                os.setpgid(self.pid, self.pid)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def poll(self) -> int | None:
        if self.returncode is None:
            try:
                pid, status = os.waitpid(self.pid, os.WNOHANG)
            except ChildProcessError:  # The program ignores SIGCHLD, or reaps children itself.
                pid, status = self.pid, 0
            if pid:
                self.returncode = os.waitstatus_to_exitcode(status)
        return self.returncode

    def wait(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while self.poll() is None and time.monotonic() < deadline:
            time.sleep(0.001)


def _detach_from_parent() -> None:
    gc.freeze()  # The parent's garbage is the parent's to finalize, and its pages stay shared.
    os.setpgid(0, 0)
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    isolation.limit_loaded_thread_pools()
    isolation.scramble_global_generators()


def _kill(process: subprocess.Popen[bytes] | _Fork) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    if process.returncode is None:  # User code may have moved it to another group.
        with suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)


def _stop(process: subprocess.Popen[bytes] | _Fork, channel: Channel, owner: int) -> None:
    if os.getpid() == owner:
        _kill(process)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_REAP_SECONDS)
    channel.close()
