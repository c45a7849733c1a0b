"""The landing queue: the only way onto the trunk.

Submissions that wait together are stacked on the trunk, a commit each. Each one's check runs on its
own commit, and the gate on the top one. If the gate fails, the stack is split until the culprit is
found. What lay above the culprit waits for the next batch.
"""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from time import time

from swarm_tui import events as ev
from swarm_tui.records import Evidence
from swarm_tui.work.candidates import Candidate, check, stack
from swarm_tui.work.checks import Checks
from swarm_tui.work.items import Attempt
from swarm_tui.work.lineup import Lineup
from swarm_tui.work.scheduler import Job, Scheduler, side_by_side
from swarm_tui.work.state import WorkState
from swarm_tui.work.trunk import Trunk
from swarm_tui.workspace.git import off_loop
from swarm_tui.workspace.repository import Repository

MAX_BATCH = 32
"""A cluster that can run more checks at once gets larger ones."""
LINGER_SHARE = 0.1
"""Of a gate's time: how long a submission waits for others that are not known to be near."""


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
            await asyncio.sleep(0)
            async with asyncio.timeout(self._seconds_worth_waiting()):
                await self._scheduler.until(lambda: not self._still_at_work())
        await self._trunk.snapshot()
        repository = await self._trunk.repository()
        async with self._trunk.lock:
            most = max(MAX_BATCH, self._checks.placement.width)
            batch = list(islice(state.queue.values(), most))
            try:
                await self._gate_and_land(await self._stack_what_passes(repository, batch))
            finally:
                with suppress(OSError):
                    repository.name("trunk", state.tip)

    def _still_at_work(self) -> list[Attempt]:
        """Return the latest attempt of each running member that has nothing in the queue."""
        submitters = {attempt.member for attempt in self._state.queue.values()}
        return [
            attempt
            for member, attempt in self._state.latest.items()
            if member not in submitters and self._scheduler.is_running(member)
        ]

    def _seconds_worth_waiting(self) -> float:
        """Return how long to hold the queue, so that more submissions share one gate.

        Members that are not waited for fall into two groups, which take turns at the gate. That
        costs each a second gate's time, so waiting pays as long as attempts are quicker than that.
        """
        if not self._gates(list(self._state.queue.values())):
            return 0
        gate = self._checks.gate_seconds
        slowest = max(self._state.work_times, default=0)
        if slowest >= gate:
            return gate * LINGER_SHARE
        # One with a verdict has only just heard it, and is about to begin its next attempt.
        ages = (0 if each.verdict else time() - each.began_at for each in self._still_at_work())
        until_all_are_due = max(0, slowest - max(0, min(ages, default=slowest)))
        return until_all_are_due + gate * LINGER_SHARE

    async def _stack_what_passes(
        self, repository: Repository, batch: list[Attempt]
    ) -> list[Candidate]:
        """The checks run side by side. After one fails, those above it are stacked again."""
        passed: list[Candidate] = []
        # Only a gate is worth waiting for.
        lands_singly = not self._gates(batch)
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
        """Land all that lies below the first candidate on which the gate is seen to fail."""
        landed, culprit, failures = 0, len(stacked), tuple[Evidence, ...]()
        tops = [len(stacked) - 1]
        while landed < culprit:
            gates = [self._gate(stacked[landed : top + 1]) for top in tops]
            async with side_by_side(gates) as runs:
                for top, run in zip(tops, runs, strict=True):
                    evidence = await run
                    if not all(each.passed for each in evidence):
                        culprit, failures = top, evidence
                        break
                    for candidate in stacked[landed : top + 1]:
                        candidate.evidence += evidence
                        self._log.emit(candidate.ending())
                    landed = top + 1
            tops = _cuts(landed, culprit, self._checks.placement.runs_to_spare())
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


def _cuts(first: int, last: int, count: int) -> list[int]:
    """Split the suspects from `first` to `last` evenly, and return the top of each part but the last."""
    suspects = last - first + 1
    parts = min(suspects, count + 1)
    return [first + suspects * part // parts - 1 for part in range(1, parts)]
