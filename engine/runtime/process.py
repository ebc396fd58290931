"""This process's id, which every block needs and `os.getpid` makes a system call for."""

import os

ID = os.getpid()


def _renew() -> None:
    global ID
    ID = os.getpid()


os.register_at_fork(after_in_child=_renew)
