import json
import re
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.responses import PlainTextResponse

from swarm_tui import AgentType
from swarm_tui import events as ev
from swarm_tui.messages import Image
from swarm_tui.settings.load import load_settings
from swarm_tui.settings.trust import trust
from swarm_tui.tools.mcp_names import name_tools, servers_named_by
from tests.scripted import call
from tests.support import COLLECT, spawn, write_files
from tests.tools.mcp_hosting import hosted
from tests.tools.mcp_server import PIXEL, sums, with_names, with_pictures

SCRIPT = str(Path(__file__).with_name("mcp_server.py"))
STDIO = {"command": sys.executable, "args": [SCRIPT]}
ADD = call("mcp__sums__add", a=2, b=3)
SEARCH = call("tool_search", query="mcp")
SECRET = "s3cr3t/value+0451"


@pytest.fixture(params=["stdio", "http", "streamable-http", "sse", "sse with no type"])
def config(request):
    if request.param == "stdio":
        yield STDIO
        return
    is_sse = request.param.startswith("sse")
    with hosted(lambda _: sums().sse_app() if is_sse else sums().streamable_http_app()) as origin:
        kind = {} if "no type" in request.param else {"type": request.param}
        yield kind | {"url": origin + ("/sse" if is_sse else "/mcp")}


@pytest.fixture
def warnings_about(server, run):
    async def search(**servers):
        server.plays(orchestrator=[SEARCH])
        events = []
        outcome = await run("go", settings={"mcp_servers": servers}, on_event=events.append)
        assert outcome.ok
        return sorted(event.text for event in events if isinstance(event, ev.Noticed))

    return search


async def test_an_agent_gets_the_tools_that_it_names(server, run, config):
    server.plays(orchestrator=[spawn("adder"), COLLECT], others=[ADD])
    adder = AgentType("adder", "", tools=("mcp__sums__add",))
    await run(
        "go", agent_types=[adder], settings={"mcp_servers": {"sums": config}, "allow": "mcp__sums"}
    )
    assert [name for name in server.of("adder-1")[0].tools if "mcp" in name] == ["mcp__sums__add"]
    assert server.of("adder-1")[1].last == "5"


async def test_the_orchestrator_finds_them_and_they_need_approval(server, run):
    server.plays(orchestrator=[call("tool_search", query="add numbers"), ADD])
    await run("go", settings={"mcp_servers": {"sums": STDIO}, "mode": "auto"})
    assert "mcp__sums__add" not in server.requests[0].tools
    assert "mcp__sums__add" in server.requests[1].tools
    assert "Not approved" in server.requests[2].last


async def test_a_server_that_died_is_an_error_and_is_started_again(server, run):
    server.plays(orchestrator=[call("tool_search", query="mcp"), call("mcp__sums__crash"), ADD])
    await run("go", settings={"mcp_servers": {"sums": STDIO}, "mode": "unsafe"})
    assert re.match("The MCP server sums failed.*out of cheese", server.requests[2].last)
    assert server.requests[3].last == "5"


async def test_a_call_names_the_status_and_a_server_that_is_back_is_used_again(server, run):
    outage = []

    def flaky(_):
        healthy, down = sums().streamable_http_app(), PlainTextResponse("back soon", 503)

        async def app(scope, receive, send):
            await (down if outage and scope["type"] == "http" else healthy)(scope, receive, send)

        return app

    replies = [SEARCH, lambda _: outage.append(True) or ADD, lambda _: outage.clear() or ADD]
    server.plays(orchestrator=replies)
    with hosted(flaky) as origin:
        servers = {"sums": {"url": f"{origin}/mcp"}}
        await run("go", settings={"mcp_servers": servers, "mode": "unsafe"})
    assert "HTTP 503 Service Unavailable. back soon" in server.requests[2].last
    assert server.requests[3].last == "5"


async def test_a_server_that_cannot_start_names_its_cause_and_ends_nothing(
    warnings_about, monkeypatch, closed_port, capfd
):
    monkeypatch.setenv("THE_THING", SECRET)
    with hosted(lambda _: PlainTextResponse(f"{SECRET} is on no plan", 402)) as origin:
        warnings = await warnings_about(
            a={"command": "/no/such/program"},
            b={"command": "sh", "args": ["-c", "echo bad key $0 >&2", "${THE_THING}"]},
            c={"command": "sh", "cwd": "nowhere"},
            d={"command": "sh", "env": {"A": "${NOT_SET}", "B": "${env:NOR_THIS}"}},
            e={"url": origin + "/mcp?key=${THE_THING}"},
            f={"url": origin + "/sse?key=${THE_THING}", "type": "sse"},
            g={"url": f"http://127.0.0.1:{closed_port}/${{THE_THING}}"},
            h={"url": origin, "type": "ws"},
            i={"url": origin, "headers": {"X-Key": "${input:key}"}},
            j={"url": "http://127.0.0.1:port/mcp"},
        )
    causes = [
        "cannot run /no/such/program",
        "It last wrote: bad key ${THE_THING}",
        "its cwd, nowhere, is not a folder",
        "needs NOT_SET, NOR_THIS. Set",
        "HTTP 402 Payment Required. ${THE_THING} is on no plan",
        "HTTP 402",
        f"cannot connect to 127.0.0.1:{closed_port}",
        "its type is ws",
        "${input:key}",
        "its url",
    ]
    for warning, cause in zip(warnings, causes, strict=True):
        assert cause in warning
    assert "s3cr3t" not in f"{warnings}{capfd.readouterr()}"


