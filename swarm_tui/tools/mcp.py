"""The tools of the configured MCP servers, named `mcp__SERVER__TOOL`."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from swarm_tui.settings import McpServer
from swarm_tui.tools.mcp_names import is_named_by as is_named_by
from swarm_tui.tools.mcp_names import servers_named_by
from swarm_tui.tools.protocol import Tool

if TYPE_CHECKING:
    from swarm_tui.tools.mcp_link import Link

BARRED = "!"
"""An entry of an agent's tools that starts with this takes away the tools that it names."""


def server_named_by(entry: str, servers: Iterable[str]) -> str | None:
    """The server that an entry of an agent's `tools:` is about."""
    return next(iter(servers_named_by(entry, servers)), None)


class McpServers:
    """Each server starts when an agent first needs it, and again if it has died."""

    def __init__(
        self, servers: Mapping[str, McpServer], workspace: Path, warn: Callable[[str], None]
    ) -> None:
        self._servers = servers
        self._workspace = workspace
        self._warn = warn
        self._links: dict[str, Link] = {}

    async def all_tools(self) -> list[Tool]:
        return await self.tools_for([f"mcp__{name}".lower() for name in self._servers])

    async def tools_for(self, entries: Sequence[str]) -> list[Tool]:
        barred = [entry.removeprefix(BARRED) for entry in entries if entry.startswith(BARRED)]
        wanted = [server for entry in entries for server in servers_named_by(entry, self._servers)]
        links = [await self._link(server) for server in dict.fromkeys(wanted)]
        return [
            tool
            for tools in await asyncio.gather(*(link.tools() for link in links))
            for name, tool in tools.items()
            if any(map(name.is_granted_by, entries)) and not any(map(name.is_barred_by, barred))
        ]

    async def _link(self, server: str) -> "Link":
        if not self._links:
            # The SDK is slow to import, and the screen must not wait for it.
            await asyncio.to_thread(import_module, "swarm_tui.tools.mcp_link")
        from swarm_tui.tools.mcp_link import Link

        if server not in self._links:
            self._links[server] = Link(server, self._servers, self._workspace, self._warn)
        return self._links[server]

    async def close(self) -> None:
        await asyncio.gather(*(link.close() for link in self._links.values()))
