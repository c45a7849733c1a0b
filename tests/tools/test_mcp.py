import socket
import subprocess
import sys
from pathlib import Path

import pytest

from swarm_tui import AgentType
from swarm_tui import events as ev
from tests.scripted import call
from tests.support import COLLECT, spawn, write_files

SCRIPT = str(Path(__file__).with_name("mcp_server.py"))
STDIO = {"command": sys.executable, "args": [SCRIPT]}
ADD = call("mcp__sums__add", a=2, b=3)


@pytest.fixture(params=["stdio", "http"])
def config(request):
    if request.param == "stdio":
        yield STDIO
        return
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, SCRIPT, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            yield {"type": "http", "url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"}
            process.kill()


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
    assert "The MCP server sums failed" in server.requests[2].last
    assert server.requests[3].last == "5"


async def test_a_server_that_cannot_start_is_named_and_ends_nothing(server, run):
    server.plays(orchestrator=[call("tool_search", query="mcp")])
    events = []
    outcome = await run(
        "go",
        settings={"mcp_servers": {"gone": {"command": "/no/such/program"}}},
        on_event=events.append,
    )
    assert outcome.ok
    assert any(isinstance(event, ev.Noticed) and "gone" in event.text for event in events)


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
