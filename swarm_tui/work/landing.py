"""The landing queue: the only way onto the trunk.

Submissions that wait together are stacked on the trunk, a commit each. Each one's check runs on its
own commit, and the gate on the top one. If the gate fails, the stack is halved until the culprit is
found. What lay above the culprit waits for the next batch.
"""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from swarm_tui import events as ev
from swarm_tui.records import Evidence
from swarm_tui.work.candidates import Candidate, check, stack
from swarm_tui.work.checks import Checks
from swarm_tui.work.items import Attempt
from swarm_tui.work.lineup import Lineup
from swarm_tui.work.scheduler import Job, Scheduler
from swarm_tui.work.state import WorkState
from swarm_tui.work.trunk import Trunk
from swarm_tui.workspace.git import off_loop
from swarm_tui.workspace.repository import Repository

MAX_BATCH = 32
"""A cluster that can run more checks at once gets larger ones."""
LINGER_SHARE = 0.1
"""Of a gate's time: how long a submission waits for others to share that gate with it."""


class LandingQueue:
    def __init__(
        self, log: ev.Log, state: WorkState, scheduler: Scheduler, trunk: Trunk, checks: Checks
    ) -> None:
        self._log = log
        self._state = state
        self._scheduler = scheduler
        self._trunk = trunk
        self._checks = checks
        self._lineup = Lineup(state, scheduler, checks)

    def owed(self) -> Iterator[Job]:
        if self._state.queue:
            # A submission that is stopped takes its batch with it, and the rest start again.
            yield Job("landing", self._land_all, "check", str(self._state.withdrawals))

    async def _land_all(self) -> None:
        try:
            while self._state.queue:
                await self._land_batch()
        finally:
            await self._lineup.clear()

    async def _land_batch(self) -> None:
        state = self._state
        with suppress(TimeoutError):
            async with asyncio.timeout(self._checks.gate_seconds * LINGER_SHARE):
                await asyncio.sleep(0)
                await self._scheduler.until(self._has_everybody)
        if state.snapshot is None:
            await self._trunk.catch_up()
        repository = await self._trunk.repository()
        async with self._trunk.lock:
            most = max(MAX_BATCH, self._checks.placement.width)
            batch = list(islice(state.queue.values(), most))
            try:
                await self._gate_and_land(await self._stack_what_passes(repository, batch))
            finally:
                with suppress(OSError):
                    repository.name("trunk", state.tip)

    def _has_everybody(self) -> bool:
        submitters = {attempt.member for attempt in self._state.queue.values()}
        at_work = (m for m in self._state.latest if self._scheduler.is_running(m))
        return submitters.issuperset(at_work)

    async def _stack_what_passes(
        self, repository: Repository, batch: list[Attempt]
    ) -> list[Candidate]:
        """The checks run side by side. After one fails, those above it are stacked again."""
        passed: list[Candidate] = []
        # On a cluster the checks may have begun far apart, and only a gate is worth waiting for.
        lands_singly = self._checks.placement.is_remote and not self._gates(batch)
        waiting = batch
        while waiting:
            stacked = await self._stack(repository, waiting, passed)
            waiting = []
            runs = await self._lineup.check_only(stacked)
            if stacked:
                self._lineup.look_ahead(repository, stacked[-1].commit, batch)
            for position, candidate in enumerate(stacked):
                if not await runs[position]:
                    await self._lineup.clear()
                    await self._blame(repository, candidate)
                    waiting = [above.attempt for above in stacked[position + 1 :]]
                    break
                if lands_singly:
                    await self._gate_and_land([candidate])
                else:
                    passed.append(candidate)
        return passed

    async def _stack(
        self, repository: Repository, attempts: list[Attempt], below: list[Candidate]
    ) -> list[Candidate]:
        stacked: list[Candidate] = []
        top = below[-1].commit if below else self._state.tip
        for attempt in attempts:
            begun = self._lineup.candidate_on(top, attempt)
            candidate = begun or await off_loop(partial(stack, repository, attempt, top))
            if candidate.problem and not begun:
                await self._blame(repository, candidate)
            else:
                stacked.append(candidate)
                top = candidate.commit
        return stacked

    async def _blame(self, repository: Repository, candidate: Candidate) -> None:
        """What fails only on top of work that has not landed yet stays in the queue."""
        tip = self._state.tip
        if candidate.parent != tip:
            has_conflicted = bool(candidate.conflicts)
            candidate = await off_loop(partial(stack, repository, candidate.attempt, tip))
            if not candidate.problem and (has_conflicted or await check(self._checks, candidate)):
                return
        self._log.emit(candidate.ending())

    async def _gate_and_land(self, stacked: list[Candidate]) -> None:
        landed, culprit, failures = 0, len(stacked), tuple[Evidence, ...]()
        top = len(stacked) - 1
        while landed < culprit:
            evidence = await self._gate(stacked[landed : top + 1])
            if all(run.passed for run in evidence):
                for candidate in stacked[landed : top + 1]:
                    candidate.evidence += evidence
                    self._log.emit(candidate.ending())
                landed = top + 1
            else:
                culprit, failures = top, evidence
            top = (landed + culprit - 1) // 2
        if failures:
            stacked[culprit].evidence += failures
            self._log.emit(stacked[culprit].ending())

    async def _gate(self, candidates: list[Candidate]) -> tuple[Evidence, ...]:
        if not any(candidate.paths for candidate in candidates):
            return ()
        gates = self._gates([candidate.attempt for candidate in candidates])
        members = tuple(candidate.attempt.member for candidate in candidates)
        top = candidates[-1].commit
        return tuple([await self._checks.run("gate", gate, None, top, members) for gate in gates])

    def _gates(self, attempts: list[Attempt]) -> list[str]:
        """A running swarm's gate holds for a task that lands beside it, too."""
        own = (attempt.item.about.terms.gate for attempt in attempts)
        return list(dict.fromkeys(filter(None, [self._state.gate, *own])))
