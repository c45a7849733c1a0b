"""What an export holds, read from a journal that may be old or damaged. Reading blocks."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from swarm_tui import events as ev
from swarm_tui.messages import Usage
from swarm_tui.records import Finding, Step, SwarmPlan
from swarm_tui.session.journal import Journal
from swarm_tui.session.state import CANNOT_FOLD, SessionState
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import some_of

_LOST_PLAN = SwarmPlan(goal="", members=(), on_board=())
_SAID = ev.Told | ev.Replied | ev.ReplyAbandoned | ev.TodosSet | ev.TurnEnded


@dataclass
class Contents:
    session: str
    state: SessionState = field(default_factory=lambda: SessionState(keeps_every_attempt=True))
    """It has the swarms and the work, and leaves out conversations and teams."""
    swarms: list[SwarmState] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    reports: dict[str, Step] = field(default_factory=dict)
    """Each swarm's last step."""
    unreported: dict[str, dict[str, Finding]] = field(default_factory=lambda: defaultdict(dict))
    """For each swarm, the findings that are newer than its last step."""
    conversations: dict[str, list[ev.AgentEvent]] = field(default_factory=lambda: defaultdict(list))
    models: dict[str, str] = field(default_factory=dict)
    usage: dict[str, Usage] = field(default_factory=lambda: defaultdict(Usage))
    verdicts: list[ev.AttemptEnded] = field(default_factory=list)
    damaged_lines: list[int] = field(default_factory=list)

    @property
    def total_usage(self) -> Usage:
        return sum(self.usage.values(), Usage())

    @property
    def damage_note(self) -> str:
        lines = some_of([str(number) for number in self.damaged_lines])
        return f"The journal is damaged, and line {lines} is left out."

    def replacement_of(self, step: Step) -> Step | None:
        """The later report of the same swarm, if it was continued after this one."""
        last = self.reports.get(step.swarm or "", step)
        return None if last is step else last

    def add(self, event: ev.Event) -> None:
        if self._shows_a_lost_start(event):
            self.add(ev.SwarmStarted(_LOST_PLAN, at=event.at))
        self._fold(event)
        match event:
            case ev.AgentCreated():
                self.models[event.agent] = event.model
            case ev.Spent():
                self.usage[event.agent] += event.usage
            case ev.AgentEvent() if isinstance(event, _SAID):
                self.conversations[event.agent].append(event)
            case ev.SwarmStarted() if self.state.swarm:
                self.swarms.append(self.state.swarm)
            case ev.FindingPosted(finding=finding):
                self.unreported[self.swarms[-1].name][finding.id] = finding
            case ev.AttemptEnded():
                self.verdicts.append(event)
            case ev.StepAdded():
                self._add_step(event)

    def _fold(self, event: ev.Event) -> None:
        is_talk = isinstance(event, ev.AgentEvent | ev.TeamEvent)
        if not is_talk or isinstance(event, ev.AgentCreated | ev.Spent):
            # An event can make no sense after a damaged line, and the rest is still wanted.
            with suppress(*CANNOT_FOLD):
                self.state.apply(event)

    def _shows_a_lost_start(self, event: ev.Event) -> bool:
        """Without its first line, a swarm would overwrite the findings of the one before it."""
        if not isinstance(event, ev.SwarmEvent) or isinstance(event, ev.SwarmStarted):
            return False
        if not self.swarms:
            return True
        is_first_round = isinstance(event, ev.RoundStarted) and event.round == 1
        return is_first_round and self.swarms[-1].round > 0

    def _add_step(self, event: ev.StepAdded) -> None:
        step = event.step
        # In older journals, only its title tells that a step is a swarm's.
        if self.swarms and not (step.swarm or event.task) and step.title.startswith("/swarm "):
            step = replace(step, swarm=self.swarms[-1].name)
        self.steps.append(step)
        if step.swarm:
            self.reports[step.swarm] = step
            self.unreported.pop(step.swarm, None)


def read_contents(journal: Journal) -> Contents:
    """The journal has all that a running session lets go of, such as earlier swarms."""
    contents = Contents(journal.session)
    for event in journal.events(on_damage=contents.damaged_lines.append):
        contents.add(event)
    return contents
