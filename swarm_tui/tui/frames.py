"""When to draw: one timer for the whole screen, and none at all while nothing happens."""

import asyncio
from collections.abc import Callable
from math import inf

URGENT = 0.04
STREAM_IN_VIEW = 0.1
STREAM_ON_CARD = 0.33
CLOCK = 1.0
GIVE_WAY = 0.01
"""A frame lets the work that its event began go first, such as a tool call and the next request."""


class Frames:
    def __init__(self, draw: Callable[[], None]) -> None:
        self._draw = draw
        self._loop = asyncio.get_running_loop()
        self._drawn_at = -inf
        self._timer: asyncio.TimerHandle | None = None

    def request(self, interval: float) -> None:
        """Draw once `interval` has passed since the last frame."""
        due = max(self._drawn_at + interval, self._loop.time() + GIVE_WAY)
        if self._timer is None or due < self._timer.when():
            self.cancel()
            self._timer = self._loop.call_at(due, self.now)

    def now(self) -> None:
        self.cancel()
        self._drawn_at = self._loop.time()
        self._draw()

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
