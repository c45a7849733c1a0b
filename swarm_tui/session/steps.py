"""Steps: finished work that the orchestrator is not shown until the user quotes it."""

from collections.abc import Sequence
from dataclasses import dataclass

from swarm_tui import events as ev
from swarm_tui.errors import UsageError
from swarm_tui.markdown import quoted
from swarm_tui.records import ORCHESTRATOR, Step
from swarm_tui.session.state import SessionState
from swarm_tui.teams.state import Task
from swarm_tui.teams.teams import Teams
from swarm_tui.text import one_line

TEAM = "steps"


@dataclass(frozen=True)
class Steps:
    state: SessionState
    teams: Teams

    def get(self, name: str | None = None) -> Step:
        steps = self.state.steps
        if not steps:
            raise UsageError("There is no step yet. A finished /swarm or /step makes one.")
        number = (name or "last").lower().removeprefix("step").strip("-# ")
        if number == "last":
            return steps[-1]
        if number.isdecimal() and 1 <= int(number[:9]) <= len(steps):
            return steps[int(number) - 1]
        raise UsageError(f"There is no step {name}. The steps are 1 to {len(steps)}; see /chain.")

    def add(self, title: str, text: str, *, ok: bool) -> None:
        step = Step(len(self.state.steps) + 1, one_line(title, 200), text, ok)
        self.teams.runtime.log.emit(ev.StepAdded(step))

    def quote(self, step: Step) -> None:
        self.teams.runtime.log.emit(ev.Told(ORCHESTRATOR, _as_context(step), "quote"))

    def run(self, agent_types: Sequence[str], text: str, source: Step | None) -> None:
        """Each agent in turn gets the task, and the step before its own."""
        first = self._spawn(agent_types[0], text, source)
        if then := tuple(agent_types[1:]):
            self.teams.runtime.log.emit(ev.ChainPlanned(first.member, then, text))
        self.follow(first)

    def follow(self, task: Task) -> None:
        self.teams.runtime.start(self._follow(task))

    async def _follow(self, task: Task) -> None:
        await self.teams.queue.until(lambda: task.ended_at is not None)
        self.add(
            f"{task.member}: {task.description}", quoted(task.result), ok=task.status == "done"
        )
        chain = self.state.chains.get(task.member)
        if chain and chain.agent_types and task.status == "done":
            self.teams.runtime.log.emit(ev.ChainPlanned(task.member, (), ""))
            self.run(chain.agent_types, chain.text, self.get())

    def _spawn(self, agent_type: str, text: str, source: Step | None) -> Task:
        briefing = f"{_as_context(source)}\n\nYour task: {text}" if source else text
        return self.teams.spawn(agent_type, briefing, TEAM, "step", text)


def _as_context(step: Step) -> str:
    return f"Step {step.number}, {step.title}:\n\n{step.text}"
