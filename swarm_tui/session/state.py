"""A whole session, folded from events."""

from dataclasses import dataclass, field

from swarm_tui import events as ev
from swarm_tui.agents.budget import Spending
from swarm_tui.agents.state import Agents, AgentState
from swarm_tui.records import ORCHESTRATOR, Step
from swarm_tui.swarm.state import SwarmState
from swarm_tui.teams.state import TeamsState


@dataclass
class SessionState:
    agents: Agents = field(default_factory=Agents)
    teams: TeamsState = field(default_factory=TeamsState)
    spending: Spending = field(default_factory=Spending)
    swarm: SwarmState | None = None
    """The latest one."""
    swarms: int = 0
    steps: list[Step] = field(default_factory=list)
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
            self.swarm = SwarmState(event.plan, event.at)
            self.swarms += 1
            self.orchestrator.history.append(event)
        elif isinstance(event, ev.SwarmEvent):
            assert self.swarm
            self.swarm.apply(event, self.agents)
            self.owes_step = isinstance(event, ev.SwarmEnded)
        elif isinstance(event, ev.TeamEvent):
            self.teams.apply(event, self.agents)
            if isinstance(event, ev.TaskCreated) and event.origin == "step":
                self.orchestrator.history.append(event)
        else:
            self._apply_own(event)

    def _apply_agents(self, event: ev.AgentEvent) -> None:
        is_orchestrator = event.agent == ORCHESTRATOR
        match event:
            case ev.Spent() if (
                self.swarm and not self.swarm.ended and event.agent in self.swarm.greeted
            ):
                self.swarm.usage += event.usage
            case ev.TurnStarted():
                self.run_turns += 1
                self.owes_answer |= is_orchestrator
            case ev.Told(source="user") if is_orchestrator:
                self.owes_answer = True
            case ev.TurnEnded() if is_orchestrator and event.ending != "stopped":
                self.owes_answer = False

    def _apply_own(self, event: ev.Event) -> None:
        match event:
            case ev.ModelChosen():
                for agent in (ORCHESTRATOR, *event.members):
                    self.agents[agent].model = event.model
            case ev.ChainPlanned():
                self.chains[event.member] = event
            case ev.RunStarted():
                self.run, self.run_turns, self.halted = event, 0, None
            case ev.Halted():
                self.halted, self.owes_answer = event, False
                self.stopped_together = [task.member for task in self.teams.unfinished.values()]
            case ev.Continued():
                self.halted = None
            case ev.StepAdded():
                self.steps.append(event.step)
                self.owes_step = False
                self.orchestrator.history.append(event)
            case ev.Noticed():
                self.orchestrator.history.append(event)
            case ev.Progressed():
                self.progress = event if event.label else None
