"""Putting the engine's parts together."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Literal

from swarm_tui import events as ev
from swarm_tui.agents.budget import Budget
from swarm_tui.agents.programs.host import ProgramHost
from swarm_tui.agents.runtime import Runtime
from swarm_tui.agents.streaming import DeltaBatcher
from swarm_tui.conventions.skills import folders_for_sandbox, skill_tools
from swarm_tui.errors import SwarmError
from swarm_tui.models.names import api_keys
from swarm_tui.models.pool import ModelPool
from swarm_tui.session.chat import Chat
from swarm_tui.session.log import EventLog
from swarm_tui.session.opening import Loadout, remember_flags
from swarm_tui.session.ordered_swarms import OrderedSwarms
from swarm_tui.session.shelving import Shelving
from swarm_tui.session.steps import Steps
from swarm_tui.session.swarms import Swarms
from swarm_tui.settings.programs import program_keys
from swarm_tui.shelf import Shelf
from swarm_tui.teams.clock import Clock
from swarm_tui.teams.inbox_files import InboxFiles
from swarm_tui.teams.schedules import Schedules
from swarm_tui.teams.teams import Teams
from swarm_tui.tools.mcp import McpServers
from swarm_tui.tools.shell import shell_tool
from swarm_tui.work.attempts import Work
from swarm_tui.work.branches import Branches
from swarm_tui.work.landing import LandingQueue
from swarm_tui.work.review import Review
from swarm_tui.work.scheduler import Policy, Scheduler
from swarm_tui.work.trunk import Trunk
from swarm_tui.workspace import store
from swarm_tui.workspace.approvals import Approvals
from swarm_tui.workspace.git import off_loop
from swarm_tui.workspace.sandbox import Sandbox
from swarm_tui.workspace.shells import Shells


class Engine:
    """The parts behind a `Session`. Front ends never see it."""

    def __init__(self, loadout: Loadout, can_ask: bool, clock: Clock) -> None:
        state, settings = loadout.state, loadout.loaded.settings
        self.loadout = loadout
        self.state = state
        self.log = EventLog(state, loadout.journal, api_keys(settings) | program_keys(settings))
        self.scheduler = Scheduler(self.log, lambda: state.halted)
        skill_folders = folders_for_sandbox(loadout.conventions.skills)
        self.shells = Shells(Sandbox(settings.sandbox, self.log.secrets, skill_folders))
        self.runtime = self._build_runtime(can_ask)
        trunk = Trunk(
            loadout.workspace, store.store_of(loadout.journal.session), state.work, self.log
        )
        self.work = Work(self.runtime, state.work, self.scheduler, trunk, self.shells)
        self.review = Review(self.work)
        self.branches = Branches(self.work)
        self.teams = Teams(self.work, self.review, state.teams)
        self.schedules = Schedules(self.teams, clock)
        self.steps = Steps(state, self.teams)
        self.swarms = Swarms(state, self.teams, self.branches)
        self.ordered_swarms = OrderedSwarms(state, self.teams, self.swarms)
        self.chat = Chat(state, self.teams, self.schedules, self.ordered_swarms)
        landing = LandingQueue(self.log, state.work, self.scheduler, trunk, self.work.checks)
        policies = (self.swarms, self.teams.queue, self.steps, landing, self.chat)
        self.scheduler.policies = [self._held_for_cluster(p.owed, can_ask) for p in policies]
        self.work.checks.placement.api_keys = self.log.secrets
        self.scheduler.chores = [self.work.places.chores, self.branches.chores]
        self._inbox_files = InboxFiles(state.teams, loadout.journal.folder)
        self._inbox_files.refresh(*state.teams.inboxes)
        self.shelf = Shelf(loadout.journal.folder)
        shelving = Shelving(state.agents, self.shelf)
        self.log.listeners += [
            self.scheduler.on_event,
            self._inbox_files.on_event,
            shelving.on_event,
        ]

    def _held_for_cluster(self, policy: Policy, can_ask: bool) -> Policy:
        """With nobody there, a chat is likely to come to checks. In the app, it goes ahead."""

        def has_checks() -> bool:
            swarm, run = self.swarms.running, self.state.run
            is_unattended_chat = not can_ask and run is not None and run.kind == "chat"
            return is_unattended_chat or bool(swarm and swarm.state.plan.is_checked)

        return self.work.checks.placement.after_preparing(policy, self.scheduler, has_checks)

    def _build_runtime(self, can_ask: bool) -> Runtime:
        loadout, log, state = self.loadout, self.log, self.state
        settings = loadout.loaded.settings
        approvals = Approvals(log, settings.mode, settings.allow, can_ask=can_ask)
        halt = partial(self.halt, "budget")
        return Runtime(
            workspace=loadout.workspace,
            settings=settings,
            log=log,
            agents=state.agents,
            roster=loadout.roster,
            instructions=log.mask(loadout.conventions.instructions.prompt),
            further_instructions=partial(loadout.conventions.note_after, mask=log.mask),
            skill_tools=skill_tools(loadout.conventions.skills, log.mask),
            models=ModelPool(settings, lambda label, part: log.emit(ev.Progressed(label, part))),
            budget=Budget(state.spending, log, approvals, halt, lambda: bool(state.halted)),
            approvals=approvals,
            shell=shell_tool(self.shells),
            mcp=McpServers(
                settings.mcp_servers,
                loadout.workspace,
                lambda t: log.emit(ev.Noticed(t, "warning")),
            ),
            deltas=DeltaBatcher(),
            programs=ProgramHost(
                log, approvals, self.shells, store.store_of(loadout.journal.session)
            ),
        )

    def begin_run(self, kind: Literal["chat", "swarm", "step"]) -> None:
        """Work that is added while other work runs shares that one's budget."""
        self.loadout.journal.open()
        remember_flags(self.loadout.journal, self.loadout.flags)
        self.go()
        if not self.scheduler.is_working:
            self.log.emit(ev.RunStarted(kind))
            self.runtime.approvals.forget_grants()
        self.lift_halt()

    def lift_halt(self, *, with_chat: bool = False) -> None:
        if self.state.halted or with_chat:
            self.log.emit(ev.Continued(with_chat))
        self.schedules.start()

    def halt(self, by: Literal["user", "budget"]) -> None:
        self.log.emit(ev.Halted(by))
        self.schedules.pause()
        if by == "user":
            self.scheduler.drop_errands()
        self.scheduler.advance()

    def go(self) -> None:
        """Start whatever the state says is owed."""
        self.scheduler.is_on = True
        self.scheduler.advance()

    async def suspend(self) -> None:
        """End all work and leave it as it stands, for a resume to take up."""
        self.scheduler.is_on = False
        self.schedules.pause()
        self.scheduler.advance()
        await self.scheduler.until(lambda: not self.scheduler.is_busy)

    async def close(self) -> None:
        await self.review.finish_writing()
        await self.suspend()
        self.log.flush()
        await self._inbox_files.written()
        await self.work.checks.placement.close()
        runtime = self.runtime
        parts = (runtime.models, runtime.mcp, runtime.programs, self.shells)
        await asyncio.gather(*(part.close() for part in parts))
        self.log.flush()
        self.log.listeners.clear()
        if self.loadout.journal.is_open and not self.log.failure:
            with suppress(SwarmError):
                await off_loop(self._tidy_store)
        self.log.close()

    def _tidy_store(self) -> None:
        work, swarm = self.state.work, self.state.swarm
        can_go_on = bool(work.open or (swarm and swarm.can_go_on and swarm.is_ready))
        store.tidy(
            self.work.trunk.store,
            has_history=can_go_on or any(attempt.paths for attempt in work.attempts.values()),
            has_unapplied=can_go_on or bool(work.outstanding()),
            has_unsaved=self.work.places.has_unsaved,
        )
        with suppress(OSError):
            self.loadout.journal.keep_spare(self.loadout.workspace)
