"""Doing many small things on one timer, because each wake-up costs more than most of them do."""

import asyncio
from collections.abc import Callable


class Batcher:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due: list[Callable[[], None]] = []

    def soon(self, act: Callable[[], None]) -> None:
        """Calls `act` within the batcher's seconds, together with all else that is due by then."""
        if not self._due:
            asyncio.get_running_loop().call_later(self._seconds, self._do_all)
        self._due.append(act)

    def _do_all(self) -> None:
        due, self._due = self._due, []
        for act in due:
            act()
