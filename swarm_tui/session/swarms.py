"""A session's swarms: one at a time, each ending as a step."""

from collections.abc import Collection
from time import time

from swarm_tui import events as ev
from swarm_tui.agents.review import Review
from swarm_tui.agents.runtime import Runtime
from swarm_tui.errors import UsageError
from swarm_tui.session.state import SessionState
from swarm_tui.session.steps import Steps
from swarm_tui.swarm.options import StopRule
from swarm_tui.swarm.planning import Draft, set_up
from swarm_tui.swarm.report import exit_status, report
from swarm_tui.swarm.rounds import Swarm
from swarm_tui.text import some_of


class Swarms:
    def __init__(self, runtime: Runtime, state: SessionState, steps: Steps) -> None:
        self._runtime = runtime
        self._state = state
        self._steps = steps
        self.latest = self._from_state(None)

    @property
    def running(self) -> Swarm | None:
        return self.latest if self.latest and not self.latest.state.ended else None

    def running_with(self, member: str) -> Swarm | None:
        return self.running if self.running and member in self.running.state.plan.members else None

    def start(self, draft: Draft) -> None:
        set_up(self._runtime, draft, f"swarm-{self._state.swarms + 1}")
        until = draft.options.until
        self.latest = self._from_state(until if callable(until) else None)
        self.adopt()

    def use_rule(self, until: StopRule | None) -> None:
        """A stop rule from Python is not stored, so a resume has to be given it again."""
        self.latest = self._from_state(until)
        if (
            not until
            and self.latest
            and self.latest.state.can_go_on
            and self.latest.state.plan.until == "custom"
        ):
            text = "This swarm's own stop rule was not given again, so it runs to its caps."
            self._runtime.log.emit(ev.Noticed(text, "warning"))

    def adopt(self) -> None:
        if self.running:
            self.running.go()
        elif self._state.owes_step:
            self._conclude()

    def resting_members(self) -> list[str]:
        """Those that could be continued."""
        if self.latest is None or not (state := self.latest.state).can_go_on:
            return []
        return [member for member in state.plan.members if state.ended or member in state.out]

    def go_on(self, members: Collection[str]) -> None:
        """Any other member of a swarm that had ended stays stopped."""
        assert self.latest
        swarm, tasks = self.latest, self._state.teams.unfinished.values()
        if busy := [task.member for task in tasks if task.member in swarm.state.plan.members]:
            raise UsageError(f"{some_of(busy)} is still answering you. Continue after that.")
        for member in swarm.state.plan.members:
            if member in members:
                swarm.rejoin(member)
            elif swarm.state.ended:
                swarm.stop_member(member)
        swarm.go()

    def _from_state(self, until: StopRule | None) -> Swarm | None:
        state = self._state.swarm
        return Swarm(self._runtime, state, until, self._conclude) if state else None

    def _conclude(self) -> None:
        state = self._state.swarm
        assert state
        title = f"/swarm {state.plan.goal}"
        self._steps.add(title, report(state, time()), ok=exit_status(state) == 0)
        for member in state.plan.members:
            if worktree := self._state.agents[member].worktree:
                self._runtime.start(Review(self._runtime).tidy(worktree))
