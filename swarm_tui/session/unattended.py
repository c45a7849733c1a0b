"""Running a session to its end with nobody there. The command line and the Python API share this."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import time
from typing import Any

from msgspec.structs import replace

from swarm_tui import events as ev
from swarm_tui.errors import UsageError
from swarm_tui.models.names import LOCAL
from swarm_tui.records import AgentType, Result, StoppedBy
from swarm_tui.session.log import Listener
from swarm_tui.session.session import Session
from swarm_tui.swarm.options import StopRule, SwarmOptions, items_of
from swarm_tui.swarm.report import swarm_result
from swarm_tui.teams.clock import Clock
from swarm_tui.text import counted, some_of

SCHEDULE_WAIT_SECONDS = 60
_CHAT_ENDINGS: dict[str | None, tuple[StoppedBy, int]] = {
    "done": ("finished", 0),
    "failed": ("error", 1),
    "capped": ("rounds", 3),
    "budget": ("budget", 3),
    "stopped": ("user", 130),
    None: ("user", 130),
}


@dataclass(frozen=True)
class Unattended:
    workspace: Path
    flags: Mapping[str, Any]
    apply: bool = False
    agent_types: Sequence[AgentType] = ()
    on_event: Listener | None = None
    interrupt: asyncio.Event = field(default_factory=asyncio.Event)
    """Setting it ends the run early, with a result that says so."""
    clock: Clock = field(default_factory=Clock)

    async def swarm(self, options: SwarmOptions) -> Result:
        first_model = dict(zip(["model"], items_of(options.model), strict=False))
        return await self._run(lambda session: session.start_swarm(options), None, first_model)

    async def prompt(self, text: str) -> Result:
        async def start(session: Session) -> None:
            session.say(text)

        return await self._run(start, None, {})

    async def resume(self, session_id: str, until: StopRule | None = None) -> Result:
        async def start(session: Session) -> None:
            state = session.state
            if state.spending.is_stopped:
                return
            for agent in state.agents.by_id.values():
                if agent.ending != "done" and agent.history:
                    session.runtime.models.check(agent.model)
            session.swarms.use_rule(until)
            session.adopt()
            session.go_on(_cut_short(session), with_chat=True)

        return await self._run(start, session_id, {})

    async def _run(
        self, start: Callable[[Session], Awaitable[None]], resume: str | None, more: dict[str, str]
    ) -> Result:
        flags = {**self.flags, **more}
        session = await Session.open(self.workspace, flags, resume=resume, clock=self.clock)
        try:
            session.schedules.repeats_endlessly = False
            if self.on_event:
                session.subscribe(_once_stored(session, self.on_event))
            for definition in self.agent_types:
                session.register(definition)
            _warn_of_untrusted_settings(session)
            if not session.has_model and (url := session.settings.base_url):
                raise UsageError(f"Which model should {url} run? Give --model NAME.")
            await start(session)
            if not session.has_model:
                text = f"No model is set, so this uses {LOCAL}: a small, guided model."
                session.log.emit(ev.Noticed(text))
            await self._until_over(session)
            is_cut_off = session.is_busy
            await session.suspend()
            result = _result(session, is_cut_off=is_cut_off)
            return await self._with_changes(session, result)
        finally:
            await session.close()

    async def _until_over(self, session: Session) -> None:
        async def wait() -> None:
            while session.is_busy or _has_run_coming(session):
                await session.rested()

        waits = [asyncio.create_task(wait()), asyncio.create_task(self.interrupt.wait())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in waits:
                task.cancel()

    async def _with_changes(self, session: Session, result: Result) -> Result:
        notes = []
        if self.apply and result.ok and await session.review.changes():
            outcomes = await session.review.apply(only_finished=True)
            notes = [outcome.text for outcome in outcomes]
            if failed := [outcome.text for outcome in outcomes if not outcome.ok]:
                result = replace(result, ok=False, exit_status=1, error=failed[0])
        left = await session.review.changes()
        notes += [f"{c.name} changed {some_of(c.files)} in {c.folder}" for c in left]
        if left:
            notes.append(
                f"These changes are not applied. To apply them: swarm-tui apply {session.id}"
            )
        if jobs := session.state.teams.jobs:
            reopen = f"swarm-tui --resume {session.id}"
            notes.append(f"{counted(len(jobs), 'schedule')} will run while this is open: {reopen}")
        if result.stopped_by == "user":
            notes.append(f"To go on: swarm-tui resume {session.id}")
        elif result.stopped_by == "budget":
            notes.append(
                f"To go on, raise --budget-usd or --budget-tokens on: swarm-tui resume {session.id}"
            )
        output = "\n\n".join(filter(None, [result.output, "\n".join(notes)]))
        return replace(result, output=output, unapplied={c.name: str(c.folder) for c in left})


def _once_stored(session: Session, listener: Listener) -> Listener:
    """A new session's first events are not on disk until its work has been accepted."""
    held: list[ev.Event] = []

    def on_event(event: ev.Event) -> None:
        if session.opened.journal.is_open:
            while held:
                listener(held.pop(0))
        elif not isinstance(event, ev.Noticed):
            held.append(event)
            return
        listener(event)

    return on_event


def _cut_short(session: Session) -> list[str]:
    """The members that a resume continues. One that the user stopped by name stays stopped."""
    state, swarm = session.state, session.state.swarm
    members = [*state.stopped_together] if state.halted else []
    if problem := state.orchestrator.problem:
        members += [agent.id for agent in state.agents.members if agent.problem == problem]
    if swarm and swarm.ended and state.run and state.run.kind == "swarm":
        members += [m for m in session.swarms.resting_members() if swarm.out.get(m) != "stopped"]
    return members


def _warn_of_untrusted_settings(session: Session) -> None:
    if names := session.opened.loaded.untrusted_names:
        text = (
            f"This workspace is not trusted, so its config does not set {names}. "
            "To see the values and allow them, run `swarm-tui trust`."
        )
        session.log.emit(ev.Noticed(text, "warning"))


def _has_run_coming(session: Session) -> bool:
    """An endless schedule would never let the command return, so only bounded ones are awaited."""
    soon = session.schedules.clock.now() + SCHEDULE_WAIT_SECONDS
    jobs = session.state.teams.jobs.values()
    return not session.state.halted and any(
        job.schedule.max_runs and job.due < soon for job in jobs
    )


def _result(session: Session, *, is_cut_off: bool) -> Result:
    state = session.state
    if state.swarm and state.run and state.run.kind == "swarm":
        return swarm_result(state.swarm, session.id, time())
    agent = state.orchestrator
    ending = agent.ending
    output = "\n\n".join(dict.fromkeys(session.chat.answers)) or agent.last_text
    if state.run and state.run.kind == "step":
        ending, output = "done", state.steps[-1].text if state.steps else ""
    if is_cut_off or state.halted:
        ending = "budget" if state.halted and state.halted.by == "budget" else "stopped"
    stopped_by, status = _CHAT_ENDINGS[ending]
    if ending != "done":
        cause = f"The budget is spent: {state.spending}." if ending == "budget" else agent.problem
        output = "" if ending == "failed" else f"{agent.last_text}\n\n{cause}".strip()
    return Result(
        session=session.id,
        stopped_by=stopped_by,
        ok=status == 0,
        output=output,
        turns=state.run_turns,
        usage=state.spending.run,
        exit_status=status,
        error=agent.problem if ending == "failed" else None,
    )
