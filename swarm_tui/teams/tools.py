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
from swarm_tui.teams.swarm_desk import SwarmDesk
from swarm_tui.teams.teams import Teams
from swarm_tui.text import one_line, some_of
from swarm_tui.tools.protocol import Arguments, Tool, ToolContext, ToolOutput, tool
from swarm_tui.work.items import Attempt
from swarm_tui.work.review import EditsConflict
from swarm_tui.work.selection import Selection, named_attempts
from swarm_tui.workspace.permissions import Action

COORDINATION = ("swarm_send", "swarm_status", "swarm_inbox", "swarm_collect")
AFTER_A_SWARM = ("swarm_status", "swarm_continue", "swarm_stop", "swarm_apply")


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


class Continue(Arguments):
    task_id: str
    text: str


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
    swarms: SwarmDesk

    def all(self) -> list[Tool]:
        roster = self.teams.runtime.roster.entries
        names: dict[str, object] = {"enum": list(roster)}
        uses = "; ".join(
            f"{n}: {one_line(e.definition.description, 160)}" for n, e in roster.items()
        )
        return [
            self.swarms.run_tool(uses),
            refined(tool("swarm_spawn", self.spawn), "agent_type", names | {"description": uses}),
            *self.teams.mail_tools,
            tool("swarm_status", self.status),
            tool("swarm_collect", self.collect),
            tool("swarm_continue", self.go_on),
            refined(tool("swarm_handoff", self.handoff), "to_agent_type", names),
            refined(tool("swarm_schedule", self.schedule), "agent_type", names),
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
        """What each task and the latest swarm are doing now. With a task or a swarm (swarm-1) as
        task_id, its whole result, from offset.
        """
        agents = self.teams.runtime.agents
        if self.swarms.is_named(arguments.task_id or arguments.team):
            return ToolOutput(self.swarms.whole_report(max(0, arguments.offset)))
        if not arguments.task_id:
            tasks = status_table(self.teams.tasks_of(arguments.team), agents)
            swarm = "" if arguments.team else self.swarms.status()
            return ToolOutput(f"{swarm}\n\n{tasks}".strip() or "No tasks.")
        task = self.teams.task(arguments.task_id)
        self._mark_collected([task])
        page = result_page(task, max(0, arguments.offset))
        return ToolOutput(f"{status_line(task, agents)}\n{page}".strip())

    async def collect(self, arguments: Collect, context: ToolContext) -> ToolOutput:
        """Wait for a team, or for all, and return the results. timeout is like 300s or 10m."""
        teams, seconds = self.teams, parse_duration(arguments.timeout, "timeout")
        awaited = teams.tasks_of(arguments.team)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await teams.work.scheduler.until(
                    lambda: teams.is_called_away or all(t.ended_at for t in awaited)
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
            why = (
                "A message needs your answer" if teams.is_called_away else "The timeout has passed"
            )
            parts.append(f"{why}. Still running:\n{status_table(unfinished, teams.runtime.agents)}")
        text = "\n\n".join(filter(None, parts)) or self.swarms.status() or "No tasks."
        return ToolOutput(text, made_progress=bool(fresh))

    async def go_on(self, arguments: Continue, context: ToolContext) -> ToolOutput:
        """Send feedback to the author of some work, who goes on in its own conversation and copy,
        in the background. task_id is a task, a member, an attempt or a swarm's key.
        """
        if not arguments.text.strip():
            raise Refusal("The text is empty. Say what the author is to change.")
        member, attempt = self._author_of(arguments.task_id.strip())
        if self.swarms.is_running_with(member):
            raise Refusal(f"{member} is in a running swarm. Send this once that has ended.")
        subject = f" on {attempt.key}" if attempt and attempt.key else ""
        text = f"Feedback from the orchestrator{subject}:\n{arguments.text}"
        task = self.teams.follow_up(member, text, on=attempt, origin="continue")
        self.teams.work.scheduler.advance()
        return ToolOutput(f"{_started(task)} swarm_collect waits for it.", made_progress=True)

    def _author_of(self, name: str) -> tuple[str, Attempt | None]:
        """The member that is meant, and the attempt to go on from, unless that is its last task."""
        teams, plain = self.teams, name.removeprefix("@").lower()
        is_task = plain in teams.state.tasks or plain in teams.state.latest
        if not is_task and (attempts := named_attempts(teams.work.state, name)):
            landed = [attempt for attempt in attempts if attempt.verdict == "landed"]
            attempt = (landed or attempts)[-1]
            return attempt.member, attempt
        if not is_task and plain in teams.runtime.agents.by_id and plain != ORCHESTRATOR:
            return plain, None
        task = teams.task(plain)
        if task.status == "handed-off":
            raise Refusal(f"{task.id} was handed off. Continue the task that took it over.")
        return task.member, None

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
        """Stop a task or a swarm (swarm-1) at once. Its work so far is kept."""
        if self.swarms.is_named(arguments.task_id):
            return ToolOutput(await self.swarms.stop())
        task = self.teams.task(arguments.task_id)
        self.teams.queue.stop(task, "The orchestrator stopped it.")
        self.teams.work.scheduler.advance()
        return ToolOutput(f"{task.id} is {task.status}.")

    async def apply(self, arguments: OneTask, context: ToolContext) -> ToolOutput:
        """Apply the changes of a task or a swarm (swarm-1) to the user's files: all, or none if
        they conflict.
        """
        review = self.teams.review
        selection = await self._changes_of(arguments.task_id)
        patch = "\n".join(commit.patch for commit in await review.show(selection))
        title = f"apply the changes of {selection.authors}"
        await context.permit(Action("swarm_apply", "edit", title, patch))
        try:
            return ToolOutput(await review.apply(selection), made_progress=True)
        except EditsConflict as conflict:
            sent = await self.teams.send_back_conflicts("continue")
            return ToolOutput(f"{conflict} {sent}".strip(), is_error=True)

    async def _changes_of(self, name: str) -> Selection:
        if self.swarms.is_named(name):
            return await self.teams.review.select(self.swarms.landed_attempts())
        task = self.teams.task(name)
        if not task.ended_at:
            raise Refusal(
                f"{task.member} is still at work on {task.id}. Collect it first, or stop it."
            )
        return await self.teams.review.select([task.id])

    def _mark_collected(self, tasks: list[Task]) -> None:
        if ids := tuple(task.id for task in tasks if task.id in self.teams.state.uncollected):
            self.teams.runtime.log.emit(ev.ResultsCollected(ids))


def _started(task: Task) -> str:
    state = "is running" if task.status == "running" else "is queued"
    return f"{task.id}: {task.member} {state} in team {task.team}."


def refined(plain: Tool, argument: str, more: dict[str, object]) -> Tool:
    parameters = plain.spec.parameters
    properties = {**parameters["properties"], argument: parameters["properties"][argument] | more}
    return replace(
        plain, spec=replace(plain.spec, parameters={**parameters, "properties": properties})
    )
