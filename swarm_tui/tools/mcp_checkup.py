"""What `doctor` says about MCP servers. Nothing is started, and no server is contacted."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from swarm_tui.errors import Diagnosis, UsageError
from swarm_tui.settings import McpServer
from swarm_tui.settings.load import Loaded
from swarm_tui.text import some_of
from swarm_tui.tools.mcp_variables import Launch, fill_in

_FILES_OF_OTHERS = (".vscode/mcp.json", ".cursor/mcp.json")


def mcp_lines(loaded: Loaded, workspace: Path) -> Iterator[Diagnosis]:
    """Yields a grade, a subject and a text for each server that was found or left out."""
    for name, entry in loaded.settings.mcp_servers.items():
        source = os.path.relpath(entry.file, workspace.resolve()) if entry.file else "your settings"
        try:
            yield Diagnosis("ok", "mcp", f"{name}, from {source}: {_describe(entry, workspace)}")
        except UsageError as error:
            yield Diagnosis("note", "mcp", f"{name}, from {source}, is left out: {error}")
    for name, why in loaded.mcp_left_out.items():
        yield Diagnosis("note", "mcp", f"{name} is left out: {why}")
    for found in loaded.mcp_files.replaced:
        why = "your settings or a nearer file have a server of that name."
        yield Diagnosis("note", "mcp", f"{found.name}, from {found.source}, is left out: {why}")
    for problem in loaded.mcp_files.problems:
        yield Diagnosis("note", "mcp", problem)
    for file in _FILES_OF_OTHERS:
        if (workspace / file).is_file():
            yield Diagnosis(
                "note", "mcp", f"{file} is not read. Its entries can be pasted into .mcp.json."
            )


def _describe(entry: McpServer, workspace: Path) -> str:
    launch = fill_in(entry, workspace)
    unused = f" Not used: {some_of(entry.unused_keys)}." if entry.unused_keys else ""
    if entry.url:
        # A pasted URL may have a key in its path or query.
        host = entry.url.split("://")[-1].split("/")[0].split("?")[0].rpartition("@")[2]
        return f"{entry.type or 'http'} at {host}{_sign_in_state(launch)}.{unused}"
    if not launch.cwd.is_dir():
        raise UsageError(f"its cwd, {entry.cwd}, is not a folder.")
    program = launch.cwd / launch.command if "/" in launch.command else launch.command
    if not shutil.which(program, path=launch.env.get("PATH")):
        raise UsageError(f"there is no program {entry.command}. Install it, or mend the entry.")
    return f"runs {entry.command}.{unused}"


def _sign_in_state(launch: Launch) -> str:
    from mcp.client.oauth import OAuthError

    from swarm_tui.tools.mcp_oauth import auth_for

    if (auth := auth_for(launch)) is None:
        return ""
    try:
        state = asyncio.run(auth.status()).state
    except OAuthError as error:
        raise UsageError(f"its stored sign-in cannot be read ({error}).") from None
    words = {"authorized": "signed in", "expired": "its sign-in has expired"}
    return f", {words.get(state, 'not signed in')}"
