"""One cool-down and one concurrency limit for everybody who uses a server."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from math import inf
from time import monotonic

from swarm_tui.models.protocol import Forecast, Watcher


class Gate:
    def __init__(self, most: float = inf) -> None:
        self._most = most
        self._limit = most
        self._active = 0
        self._closed_until = 0.0
        self._freed = asyncio.Event()
        self._turnstile = asyncio.Lock()

    def cool_down(self, seconds: float) -> None:
        """Send nothing for a while, and then half as much at once."""
        now = monotonic()
        if now >= self._closed_until:
            self._limit = max(1, min(self._limit, self._active) // 2)
        self._closed_until = max(self._closed_until, now + seconds)

    def succeeded(self) -> None:
        self._limit = min(self._most, self._limit + 1)

    @asynccontextmanager
    async def entered(
        self, watcher: Watcher, forecast: Callable[[], Forecast]
    ) -> AsyncIterator[int]:
        """Waits for a turn to send, and gives the tokens that are reserved for the reply."""
        # One request a turn of the event loop, so that hundreds cannot freeze the screen.
        await self._turnstile.acquire()
        asyncio.get_running_loop().call_soon(self._turnstile.release)
        while True:
            await self._until_open(watcher)
            async with watcher.admit(forecast) as reply_tokens:
                # Admission can take long. If the gate has closed, the reservation is given back.
                if not self._is_open():
                    continue
                self._active += 1
                try:
                    yield reply_tokens
                finally:
                    self._active -= 1
                    self._freed.set()
                return

    def _is_open(self) -> bool:
        return monotonic() >= self._closed_until and self._active < self._limit

    async def _until_open(self, watcher: Watcher) -> None:
        while True:
            remaining = self._closed_until - monotonic()
            if remaining > 0:
                pause = remaining + random.uniform(0, min(1, remaining / 4))
                watcher.waiting("rate limit", pause)
                await asyncio.sleep(pause)
            elif self._active >= self._limit:
                self._freed.clear()
                await self._freed.wait()
            else:
                return
