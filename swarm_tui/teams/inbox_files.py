"""Inboxes as JSON files, for other programs to read. The journal is what counts on a resume."""

import asyncio
import os
from contextlib import suppress
from functools import partial
from pathlib import Path

import aiofiles
import aiofiles.os
import msgspec

from swarm_tui import events as ev
from swarm_tui.agents.roster import slug
from swarm_tui.files import make_private_folder
from swarm_tui.teams.state import TeamsState


class InboxFiles:
    def __init__(self, state: TeamsState, session_folder: Path) -> None:
        self._state = state
        self._folder = session_folder / "teams"
        self._stale: set[str] = set()
        self._writer: asyncio.Task[None] | None = None

    def on_event(self, event: ev.Event) -> None:
        if isinstance(event, ev.MailSent):
            self.refresh(event.mail.to)
        elif isinstance(event, ev.MailRead):
            self.refresh(event.member)

    def refresh(self, *members: str) -> None:
        self._stale.update(members)
        if self._stale and (self._writer is None or self._writer.done()):
            self._writer = asyncio.create_task(self._write_stale())

    async def written(self) -> None:
        if self._writer:
            await self._writer

    async def _write_stale(self) -> None:
        while self._stale:
            # A full disk is the journal's to report, and a resume writes these again.
            with suppress(OSError):
                await self._write(self._stale.pop())

    async def _write(self, member: str) -> None:
        inbox = self._state.inboxes[member]
        folder = make_private_folder(self._folder / slug(inbox.team) / "inboxes")
        unfinished = folder / ".unfinished"
        async with aiofiles.open(unfinished, "wb", opener=partial(os.open, mode=0o600)) as file:
            await file.write(msgspec.json.format(msgspec.json.encode(inbox.mails)))
        await aiofiles.os.replace(unfinished, folder / f"{Path(member).name}.json")
