"""Serving the board and a role's other tools over MCP, on loopback, with a token for each member."""

import asyncio
import logging
import secrets
import socket
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import uvicorn
from mcp import types
from mcp.server import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from swarm_tui.models.protocol import ToolSpec
from swarm_tui.settings.programs import SERVER
from swarm_tui.tools.protocol import ToolOutput

# Codex asks before any tool that does not say this of itself. Ours ask for themselves.
_HARMLESS = types.ToolAnnotations(destructive_hint=False, open_world_hint=False)
_SHOWN_AT_ONCE = {"anthropic/alwaysLoad": True}

# With no handler, their warnings would be printed across the screen.
for _library in ("uvicorn", "mcp", "acp"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Offer:
    tools: Sequence[ToolSpec]
    call: Callable[[str, dict[str, Any]], Awaitable[ToolOutput]]


@dataclass(frozen=True)
class Address:
    url: str
    authorization: str


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The signals belong to the app."""
        yield


class ToolServer:
    def __init__(self) -> None:
        self._offers: dict[str, Offer] = {}
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/mcp"
        server: Server[Any] = Server(SERVER, on_list_tools=self._list, on_call_tool=self._call)
        self._manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        config = uvicorn.Config(
            self._admit, interface="asgi3", lifespan="off", ws="none", log_config=None
        )
        self._http = _Uvicorn(config)
        self._serving = asyncio.create_task(self._serve())

    @contextmanager
    def offering(self, offer: Offer) -> Iterator[Address]:
        """The token works until this is left."""
        authorization = f"Bearer {secrets.token_urlsafe()}"
        self._offers[authorization] = offer
        try:
            yield Address(self._url, authorization)
        finally:
            del self._offers[authorization]

    async def close(self) -> None:
        self._http.should_exit = self._http.force_exit = True
        await self._serving

    async def _serve(self) -> None:
        async with self._manager.run():
            await self._http.serve([self._socket])

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        if Headers(scope=scope).get("authorization") not in self._offers:
            await Response(status_code=401)(scope, receive, send)
        elif scope["method"] != "POST":
            # We never speak first, so there is no stream to listen to.
            await Response(status_code=405)(scope, receive, send)
        else:
            await self._manager.handle_request(scope, receive, send)

    def _offer_for(self, context: ServerRequestContext[Any]) -> Offer:
        assert context.request
        return self._offers[context.request.headers["authorization"]]

    async def _list(self, context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=spec.name,
                description=spec.description,
                input_schema=dict(spec.parameters),
                annotations=_HARMLESS,
                _meta=_SHOWN_AT_ONCE,
            )
            for spec in self._offer_for(context).tools
        ]
        return types.ListToolsResult(tools=tools)

    async def _call(
        self, context: ServerRequestContext[Any], wanted: types.CallToolRequestParams
    ) -> types.CallToolResult:
        output = await self._offer_for(context).call(wanted.name, wanted.arguments or {})
        content = types.TextContent(text=output.text)
        return types.CallToolResult(content=[content], is_error=output.is_error)
