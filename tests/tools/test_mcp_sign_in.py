import asyncio
import json
import socket
import stat
import subprocess
import sys
from functools import partial

import httpx2
import pytest
from mcp.shared.auth import OAuthClientInformationFull

from swarm_tui import SwarmError
from swarm_tui import events as ev
from swarm_tui.settings.load import load_settings
from swarm_tui.settings.user_state import state_folder
from swarm_tui.tools.mcp_checkup import mcp_lines
from swarm_tui.tools.mcp_sign_in import hand_over, sign_in, sign_out
from swarm_tui.tui.app import SwarmApp
from tests.scripted import call
from tests.support import PROGRAM, write_files
from tests.tools.mcp_hosting import Gatekeeper, hosted
from tests.tui.user import User
from tests.workspace.sandboxes import needs_sandbox

SEARCH = call("tool_search", query="mcp")
ADD = call("mcp__sums__add", a=2, b=3)


@pytest.fixture
def keeper(user_config, monkeypatch):
    for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSH_CONNECTION", "yes")
    gatekeeper = Gatekeeper()
    with hosted(gatekeeper.app):
        configure(user_config, url=gatekeeper.url)
        yield gatekeeper


def configure(user_config, **entry):
    write_files(user_config, {"config.json": json.dumps({"mcpServers": {"sums": entry}})})


def where_the_browser_ends(url):
    return httpx2.get(url, trust_env=False).headers["location"]


async def sign_in_by_pasting(workspace):
    links = asyncio.Queue()

    async def paste():
        await hand_over(where_the_browser_ends(await links.get()))

    pasting = asyncio.create_task(paste())
    try:
        return await sign_in(load_settings(workspace), workspace, "sums", links.put_nowait)
    finally:
        pasting.cancel()


@pytest.fixture
def add(server, run):
    """Returns what an unattended run gets for 2 + 3, and what it tells the user."""

    async def add_once():
        server.script = lambda seen: [SEARCH, ADD, "done"][len(seen.results)]
        events = []
        await run("go", settings={"allow": "mcp__sums"}, on_event=events.append)
        notices = [event.text for event in events if isinstance(event, ev.Noticed)]
        return server.requests[-1].last, " ".join(notices)

    return add_once


async def test_an_unattended_run_says_what_to_run_and_begins_no_sign_in(keeper, add):
    _, notices = await add()
    assert "Run `swarm-tui login sums`" in notices
    assert not keeper.clients


async def test_a_pasted_address_signs_in_from_the_command_line(keeper, workspace, add):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*PROGRAM, "login", "sums"], cwd=workspace, text=True, **pipes) as login:
        link = next(line for line in login.stdout if line.startswith("http"))
        address = where_the_browser_ends(link.strip())
        stale = address.replace("state=", "state=old")
        output, errors = login.communicate(f"what?\n{stale}\n {address} \r\n")
    assert "Signed in to sums, which has 1 tool." in output
    assert "Paste the whole address" in errors
    assert "No sign-in is waiting" in errors
    assert await add() == ("5", "")
    (file,) = state_folder("mcp-sign-ins").iterdir()
    assert (stat.S_IMODE(file.stat().st_mode), stat.S_IMODE(file.parent.stat().st_mode)) == (
        0o600,
        0o700,
    )


async def test_a_browser_on_this_machine_needs_no_pasting(keeper, workspace, tmp_path, monkeypatch):
    browser = tmp_path / "browser"
    visit = "from urllib.request import *; build_opener(ProxyHandler({})).open(sys.argv[1])"
    browser.write_text(f"#!{sys.executable}\nimport sys; {visit}")
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    assert "Signed in" in await sign_in(load_settings(workspace), workspace, "sums", print)


async def test_a_sign_in_from_the_app_gives_the_open_session_its_tools(keeper, server, workspace):
    server.plays(orchestrator=[SEARCH, "no tools yet", SEARCH, ADD, "all added"])
    app = SwarmApp(workspace, server.settings | {"allow": "mcp__sums"}, None, None)
    async with app.run_test(size=(120, 40)) as pilot:
        user = User(pilot)
        await user.sees("budget")
        await user.enters("add")
        await user.sees("needs you to sign in", "no tools yet")
        await user.enters("/login sums")
        await user.sees("/authorize?")
        await user.enters(f"/login {where_the_browser_ends(app.clipboard)}")
        await user.sees("Signed in to sums")
        await user.enters("again")
        await user.sees("all added")
        assert server.requests[-1].last == "5"
        await user.enters("/logout sums")
        await user.sees("Signed out of sums")


