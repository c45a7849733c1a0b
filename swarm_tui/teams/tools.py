"""The orchestrator's tools for running teams."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from swarm_tui import events as ev
from swarm_tui.errors import Refusal
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.settings.programs import is_program, program_of
from swarm_tui.teams.agent_types import AgentTypes
from swarm_tui.teams.clock import parse_duration
from swarm_tui.teams.manual import with_manuals
from swarm_tui.teams.results import result_page, results_text, status_line, status_table
from swarm_tui.teams.schedules import NewJob, Schedules
from swarm_tui.teams.state import Task
from swarm_tui.teams.swarm_desk import SwarmDesk
from swarm_tui.teams.teams import Teams
from swarm_tui.text import some_of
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

    def all(self, types: AgentTypes) -> list[Tool]:
        tools = [
            tool("swarm_spawn", self.spawn),
            tool("swarm_status", self.status),
            tool("swarm_collect", self.collect),
            tool("swarm_continue", self.go_on),
            tool("swarm_handoff", self.handoff),
            tool("swarm_schedule", self.schedule),
            tool("swarm_stop", self.stop),
            tool("swarm_apply", self.apply),
        ]
        return [
            self.swarms.run_tool(types.listing),
            *with_manuals(tools, types, self.teams.runtime.settings),
            *self.teams.mail_tools,
        ]

    async def spawn(self, arguments: Spawn, context: ToolContext) -> ToolOutput:
        """Start a member on a task, in the background. Returns the ids of the task and the member
        at once. swarm_collect waits for its result, and one that you do not collect is brought to you.
        """
        await self._permit_program(arguments.agent_type, arguments.task, context)
        task = self.teams.spawn(
            arguments.agent_type, arguments.task, arguments.team, "spawn", arguments.description
        )
        self.teams.work.scheduler.advance()
        return ToolOutput(_started(task), made_progress=True)

    async def _permit_program(self, agent_type: str, task: str, context: ToolContext) -> None:
        """A program is on the roster merely by being installed, and sends code to its own vendor."""
        runtime = self.teams.runtime
        model = runtime.roster.get(agent_type).model
        if model and is_program(model):
            program = program_of(model, runtime.settings)
            title = f"start {program.title}, which sends your code to its own provider"
            await context.permit(Action(program.name, "program", title, task))

    async def status(self, arguments: Status, context: ToolContext) -> ToolOutput:
        """Say what each task and the latest swarm are doing now, a line for each, without waiting.
        With task_id, return that one's whole result instead.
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
        """Wait for spawned tasks to end, and return the results that you have not seen, with the
        files that each changed. It returns early if the user or a member's question needs you. Then,
        as after a timeout, it lists the tasks that still run, and you can call it again.
        """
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
        """Send feedback or an answer to the author of some work, who goes on in its own
        conversation and with its changes, in the background. Returns the task to collect. A member
        of a running swarm cannot be continued.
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
        """Give a task to a new member, such as a reviewer. It gets the task's text, result and
        changes, but not the conversation. A member that is still on the task is stopped. Returns the
        new task to collect.
        """
        await self._permit_program(arguments.to_agent_type, arguments.note, context)
        old = self.teams.task(arguments.task_id)
        if old.status == "handed-off":
            raise Refusal(f"{old.id} was already handed off. {old.result}")
        task = await self.teams.hand_off(old, arguments.to_agent_type, arguments.note)
        self.teams.work.scheduler.advance()
        return ToolOutput(f"{_started(task)} It takes over {old.id}.", made_progress=True)

    async def schedule(self, arguments: Manage, context: ToolContext) -> ToolOutput:
        """Add, list or cancel recurring spawns. Each run is a fresh member, whose result is
        brought to you. Jobs run only while this session is open, and a run is skipped while the last
        is still going. Returns each job's id and when it is next due.
        """
        schedules, jobs = self.schedules, self.teams.state.jobs
        if arguments.action == "add":
            if arguments.agent_type:
                await self._permit_program(arguments.agent_type, arguments.task or "", context)
            return ToolOutput(f"Added {schedules.describe(schedules.add(arguments))}")
        if arguments.action == "cancel":
            schedules.cancel(arguments.job_id or "")
            return ToolOutput(f"Cancelled {arguments.job_id}.")
        return ToolOutput("\n".join(map(schedules.describe, jobs.values())) or "No schedules.")

    async def stop(self, arguments: OneTask, context: ToolContext) -> ToolOutput:
        """Stop a task or a swarm at once. What has landed stays on the trunk, and unfinished
        changes are set aside, not lost. Returns the task's status or the swarm's report.
        """
        if self.swarms.is_named(arguments.task_id):
            return ToolOutput(await self.swarms.stop())
        task = self.teams.task(arguments.task_id)
        self.teams.queue.stop(task, "The orchestrator stopped it.")
        self.teams.work.scheduler.advance()
        return ToolOutput(f"{task.id} is {task.status}.")

    async def apply(self, arguments: OneTask, context: ToolContext) -> ToolOutput:
        """Write the changes of an ended task or swarm into the user's files, uncommitted. It needs
        approval like an edit. Returns the files. If they conflict with the user's newer edits, none
        is written and the work goes back to its author, as a task to collect.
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
