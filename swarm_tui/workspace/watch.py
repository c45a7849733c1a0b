"""Watching running commands: which of them need a core, and which have passed a bound."""

import asyncio
from collections.abc import Callable, Iterable
from time import monotonic

from swarm_tui.workspace.berth import Berth
from swarm_tui.workspace.bounds import Bounds
from swarm_tui.workspace.cores import Cores

_PAUSE_SECONDS = 0.25
_PAUSE_WITH_A_QUEUE_SECONDS = 0.05
_REST_FACTOR = 4


class Watch:
    def __init__(self, berths: Callable[[], Iterable[Berth]], cores: Cores, bounds: Bounds) -> None:
        self._berths = berths
        self._cores = cores
        self._bounds = bounds
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def wake(self) -> None:
        """Watch until no process is left."""
        # Two loops, because weighing a large tree must not hold up the queue.
        for loop in (self._watch_processes, self._watch_scratch):
            task = self._tasks.get(loop.__name__)
            if task is None or task.done():
                self._tasks[loop.__name__] = asyncio.create_task(loop())

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def _active(self) -> list[Berth]:
        return [berth for berth in self._berths() if berth.has_processes]

    async def _watch_processes(self) -> None:
        took = 0.0
        while self._active():
            pause = _PAUSE_WITH_A_QUEUE_SECONDS if self._cores.is_contended else _PAUSE_SECONDS
            await asyncio.sleep(max(pause, took * _REST_FACTOR))
            began = monotonic()
            await self._measure()
            took = min(monotonic() - began, _PAUSE_SECONDS)

    async def _measure(self) -> None:
        watched = {each.shell.pid: (each, each.ticket) for each in self._active() if each.shell}
        usages = await asyncio.to_thread(self._bounds.measure, list(watched)) if watched else {}
        for pid, usage in usages.items():
            berth, ticket = watched[pid]
            if not (berth.shell and berth.shell.is_open and berth.shell.pid == pid):
                continue
            if ticket:
                self._cores.mark(ticket, is_busy=usage.is_busy_since(berth.usage))
            berth.usage = usage
            if bound := self._bounds.passed_by(usage):
                berth.kill_at(bound)

    async def _watch_scratch(self) -> None:
        while self._active():
            await asyncio.sleep(_PAUSE_SECONDS)
            for berth in self._active():
                await berth.weigh(self._bounds.scratch)
                await asyncio.sleep(_PAUSE_WITH_A_QUEUE_SECONDS)
