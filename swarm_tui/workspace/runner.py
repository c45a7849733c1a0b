"""Running a command on a commit: the seam under checks and gates."""

import asyncio
import os
import secrets
from collections.abc import Callable
from typing import Protocol

from swarm_tui.records import Snapshot
from swarm_tui.workspace.copies import CopyFolder
from swarm_tui.workspace.git import off_loop
from swarm_tui.workspace.repository import Repository
from swarm_tui.workspace.shells import Command, Ran, Shells

MOST_AT_ONCE = min(8, max(2, os.cpu_count() or 1))


class CommitRunner(Protocol):
    async def run(
        self, snapshot: Snapshot, commit: str, command: Command, on_output: Callable[[str], None]
    ) -> Ran:
        """Run it on the commit's files and nothing that an earlier run left. Cancelling kills it.

        `snapshot` names the ignored files and folders that the project needs beside the commit.
        `on_output` is first called, with no text, when the command's wait for a place is over.
        """


class LocalRunner:
    def __init__(self, repository: Repository, shells: Shells) -> None:
        self._repository = repository
        self._shells = shells
        # Last in, first out, so that a second copy is made only when two run at once.
        self._idle: asyncio.LifoQueue[str] = asyncio.LifoQueue()
        # A git that outlived a killed program may still be writing to that one's copies.
        batch = secrets.token_hex(2)
        for number in range(MOST_AT_ONCE, 0, -1):
            self._idle.put_nowait(f"check-{number}-{batch}")

    async def run(
        self, snapshot: Snapshot, commit: str, command: Command, on_output: Callable[[str], None]
    ) -> Ran:
        name = await self._idle.get()
        try:
            on_output("")
            copy = CopyFolder.named(self._repository, name)
            await off_loop(lambda: copy.fill(None, snapshot, commit, commit))
            return await self._shells.run(name, copy.root(snapshot), command, on_output)
        finally:
            self._idle.put_nowait(name)
