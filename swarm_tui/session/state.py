"""A whole session, folded from events."""

from dataclasses import dataclass, field

from swarm_tui import events as ev
from swarm_tui.agents.budget import Spending
from swarm_tui.agents.state import Agents, AgentState
from swarm_tui.records import ORCHESTRATOR, Step
from swarm_tui.swarm.state import SwarmState
from swarm_tui.swarm.verdicts import apply_to_keys
from swarm_tui.teams.state import TeamsState
from swarm_tui.work.items import Attempt
from swarm_tui.work.state import WorkState

CANNOT_FOLD = (LookupError, ValueError, AssertionError)
"""What an event raises that makes no sense where it stands."""


@dataclass
class SessionState:
    agents: Agents = field(default_factory=Agents)
    teams: TeamsState = field(default_factory=TeamsState)
    work: WorkState = field(default_factory=WorkState)
    spending: Spending = field(default_factory=Spending)
    swarm: SwarmState | None = None
    """The latest one."""
    swarms: int = 0
    steps: list[Step] = field(default_factory=list)
    step_numbers: dict[str, int] = field(default_factory=dict)
    """By task."""
    chains: dict[str, ev.ChainPlanned] = field(default_factory=dict)
    run: ev.RunStarted | None = None
    run_turns: int = 0
    halted: ev.Halted | None = None
    owes_answer: bool = False
    """The orchestrator has a turn to finish, which a resume should take up."""
    owes_step: bool = False
    """A swarm has ended, and its report is not stored yet."""
    stopped_together: list[str] = field(default_factory=list)
    """Members whose tasks the last halt cut short."""
    progress: ev.Progressed | None = None
    keeps_every_attempt: bool = False
    """An export lists them all, even those that a running session has no more use for."""

    @property
    def orchestrator(self) -> AgentState:
        return self.agents[ORCHESTRATOR]

    def apply(self, event: ev.Event) -> None:
        self.agents.apply(event)
        if isinstance(event, ev.Streamed):
            return
        self.spending.apply(event)
        if isinstance(event, ev.AgentEvent):
            self._apply_agents(event)
        elif isinstance(event, ev.SwarmStarted):
            self._forget_readers_attempts()
            self.swarms += 1
            self.swarm = SwarmState(event.plan, f"swarm-{self.swarms}", event.at)
            self.orchestrator.history.append(event)
        elif isinstance(event, ev.SwarmEvent):
            self._apply_swarms(event)
        elif isinstance(event, ev.WorkEvent):
            self._apply_work(event)
        elif isinstance(event, ev.TeamEvent):
            self._apply_teams(event)
        else:
            self._apply_own(event)

    def _forget_readers_attempts(self) -> None:
        """Once a swarm is replaced, its attempts that had no copy and no check show nothing."""
        if self.swarm is None or self.keeps_every_attempt:
            return
        work = self.work
        for key in self.swarm.claims.keys:
            item = work.items.get(self.swarm.item_id(key))
            if item is None or any(map(self._is_still_of_use, item.attempts)):
                continue
            del work.items[item.about.id]
            for attempt in item.attempts:
                del work.attempts[attempt.id]
            item.attempts.clear()  # They refer to it in turn.

    def _is_still_of_use(self, attempt: Attempt) -> bool:
        has_something_to_show = attempt.base or attempt.evidence or attempt.is_entered
        is_members_last = self.work.latest[attempt.member] is attempt
        return bool(has_something_to_show or is_members_last or not attempt.verdict)

    def _apply_swarms(self, event: ev.SwarmEvent) -> None:
        swarm, work = self.swarm, self.work
        assert swarm
        swarm.apply(event, self.agents)
        match event:
            case ev.SwarmReady():
                work.is_trunk_in_use, work.gate = True, swarm.plan.terms.gate
            case ev.SwarmEnded():
                work.is_trunk_in_use, work.gate, self.owes_step = False, None, True
                work.unqueue_chosen()
            case ev.SwarmReopened():
                self.owes_step = False
        apply_to_keys(swarm, event, work, self.agents)

    def _apply_teams(self, event: ev.TeamEvent) -> None:
        self.teams.apply(event, self.agents)
        if not isinstance(event, ev.TaskCreated):
            return
        if event.origin == "step":
            self.orchestrator.history.append(event)
        if retired := self.teams.retire_old_run(event.origin, self.agents):
            item = self.work.items.get(retired.id)
            for attempt in item.attempts if item else ():
                # Where there are changes, the summary heads their commit.
                attempt.summary = attempt.summary if attempt.paths else ""

    def _apply_work(self, event: ev.WorkEvent) -> None:
        self.work.apply(event, self.agents)
        if self.swarm:
            apply_to_keys(self.swarm, event, self.work, self.agents)

    def _apply_agents(self, event: ev.AgentEvent) -> None:
        is_orchestrator = event.agent == ORCHESTRATOR
        match event:
            case ev.CallStarted():
                self.work.begin_call(event.agent)
            case ev.Spent():
                self.work.spend(event.agent, event.usage)
                swarm = self.swarm
                if swarm and not swarm.ended and self.agents[event.agent].team == swarm.name:
                    swarm.usage += event.usage
            case ev.TurnStarted():
                self.run_turns += 1
                self.owes_answer |= is_orchestrator
            case ev.Told(source="user") if is_orchestrator:
                self.owes_answer = True
            case ev.TurnEnded() if is_orchestrator and event.ending != "stopped":
                self.owes_answer = event.ending == "done" and self.orchestrator.is_steered

    def _apply_own(self, event: ev.Event) -> None:
        match event:
            case ev.ModelChosen():
                for agent in (ORCHESTRATOR, *event.members):
                    self.agents[agent].model = event.model
            case ev.ChainPlanned() if event.agent_types:
                self.chains[event.member] = event
            case ev.ChainPlanned():
                self.chains.pop(event.member, None)
            case ev.RunStarted():
                self.run, self.run_turns, self.halted = event, 0, None
                self.work.wanted_branch = None
            case ev.Halted():
                self.halted = event
                # At the budget, a request in flight may finish, and its turn then ends by itself.
                self.owes_answer &= event.by == "budget"
                self.stopped_together = [task.member for task in self.teams.unfinished.values()]
            case ev.Continued():
                self.halted = None
                self.owes_answer |= event.with_chat
            case ev.StepAdded():
                self.steps.append(event.step)
                if event.task:
                    del self.teams.unreported_steps[event.task]
                    self.step_numbers[event.task] = event.step.number
                else:
                    self.owes_step = False
                self.orchestrator.history.append(event)
            case ev.Noticed():
                self.orchestrator.history.append(event)
            case ev.Progressed():
                self.progress = event if event.label else None
