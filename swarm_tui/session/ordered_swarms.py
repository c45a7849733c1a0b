"""Swarms that the orchestrator starts: approving the plan, waiting, and handing over the report."""

import asyncio

from swarm_tui import events as ev
from swarm_tui.errors import Refusal
from swarm_tui.messages import AssistantMessage, ToolResult
from swarm_tui.records import ORCHESTRATOR, Step
from swarm_tui.session.short_report import progress, short_report
from swarm_tui.session.state import SessionState
from swarm_tui.session.swarm_request import (
    MEANINGS,
    SwarmRequest,
    options_for,
    plan_text,
    plan_title,
)
from swarm_tui.session.swarms import Swarms
from swarm_tui.swarm.options import SwarmOptions, items_of
from swarm_tui.swarm.planning import Draft
from swarm_tui.swarm.state import SwarmState
from swarm_tui.teams.teams import Teams
from swarm_tui.tools.describing import described
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS, Tool, ToolContext, ToolOutput, tool
from swarm_tui.tools.read import permitted_path
from swarm_tui.workspace.permissions import Action
from swarm_tui.workspace.sandbox import sandbox_problem

TOOL = "swarm_run"
_REPORT_WILL_COME = "Its report will come to you when it ends, so do not poll or start it again."


class OrderedSwarms:
    """The session's `SwarmDesk`, where most of these methods are described."""

    def __init__(self, state: SessionState, teams: Teams, swarms: Swarms) -> None:
        self._state = state
        self._teams = teams
        self._swarms = swarms
        self._runtime = teams.runtime
        self._scheduler = teams.work.scheduler

    # Starting

    def run_tool(self, agent_types: str) -> Tool:
        about_agent = (
            "The members' agent types. The default, member, only reads, so use worker for any "
            f"change to files. Keys and votes need a type with the board.\n{agent_types}"
        )
        return described(tool(TOOL, self.run), "", MEANINGS | {"agent": about_agent})

    async def run(self, arguments: SwarmRequest, context: ToolContext) -> ToolOutput:
        """Run a swarm: several members on one goal. The user approves the plan once, and one swarm
        runs at a time. Members work on keys in parallel, each in its own copy, and work lands on the
        trunk only if its check passes, so give a check whenever files change. Commands run in the
        workspace, sandboxed. It waits, and returns a short report: what is done or failed, the
        findings or the verdict, and the changed files. Lists of names are separated by commas.
        """
        if self._swarms.running:
            raise Refusal(f"Only one swarm runs at a time. {self.status()}")
        draft = await self._draft(options_for(arguments), context)
        await context.permit(await self._approval_of(draft))
        await self._swarms.wait_for_room()
        self.hand_over_report()
        if draft.has_writers:
            self._runtime.approvals.let_writers_work()
        self._swarms.start(draft)
        self._runtime.log.emit(ev.SwarmOrdered(self._latest.name))
        self._scheduler.advance()
        return ToolOutput(await self._outcome(), made_progress=True)

    async def _draft(self, options: SwarmOptions, context: ToolContext) -> Draft:
        # A file's lines become keys that the model sees, so it must be one that the model may read.
        for item in items_of(options.claim):
            if item.startswith("@~"):
                raise Refusal(f"Give {item} as a path inside the workspace.")
            if item.startswith("@"):
                await permitted_path(TOOL, item[1:], context)
        wanted = self._state.work.wanted_branch
        if wanted and options.branch not in (None, wanted):
            raise Refusal(f"This run's work already goes to the branch {wanted}. Leave branch out.")
        return await self._swarms.draft(options)

    async def _approval_of(self, draft: Draft) -> Action:
        problem = await asyncio.to_thread(sandbox_problem) if draft.commands else None
        branch = draft.options.branch or self._state.work.wanted_branch
        text = plan_text(draft, branch, problem)
        return Action(TOOL, "plan", plan_title(draft), text, lacks_sandbox=bool(problem))

    def renew_approval(self) -> None:
        """An answer is not stored, but `--allow swarm_run` still covers a resumed swarm's writers."""
        is_allowed = TOOL in map(str.lower, self._runtime.settings.allow)
        if is_allowed and self._is_ordered and self._latest.can_go_on:
            self._runtime.approvals.let_writers_work()

    # Waiting and reporting

    @property
    def _latest(self) -> SwarmState:
        assert self._state.swarm
        return self._state.swarm

    @property
    def _is_ordered(self) -> bool:
        return self.is_named(self._state.teams.ordered_swarm)

    def _step(self) -> Step | None:
        """The latest swarm's report, once it has ended and its work is saved."""
        state = self._state
        if not self._latest.ended or state.owes_step:
            return None
        of_tasks = set(state.step_numbers.values())
        return next(step for step in reversed(state.steps) if step.number not in of_tasks)

    def _unreported_step(self) -> Step | None:
        step = self._step() if self._is_ordered else None
        return step if step and step.number > self._state.teams.reported_step else None

    async def _wait(self) -> None:
        await self._scheduler.until(lambda: self._step() or self._teams.is_called_away)

    async def _outcome(self) -> str:
        await self._wait()
        if step := self._step():
            return self._report(step)
        return f"A message needs your answer. {self.status()}"

    def _report(self, step: Step) -> str:
        self._runtime.log.emit(ev.SwarmReported(step.number))
        return short_report(self._state, self._latest, step)

    async def go_on_waiting(self) -> None:
        if not self._is_ordered or self._step():
            return
        messages = reversed(self._state.orchestrator.messages)
        last = next((message for message in messages if not isinstance(message, ToolResult)), None)
        if isinstance(last, AssistantMessage) and TOOL in [call.name for call in last.tool_calls]:
            await self._wait()

    @property
    def has_news(self) -> bool:
        if self._unreported_step() is None:
            return False
        assert self._latest.ended
        return self._latest.ended.stopped_by not in ("user", "budget")

    def hand_over_report(self) -> None:
        if step := self._unreported_step():
            self._runtime.tell(ORCHESTRATOR, self._report(step))

    # For the other tools

    def is_named(self, name: str | None) -> bool:
        swarm = self._state.swarm
        return swarm is not None and (name or "").strip().lower() == swarm.name

    def is_running_with(self, member: str) -> bool:
        return self._swarms.running_with(member) is not None

    def status(self) -> str:
        if self._state.swarm is None:
            return ""
        text = progress(self._state, self._latest)
        if step := self._step():
            return f"{text}\nIts report is step {step.number}."
        return f"{text}\n{_REPORT_WILL_COME if self._is_ordered else 'The user started it.'}"

    def whole_report(self, offset: int) -> str:
        step = self._step()
        if step is None:
            return self.status()
        end = offset + MAX_OUTPUT_CHARS
        if len(step.text) <= end:
            return step.text[offset:]
        left = len(step.text) - end
        return f"{step.text[offset:end]}\n[{left:,} more characters, from offset={end}.]"

    def landed_attempts(self) -> list[str]:
        swarm = self._latest
        if not swarm.ended:
            raise Refusal(f"{swarm.name} is still running. Wait for its report, or stop it.")
        agents, on_trunk = self._state.agents, self._state.work.unapplied_on_trunk()
        ids = [attempt.id for attempt in on_trunk if agents[attempt.member].team == swarm.name]
        if not ids:
            raise Refusal(f"{swarm.name} has no unapplied changes on the trunk.")
        return ids

    async def stop(self) -> str:
        if swarm := self._swarms.running:
            for member in swarm.state.plan.members:
                swarm.stop_member(member)
            self._scheduler.advance()
        return await self._outcome()
