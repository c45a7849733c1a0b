"""The engine's front door. Front ends call these commands, and draw the state and its events."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from swarm_tui import events as ev
from swarm_tui.agents.review import Review
from swarm_tui.agents.roster import READING_TOOLS, WRITING_TOOLS
from swarm_tui.agents.state import BUSY
from swarm_tui.errors import UsageError, did_you_mean
from swarm_tui.models.names import LOCAL, api_keys
from swarm_tui.records import ORCHESTRATOR, AgentType, Step
from swarm_tui.session.assembly import build_runtime
from swarm_tui.session.chat import Chat
from swarm_tui.session.log import EventLog, Listener
from swarm_tui.session.opening import Opened, open_session, remember_flags
from swarm_tui.session.steps import Steps
from swarm_tui.session.swarms import Swarms
from swarm_tui.settings import Mode
from swarm_tui.swarm.options import SwarmOptions
from swarm_tui.swarm.planning import draft_swarm
from swarm_tui.teams.clock import Clock
from swarm_tui.teams.inbox_files import InboxFiles
from swarm_tui.teams.orchestrator import ORCHESTRATOR_TYPE
from swarm_tui.teams.schedules import Schedules
from swarm_tui.teams.teams import Teams
from swarm_tui.text import some_of

MAX_PROMPT_CHARS = 400_000


class Session:
    @classmethod
    async def open(
        cls,
        workspace: Path,
        flags: Mapping[str, Any],
        *,
        resume: str | None = None,
        can_ask: bool = False,
        clock: Clock | None = None,
    ) -> Self:
        """`can_ask` says that somebody is there to answer approvals and budget pauses."""
        opened = await asyncio.to_thread(open_session, workspace, flags, resume)
        try:
            return cls(opened, can_ask, clock or Clock())
        except BaseException:
            opened.journal.close()
            raise

    def __init__(self, opened: Opened, can_ask: bool, clock: Clock) -> None:
        self.opened = opened
        self.id = opened.journal.session
        self.state = opened.state
        self.settings = opened.loaded.settings
        self.has_model = bool(self.settings.model) or opened.journal.is_open
        self.log = EventLog(self.state, opened.journal, api_keys(self.settings))
        self.runtime = build_runtime(
            opened,
            self.log,
            can_ask=can_ask,
            on_budget_spent=lambda: self._halt("budget"),
            on_rest=self._on_rest,
        )
        self.teams = Teams(self.runtime, self.state.teams)
        self.schedules = Schedules(self.teams, clock)
        self.chat = Chat(self.runtime, self.teams, self.schedules)
        self.steps = Steps(self.state, self.teams)
        self.review = Review(self.runtime)
        self.swarms = Swarms(self.runtime, self.state, self.steps)
        self._inbox_files = InboxFiles(self.state.teams, opened.journal.folder)
        self._rested = asyncio.Event()
        self._is_closing = False
        _check_allowed(self.settings.allow)
        self._settle_in()

    def _settle_in(self) -> None:
        flags, agents = self.opened.flags, self.state.agents
        if ORCHESTRATOR not in agents.by_id:
            self.log.emit(ev.AgentTypeUsed(ORCHESTRATOR_TYPE))
            self.log.emit(ev.AgentCreated(ORCHESTRATOR, ORCHESTRATOR, self.settings.model or LOCAL))
            self.set_budget(self.settings.budget.usd, self.settings.budget.tokens)
        else:
            for agent in agents.by_id.values():
                if agent.status in BUSY:
                    self.log.emit(ev.TurnEnded(agent.id, "stopped", at=agent.active_at))
            self.set_budget(**flags.get("budget", {}))
            if "model" in flags:
                self.set_model(flags["model"])
        for warning in self.opened.warnings:
            self.log.emit(ev.Noticed(warning, "warning"))
        self.subscribe(self._inbox_files.on_event)
        self._inbox_files.refresh(*self.state.teams.inboxes)

    def subscribe(self, listener: Listener) -> None:
        self.log.listeners.append(listener)

    @property
    def is_busy(self) -> bool:
        return bool(self.runtime.work)

    async def rested(self) -> None:
        """Wait until the next piece of work has ended."""
        self._rested.clear()
        await self._rested.wait()

    def _on_rest(self) -> None:
        if not (self._is_closing or self.state.halted):
            self.chat.wake_for_news()
        self._rested.set()

    # Settings

    def register(self, definition: AgentType) -> None:
        self.runtime.roster.register(definition)
        self.chat.roster_changed()

    def set_model(self, model: str) -> None:
        self.runtime.models.check(model)
        # Those that a bad model or an empty account stopped must be able to go on with this one.
        movable = (
            ("stopped", "failed") if self.is_busy else ("stopped", "failed", "pending", "waiting")
        )
        old, members = self.state.orchestrator.model, self.state.agents.members
        moved = tuple(a.id for a in members if a.model == old != model and a.status in movable)
        self.log.emit(ev.ModelChosen(model, moved))
        if moved:
            self.log.emit(ev.Noticed(f"{some_of(moved)} will go on with {model}."))
        self.has_model = True

    def set_mode(self, mode: Mode) -> None:
        self.runtime.approvals.set_mode(mode)
        self.opened.flags["mode"] = mode
        if self.opened.journal.is_open:
            remember_flags(self.opened.journal, self.opened.flags)

    def set_budget(self, usd: float | None = None, tokens: int | None = None) -> None:
        spending = self.state.spending
        if usd or tokens:
            usual = spending.usual or self.settings.budget
            self.log.emit(ev.BudgetSet(usd or usual.usd, tokens or usual.tokens))
            self.runtime.budget.reconsider()

    # Starting work

    def say(self, text: str) -> None:
        """To the orchestrator, also in the middle of its turn."""
        _check_prompt(text)
        self.runtime.models.check(self.state.orchestrator.model)
        self._begin("chat")
        self.chat.say(text)

    async def start_swarm(self, options: SwarmOptions) -> None:
        draft = await draft_swarm(self.runtime, options)
        _check_prompt(options.goal)
        if self.swarms.running:
            raise UsageError("A swarm is running. Wait for it, or stop it with /stop all.")
        self._begin("swarm")
        self.swarms.start(draft)

    def start_steps(self, agent_types: Sequence[str], text: str, source: Step | None) -> None:
        _check_prompt(text)
        self.runtime.require_swarms()
        for name in agent_types:
            self.runtime.model_for(self.runtime.roster.get(name))
        self._begin("step")
        self.steps.run(agent_types, text, source)

    def steer(self, member: str, text: str) -> None:
        _check_prompt(text)
        self._begin("step")
        if swarm := self.swarms.running_with(member):
            self.log.emit(ev.Told(member, text, "user"))
            swarm.rejoin(member)
            swarm.advance()
        else:
            self.teams.follow_up(member, text)

    def _begin(self, kind: Literal["chat", "swarm", "step"]) -> None:
        self.opened.journal.open()
        remember_flags(self.opened.journal, self.opened.flags)
        if not self.is_busy:
            self.log.emit(ev.RunStarted(kind))
            self.runtime.approvals.forget_grants()
        self._unpause()

    def _unpause(self) -> None:
        if self.state.halted:
            self.log.emit(ev.Continued())
        self.teams.queue.is_paused = False
        self.schedules.start()

    # Stopping and continuing

    def member(self, name: str) -> str:
        """The id of the member that the user means, by its id or its task's."""
        name = name.strip().removeprefix("@").lower()
        if task := self.state.teams.tasks.get(name):
            return task.member
        ids = [agent.id for agent in self.state.agents.members]
        if name not in ids:
            known = f"The members: {some_of(ids)}." if ids else "There are none yet."
            raise UsageError(f"There is no member {name!r}.{did_you_mean(name, ids)} {known}")
        return name

    def stop(self, member: str) -> None:
        task = self.state.teams.latest.get(member)
        if task and not task.ended_at:
            self.teams.queue.stop(task, "The user stopped it.")
        elif swarm := self.swarms.running_with(member):
            swarm.stop_member(member)
        else:
            raise UsageError(f"{member} is not running.")

    def stop_all(self) -> bool:
        """Whether there was anything to stop."""
        is_running = self.is_busy or bool(self.state.teams.jobs and not self.state.halted)
        if is_running:
            self._halt("user")
        return is_running

    def _halt(self, by: Literal["user", "budget"]) -> None:
        """At a budget, requests in flight are paid for, so they may finish."""
        self.log.emit(ev.Halted(by))
        self.schedules.pause()
        self.teams.queue.is_paused = True
        for task in list(self.state.teams.unfinished.values()):
            if by == "user" or task.status == "pending":
                self.teams.queue.stop(task, f"The {by} stopped it.")
        if swarm := self.swarms.running:
            swarm.end(by, at_once=by == "user")
        if by == "user":
            self.chat.stop()

    def adopt(self) -> None:
        """Take up what a crash or a quit left unfinished. What the user stopped stays stopped."""
        if self.state.halted:
            return
        self.schedules.start()
        self.teams.queue.start_what_fits()
        for task in self.state.teams.unfinished.values():
            if task.origin == "step":
                self.steps.follow(task)
        self.swarms.adopt()
        if self.state.owes_answer:
            self.chat.take_turn()
        self.chat.wake_for_news()

    def go_on(self, members: Sequence[str] | None = None, *, with_chat: bool = False) -> None:
        """Continue these members, or with none, all that was stopped."""
        agents, resting = self.state.agents, self.swarms.resting_members()
        if members is None:
            stopped = [
                task.member for task in self.state.teams.latest.values() if task.status == "stopped"
            ]
            members, with_chat = [*resting, *stopped], True
        self._unpause()
        if in_swarm := set(members).intersection(resting):
            self.swarms.go_on(in_swarm)
        continued = []
        for member in members:
            if member not in in_swarm and agents[member].status in ("stopped", "failed"):
                self.teams.follow_up(member)
                if (task := self.state.teams.latest[member]).origin == "step":
                    self.steps.follow(task)
                if task.origin == "continue":
                    continued.append(f"{member} as {task.id}")
        if continued:
            text = f"The user has continued {', '.join(continued)}. Do not spawn them again."
            self.log.emit(ev.Told(ORCHESTRATOR, text, "engine"))
        if with_chat and self.state.orchestrator.ending not in (None, "done"):
            self.chat.take_turn()
        self._on_rest()

    async def suspend(self) -> None:
        """End all work and leave it as it stands, for a resume to take up."""
        self._is_closing = self.teams.queue.is_paused = True
        self.schedules.pause()
        if swarm := self.swarms.running:
            swarm.suspend()
        while self.runtime.work:
            for task in self.runtime.work:
                task.cancel()
            await asyncio.wait(self.runtime.work)

    async def close(self) -> None:
        await self.suspend()
        self.log.flush()
        await self._inbox_files.written()
        runtime = self.runtime
        await asyncio.gather(runtime.models.close(), runtime.mcp.close(), runtime.worktrees.close())
        self.log.close()


def _check_prompt(text: str) -> None:
    if not text.strip():
        raise UsageError("The prompt is empty.")
    if len(text) > MAX_PROMPT_CHARS:
        raise UsageError(
            f"The prompt has {len(text):,} characters, and the limit is {MAX_PROMPT_CHARS:,}. "
            "Put the text in a file and name the file."
        )


def _check_allowed(tools: Sequence[str]) -> None:
    known = (*READING_TOOLS, *WRITING_TOOLS, "swarm_apply")
    for name in tools:
        if name.lower() not in known and not name.startswith("mcp__"):
            hint = did_you_mean(name, known) or f" It takes {', '.join(known)} and mcp__SERVER."
            raise UsageError(f"--allow names no tool {name!r}.{hint}")
