"""Running a session to its end with nobody there. All front ends but the app share this."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from swarm_tui import events as ev
from swarm_tui.errors import SwarmError, UsageError
from swarm_tui.models.names import LOCAL, LOCAL_WRITER, LOCAL_WRITER_DOWNLOAD
from swarm_tui.records import AgentType, Result
from swarm_tui.session.log import Listener
from swarm_tui.session.results import closing_notes, result_of, with_work
from swarm_tui.session.session import Admit, Session
from swarm_tui.swarm.options import StopRule, SwarmOptions, items_of
from swarm_tui.teams.clock import Clock
from swarm_tui.work.review import EditsConflict

Start = Callable[[Session], Awaitable[None]]
_WRITER = f"{LOCAL}:{LOCAL_WRITER}"
_ABOUT_WRITER = (
    f"{_WRITER}, which mends small bugs slowly. Its first use downloads {LOCAL_WRITER_DOWNLOAD}. "
    "To use another, give --model."
)
_ABOUT_LOCAL = f"{LOCAL}: a small, guided model."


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
    branch: str | None = None

    async def swarm_for_agent(self, options: SwarmOptions, admit: Admit) -> Result:
        """Run a swarm that another agent has asked for, once `admit` has returned."""
        return await self._run(
            lambda session: session.start_swarm_for_agent(options, admit), None, {}
        )

    async def swarm(self, options: SwarmOptions) -> Result:
        first_model = dict(zip(["model"], items_of(options.model), strict=False))
        options = dataclasses.replace(options, branch=options.branch or self.branch)
        start = partial(Session.start_swarm, options=options)
        return await self._run(
            start, None, first_model, items_of(options.agent), is_fix=options.is_fix
        )

    async def prompt(self, text: str) -> Result:
        return await self._run(self._with_branch(lambda session: session.request(text)), None, {})

    async def resume(self, session_id: str, until: StopRule | None = None) -> Result:
        start = self._with_branch(lambda session: session.resume(until))
        return await self._run(start, session_id, {})

    def _with_branch(self, command: Callable[[Session], Awaitable[None] | None]) -> Start:
        async def start(session: Session) -> None:
            if self.branch is not None:
                await session.changes.check_branch_name(self.branch)
            if starting := command(session):
                await starting
            if self.branch:
                session.changes.keep_on_branch(self.branch)

        return start

    async def _run(
        self,
        start: Start,
        resume: str | None,
        more: dict[str, str],
        agents: Sequence[str] = (),
        *,
        is_fix: bool = False,
    ) -> Result:
        flags = {**self.flags, **more}
        session = await Session.open(self.workspace, flags, resume=resume, clock=self.clock)
        relay = _Relay(session, self.on_event)
        try:
            for definition in self.agent_types:
                session.register(definition)
            _warn_of_untrusted_settings(session)
            lacks_model = not session.has_model and session.needs_model(agents)
            if lacks_model and (url := session.settings.base_url):
                raise UsageError(f"Which model should {url} run? Give --model NAME.")
            if lacks_model and is_fix:
                session.set_model(_WRITER)
            await start(session)
            if lacks_model:
                session.notice(
                    f"No model is set, so this uses {_ABOUT_WRITER if is_fix else _ABOUT_LOCAL}"
                )
            had_ended = resume is not None and not session.is_busy
            is_over = await self._until_over(session, relay)
            result = result_of(session, is_cut_off=not is_over)
            notes = []
            # Whoever resumes a run that has ended with failed keys knows of them, and wants the rest.
            is_wanted = result.ok or (had_ended and result.stopped_by in ("tries", "rounds"))
            if self.apply and is_wanted and session.state.work.unapplied_on_trunk():
                try:
                    notes.append(await self._apply(session, relay))
                except SwarmError as error:
                    result = replace(result, ok=False, exit_status=1, error=str(error))
            try:
                unapplied = await session.changes.write_out_unapplied()
            except SwarmError as error:
                unapplied = {}
                notes.append(
                    f"The changes are kept, but could not be written out as files: {error}"
                )
            result = with_work(result, session, unapplied)
            notes += closing_notes(session, result)
        finally:
            await session.close()
        if relay.error:
            raise relay.error
        return replace(result, output="\n\n".join(filter(None, [result.output, "\n".join(notes)])))

    async def _until_over(self, session: Session, relay: "_Relay") -> bool:
        """Whether the work ended by itself. Either way, it is left suspended."""
        endings = (session.rested(), self.interrupt.wait(), relay.has_failed.wait())
        waits = [asyncio.create_task(ending) for ending in endings]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in waits:
                task.cancel()
        is_over = not session.is_busy
        await session.suspend()
        return is_over

    async def _apply(self, session: Session, relay: "_Relay") -> str:
        """A conflict with the user's newer edits goes back to its author, once."""
        changes = session.changes
        try:
            return await changes.apply(await changes.select())
        except EditsConflict as conflict:
            landed = {attempt.id for attempt in session.state.work.unapplied_on_trunk()}
            if not await changes.send_back_conflicts():
                raise
            sent_back = landed.difference(session.state.work.trunk)
            await self._until_over(session, relay)
            tasks = [
                task for task in session.state.teams.tasks.values() if task.follows in sent_back
            ]
            if any(task.status != "done" for task in tasks):
                raise SwarmError(f"{conflict} Its author could not merge the two.") from None
        if not session.state.work.unapplied_on_trunk():
            return "Once merged with your edits, nothing was left to apply."
        return await changes.apply(await changes.select())


class _Relay:
    """Passes events to the caller. A new session's first ones wait until they are on disk."""

    def __init__(self, session: Session, listener: Listener | None) -> None:
        self.error: Exception | None = None
        self.has_failed = asyncio.Event()
        self._session = session
        self._held: list[ev.Event] = []
        if listener:
            self._listener = listener
            session.subscribe(self._on_event)

    def _on_event(self, event: ev.Event) -> None:
        if self.error:
            return
        try:
            if self._session.is_stored:
                while self._held:
                    self._listener(self._held.pop(0))
            elif not isinstance(event, ev.Noticed):
                self._held.append(event)
                return
            self._listener(event)
        except Exception as error:
            self.error = error
            self.has_failed.set()


def _warn_of_untrusted_settings(session: Session) -> None:
    if names := session.config.untrusted_names:
        text = (
            f"This workspace is not trusted, so its config does not set {names}. "
            "To see the values and allow them, run `swarm-tui trust`."
        )
        session.notice(text, "warning")
