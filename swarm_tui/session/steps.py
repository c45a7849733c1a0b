"""Steps: finished work that the orchestrator is not shown until the user quotes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import time

from msgspec.structs import replace

from swarm_tui import events as ev
from swarm_tui.errors import SwarmError, UsageError
from swarm_tui.markdown import quoted
from swarm_tui.records import ORCHESTRATOR, Step
from swarm_tui.session.state import SessionState
from swarm_tui.swarm.findings import ranked
from swarm_tui.swarm.report import exit_status, report
from swarm_tui.swarm.state import SwarmState
from swarm_tui.teams.state import Task
from swarm_tui.teams.teams import Teams
from swarm_tui.text import one_line
from swarm_tui.tools.attachments import attached_images
from swarm_tui.work.scheduler import Job

TEAM = "steps"


@dataclass(frozen=True)
class Steps:
    state: SessionState
    teams: Teams

    def get(self, name: str | None = None) -> Step:
        return step_named(self.state.steps, name)

    def owed(self) -> list[Job]:
        """Each step that has ended joins the chat, and a chain goes on to its next agent."""
        state, work = self.state, self.teams.work
        # A swarm's report names what is set aside, so it waits until that is saved.
        if state.owes_step and state.swarm and not work.scheduler.has_chores():
            self._add_report(state.swarm)
        for task in list(state.teams.unreported_steps.values()):
            step = self._next(f"{task.member}: {task.description}", quoted(task.result))
            work.runtime.log.emit(ev.StepAdded(replace(step, ok=task.status == "done"), task.id))
        for member, chain in list(state.chains.items()):
            last = state.teams.latest.get(member)
            if last and last.status == "done" and not state.halted:
                self._go_on(chain, state.steps[state.step_numbers[last.id] - 1])
        return []

    def _next(self, title: str, text: str) -> Step:
        return Step(len(self.state.steps) + 1, one_line(title, 200), text)

    def _add_report(self, swarm: SwarmState) -> None:
        title = "/fix" if swarm.plan.is_fix else f"/swarm {swarm.plan.goal}"
        step = self._next(title, report(swarm, self.state.work, time()))
        findings = tuple(ranked(swarm.findings.values()))
        step = replace(step, ok=exit_status(swarm) == 0, swarm=swarm.name, findings=findings)
        self.teams.runtime.log.emit(ev.StepAdded(step))

    def _go_on(self, chain: ev.ChainPlanned, source: Step) -> None:
        log = self.teams.runtime.log
        try:
            self.run(chain.agent_types, chain.text, source)
        except SwarmError as error:
            log.emit(ev.Noticed(f"The chain cannot go on: {error}", "error"))
        log.emit(ev.ChainPlanned(chain.member, (), ""))

    def quote(self, step: Step) -> None:
        self.teams.runtime.log.emit(ev.Told(ORCHESTRATOR, _as_context(step), "quote"))

    def run(self, agent_types: Sequence[str], text: str, source: Step | None) -> None:
        """Each agent in turn gets the task, and the step before its own."""
        first = self._spawn(agent_types[0], text, source)
        if then := tuple(agent_types[1:]):
            self.teams.runtime.log.emit(ev.ChainPlanned(first.member, then, text))

    def _spawn(self, agent_type: str, text: str, source: Step | None) -> Task:
        briefing = f"{_as_context(source)}\n\nYour task: {text}" if source else text
        images = attached_images(text, self.teams.runtime.workspace)
        task = self.teams.spawn(agent_type, briefing, TEAM, "step", text)
        if images:
            self.teams.runtime.log.emit(ev.Told(task.member, "The task's images:", "task", images))
        return task


def step_named(steps: Sequence[Step], name: str | None) -> Step:
    """The step with this number, or the last one."""
    if not steps:
        raise UsageError("There is no step yet. A finished /swarm or /step makes one.")
    number = (name or "last").lower().removeprefix("step").strip("-# ")
    if number == "last":
        return steps[-1]
    if number.isdecimal() and 1 <= int(number[:9]) <= len(steps):
        return steps[int(number) - 1]
    raise UsageError(f"There is no step {name}. The steps are 1 to {len(steps)}; see /chain.")


def _as_context(step: Step) -> str:
    return f"Step {step.number}, {step.title}:\n\n{step.text}"
