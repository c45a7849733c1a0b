"""The checks that the landing queue has under way, each on a commit above the one before.

Spare cores or workers would stand idle while late submissions waited for a batch to end. So those
are stacked on that batch and checked at once, and the next batch takes their checks over if this
one lands whole.
"""

import asyncio
from collections.abc import Collection, Sequence
from functools import partial

from swarm_tui.work.candidates import Candidate, check, stack
from swarm_tui.work.checks import Checks
from swarm_tui.work.items import Attempt
from swarm_tui.work.scheduler import Scheduler
from swarm_tui.work.state import WorkState
from swarm_tui.workspace.git import off_loop
from swarm_tui.workspace.repository import Repository


class Lineup:
    def __init__(self, state: WorkState, scheduler: Scheduler, checks: Checks) -> None:
        self._state = state
        self._scheduler = scheduler
        self._checks = checks
        self._runs: dict[str, tuple[Candidate, asyncio.Task[bool]]] = {}
        """By attempt."""
        self._looking: asyncio.Task[None] | None = None

    def candidate_on(self, parent: str, attempt: Attempt) -> Candidate | None:
        """Return the attempt's candidate, if its check has begun on that very parent."""
        candidate, _ = self._runs.get(attempt.id, (None, None))
        return candidate if candidate and candidate.parent == parent else None

    async def check_only(self, candidates: Sequence[Candidate]) -> list[asyncio.Task[bool]]:
        """Return a check for each, which may have begun earlier. All the others are ended."""
        wanted = {candidate.attempt.id: candidate for candidate in candidates}
        ending: list[asyncio.Task[object]] = [self._looking] if self._looking else []
        self._looking = None
        for name, (candidate, run) in list(self._runs.items()):
            if wanted.get(name) is not candidate:
                ending.append(run)
                del self._runs[name]
        for task in ending:
            task.cancel()
        await asyncio.gather(*ending, return_exceptions=True)
        return [self._begin(candidate) for candidate in candidates]

    async def clear(self) -> None:
        await self.check_only([])

    def look_ahead(self, repository: Repository, top: str, batch: Collection[Attempt]) -> None:
        """Check what is submitted after this batch, on top of it."""
        seen = {attempt.id for attempt in batch}
        self._looking = asyncio.create_task(self._follow(repository, top, seen))

    async def _follow(self, repository: Repository, top: str, seen: set[str]) -> None:
        def unseen() -> list[Attempt]:
            return [attempt for attempt in self._state.queue.values() if attempt.id not in seen]

        # One place is left for the batch's gate.
        for _ in range(self._checks.placement.runs_to_spare() - 1):
            await self._scheduler.until(unseen)
            attempt = unseen()[0]
            seen.add(attempt.id)
            candidate = await off_loop(partial(stack, repository, attempt, top))
            if not candidate.problem:
                self._begin(candidate)
                top = candidate.commit

    def _begin(self, candidate: Candidate) -> asyncio.Task[bool]:
        name = candidate.attempt.id
        if name not in self._runs:
            self._runs[name] = (candidate, asyncio.create_task(check(self._checks, candidate)))
        return self._runs[name][1]
