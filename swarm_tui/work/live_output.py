"""Showing a running check: where it runs, and what it prints."""

import asyncio
from collections.abc import Iterator
from itertools import count
from typing import Literal

from swarm_tui import events as ev
from swarm_tui.agents.state import LIVE_OUTPUT_CHARS
from swarm_tui.records import Evidence

SECONDS_BETWEEN_SHOWINGS = 0.1
_ids: Iterator[int] = count(1)


class LiveOutput:
    """Shows a check's output a few times a second, however fast it comes."""

    def __init__(
        self,
        log: ev.Log,
        kind: Literal["check", "gate", "setup"],
        command: str,
        members: tuple[str, ...],
    ) -> None:
        self._log = log
        self._kind = kind
        self._command = command
        self._members = members
        self._id: int | None = None
        self._unshown = ""
        self._timer: asyncio.TimerHandle | None = None

    def move_to(self, place: str | None, setup: str | None = None) -> None:
        """Show it as starting there, or the setup that runs there first. With no place, hide it."""
        self.end(None)
        if place is not None:
            self._start(place, setup)

    def _start(self, place: str | None, setup: str | None) -> None:
        self._id = next(_ids)
        kind = "setup" if setup else self._kind
        command = setup or self._command
        self._log.emit(ev.CheckStarted(self._id, kind, command, self._members, place))

    def add(self, text: str) -> None:
        if self._id is None:
            self._start(None, None)
        self._unshown = (self._unshown + text[-LIVE_OUTPUT_CHARS:])[-LIVE_OUTPUT_CHARS:]
        if self._unshown and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(
                SECONDS_BETWEEN_SHOWINGS, self._show
            )

    def _show(self) -> None:
        assert self._id
        self._log.emit(ev.CheckProgressed(self._id, self._unshown))
        self._unshown, self._timer = "", None

    def end(self, evidence: Evidence | None) -> None:
        if self._timer:
            self._timer.cancel()
        if self._id:
            self._log.emit(ev.CheckEnded(self._id, evidence))
        self._id, self._unshown, self._timer = None, "", None
