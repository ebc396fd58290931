"""The processes of a pool, and the residents that each of them holds."""

from __future__ import annotations

import selectors
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from ..base import Resident
from ..resident_cache import ResidentCache
from ..residents import pickle_resident
from .child import Child
from .message import Message
from .worker import serve


@dataclass(eq=False)
class Member:
    child: Child
    residents: set[int] = field(default_factory=set)
    number: int | None = None  # of the job that it has


class Crew:
    """`selector` watches the members' channels. The owner serializes its calls, except `kill`."""

    def __init__(self, *, fork: bool) -> None:
        self._fork = fork
        self.members: list[Member] = []
        self.residents = ResidentCache(_pack)
        self.selector = selectors.PollSelector()

    def hire(self, queue: int) -> None:
        """Start a process that takes its jobs from this descriptor."""
        inherited = self.residents.living() if self._fork else {}
        child = Child(partial(serve, queue, inherited), fork=self._fork, share=[queue])
        member = Member(child, set(inherited))
        self.members.append(member)
        self.selector.register(child.channel, selectors.EVENT_READ, member)

    def dismiss(self, member: Member) -> None:
        self.selector.unregister(member.child.channel)
        self.members.remove(member)

    def send_resident(self, member: Member, key: int) -> None:
        """Raises `PipelineError` if it cannot be pickled, and `KeyError` if it has died."""
        message = self.residents.packed(key)
        member.residents.add(key)
        with suppress(EOFError):
            member.child.channel.send([])
            member.child.channel.send_message(message)

    def forget_residents(self, *, everything: bool = False) -> None:
        """Those that have died here, unless `everything` is to go."""
        dead = self.residents.sweep(everything=everything)
        for message in filter(None, dead.values()):
            message.close()
        for member in self.members if dead else ():
            if keys := member.residents.intersection(dead):
                member.residents -= keys
                with suppress(EOFError):
                    member.child.channel.send(list(keys))

    def patrol(self) -> None:
        """Kill what a dead member started, which may be holding its channel open."""
        for member in self.members:
            if member.child.has_ended():
                member.child.kill()

    def kill(self) -> None:
        for member in list(self.members):
            member.child.kill()

    def stop(self) -> None:
        self.kill()
        while self.members:
            self.members.pop().child.stop()
        self.forget_residents(everything=True)
        for key in list(self.selector.get_map().values()):
            self.selector.unregister(key.fd)


def _pack(resident: Resident) -> Message:
    return Message.pack(pickle_resident(resident, can_fork=True))
