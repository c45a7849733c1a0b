"""Turning a stream's many small deltas into a few events."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from swarm_tui import events as ev
from swarm_tui.batching import Batcher
from swarm_tui.messages import Usage
from swarm_tui.models.protocol import Admission, Forecast
from swarm_tui.text import one_line

BATCH_SECONDS = 0.02


class DeltaBatcher(Batcher):
    """One timer for all streams."""

    def __init__(self) -> None:
        super().__init__(BATCH_SECONDS)


class CallWatcher:
    def __init__(
        self,
        agent: str,
        log: ev.Log,
        batcher: DeltaBatcher,
        admit: Callable[[str, Callable[[], Forecast]], Admission],
    ) -> None:
        self._agent = agent
        self._log = log
        self._batcher = batcher
        self._admit = admit
        self._text: list[str] = []
        self._reasoning: list[str] = []

    @asynccontextmanager
    async def admit(self, forecast: Callable[[], Forecast]) -> AsyncIterator[int]:
        await self._log.flushed()
        async with self._admit(self._agent, forecast) as reply_tokens:
            yield reply_tokens

    def sending(self) -> None:
        self.flush()
        self._log.emit(ev.CallStarted(self._agent))

    def text(self, delta: str) -> None:
        if not self._text:
            self._batcher.soon(self.flush)
        self._text.append(delta)

    def reasoning(self, delta: str) -> None:
        if not self._reasoning:
            self._batcher.soon(self.flush)
        self._reasoning.append(delta)

    def spent(self, usage: Usage) -> None:
        self._log.emit(ev.Spent(self._agent, usage))

    def waiting(self, reason: str, seconds: float) -> None:
        self.flush()
        self._log.emit(ev.Waited(self._agent, one_line(reason), seconds))

    def flush(self) -> None:
        for deltas in (self._reasoning, self._text):
            if deltas:
                self._log.emit(ev.Streamed(self._agent, "".join(deltas), deltas is self._reasoning))
                deltas.clear()
