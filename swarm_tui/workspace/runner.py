"""Running a command on a commit: the seam under checks and gates."""

import asyncio
import os
import secrets
import stat
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from swarm_tui.records import Snapshot
from swarm_tui.workspace.copies import CopyFolder
from swarm_tui.workspace.git import off_loop
from swarm_tui.workspace.repository import Repository
from swarm_tui.workspace.shells import Command, Ran, Shells

MOST_AT_ONCE = min(8, max(2, os.cpu_count() or 1))
REPORT_VARIABLE = "SWARM_REPORT"
MAX_REPORT_BYTES = 200_000_000
# It lies in the copy's own `.git`, which every sandbox can write to and every filling makes anew.
_REPORT_NAME = "swarm-report.xml"


class CommitRunner(Protocol):
    async def run(
        self, snapshot: Snapshot, commit: str, command: Command, on_output: Callable[[str], None]
    ) -> Ran:
        """Run it on the commit's files and nothing that an earlier run left. Cancelling kills it.

        `snapshot` names the ignored files and folders that the project needs beside the commit.
        `on_output` is first called, with no text, when the command's wait for a place is over.
        """


class LocalRunner:
    def __init__(self, repository: Repository, shells: Shells, width: int = MOST_AT_ONCE) -> None:
        self._repository = repository
        self._shells = shells
        # Last in, first out, so that a second copy is made only when two run at once.
        self._idle: asyncio.LifoQueue[str] = asyncio.LifoQueue()
        # A git that outlived a killed program may still be writing to that one's copies.
        batch = secrets.token_hex(2)
        for number in range(width, 0, -1):
            self._idle.put_nowait(f"check-{number}-{batch}")

    async def run(
        self, snapshot: Snapshot, commit: str, command: Command, on_output: Callable[[str], None]
    ) -> Ran:
        name = await self._idle.get()
        try:
            on_output("")
            copy = CopyFolder.named(self._repository, name)
            await off_loop(lambda: copy.fill(None, snapshot, commit, commit))
            root = copy.root(snapshot)
            if not command.wants_report:
                return await self._shells.run(name, root, command, on_output)
            reporting = _with_report_path(command, root.path.relative_to(copy.tree))
            ran = await self._shells.run(name, root, reporting, on_output)
            return replace(ran, report=await off_loop(lambda: _read_report(copy.tree)))
        finally:
            self._idle.put_nowait(name)


def _with_report_path(command: Command, subfolder: Path) -> Command:
    """The shell works the path out, because only some sandboxes show the copy at another place."""
    way_to_top = "./" + "../" * len(subfolder.parts)
    path = f"$(cd -P {way_to_top} && pwd)/.git/{_REPORT_NAME}"
    return replace(command, text=f'export {REPORT_VARIABLE}="{path}"; {command.text}')


def _read_report(tree: Path) -> bytes | None:
    """The command may have put a link or a pipe in place of the report or of its folder."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with ExitStack() as opened:
        try:
            folder = os.open(tree / ".git", flags | os.O_DIRECTORY)
            opened.callback(os.close, folder)
            report = os.open(_REPORT_NAME, flags, dir_fd=folder)
            opened.callback(os.close, report)
        except OSError:
            return None
        about = os.fstat(report)
        if not stat.S_ISREG(about.st_mode) or about.st_size > MAX_REPORT_BYTES:
            return None
        with os.fdopen(report, "rb", closefd=False) as file:
            return file.read(about.st_size)
