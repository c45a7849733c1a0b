"""The engine's front door. Front ends call these commands, and draw the state and its events.

A command emits what has happened, and then has the scheduler start or stop what follows from it.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from swarm_tui import events as ev
from swarm_tui.agents.state import BUSY
from swarm_tui.conventions.expansion import STANDS_FOR
from swarm_tui.errors import UsageError, did_you_mean
from swarm_tui.messages import Image
from swarm_tui.models.names import LOCAL, Remote
from swarm_tui.records import ORCHESTRATOR, AgentType, Step
from swarm_tui.session.assembly import Engine
from swarm_tui.session.changes import Changes
from swarm_tui.session.export import export_text, format_for, write_report
from swarm_tui.session.log import Listener
from swarm_tui.session.opening import Loadout, open_session, remember_flags
from swarm_tui.session.saved_commands import command_in, start_command
from swarm_tui.session.swarms import check_prompt, swarm_of_run
from swarm_tui.session.user_command import run_user_command
from swarm_tui.settings import Mode
from swarm_tui.settings.programs import is_program
from swarm_tui.swarm.options import StopRule, SwarmOptions
from swarm_tui.swarm.planning import Draft
from swarm_tui.teams.clock import Clock
from swarm_tui.teams.orchestrator import ORCHESTRATOR_TYPE
from swarm_tui.text import some_of
from swarm_tui.tools.attachments import attached_images
from swarm_tui.work.placement import check_choice
from swarm_tui.work.scheduler import Job
from swarm_tui.workspace.approvals import Answer

Admit = Callable[["Session", Draft], Awaitable[None]]
"""It sees a sound swarm before that starts, and may keep it waiting or refuse it by raising."""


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
        loadout = await asyncio.to_thread(open_session, workspace, flags, resume)
        try:
            check_choice(flags.get("cluster"), flags.get("setup"), loadout.loaded.settings.cluster)
            return cls(loadout, can_ask, clock or Clock())
        except BaseException:
            loadout.journal.close()
            raise

    def __init__(self, loadout: Loadout, can_ask: bool, clock: Clock) -> None:
        self.id = loadout.journal.session
        self.workspace = loadout.workspace
        self.state = loadout.state
        self.config = loadout.loaded
        self.settings = loadout.loaded.settings
        self.roster = loadout.roster
        self.commands = loadout.conventions.commands
        self.warnings = loadout.warnings
        self.has_model = bool(self.settings.model) or loadout.journal.is_open
        self._loadout = loadout
        self._engine = Engine(loadout, can_ask, clock)
        self._engine.schedules.repeats_endlessly = can_ask
        self._log = self._engine.log
        self._runtime = self._engine.runtime
        self.shelf = self._engine.shelf
        self.changes = Changes(self._engine)
        self._settle_in()

    def _settle_in(self) -> None:
        flags, agents = self._loadout.flags, self.state.agents
        if ORCHESTRATOR not in agents.by_id:
            self._log.emit(ev.AgentTypeUsed(ORCHESTRATOR_TYPE))
            self._log.emit(
                ev.AgentCreated(ORCHESTRATOR, ORCHESTRATOR, self.settings.model or LOCAL)
            )
            self.set_budget(self.settings.budget.usd, self.settings.budget.tokens)
        else:
            for agent in agents.by_id.values():
                if agent.status in BUSY and agent.ending is None:
                    self._log.emit(ev.TurnEnded(agent.id, "stopped", at=agent.active_at))
            self.set_budget(**flags.get("budget", {}))
            if "model" in flags:
                self.set_model(flags["model"])
        self._engine.ordered_swarms.renew_approval()
        for warning in (*self.warnings, *self._loadout.repairs):
            self.notice(warning, "warning")

    # Looking

    def subscribe(self, listener: Listener) -> None:
        self._log.listeners.append(listener)

    def unsubscribe(self, listener: Listener) -> None:
        if listener in self._log.listeners:
            self._log.listeners.remove(listener)

    @property
    def is_busy(self) -> bool:
        return self._engine.scheduler.is_busy

    async def rested(self) -> None:
        """Wait until nothing is running, and no schedule that must be waited for is about to."""
        engine = self._engine
        await engine.scheduler.until(
            lambda: (
                not self.is_busy and (self.state.halted or not engine.schedules.has_run_coming())
            )
        )

    @property
    def is_stored(self) -> bool:
        """A session in which nothing was run leaves no trace."""
        return self._loadout.journal.is_open

    @property
    def has_own_server(self) -> bool:
        return "base_url" in self._loadout.flags

    @property
    def storage_problem(self) -> str | None:
        """Why the journal cannot be written, while it cannot."""
        return self._log.failure

    @property
    def mode(self) -> Mode:
        return self._runtime.approvals.mode

    @property
    def questions(self) -> list[ev.QuestionAsked]:
        """Approvals and budget pauses that wait for the user, oldest first."""
        return self._runtime.approvals.questions

    @property
    def answers(self) -> list[str]:
        """The orchestrator's, since the user last spoke."""
        return self._engine.chat.answers

    def needs_model(self, agent_types: Sequence[str]) -> bool:
        """Members that are agent programs bring their own."""
        kinds = [self.roster.get(name) for name in agent_types]
        return not (kinds and all(is_program(kind.model) for kind in kinds))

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

    def step(self, name: str | None = None) -> Step:
        return self._engine.steps.get(name)

    def describe_schedules(self) -> list[str]:
        return list(map(self._engine.schedules.describe, self.state.teams.jobs.values()))

    def mask(self, text: str) -> str:
        """Without any API key."""
        return self._log.mask(text)

    def describe_fault(self, error: BaseException) -> str:
        return self._log.describe_fault(error)

    async def export(self, path: Path) -> None:
        if not self.is_stored:
            raise UsageError("There is nothing to export yet.")
        self._log.flush()
        text = await asyncio.to_thread(export_text, self._loadout.journal, format_for(path))
        await write_report(path, text)

    # Settings and answers

    def notice(self, text: str, level: ev.Level = "info") -> None:
        self._log.emit(ev.Noticed(text, level))

    def register(self, definition: AgentType) -> None:
        self.roster.register(definition)
        self._engine.chat.roster_changed()

    async def load_model(self) -> None:
        """Load what the first reply needs ahead of time. An embedded model waits until it is used."""
        model = self.state.orchestrator.model
        if self.has_model and isinstance(self._runtime.models.check(model), Remote):
            await self._runtime.models.get(model)

    def set_model(self, model: str) -> None:
        self._runtime.models.check(model)
        # Those that a bad model or an empty account stopped must be able to go on with this one.
        movable = ["stopped", "failed"]
        if not self._engine.scheduler.is_working:
            movable += ["pending", "waiting", "checking"]
        old, members = self.state.orchestrator.model, self.state.agents.members
        moved = tuple(a.id for a in members if a.model == old != model and a.status in movable)
        self._log.emit(ev.ModelChosen(model, moved))
        if moved:
            self.notice(f"{some_of(moved)} will go on with {model}.")
        self.has_model = True

    def set_mode(self, mode: Mode) -> None:
        self._runtime.approvals.set_mode(mode)
        self._loadout.flags["mode"] = mode
        if self.is_stored:
            remember_flags(self._loadout.journal, self._loadout.flags)

    def set_budget(self, usd: float | None = None, tokens: int | None = None) -> None:
        spending = self.state.spending
        if usd or tokens:
            usual = spending.usual or self.settings.budget
            self._log.emit(ev.BudgetSet(usd or usual.usd, tokens or usual.tokens))
            self._runtime.budget.reconsider()

    def answer(self, question: int, answer: Answer, reason: str = "") -> None:
        """`reason` tells the model why it was refused."""
        self._runtime.approvals.answer(question, answer, reason)

    # Starting work

    def say(self, text: str) -> None:
        """To the orchestrator, also in the middle of its turn."""
        check_prompt(text)
        self._runtime.models.check(self.state.orchestrator.model)
        images = self._images_in(text)
        self._engine.begin_run("chat")
        self._engine.chat.say(text, images)
        self._engine.go()

    def _images_in(self, text: str) -> tuple[Image, ...]:
        """Only what the user typed attaches an image, and not what a saved command stands for."""
        return attached_images(text.partition(STANDS_FOR)[0], self.workspace)

    async def request(self, line: str, member: str | None = None) -> None:
        """Say a line, or steer a member with it. A saved `/command` becomes what it stands for."""
        send = partial(self.steer, member) if member else self.say
        if prompt := command_in(line, self.commands):
            await start_command(self._engine, prompt, line, send)
        else:
            send(line)

    async def start_swarm(self, options: SwarmOptions) -> None:
        engine = self._engine
        placement = engine.work.checks.placement
        check_choice(options.cluster, options.setup, placement.address)
        images = await asyncio.to_thread(attached_images, options.goal, self.workspace)
        draft = replace(await engine.swarms.draft(options), images=images)
        self._loadout.flags.update(placement.choose(options.cluster, options.setup))
        engine.ordered_swarms.hand_over_report()
        engine.begin_run("swarm")
        engine.swarms.start(draft)
        engine.go()

    async def start_swarm_for_agent(self, options: SwarmOptions, admit: Admit) -> None:
        """Start a swarm that another agent has asked for. Its goal is not the user's own text."""
        engine = self._engine
        draft = await engine.swarms.draft(options)
        await admit(self, draft)
        engine.begin_run("swarm")
        engine.swarms.start(draft)
        engine.go()

    def start_steps(self, agent_types: Sequence[str], text: str, source: Step | None) -> None:
        check_prompt(text)
        self._runtime.require_swarms()
        for name in agent_types:
            self._runtime.model_for(self.roster.get(name))
        self._engine.begin_run("step")
        self._engine.steps.run(agent_types, text, source)
        self._engine.go()

    def steer(self, member: str, text: str) -> None:
        check_prompt(text)
        images = self._images_in(text)
        self._engine.begin_run("step")
        if swarm := self._engine.swarms.running_with(member):
            swarm.rejoin(member)
            self._log.emit(ev.Told(member, text, "user", images))
        else:
            self._engine.teams.follow_up(member, text, images=images)
        self._engine.go()

    def comment(self, attempt: str, text: str) -> None:
        """Send a remark on an attempt's changes back to its author, who works on them again."""
        check_prompt(text)
        commented = self.state.work.attempts[attempt]
        if self._engine.swarms.running_with(commented.member):
            raise UsageError(
                f"{commented.member} is in a running swarm. Comment once that has ended."
            )
        self._engine.begin_run("step")
        self._engine.teams.follow_up(commented.member, text, on=commented)
        self._engine.go()

    def post(self, text: str, to: str | None = None, re: str | None = None) -> None:
        swarm = self._engine.swarms.running
        if swarm is None or not swarm.state.plan.on_board:
            raise UsageError("No board is open. Start one with /swarm.")
        swarm.post_as_user(text, to, re)

    def quote(self, step: Step) -> None:
        self._engine.steps.quote(step)

    def compact(self) -> None:
        self._engine.chat.compact()
        self._engine.go()

    def run_command(self, command: str) -> None:
        """Run the user's own command, unsandboxed, and show its output to the orchestrator too."""
        if not command.strip():
            raise UsageError("Write a command after the !, such as !git status")
        self._loadout.journal.open()
        run = partial(run_user_command, self._runtime, self._engine.shells, command.strip())
        self._engine.scheduler.add_errand(Job("the user's command", run, "errand"))
        self._engine.go()

    def cancel_schedule(self, job: str) -> None:
        self._engine.schedules.cancel(job)

    # Stopping and going on

    def stop(self, member: str) -> None:
        tasks = [task for task in self.state.teams.unfinished.values() if task.member == member]
        swarm = self._engine.swarms.running_with(member)
        if not (tasks or swarm):
            raise UsageError(f"{member} is not running.")
        for task in tasks:
            self._engine.teams.queue.stop(task, "The user stopped it.")
        if swarm and not tasks:
            swarm.stop_member(member)
        self._engine.go()

    def stop_all(self) -> bool:
        """Whether there was anything to stop."""
        has_schedules = bool(self.state.teams.jobs and not self.state.halted)
        is_running = self._engine.scheduler.is_working or has_schedules
        if is_running:
            self._engine.halt("user")
        return is_running

    def take_up(self) -> None:
        """Go on with what a crash or a quit left unfinished. What was stopped stays stopped."""
        if not self.state.halted:
            self._engine.schedules.start()
        self._engine.go()

    def go_on(self, members: Sequence[str] | None = None, *, with_chat: bool = False) -> None:
        """Continue these members, or with none, all that was stopped."""
        engine, state = self._engine, self.state
        if state.halted:
            engine.go()  # A halt may not have ended all that it will, if we were closed at once.
        resting = engine.swarms.resting_members()
        if members is None:
            stopped = [
                task.member for task in state.teams.latest.values() if task.status == "stopped"
            ]
            members, with_chat = [*resting, *stopped], True
        if in_swarm := set(members).intersection(resting):
            engine.swarms.go_on(in_swarm)
        engine.lift_halt(with_chat=with_chat and state.orchestrator.ending not in (None, "done"))
        engine.teams.go_on([member for member in dict.fromkeys(members) if member not in in_swarm])
        engine.go()

    def resume(self, until: StopRule | None = None) -> None:
        """Continue all that was cut short. A member that the user stopped by name stays stopped."""
        engine, state = self._engine, self.state
        for agent in state.agents.by_id.values():
            if agent.ending != "done" and agent.history:
                self._runtime.check_model(agent.model)
        engine.swarms.use_rule(until)
        if state.halted:
            engine.go()
            if state.spending.is_stopped:
                return
        members = [*state.stopped_together] if state.halted else []
        members += [
            task.member
            for task in state.teams.latest.values()
            if state.agents[task.member].has_fatal_problem
        ]
        swarm = swarm_of_run(state)
        if swarm and swarm.ended:
            members += [m for m in engine.swarms.resting_members() if swarm.out.get(m) != "stopped"]
        self.go_on(members, with_chat=True)

    async def suspend(self) -> None:
        """End all work and leave it as it stands, for a resume to take up."""
        await self._engine.suspend()

    async def close(self) -> None:
        await self._engine.close()
