"""The queue for the machine's cores, and the clock that runs while a command has one."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from time import monotonic


@dataclass(eq=False)
class Ticket:
    admitted: asyncio.Event = field(default_factory=asyncio.Event)
    is_busy: bool = True
    """False while the command only waits, which lets the next one start."""
    seconds: float = 0


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Cores:
    def __init__(self, count: int) -> None:
        self._count = count
        self._waiting: list[Ticket] = []
        self._running: list[Ticket] = []
        self._counted_until = monotonic()

    @property
    def is_contended(self) -> bool:
        return len(self._waiting) + len(self._running) > self._count

    @asynccontextmanager
    async def ticket(self) -> AsyncIterator[Ticket]:
        """Wait until fewer commands are busy than there are cores. The first to come goes first."""
        ticket = Ticket()
        self._waiting.append(ticket)
        self._update()
        try:
            await ticket.admitted.wait()
            yield ticket
        finally:
            self._update()
            (self._running if ticket.admitted.is_set() else self._waiting).remove(ticket)
            self._update()

    def mark(self, ticket: Ticket, *, is_busy: bool) -> None:
        self._update()
        ticket.is_busy = is_busy
        self._update()

    def clock(self, ticket: Ticket) -> float:
        self._update()
        return ticket.seconds

    def _update(self) -> None:
        now = monotonic()
        passed = now - self._counted_until
        self._counted_until = now
        busy = sum(ticket.is_busy for ticket in self._running)
        # Commands that waited may all wake at once. Each then has only a share of a core.
        share = self._count / max(busy, self._count)
        for ticket in self._running:
            ticket.seconds += passed * share if ticket.is_busy else passed
        while self._waiting and busy < self._count:
            ticket = self._waiting.pop(0)
            self._running.append(ticket)
            ticket.admitted.set()
            busy += 1
