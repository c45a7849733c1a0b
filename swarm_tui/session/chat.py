"""The orchestrator as the scheduler's policy: it owes a turn to the user, or to news that came in."""

from collections.abc import Iterator

from swarm_tui import events as ev
from swarm_tui.agents.turn import compact_conversation, run_turn
from swarm_tui.errors import SwarmError, UsageError
from swarm_tui.messages import Image
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.session.state import SessionState
from swarm_tui.teams.orchestrator import Orchestrator
from swarm_tui.teams.schedules import Schedules
from swarm_tui.teams.swarm_desk import SwarmDesk
from swarm_tui.teams.teams import Teams
from swarm_tui.work.scheduler import Job

ANSWERS_KEPT = 100


class Chat:
    def __init__(
        self, state: SessionState, teams: Teams, schedules: Schedules, swarms: SwarmDesk
    ) -> None:
        self.answers: list[str] = []
        """One for each turn since the user last spoke."""
        self._state = state
        self._runtime = teams.runtime
        self._scheduler = teams.work.scheduler
        self._teams = teams
        self._schedules = schedules
        self._swarms = swarms
        self._role = Orchestrator(teams, schedules, swarms)

    def roster_changed(self) -> None:
        self._role = Orchestrator(self._teams, self._schedules, self._swarms)

    def say(self, text: str, images: tuple[Image, ...] = ()) -> None:
        self.answers = []
        if not self._scheduler.is_running(ORCHESTRATOR):
            self._role.hand_over_news()
        self._runtime.log.emit(ev.Told(ORCHESTRATOR, text, "user", images))

    def compact(self) -> None:
        if self._scheduler.is_running(ORCHESTRATOR):
            raise UsageError("The orchestrator is at work. Compact when its turn is over.")
        if len(self._state.orchestrator.messages) < 3:
            raise UsageError("There is nothing to compact yet.")
        self._scheduler.add_errand(Job(ORCHESTRATOR, self._compact, "errand", "compaction"))

    def owed(self) -> Iterator[Job]:
        # After a failure, each result that came in would only fail the same way again.
        has_news = self._role.has_news and self._state.orchestrator.ending != "failed"
        if self._state.owes_answer or has_news:
            yield Job(ORCHESTRATOR, self._answer)

    async def _answer(self) -> None:
        if not self._state.owes_answer:
            self._role.hand_over_news()
        outcome = await run_turn(self._runtime, ORCHESTRATOR, self._role)
        self.answers = [*self.answers[1 - ANSWERS_KEPT :], outcome.text]

    async def _compact(self) -> None:
        agent, log = self._state.orchestrator, self._runtime.log
        ending = agent.ending or "done"
        try:
            await compact_conversation(self._runtime, ORCHESTRATOR, self._role)
        except SwarmError as error:
            log.emit(ev.Noticed(f"Nothing was compacted: {error}", "error"))
        finally:
            log.emit(ev.TurnEnded(ORCHESTRATOR, ending))
