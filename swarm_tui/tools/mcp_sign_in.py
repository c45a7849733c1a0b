"""Signing in to an MCP server with OAuth, and out again. Import this late."""

import asyncio
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from threading import Thread

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    Challenge,
    OAuthError,
    PreRegistrationRequiredError,
    UserAuth,
    authorize_in_browser,
)

from swarm_tui.errors import SwarmError, UsageError, did_you_mean
from swarm_tui.settings.load import Loaded
from swarm_tui.text import counted, one_line, some_of
from swarm_tui.tools.mcp_connection import (
    START_SECONDS,
    Connection,
    innermost,
    list_tools,
)
from swarm_tui.tools.mcp_oauth import auth_for
from swarm_tui.tools.mcp_variables import fill_in

WAIT_SECONDS = 600
_CALLBACK = re.compile(r"http://(127\.0\.0\.1|localhost):\d{1,5}/[\w/.-]*\?([!-~]*&)?state=[!-~]+")


async def sign_in(loaded: Loaded, workspace: Path, name: str, show: Callable[[str], None]) -> str:
    """Calls `show` with the address to visit, waits for the browser, and returns what to say."""
    connection, auth = _server(loaded, workspace, name)

    async def send_the_user_to(start_url: str) -> None:
        # The SDK gives a local address that redirects, which is of no use over SSH.
        show((await _visit(start_url)).headers["location"])
        _open_browser(start_url)

    try:
        challenge = await _challenge(connection)
        if connection.launch.client_id:
            issuer = (await auth.discover()).authorization_server.issuer
            auth = auth_for(connection.launch, issuer) or auth
        await authorize_in_browser(auth, challenge, open_url=send_the_user_to, timeout=WAIT_SECONDS)
    except PreRegistrationRequiredError:
        raise SwarmError(
            f"{name} lets in only programs that were registered with it beforehand. Give a "
            "client's oauth.clientId and oauth.callbackPort in its entry, or a token in its headers."
        ) from None
    except OAuthError as error:
        cause = connection.launch.secrets.hide(f"{error}. {error.description or ''}")
        raise SwarmError(f"Signing in to {name} failed: {one_line(cause, 400)}") from None
    try:
        tools = await _count_tools(connection)
    except Exception as error:
        raise SwarmError(f"You were signed in. {connection.explain(error)}") from None
    return f"Signed in to {name}, which has {counted(tools, 'tool')}."


async def hand_over(pasted: str) -> None:
    """Does for a browser on another machine what it could not: visits the address it was sent to."""
    address = "".join(pasted.split()).strip("\"'")
    if not _CALLBACK.fullmatch(address):
        raise UsageError("Paste the whole address that the browser ends on. It has `state=` in it.")
    try:
        (await _visit(address)).raise_for_status()
    except (httpx2.HTTPError, httpx2.InvalidURL):
        raise UsageError("No sign-in is waiting for that address. Use the newest link.") from None


async def sign_out(loaded: Loaded, workspace: Path, name: str) -> str:
    _, auth = _server(loaded, workspace, name)
    try:
        if await auth.get_tokens() is None:
            return f"You are not signed in to {name}."
        is_revoked = await auth.delete_tokens()
    except OAuthError as error:
        raise SwarmError(f"Signing out of {name} failed: {error}.") from None
    if is_revoked:
        return f"Signed out of {name}."
    return f"Signed out of {name}. Its tokens are deleted here, but the server did not revoke them."


def remote_servers(loaded: Loaded) -> list[str]:
    return [name for name, entry in loaded.settings.mcp_servers.items() if entry.url]


def _server(loaded: Loaded, workspace: Path, name: str) -> tuple[Connection, UserAuth]:
    if name in loaded.mcp_left_out:
        raise UsageError(f"The MCP server {name} is left out: {loaded.mcp_left_out[name]}")
    if name not in loaded.settings.mcp_servers:
        known = remote_servers(loaded)
        hint = did_you_mean(name, known) or f" Those with a url: {some_of(known) or 'none'}."
        raise UsageError(f"There is no MCP server {name!r}.{hint}")
    try:
        launch = fill_in(loaded.settings.mcp_servers[name], workspace)
    except UsageError as error:
        raise UsageError(f"The MCP server {name} is left out: {error}") from None
    if (auth := auth_for(launch)) is None:
        raise UsageError(
            f"{name} takes no sign-in: its entry has a command, a login of its own, or oauth: false."
        )
    return Connection(name, launch), auth


async def _challenge(connection: Connection) -> Challenge | None:
    """Returns the server's refusal, which says where to sign in. Some list their tools to anybody."""
    try:
        await _count_tools(connection)
    except Exception as error:
        cause = innermost(error)
        if isinstance(cause, AuthorizationRequiredError):
            return cause.challenge
        if not isinstance(cause, OAuthError):
            raise SwarmError(connection.explain(error)) from None
    return None


async def _count_tools(connection: Connection) -> int:
    async with asyncio.timeout(START_SECONDS), connection.open() as client:
        return len(await list_tools(client))


async def _visit(local_url: str) -> httpx2.Response:
    async with httpx2.AsyncClient(trust_env=False) as client:
        return await client.get(local_url)


def _open_browser(url: str) -> None:
    """With no desktop, Python would start a text browser in the terminal that we are drawing on."""
    is_at_a_mac = sys.platform == "darwin" and not os.getenv("SSH_CONNECTION")
    if is_at_a_mac or any(map(os.getenv, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        quiet = subprocess.DEVNULL
        command = [sys.executable, "-I", "-m", "webbrowser", "-t", url]
        opener = subprocess.Popen(
            command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
        )
        Thread(target=opener.wait, daemon=True).start()
