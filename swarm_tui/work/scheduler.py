"""The one place where work is started and stopped.

A policy looks at the state, emits the events that follow from it, and returns the jobs that are
owed. `advance` starts those that are not running, and cancels those that are owed no longer. So
starting, stopping, continuing and resuming are each an event and then the same call.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar

from swarm_tui import events as ev
from swarm_tui.errors import SwarmError


@dataclass(frozen=True)
class Job:
    name: str
    """Only one job of a name runs at a time. A turn has the name of its agent."""
    run: Callable[[], Coroutine[Any, Any, None]]
    """Its last act is to emit the event after which it is not owed."""
    kind: Literal["turn", "check", "errand", "chore"] = "turn"
    """A turn costs money, so none starts at a spent budget. An errand is asked for by the user, also
    after a halt. A chore keeps work safe, and is never cancelled."""
    purpose: str = ""
    """If this changes, the job is started anew."""


Policy = Callable[[], Iterable[Job]]
T = TypeVar("T")


@asynccontextmanager
async def side_by_side(
    runs: Iterable[Coroutine[Any, Any, T]],
) -> AsyncIterator[list[asyncio.Task[T]]]:
    """For the parts of one job. None outlives the block, however it is left."""
    tasks = [asyncio.create_task(run) for run in runs]
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class Scheduler:
    def __init__(self, log: ev.Log, halted: Callable[[], ev.Halted | None]) -> None:
        self.policies: list[Policy] = []
        self.chores: list[Policy] = []
        self.is_on = False
        """While it is off, only chores are done, and all else is left for a resume."""
        self.halted = halted
        self._log = log
        self._running: dict[str, tuple[Job, asyncio.Task[None]]] = {}
        self._errands: list[Job] = []
        self._changed = asyncio.Event()
        self._is_advancing = self._is_due = False

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    @property
    def is_working(self) -> bool:
        """Something other than a chore is running."""
        return any(job.kind != "chore" for job, _ in self._running.values())

    def is_running(self, name: str) -> bool:
        return name in self._running

    def running_for(self, purpose: str) -> list[str]:
        return [name for name, (job, _) in self._running.items() if job.purpose == purpose]

    def add_errand(self, job: Job) -> None:
        """An errand is run once, when its name is free. It is not stored, so a resume knows nothing of it."""
        self._errands.append(job)

    def drop_errands(self) -> None:
        self._errands.clear()

    def has_chores(self) -> bool:
        return any(any(policy()) for policy in self.chores)

    def on_event(self, event: ev.Event) -> None:
        """Whatever a job emits may make other work owed."""
        if event.stored and not isinstance(event, ev.AgentEvent) and not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_soon(self.advance)

    async def until(self, is_reached: Callable[[], object]) -> None:
        while not is_reached():
            self._changed.clear()
            await self._changed.wait()

    def advance(self) -> None:
        """It may be called at any time, and any number of times."""
        if self._is_advancing:
            return
        self._is_advancing, self._is_due = True, False
        try:
            self._stop_and_start(self._owed())
        except Exception as error:
            self._halt_for(error)
            self._stop_and_start({})
        finally:
            self._is_advancing = False
            self._changed.set()

    def _owed(self) -> dict[str, Job]:
        policies = [*self.policies, *self.chores] if self.is_on else self.chores
        while True:
            # What one policy emits may change what another owes.
            emitted = self._log.emitted
            jobs = [job for policy in policies for job in policy()]
            if self._log.emitted == emitted:
                break
        halted = self.halted()
        stops_all = halted is not None and halted.by != "budget"
        owed = [job for job in jobs if job.kind == "chore" or not stops_all]
        return {job.name: job for job in (*owed, *reversed(self._errands if self.is_on else []))}

    def _stop_and_start(self, owed: dict[str, Job]) -> None:
        for name, (job, task) in self._running.items():
            is_owed = name in owed and owed[name].purpose == job.purpose
            if not (is_owed or job.kind == "chore" or task.cancelling()):
                task.cancel()
        for name, job in owed.items():
            if name not in self._running and not (job.kind == "turn" and self.halted()):
                task = asyncio.create_task(job.run())
                self._running[name] = (job, task)
                task.add_done_callback(partial(self._finished, name))

    def _finished(self, name: str, task: asyncio.Task[None]) -> None:
        job, _ = self._running.pop(name)
        self._errands = [errand for errand in self._errands if errand is not job]
        if not task.cancelled() and (error := task.exception()):
            self._halt_for(error)
            if job.kind == "chore":
                self.chores = []  # A halt does not hold a chore back, so it would fail for ever.
        self.advance()

    def _halt_for(self, error: BaseException) -> None:
        """A job that failed is still owed, and would be started again and again."""
        text = str(error) if isinstance(error, SwarmError) else self._log.describe_fault(error)
        halted = self.halted()
        if halted is None or halted.by == "budget":
            self._log.emit(ev.Halted("error", text))
            self._log.emit(ev.Noticed(f"Everything was stopped. {text}", "error"))
