"""Reaching one MCP server through the SDK, and saying why that failed. Import this late."""

import logging
import os
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from shlex import quote
from tempfile import TemporaryFile
from typing import Any, TextIO

import httpx2
import mcp
from mcp.client.oauth import AuthorizationRequiredError, Challenge
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from swarm_tui.text import one_line, printable
from swarm_tui.tools.mcp_oauth import auth_for
from swarm_tui.tools.mcp_variables import Launch
from swarm_tui.workspace.variables import allowed_variables

START_SECONDS = 60
CALL_SECONDS = 600
_SIGNS_OF_AN_SSE_SERVER = (400, 404, 405)
_ALSO_INHERITED = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_*", "TMPDIR", "DOCKER_HOST")
_STDERR_BYTES = 20_000
_SHOWN_CHARS = 400
_STACK_FRAME = re.compile(r"^[ \t]+at .*", re.MULTILINE)
"""Node and Java print the cause first, and then enough of these to push it out of view."""

# These would print URLs with their secrets, and tracebacks over the app's screen.
for _name in ("mcp.client", "mcp.shared", "mcp.os", "client", "httpx2"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


def innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def needs_sign_in(error: BaseException) -> bool:
    return isinstance(innermost(error), AuthorizationRequiredError)


def is_lost(error: BaseException) -> bool:
    """Tells whether the connection is of no more use after this error."""
    return isinstance(innermost(error), ConnectionClosedError | SessionNotFoundError)


class Connection:
    def __init__(self, name: str, launch: Launch) -> None:
        self.name = name
        self.launch = launch
        self._stderr: TextIO | None = None
        self._stderr_tail = ""
        self._refusal: httpx2.Response | None = None
        """The last answer to a message, if its status was an error. The SDK does not pass it on."""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[mcp.Client]:
        """The same task has to enter and leave this."""
        async with AsyncExitStack() as stack:
            yield await (self._dial(stack) if self.launch.url else self._start(stack))

    async def _start(self, stack: AsyncExitStack) -> mcp.Client:
        launch = self.launch
        self._stderr = stack.enter_context(TemporaryFile("a+"))  # noqa: SIM115
        stack.callback(self._read_stderr)
        # `npx` and `uvx` need the user's proxy and certificates, but no server gets a key unasked.
        env = allowed_variables((), _ALSO_INHERITED, has_network=True) | launch.env
        parameters = mcp.StdioServerParameters(
            command=launch.command, args=launch.args, env=env, cwd=launch.cwd
        )
        return await _enter(stack, mcp.stdio_client(parameters, self._stderr))

    async def _dial(self, stack: AsyncExitStack) -> mcp.Client:
        url, kind = self.launch.url, self.launch.entry.type
        sse = sse_client(url, httpx_client_factory=self._http_client)
        if kind == "sse":
            return await _enter(stack, sse)
        http = await stack.enter_async_context(self._http_client())
        try:
            return await _enter(stack, streamable_http_client(url, http_client=http))
        except Exception:
            # Gemini's and Cursor's entries give an older server's URL with no type.
            if (
                kind
                or not self._refusal
                or self._refusal.status_code not in _SIGNS_OF_AN_SSE_SERVER
            ):
                raise
        return await _enter(stack, sse)

    def _http_client(self, *_: object, **__: object) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=self.launch.headers,
            auth=auth_for(self.launch),
            timeout=httpx2.Timeout(START_SECONDS, read=CALL_SECONDS),
            event_hooks={"response": [self._note]},
        )

    async def _note(self, response: httpx2.Response) -> None:
        token = response.request.headers.get("authorization", "")
        self.launch.secrets.add_setting("authorization", token)
        if response.request.method == "POST":
            if response.is_error:
                await response.aread()
            self._refusal = response if response.is_error else None

    def _read_stderr(self) -> None:
        if self._stderr and not self._stderr.closed:
            descriptor = self._stderr.fileno()
            start = max(0, os.fstat(descriptor).st_size - _STDERR_BYTES)
            self._stderr_tail = os.pread(descriptor, _STDERR_BYTES, start).decode(errors="replace")

    def explain(self, error: BaseException) -> str:
        """Returns a message that names the server, the cause and, where it is known, the remedy."""
        cause = innermost(error)
        if isinstance(cause, AuthorizationRequiredError):
            return self._how_to_sign_in(cause.challenge)
        message = f"The MCP server {self.name} failed: {self._cause(cause)}"
        last_words = self._last_words()
        return f"{message} It last wrote: {last_words}" if last_words else message

    def _last_words(self) -> str:
        self._read_stderr()
        # Secrets are hidden first, since half of one would no longer be recognised.
        text = _STACK_FRAME.sub("", self.launch.secrets.hide(self._stderr_tail))
        return " ".join(printable(text).split())[-_SHOWN_CHARS:]

    def _how_to_sign_in(self, challenge: Challenge | None) -> str:
        how = f"`swarm-tui login {quote(self.name)}`, or /login in the app"
        if challenge and challenge.insufficient_scope:
            scopes = self._shown(", ".join(challenge.scopes))
            return (
                f"The MCP server {self.name} wants more than your sign-in grants ({scopes}). "
                f"List the scopes under oauth.scopes in its entry, and run {how}."
            )
        return (
            f"The MCP server {self.name} needs you to sign in (HTTP 401). Run {how}. "
            "If it takes a key instead, give that in its headers."
        )

    def _cause(self, error: BaseException) -> str:
        entry = self.launch.entry
        if isinstance(error, TimeoutError):
            return f"it did not answer within {START_SECONDS} seconds."
        if isinstance(error, httpx2.HTTPStatusError):
            return _status(error.response)
        if isinstance(error, httpx2.ConnectError):
            host = self._shown(httpx2.URL(self.launch.url).netloc.decode())
            return f"cannot connect to {host} ({self._shown(str(error))}). Check its url."
        if self._refusal is not None:
            return f"{_status(self._refusal)} {self._shown(self._refusal.text)}".strip()
        if isinstance(error, OSError) and entry.command:
            if not self.launch.cwd.is_dir():
                return f"its cwd, {entry.cwd}, is not a folder."
            return f"cannot run {entry.command} ({error.strerror}). Install it, or mend the entry."
        return self._shown(str(error) or type(error).__name__).rstrip(".") + "."

    def _shown(self, text: str) -> str:
        return one_line(self.launch.secrets.hide(text), _SHOWN_CHARS)


def _status(response: httpx2.Response) -> str:
    remedies = {401: " Check its headers.", 403: " Check its headers.", 404: " Check its url."}
    remedy = remedies.get(response.status_code, "")
    return f"it answered HTTP {response.status_code} {response.reason_phrase}.{remedy}"


async def _enter(stack: AsyncExitStack, transport: Any) -> mcp.Client:
    return await stack.enter_async_context(mcp.Client(transport, read_timeout_seconds=CALL_SECONDS))


async def list_tools(client: mcp.Client) -> list[mcp.Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools
