"""The tools of the configured MCP servers, named `mcp__SERVER__TOOL`."""

import asyncio
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, TextIO

from swarm_tui.errors import Refusal
from swarm_tui.models.protocol import ToolSpec
from swarm_tui.settings import McpServer
from swarm_tui.text import clip_middle, one_line
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS, Tool, ToolContext, ToolOutput
from swarm_tui.workspace.permissions import Action

if TYPE_CHECKING:
    import mcp

START_SECONDS = 60
CALL_SECONDS = 600
MAX_NAME_CHARS = 64
BARRED = "!"
"""An entry of an agent's tools that starts with this takes away the tools that it names."""


def _prefix(server: str) -> str:
    return _tool_name(f"mcp__{server}")


def _tool_name(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:MAX_NAME_CHARS]


def server_named_by(entry: str, servers: Iterable[str]) -> str | None:
    """The server that an entry of an agent's `tools:` is about."""
    return next((s for s in servers if f"{entry}__".startswith(f"{_prefix(s)}__".lower())), None)


def is_named_by(name: str, pattern: str) -> bool:
    """Tells whether a pattern names this tool or its server. A `*` in it stands for any text."""
    spelled = "*".join(map(_tool_name, pattern.lower().split("*")))
    return fnmatchcase(name.lower(), spelled) or fnmatchcase(name.lower(), f"{spelled}__*")


class McpServers:
    """Each server starts when an agent first needs it, and again if it has died."""

    def __init__(
        self, servers: Mapping[str, McpServer], workspace: Path, warn: Callable[[str], None]
    ) -> None:
        self._servers = servers
        self._workspace = workspace
        self._warn = warn
        self._tools: dict[str, asyncio.Future[list[Tool]]] = {}
        self._clients: dict[str, mcp.Client] = {}
        self._keepers: dict[str, asyncio.Task[None]] = {}

    async def all_tools(self) -> list[Tool]:
        return await self.tools_for([_prefix(name).lower() for name in self._servers])

    async def tools_for(self, entries: Sequence[str]) -> list[Tool]:
        wanted = {e: server for e in entries if (server := server_named_by(e, self._servers))}
        barred = [entry.removeprefix(BARRED) for entry in entries if entry.startswith(BARRED)]
        for server in wanted.values():
            self._start(server)
        return [
            tool
            for entry, server in wanted.items()
            for tool in await asyncio.shield(self._tools[server])
            if entry in (tool.spec.name.lower(), _prefix(server).lower())
            and not any(is_named_by(tool.spec.name, pattern) for pattern in barred)
        ]

    def _start(self, server: str) -> None:
        if server not in self._tools:
            self._tools[server] = asyncio.Future()
            self._keepers[server] = asyncio.create_task(self._keep(server, self._tools[server]))

    async def _keep(self, server: str, tools: asyncio.Future[list[Tool]]) -> None:
        """The SDK's connection has to be opened and closed by one task."""
        await asyncio.to_thread(import_module, "mcp")
        with TemporaryFile("w+", errors="replace") as errors:
            try:
                async with asyncio.timeout(START_SECONDS) as limit, AsyncExitStack() as stack:
                    client = await self._connect(self._servers[server], stack, errors)
                    self._clients[server] = client
                    tools.set_result([self._wrap(server, t) for t in await _list_tools(client)])
                    limit.reschedule(None)
                    await asyncio.Future()
            except Exception as error:
                errors.seek(0)
                self._warn(
                    f"The MCP server {server} failed: {_cause(error)} {errors.read()[-300:]}"
                )
                if not tools.done():
                    tools.set_result([])

    async def _connect(
        self, config: McpServer, stack: AsyncExitStack, errors: TextIO
    ) -> "mcp.Client":
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        if config.url:
            timeout = httpx2.Timeout(START_SECONDS, read=CALL_SECONDS)
            http = httpx2.AsyncClient(headers=_expanded(config.headers), timeout=timeout)
            await stack.enter_async_context(http)
            transport = streamable_http_client(config.url, http_client=http)
        else:
            parameters = StdioServerParameters(
                command=config.command or "",
                args=config.args,
                env=_expanded(config.env),
                cwd=self._workspace,
            )
            transport = stdio_client(parameters, errors)
        return await stack.enter_async_context(Client(transport, read_timeout_seconds=CALL_SECONDS))

    def _wrap(self, server: str, listed: "mcp.Tool") -> Tool:
        name = _tool_name(f"{_prefix(server)}__{listed.name}")

        async def run(arguments: dict[str, Any], context: ToolContext) -> ToolOutput:
            detail = json.dumps(arguments, indent=2, ensure_ascii=False)
            await context.permit(Action(name, "mcp", f"call {listed.name} on {server}", detail))
            self._start(server)
            await asyncio.shield(self._tools[server])
            try:
                result = await self._clients[server].call_tool(listed.name, arguments)
            except Exception as error:
                if "closed" in _cause(error).lower() and server in self._tools:
                    del self._tools[server]
                    self._keepers[server].cancel()
                raise Refusal(f"The MCP server {server} failed: {_cause(error)}") from None
            text = "\n".join(map(_block_text, result.content))
            if not text and result.structured_content is not None:
                text = json.dumps(result.structured_content)
            return ToolOutput(
                clip_middle(text, MAX_OUTPUT_CHARS) or "[No output.]", is_error=result.is_error
            )

        return Tool(ToolSpec(name, listed.description or listed.name, listed.input_schema), run)

    async def close(self) -> None:
        for keeper in self._keepers.values():
            keeper.cancel()
        await asyncio.gather(*self._keepers.values(), return_exceptions=True)


async def _list_tools(client: "mcp.Client") -> list["mcp.Tool"]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _block_text(block: Any) -> str:
    block = getattr(block, "resource", block)
    return str(getattr(block, "text", None) or getattr(block, "uri", "[Content that is not text.]"))


def _expanded(values: Mapping[str, str]) -> dict[str, str]:
    return {name: os.path.expandvars(value) for name, value in values.items()}


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return one_line(str(error) or type(error).__name__)
