"""What all agent programs of a session share, and what each of them is started with."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from swarm_tui import events as ev
from swarm_tui.files import make_private_folder
from swarm_tui.models.protocol import ModelError
from swarm_tui.settings.agent_file import slug
from swarm_tui.settings.program_trust import config_in, not_trusted
from swarm_tui.settings.programs import RANDOM, Program, find_command, own_variables, users_file
from swarm_tui.text import one_line, some_of
from swarm_tui.workspace.approvals import Approvals
from swarm_tui.workspace.guest import Guest, HomeFile, RunningGuest
from swarm_tui.workspace.root import Root
from swarm_tui.workspace.sandbox import sandbox_problem
from swarm_tui.workspace.shells import Shells

if TYPE_CHECKING:
    from swarm_tui.agents.programs.tool_server import ToolServer

_WHAT_THEY_HAVE = (
    "An agent program runs in the sandbox, but with the network and its own login. Leave for "
    "members' sandboxed work therefore does not cover its commands."
)


class ProgramHost:
    def __init__(self, log: ev.Log, approvals: Approvals, shells: Shells, store: Path) -> None:
        self._approvals = approvals
        self._shells = shells
        self._store = store
        self._tool_server: ToolServer | None = None
        self._say_once = ev.saying_once(log)

    @property
    def tool_server(self) -> "ToolServer":
        from swarm_tui.agents.programs.tool_server import ToolServer

        self._tool_server = self._tool_server or ToolServer()
        return self._tool_server

    @asynccontextmanager
    async def started(
        self, member: str, program: Program, root: Root
    ) -> AsyncIterator[tuple[RunningGuest, Mapping[str, Any]]]:
        """Give the running program, and the options for its session."""
        config = await asyncio.to_thread(_config_for, program, root)
        untrusted = not_trusted(config, root.workspace)
        is_trusted = bool(config) and not untrusted
        guest = await asyncio.to_thread(self._guest, member, program, root, is_trusted=is_trusted)
        if self._approvals.mode != "unsafe":
            self._say_once(_WHAT_THEY_HAVE)
        if not (self._approvals.can_ask or self._approvals.never_asks_about(program.name)):
            self._say_once(
                f"Nobody is there to approve the commands of {program.title}, so they are refused. "
                f"--allow {program.name} would permit them."
            )
        if untrusted:
            self._say_once(
                f"{program.title} ignores this repository's {one_line(some_of(untrusted))}, "
                "which could run commands. To allow that, run `swarm-tui trust` or /trust."
            )
        options = program.options if is_trusted else program.untrusted_options or program.options
        async with self._shells.host(member, root, guest) as running:
            yield running, options

    def _guest(self, member: str, program: Program, root: Root, *, is_trusted: bool) -> Guest:
        command = find_command(program)
        if command is None:
            missing = f"{program.title} is not installed: there is no command {program.command}."
            raise ModelError(f"{missing} {program.how_to_install}.", "fatal")
        covers = () if is_trusted else program.untrusted_covers
        self._require_sandbox(program, [name for name in covers if (root.path / name).exists()])
        env = own_variables(program) | ({} if is_trusted else dict(program.untrusted_env))
        env |= {name: secrets.token_urlsafe() for name, value in env.items() if value == RANDOM}
        files = [
            HomeFile(users_file(place), place, is_writable=place in program.logins)
            for place in (*program.logins, *program.files, *program.guides)
            if users_file(place).exists()
        ]
        scratch = make_private_folder(self._store / "programs" / slug(member) / program.name)
        return Guest((str(command), *program.args), env, scratch, tuple(files), covers)

    def _require_sandbox(self, program: Program, to_cover: list[str]) -> None:
        problem = sandbox_problem()
        if problem and (to_cover or self._approvals.mode != "unsafe"):
            other_way = f"remove {some_of(to_cover)}" if to_cover else "use --mode unsafe"
            raise ModelError(
                f"{program.title} needs the sandbox, but {problem}. "
                f"Install bubblewrap and allow it user namespaces, or {other_way}.",
                "fatal",
            )

    async def close(self) -> None:
        if self._tool_server:
            await self._tool_server.close()


def _config_for(program: Program, root: Root) -> dict[str, str]:
    """Programs also look in the folders above their own, up to the top of the repository."""
    top = root.copy.tree if root.copy else root.path
    above = [folder for folder in root.path.parents if folder.is_relative_to(top)]
    return {
        "../" * depth + path: mark
        for depth, folder in enumerate([root.path, *above])
        for path, mark in config_in(folder, [program]).items()
    }
