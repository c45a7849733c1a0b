"""The MCP servers that a repository's `.mcp.json` files name."""

import json
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from swarm_tui.errors import UsageError
from swarm_tui.settings.json_file import plain_key, read_json_object
from swarm_tui.settings.mcp_entry import TABLE_KEYS, McpServer
from swarm_tui.settings.places import repository_folders

MCP_FILE = ".mcp.json"
MAX_SERVERS = 200
_EXAMPLE = '{"mcpServers": {"notes": {"command": "notes-server"}}}'


@dataclass(frozen=True)
class FoundServer:
    name: str
    file: Path
    source: str
    """The file, as seen from the workspace."""
    written: dict[str, Any]
    """The entry as the file has it, which is what the user is asked to trust."""
    server: McpServer

    def __str__(self) -> str:
        return f"{self.source}: MCP server {json.dumps(self.name)}: {json.dumps(self.written)}"


@dataclass
class McpFiles:
    servers: list[FoundServer] = field(default_factory=list)
    replaced: list[FoundServer] = field(default_factory=list)
    """Those whose name is taken by our own config, or by a nearer file."""
    problems: list[str] = field(default_factory=list)


def read_mcp_files(workspace: Path, taken: Collection[str]) -> McpFiles:
    """A fault costs only the file or the entry that it is in, since other programs share these."""
    found, names = McpFiles(), set(taken)
    for folder in repository_folders(workspace):
        file = folder.path / MCP_FILE
        source = os.path.relpath(file, workspace.resolve())
        try:
            entries = _entries(file)
        except UsageError as error:
            found.problems.append(f"{error} Its MCP servers are left out.")
            continue
        for name, written in entries.items():
            try:
                server = McpServer.model_validate(written).model_copy(update={"file": file})
            except ValidationError as error:
                problem = f"The MCP server {name} in {source} is left out: {_mistake(error)}."
                found.problems += [] if name in names else [problem]
                continue
            kept_in = found.replaced if name in names else found.servers
            kept_in.append(FoundServer(name, file, source, written, server))
            names.add(name)
    return found


def _entries(file: Path) -> dict[str, Any]:
    values = read_json_object(file, _EXAMPLE)
    tables = [value for key, value in values.items() if plain_key(key) in TABLE_KEYS]
    if not tables:
        # A plugin's file has its servers at the top.
        tables = [{key: value for key, value in values.items() if key not in ("$schema", "inputs")}]
    if not all(isinstance(table, dict | None) for table in tables):
        raise UsageError(f"{file} must list its servers by name, as in {_EXAMPLE}.")
    entries = {name: entry for table in tables for name, entry in (table or {}).items()}
    if len(entries) > MAX_SERVERS:
        raise UsageError(f"{file} is over the limit of {MAX_SERVERS} servers.")
    return entries


def _mistake(error: ValidationError) -> str:
    first = error.errors()[0]
    if first["type"] == "model_type":
        return "its entry must be an object, with a command or a url"
    place = ".".join(map(str, first["loc"]))
    cause = first["msg"].removeprefix("Value error, ")
    return f"wrong value for {place}: {cause}" if place else cause
