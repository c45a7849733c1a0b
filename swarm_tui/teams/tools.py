"""The orchestrator's tools for running teams."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from swarm_tui import events as ev
from swarm_tui.errors import Refusal
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.teams.clock import parse_duration
from swarm_tui.teams.results import result_page, results_text, status_line, status_table
from swarm_tui.teams.schedules import NewJob, Schedules
from swarm_tui.teams.state import Task
from swarm_tui.teams.teams import Teams
from swarm_tui.text import one_line, some_of
from swarm_tui.tools.protocol import Arguments, Tool, ToolContext, ToolOutput, tool
from swarm_tui.work.review import EditsConflict
from swarm_tui.workspace.permissions import Action

COORDINATION = ("swarm_send", "swarm_status", "swarm_inbox", "swarm_collect")


class Spawn(Arguments):
    agent_type: str
    task: str
    team: str | None = None
    description: str = ""


class Status(Arguments):
    team: str | None = None
    task_id: str | None = None
    offset: int = 0


class Handoff(Arguments):
    task_id: str
    to_agent_type: str
    note: str = ""


class Collect(Arguments):
    team: str | None = None
    timeout: str | float = "10m"


class Manage(NewJob, kw_only=True):
    action: Literal["add", "list", "cancel"]
    job_id: str | None = None


class OneTask(Arguments):
    task_id: str


@dataclass(frozen=True)
class TeamTools:
    teams: Teams
    schedules: Schedules

    def all(self) -> list[Tool]:
        roster = self.teams.runtime.roster.entries
        names: dict[str, object] = {"enum": list(roster)}
        uses = "; ".join(
            f"{n}: {one_line(e.definition.description, 160)}" for n, e in roster.items()
        )
        return [
            _refined(tool("swarm_spawn", self.spawn), "agent_type", names | {"description": uses}),
            *self.teams.mail_tools,
            tool("swarm_status", self.status),
            tool("swarm_collect", self.collect),
            _refined(tool("swarm_handoff", self.handoff), "to_agent_type", names),
            _refined(tool("swarm_schedule", self.schedule), "agent_type", names),
            tool("swarm_stop", self.stop),
            tool("swarm_apply", self.apply),
        ]

    async def spawn(self, arguments: Spawn, context: ToolContext) -> ToolOutput:
        """Start a member on a task, in the background. It knows only what `task` tells it."""
        task = self.teams.spawn(
            arguments.agent_type, arguments.task, arguments.team, "spawn", arguments.description
        )
        self.teams.work.scheduler.advance()
        return ToolOutput(_started(task), made_progress=True)

    async def status(self, arguments: Status, context: ToolContext) -> ToolOutput:
        """What each task is doing now. With task_id, that task's whole result, from offset."""
        agents = self.teams.runtime.agents
        if not arguments.task_id:
            return ToolOutput(
                status_table(self.teams.tasks_of(arguments.team), agents) or "No tasks."
            )
        task = self.teams.task(arguments.task_id)
        self._mark_collected([task])
        page = result_page(task, max(0, arguments.offset))
        return ToolOutput(f"{status_line(task, agents)}\n{page}".strip())

    async def collect(self, arguments: Collect, context: ToolContext) -> ToolOutput:
        """Wait for a team, or for all, and return the results. timeout is like 300s or 10m."""
        teams, seconds = self.teams, parse_duration(arguments.timeout, "timeout")
        awaited = teams.tasks_of(arguments.team)
        orchestrator = teams.runtime.agents[ORCHESTRATOR]

        def is_called_away() -> bool:
            is_asked = any(m.type == "question" for m in teams.state.undelivered(ORCHESTRATOR))
            return is_asked or orchestrator.is_steered

        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await teams.work.scheduler.until(
                    lambda: is_called_away() or all(t.ended_at for t in awaited)
                )
        tasks = teams.tasks_of(arguments.team)
        fresh = [task for task in tasks if task.id in teams.state.uncollected]
        earlier = [
            task for task in tasks if task.ended_at and task.id not in teams.state.uncollected
        ]
        unfinished = [task for task in tasks if not task.ended_at]
        self._mark_collected(fresh)
        parts = [results_text(fresh or ([] if unfinished else earlier[-20:]))]
        if earlier and (fresh or unfinished):
            parts.append(
                f"Ended earlier (see swarm_status): {some_of([t.id for t in earlier], 20)}"
            )
        if unfinished:
            why = "A message needs your answer" if is_called_away() else "The timeout has passed"
            parts.append(f"{why}. Still running:\n{status_table(unfinished, teams.runtime.agents)}")
        return ToolOutput(
            "\n\n".join(filter(None, parts)) or "No tasks.", made_progress=bool(fresh)
        )

    async def handoff(self, arguments: Handoff, context: ToolContext) -> ToolOutput:
        """Give a task, with its result and its changes, to a new member of another type."""
        old = self.teams.task(arguments.task_id)
        if old.status == "handed-off":
            raise Refusal(f"{old.id} was already handed off. {old.result}")
        task = await self.teams.hand_off(old, arguments.to_agent_type, arguments.note)
        self.teams.work.scheduler.advance()
        return ToolOutput(f"{_started(task)} It takes over {old.id}.", made_progress=True)

    async def schedule(self, arguments: Manage, context: ToolContext) -> ToolOutput:
        """Recurring spawns. add takes `every` (30m) or `daily_at` (09:00); cancel takes job_id."""
        schedules, jobs = self.schedules, self.teams.state.jobs
        if arguments.action == "add":
            return ToolOutput(f"Added {schedules.describe(schedules.add(arguments))}")
        if arguments.action == "cancel":
            schedules.cancel(arguments.job_id or "")
            return ToolOutput(f"Cancelled {arguments.job_id}.")
        return ToolOutput("\n".join(map(schedules.describe, jobs.values())) or "No schedules.")

    async def stop(self, arguments: OneTask, context: ToolContext) -> ToolOutput:
        """Stop a task at once. Its work so far is kept."""
        task = self.teams.task(arguments.task_id)
        self.teams.queue.stop(task, "The orchestrator stopped it.")
        self.teams.work.scheduler.advance()
        return ToolOutput(f"{task.id} is {task.status}.")

    async def apply(self, arguments: OneTask, context: ToolContext) -> ToolOutput:
        """Apply a task's changes to the user's files: all, or none if they conflict."""
        task, review = self.teams.task(arguments.task_id), self.teams.review
        if not task.ended_at:
            raise Refusal(
                f"{task.member} is still at work on {task.id}. Collect it first, or stop it."
            )
        selection = await review.select([task.id])
        patch = "\n".join(commit.patch for commit in await review.show(selection))
        title = f"apply the changes of {selection.authors}"
        await context.permit(Action("swarm_apply", "edit", title, patch))
        try:
            return ToolOutput(await review.apply(selection), made_progress=True)
        except EditsConflict as conflict:
            sent = await self.teams.send_back_conflicts("continue")
            return ToolOutput(f"{conflict} {sent}".strip(), is_error=True)

    def _mark_collected(self, tasks: list[Task]) -> None:
        if ids := tuple(task.id for task in tasks if task.id in self.teams.state.uncollected):
            self.teams.runtime.log.emit(ev.ResultsCollected(ids))


def _started(task: Task) -> str:
    state = "is running" if task.status == "running" else "is queued"
    return f"{task.id}: {task.member} {state} in team {task.team}."


def _refined(plain: Tool, argument: str, more: dict[str, object]) -> Tool:
    parameters = plain.spec.parameters
    properties = {**parameters["properties"], argument: parameters["properties"][argument] | more}
    return replace(
        plain, spec=replace(plain.spec, parameters={**parameters, "properties": properties})
    )
