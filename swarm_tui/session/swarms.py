"""A session's swarms: one at a time, each ending as a step."""

from collections.abc import Collection

from swarm_tui import events as ev
from swarm_tui.errors import UsageError
from swarm_tui.session.sources import with_source
from swarm_tui.session.state import SessionState
from swarm_tui.swarm.options import StopRule, SwarmOptions
from swarm_tui.swarm.planning import Draft, draft_swarm, set_up
from swarm_tui.swarm.rounds import Swarm
from swarm_tui.swarm.state import CUT_SHORT, SwarmState
from swarm_tui.teams.teams import Teams
from swarm_tui.text import some_of
from swarm_tui.work.branches import Branches
from swarm_tui.work.scheduler import Job
from swarm_tui.work.vouching import vouch_for

MAX_PROMPT_CHARS = 400_000


def check_prompt(text: str) -> None:
    if not text.strip():
        raise UsageError("The prompt is empty.")
    if len(text) > MAX_PROMPT_CHARS:
        raise UsageError(
            f"The prompt has {len(text):,} characters, and the limit is {MAX_PROMPT_CHARS:,}. "
            "Put the text in a file and name the file."
        )


def swarm_of_run(state: SessionState) -> SwarmState | None:
    """The swarm that the latest run is, or the last that the orchestrator started during it."""
    swarm, run = state.swarm, state.run
    if swarm is None or run is None:
        return None
    is_ordered = swarm.name == state.teams.ordered_swarm and swarm.started_at >= run.at
    return swarm if run.kind == "swarm" or is_ordered else None


class Swarms:
    def __init__(self, state: SessionState, teams: Teams, branches: Branches) -> None:
        self._branches = branches
        self._state = state
        self._teams = teams
        self._work = teams.work
        self.latest = Swarm(self._work, state.swarm, None) if state.swarm else None

    @property
    def running(self) -> Swarm | None:
        return self.latest if self.latest and not self.latest.state.ended else None

    def running_with(self, member: str) -> Swarm | None:
        return self.running if self.running and member in self.running.state.plan.members else None

    async def draft(self, options: SwarmOptions) -> Draft:
        """Raises `UsageError` if such a swarm could not start now. It changes nothing."""
        runtime = self._work.runtime
        options = await with_source(options, self._state.steps, runtime.workspace)
        draft = await draft_swarm(runtime, options)
        check_prompt(draft.options.goal)
        if draft.options.branch is not None:
            await self._branches.check_name(draft.options.branch)
        await self.wait_for_room()
        return draft

    async def wait_for_room(self) -> None:
        """Raises `UsageError` if a swarm is running."""
        scheduler = self._work.scheduler
        # The last swarm's report may be waiting for its members' work to be saved.
        await scheduler.until(lambda: not (self._state.owes_step and scheduler.is_busy))
        if self.running:
            raise UsageError("A swarm is running. Wait for it, or stop it with /stop all.")

    def start(self, draft: Draft) -> None:
        """The user must have given or approved the draft's commands, since this vouches for them."""
        vouch_for(self._work.trunk.store, draft.commands)
        if draft.options.branch:
            self._work.runtime.log.emit(ev.BranchWanted(draft.options.branch))
        set_up(self._work.runtime, draft, f"swarm-{self._state.swarms + 1}")
        assert self._state.swarm
        until = draft.options.until
        self.latest = Swarm(self._work, self._state.swarm, until if callable(until) else None)

    def use_rule(self, until: StopRule | None) -> None:
        """A stop rule from Python is not stored, so a resume has to be given it again."""
        if self.latest is None:
            return
        self.latest.until, state = until, self.latest.state
        if not until and state.can_go_on and state.plan.until == "custom":
            text = "This swarm's own stop rule was not given again, so it runs to its caps."
            self._work.runtime.log.emit(ev.Noticed(text, "warning"))

    def owed(self) -> list[Job]:
        if self.latest is None:
            return []
        jobs, state = self.latest.owed(), self.latest.state
        if self._state.owes_step and state.ended and state.ended.stopped_by not in CUT_SHORT:
            # What the user typed to a member as the swarm ended still gets its answer.
            for member in state.plan.members:
                if self._state.agents[member].is_steered and member not in self._state.teams.latest:
                    self._teams.queue.add(
                        member, self._state.agents[member].queued[-1].text, "aside"
                    )
        return jobs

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
        if swarm.state.ended:
            self._work.runtime.log.emit(ev.SwarmReopened())
