"""Keeping one MCP server connected, and calling its tools. Import this late."""

import asyncio
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mcp
from mcp.client.oauth import OAuthError

from swarm_tui.errors import Refusal, UsageError
from swarm_tui.models.protocol import ToolSpec
from swarm_tui.settings import McpServer
from swarm_tui.tools.mcp_connection import (
    START_SECONDS,
    Connection,
    is_lost,
    list_tools,
    needs_sign_in,
)
from swarm_tui.tools.mcp_names import ToolName, name_tools
from swarm_tui.tools.mcp_oauth import auth_for
from swarm_tui.tools.mcp_results import output_of
from swarm_tui.tools.mcp_variables import Launch, Secrets, fill_in
from swarm_tui.tools.protocol import Tool, ToolContext, ToolOutput
from swarm_tui.workspace.permissions import Action


@dataclass
class _Start:
    """One start of the server, and how it has gone."""

    is_settled: asyncio.Event = field(default_factory=asyncio.Event)
    connection: Connection | None = None
    client: mcp.Client | None = None
    """It is set for as long as the server is up."""
    failure: str = ""
    wants_sign_in: bool = False
    refused_token: str | None = None


class Link:
    def __init__(
        self,
        name: str,
        servers: Mapping[str, McpServer],
        workspace: Path,
        warn: Callable[[str], None],
    ) -> None:
        self._name = name
        self._servers = servers
        self._workspace = workspace
        self._warn = warn
        self._tools: dict[ToolName, Tool] = {}
        self._keepers: list[asyncio.Task[None]] = []
        self._start = self._start_again()

    async def tools(self) -> dict[ToolName, Tool]:
        """A server that could not start has none, and is tried again only after a sign-in."""
        start = self._start
        if start.wants_sign_in and start.connection:
            token = await _stored_token(start.connection.launch)
            if token != start.refused_token and start is self._start:
                self._start = self._start_again()
        await self._start.is_settled.wait()
        return self._tools

    def _start_again(self) -> _Start:
        start = _Start()
        keeper = asyncio.create_task(self._keep(start))
        # However it ends, nobody may be left waiting for it.
        keeper.add_done_callback(lambda _: start.is_settled.set())
        self._keepers.append(keeper)
        return start

    async def _keep(self, start: _Start) -> None:
        try:
            launch = fill_in(self._servers[self._name], self._workspace)
        except UsageError as error:
            start.failure = f"The MCP server {self._name} is left out: {error}"
        else:
            start.connection = Connection(self._name, launch)
            await self._stay_connected(start, start.connection)
        if start is self._start:
            self._warn(start.failure)

    async def _stay_connected(self, start: _Start, connection: Connection) -> None:
        """The SDK's connection has to be opened and closed by one task."""
        try:
            async with asyncio.timeout(START_SECONDS) as limit, connection.open() as client:
                self._tools = self._wrap_all(await list_tools(client), connection.launch)
                limit.reschedule(None)
                start.client = client
                start.is_settled.set()
                await asyncio.Future()
        except Exception as error:
            start.client = None
            start.failure = connection.explain(error)
            if needs_sign_in(error):
                start.refused_token = await _stored_token(connection.launch)
                start.wants_sign_in = True

    def _wrap_all(self, listed: list[mcp.Tool], launch: Launch) -> dict[ToolName, Tool]:
        names = name_tools(self._name, [tool.name for tool in listed], self._servers)
        return {
            names[tool.name]: self._wrap(tool, names[tool.name], launch.secrets)
            for tool in listed
            if launch.entry.offers(tool.name)
        }

    def _wrap(self, listed: mcp.Tool, name: ToolName, secrets: Secrets) -> Tool:
        async def run(arguments: dict[str, Any], context: ToolContext) -> ToolOutput:
            title = f"call {listed.name} on {self._name}"
            detail = json.dumps(arguments, indent=2, ensure_ascii=False)
            await context.permit(Action(name.offered, "mcp", title, detail, also_called=name.exact))
            return await self._call(listed.name, arguments)

        description = secrets.hide(listed.description or listed.name)
        schema = secrets.hide_within(listed.input_schema)
        return Tool(ToolSpec(name.offered, description, schema), run)

    async def _call(self, tool: str, arguments: dict[str, Any]) -> ToolOutput:
        if self._start.is_settled.is_set() and self._start.client is None:
            self._start = self._start_again()
        start, keeper = self._start, self._keepers[-1]
        await start.is_settled.wait()
        if start.client is None or start.connection is None:
            raise Refusal(start.failure)
        try:
            result = await start.client.call_tool(tool, arguments)
        except Exception as error:
            start.failure = start.connection.explain(error)
            if needs_sign_in(error):
                self._warn(start.failure)
            if is_lost(error):
                start.client = None
                keeper.cancel()
            raise Refusal(start.failure) from None
        return await asyncio.to_thread(output_of, result, start.connection.launch.secrets)

    async def close(self) -> None:
        for keeper in self._keepers:
            keeper.cancel()
        await asyncio.gather(*self._keepers, return_exceptions=True)


async def _stored_token(launch: Launch) -> str | None:
    """A sign-in may happen in another terminal, so only the store can tell of it."""
    auth = auth_for(launch)
    with suppress(OAuthError):
        tokens = await auth.get_tokens() if auth else None
        return tokens.access_token if tokens else None
    return None