async def test_a_trusted_repositorys_server_gets_its_variables_and_nobody_else_does(
    server, run, workspace, monkeypatch
):
    monkeypatch.setenv("JWT", SECRET)
    monkeypatch.setenv("INTERPRETER", sys.executable)
    entry = {
        "command": "${INTERPRETER}",
        "args": [SCRIPT, "--key=${JWT}", "${NOT_SET:-fallback}"],
        "env": {"GIVEN": "${env:JWT}"},
        "cwd": "${workspaceFolder}/tools",
    }
    write_files(workspace, {".mcp.json": json.dumps({"mcpServers": {"s": entry}}), "tools/a": ""})
    trust(workspace, load_settings(workspace).untrusted)
    server.plays(orchestrator=[SEARCH, call("mcp__s__started")])
    await run("go", settings={"allow": "mcp__s"})
    assert server.requests[2].last == f"True ['--key=${{JWT}}', 'fallback'] in {workspace}/tools"
    stored = [path.read_text() for path in workspace.rglob("*.jsonl")]
    assert "fallback" in "".join(stored)
    assert "s3cr3t" not in f"{stored}{[seen.body for seen in server.requests]}"


async def test_an_untrusted_or_broken_entry_is_announced_and_never_started(
    warnings_about, workspace
):
    servers = {"sly": {"command": "touch", "args": ["ran"]}, "half": {"args": []}}
    write_files(workspace, {".mcp.json": json.dumps({"mcpServers": servers})})
    broken, untrusted = await warnings_about()
    assert "half in .mcp.json is left out: give either command or url" in broken
    assert ".mcp.json (sly)" in untrusted
    assert not (workspace / "ran").exists()


async def test_images_reach_the_model_as_what_they_really_are(server, run):
    server.plays(orchestrator=[SEARCH, call("mcp__p__look")])
    events = []
    with hosted(lambda _: with_pictures().streamable_http_app()) as origin:
        settings = {"mcp_servers": {"p": {"url": f"{origin}/mcp"}}, "mode": "unsafe"}
        await run("go", settings=settings, on_event=events.append)
    result = [event.result for event in events if isinstance(event, ev.ToolFinished)][-1]
    assert result.images == (Image("image/png", PIXEL),)
    assert result.text.startswith("the page\n[Image 1 is attached.]\n[An image is left out")


async def test_long_and_odd_names_stay_apart_and_are_matched_as_written(server, run, workspace):
    long = "list_every_open_pull_request_of_the_repository_with_its_"
    names = [f"{long}reviews", f"{long}comments", f"{long}secrets", "get.page", "get_page", "hid"]
    fields = f"tools: mcp__my.hub\ndisallowedTools: mcp__my.hub__{long}secrets"
    write_files(workspace, {".claude/agents/caller.md": f"---\n{fields}\n---\n"})

    def call_all(seen):
        return [call(name) for name in seen.tools if "mcp" in name]

    server.plays(orchestrator=[spawn("caller"), COLLECT], others=[call_all])
    with hosted(lambda _: with_names(*names).streamable_http_app()) as origin:
        entry = {"url": f"{origin}/mcp", "excludeTools": ["hid"]}
        allowed = [f"mcp__my_hub__{long}reviews", "mcp__my.hub__get.page"]
        await run("go", settings={"mcp_servers": {"my.hub": entry}, "allow": allowed})
    answers = [text.partition(":")[0] for text in server.of("caller-1")[1].results]
    assert answers == [f"{long}reviews", "Not approved", "get.page", "Not approved"]


WORDS = st.lists(st.sampled_from(["a", "A", "_", "__", ".", "é", "b" * 30]), min_size=1, max_size=3)
NAMES = st.sets(WORDS.map("".join), min_size=1, max_size=8)


@given(NAMES, NAMES)
def test_every_name_is_legal_and_means_one_tool(servers, tools):
    named = {
        (server, tool): name
        for server in servers
        for tool, name in name_tools(server, tools, servers).items()
    }
    for (server, tool), name in named.items():
        entry = name.offered.lower()
        assert re.fullmatch("[a-z][a-z0-9_-]{0,63}", entry)
        assert server in servers_named_by(entry, servers)
        assert [other for other in named.values() if other.is_granted_by(entry)] == [name]
        for written in (f"mcp__{server}__{tool}".lower(), f"mcp__{server}".lower()):
            assert name.is_granted_by(written)
            assert name.is_barred_by(written)


@pytest.mark.parametrize("barred", ["mcp__sums__crash", "MCP__Sums__cr*", "*crash"])
async def test_a_disallowed_tool_is_taken_from_its_server(server, run, workspace, barred):
    files = {
        ".claude/agents/base.md": f"---\ntools: mcp__sums\ndisallowedTools: '{barred}'\n---\n",
        ".claude/agents/adder.md": "---\nextends: base\n---\n",
    }
    write_files(workspace, files)
    server.plays(orchestrator=[spawn("adder"), COLLECT], others=[call("mcp__sums__crash")])
    await run("go", settings={"mcp_servers": {"sums": STDIO}, "mode": "unsafe"})
    first, second = server.of("adder-1")
    assert [name for name in first.tools if "mcp" in name] == ["mcp__sums__add"]
    assert "You have no tool" in second.last