async def test_a_later_run_refreshes_the_token_until_that_is_refused(keeper, workspace, add):
    await sign_in_by_pasting(workspace)
    for _ in ("the first refresh token", "the one that replaced it"):
        keeper.access.clear()
        assert await add() == ("5", "")
    assert len(keeper.issued) == 6
    await keeper.revoke_token(None)
    assert "swarm-tui login sums" in (await add())[1]
    await sign_in_by_pasting(workspace)
    assert await add() == ("5", "")


async def test_tokens_belong_to_the_url_and_end_with_a_logout(keeper, workspace, user_config, add):
    def doctor():
        return asyncio.to_thread(lambda: [*mcp_lines(load_settings(workspace), workspace)])

    await sign_in_by_pasting(workspace)
    configure(user_config, url=f"{keeper.url}?other")
    assert "swarm-tui login sums" in (await add())[1]
    configure(user_config, url=keeper.url)
    assert (await doctor())[0][2].endswith(", signed in.")
    assert await sign_out(load_settings(workspace), workspace, "sums") == "Signed out of sums."
    assert not keeper.access
    assert (await doctor())[0][2].endswith(", not signed in.")


async def test_a_declined_sign_in_says_so(keeper, workspace):
    keeper.declines = True
    with pytest.raises(SwarmError, match=r"Signing in to sums failed.*access_denied"):
        await sign_in_by_pasting(workspace)


async def test_a_server_that_registers_nobody_takes_the_entrys_client(
    keeper, workspace, user_config, add, monkeypatch
):
    strict = Gatekeeper()
    with hosted(partial(strict.app, registers=False)):
        configure(user_config, url=strict.url)
        with pytest.raises(SwarmError, match=r"oauth\.clientId"):
            await sign_in_by_pasting(workspace)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        strict.clients["ours"] = OAuthClientInformationFull(
            client_id="ours",
            client_secret="the client's secret",
            redirect_uris=[f"http://localhost:{port}/callback"],
            token_endpoint_auth_method="client_secret_post",
            scope="read write",
        )
        monkeypatch.setenv("CLIENT_SECRET", "the client's secret")
        oauth = {"clientId": "ours", "clientSecret": "${CLIENT_SECRET}", "callbackPort": port}
        configure(user_config, url=strict.url, oauth=oauth | {"scope": "read"})
        await sign_in_by_pasting(workspace)
        strict.access.clear()
        assert await add() == ("5", "")
        assert [token.scopes for token in strict.access.values()] == [["read"]]


async def test_a_header_of_the_entrys_own_is_sent_in_place_of_a_sign_in(
    keeper, workspace, user_config, add, monkeypatch
):
    await sign_in_by_pasting(workspace)
    configure(user_config, url=keeper.url, headers={"Authorization": "Bearer ${PAT}"})
    monkeypatch.setenv("PAT", "wrong")
    assert "HTTP 401 Unauthorized. Check its headers." in (await add())[1]
    monkeypatch.setenv("PAT", keeper.issued[0])
    assert await add() == ("5", "")


@needs_sandbox
async def test_a_sandboxed_command_cannot_read_the_tokens(keeper, workspace, use_tools):
    await sign_in_by_pasting(workspace)
    (file,) = state_folder("mcp-sign-ins").iterdir()
    assert keeper.issued[0].encode() in file.read_bytes()
    write_files(file.parents[2], {"beside": "looked"})
    command = f"cat {file.parents[2]}/beside; grep -c {keeper.issued[0][:12]} {file}"
    sandbox = {"readable": [str(file.parents[2])]}
    (result,) = await use_tools(call("bash", command=command), mode="auto", sandbox=sandbox)
    assert "looked" in result
    assert "No such file" in result or "not permitted" in result
