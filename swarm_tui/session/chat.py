"""The orchestrator's turns: begun by the user, or by results and mail that have come in."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from swarm_tui import events as ev
from swarm_tui.agents.loop import Turn
from swarm_tui.agents.runtime import Runtime
from swarm_tui.errors import SwarmError, UsageError
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.teams.orchestrator import Orchestrator
from swarm_tui.teams.schedules import Schedules
from swarm_tui.teams.teams import Teams

ANSWERS_KEPT = 100


class Chat:
    def __init__(self, runtime: Runtime, teams: Teams, schedules: Schedules) -> None:
        self.answers: list[str] = []
        """One for each turn since the user last spoke."""
        self._runtime = runtime
        self._teams = teams
        self._schedules = schedules
        self._role = Orchestrator(teams, schedules)
        self._turn: asyncio.Task[None] | None = None
        self._is_wanted = False

    @property
    def is_busy(self) -> bool:
        return self._turn is not None and not self._turn.done()

    def roster_changed(self) -> None:
        self._role = Orchestrator(self._teams, self._schedules)

    def say(self, text: str) -> None:
        self.answers = []
        if not self.is_busy:
            self._role.hand_over_news()
        self._runtime.log.emit(ev.Told(ORCHESTRATOR, text, "user"))
        self._teams.queue.wake_waiters()
        self.take_turn()

    def take_turn(self) -> None:
        if self.is_busy:
            # A turn that is being stopped, or a compaction, will not see what was just said.
            self._is_wanted = True
        else:
            self._start(self._run())

    def wake_for_news(self) -> None:
        if self.is_busy:
            return
        agent = self._runtime.agents[ORCHESTRATOR]
        is_wanted, self._is_wanted = self._is_wanted, False
        # After a failure, each result that came in would only fail the same way again.
        has_news = self._role.has_news and agent.ending != "failed"
        if has_news or (is_wanted and any(told.source == "user" for told in agent.queued)):
            self._role.hand_over_news()
            self._start(self._run())

    def stop(self) -> None:
        self._is_wanted = False
        if self._turn:
            self._turn.cancel()

    def compact(self) -> None:
        if self.is_busy:
            raise UsageError("The orchestrator is at work. Compact when its turn is over.")
        if len(self._runtime.agents[ORCHESTRATOR].messages) < 3:
            raise UsageError("There is nothing to compact yet.")
        self._start(self._compact())

    def _start(self, job: Coroutine[Any, Any, None]) -> None:
        self._turn = self._runtime.start(job)

    async def _run(self) -> None:
        outcome = await Turn(self._runtime, ORCHESTRATOR, self._role).run()
        self.answers = [*self.answers[1 - ANSWERS_KEPT :], outcome.text]

    async def _compact(self) -> None:
        agent, log = self._runtime.agents[ORCHESTRATOR], self._runtime.log
        ending = agent.ending or "done"
        try:
            model = await self._runtime.models.get(agent.model)
            await Turn(self._runtime, ORCHESTRATOR, self._role).compact_now(model)
        except SwarmError as error:
            log.emit(ev.Noticed(f"Nothing was compacted: {error}", "error"))
        finally:
            log.emit(ev.TurnEnded(ORCHESTRATOR, ending))
