"""`swarm-tui mcp`, through the MCP SDK's client."""

import json
import os
import re
import signal
import subprocess
from contextlib import asynccontextmanager

import psutil
import pytest
from mcp import Client, StdioServerParameters

from swarm_tui.serving.leave import Leave
from swarm_tui.serving.runs import Runs
from swarm_tui.serving.server import mcp_server
from tests.scripted import HANG, Say, call
from tests.support import PROGRAM, at, make_repository, write_files
from tests.work.workers import CHECK, bash, broken_project, mend, on_branch


class Caller:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, *, fails=False, **arguments):
        answer = await self.client.call_tool(tool, arguments)
        text = answer.content[0].text
        assert answer.is_error == fails, text
        return text

    async def start(self, **arguments):
        return re.match(r"id: (\S+)", await self("start", **arguments))[1]

    async def finish(self, **arguments):
        name = await self.start(**arguments)
        assert "has ended" in await self("status", id=name)
        return await self("result", id=name)


@pytest.fixture
def serving(server, workspace):
    """Serves in this process, with the flags that the user would give."""

    @asynccontextmanager
    async def connect(models=("scripted",), **flags):
        runs = Runs(Leave.given(workspace, server.settings | flags, models))
        try:
            async with Client(await mcp_server(runs)) as client:
                yield Caller(client)
        finally:
            await runs.close()

    return connect


async def test_a_caller_gets_checked_work_on_a_branch_and_the_files_stay(server, workspace):
    broken_project(workspace, "a", "b")
    server.script = mend
    program = StdioServerParameters(
        command=PROGRAM[0],
        args=[*PROGRAM[1:], "mcp", *at(server)],
        cwd=workspace,
        env=dict(os.environ),
    )
    async with Client(program) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["start", "status", "stop", "result"]
        report = await Caller(client).finish(
            goal="mend",
            keys=[{"key": "a"}, {"key": "b"}],
            agent="worker",
            check=CHECK,
            branch="out",
        )
    assert "2 of 2 keys done" in report
    assert "the branch out" in report
    assert f"swarm-tui apply {report.split()[0]}" in report
    assert (on_branch(workspace, "b"), (workspace / "b").read_text()) == ("fixed\n", "broken\n")


@pytest.mark.parametrize("ending", ["closes stdin", "SIGTERM"])
async def test_a_caller_that_goes_away_leaves_no_process_and_a_session_to_resume(
    server, workspace, resume, ending
):
    broken_project(workspace, "a")
    server.plays(others=[bash("sleep 600 >/dev/null &"), HANG])
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    plan = {"goal": "mend", "claim": "a", "agent": "worker", "members": 1}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "start", "arguments": plan}},
    ]
    command = [*PROGRAM, "mcp", *at(server)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=workspace, text=True, **pipes) as process:

        def send(message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
            return message.get("id") in (1, 2) and json.loads(process.stdout.readline())

        *_, started = map(send, messages)
        name = started["result"]["content"][0]["text"].split()[1]
        send(
            {
                "id": 3,
                "method": "tools/call",
                "params": {"name": "status", "arguments": {"id": name}},
            }
        )
        await server.until(lambda: len(server.requests) == 2)
        children = psutil.Process(process.pid).children(recursive=True)
        if ending == "SIGTERM":
            process.send_signal(signal.SIGTERM)
        else:
            process.stdin.close()
        assert process.wait(20) == (130 if ending == "SIGTERM" else 0)
        assert all(json.loads(line)["jsonrpc"] for line in process.stdout)
        assert process.stderr.read() == ""
    assert children
    assert all(
        child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, 3)[1]
    )
    server.script = mend
    assert list((await resume(name)).done) == ["a"]


async def test_swarms_queue_and_can_be_stopped_while_running_or_queued(server, serving):
    server.script = lambda seen: HANG if "first" in seen.text else "An answer."
    async with serving() as caller:
        goals = ("first", "second", "third")
        first, second, third = [
            await caller.start(goal=goal, members=1, rounds=1) for goal in goals
        ]
        await server.until(lambda: server.requests)
        assert "is running" in await caller("status", id=first, wait_seconds=0)
        assert f"{second} is queued" in await caller("status")
        assert "Call status" in await caller("result", id=first, fails=True)
        assert "before it began" in await caller("stop", id=second)
        assert f"swarm-tui resume {first}" in await caller("stop", id=first)
        assert "job is done" in await caller("status", id=third)
        assert "An answer." in await caller("result", id=third)
    assert not any("second" in seen.last for seen in server.requests)


async def test_a_long_report_is_short_at_first_and_can_be_read_whole(server, serving):
    server.script = lambda seen: " ".join(f"{seen.agent}/{number}" for number in range(300))
    async with serving() as caller:
        short = await caller.finish(goal="talk", members=8, rounds=1)
        name = short.split()[0]
        first_page = await caller("result", id=name, offset=0)
        rest = await caller("result", id=name, offset=re.search(r"offset=(\d+)", first_page)[1])
    assert len(short) < 9000
    assert "member-4/1 " not in short
    assert all(f"member-{number}/1 " in first_page + rest for number in range(1, 9))


async def test_run_after_run_shares_the_one_budget(server, serving):
    server.script = lambda seen: Say("An answer.", usage=(4000, 10))
    async with serving(budget={"tokens": 10_000}) as caller:
        request = {"goal": "go", "members": 2, "concurrency": 1, "rounds": 1}
        for _ in range(6):
            await caller.client.call_tool("start", request)
        for name in re.findall(r"(?m)^(\S+) (?:is|has) ", await caller("status")):
            await caller("status", id=name)
        assert "budget" in await caller("status")
    assert 2 <= len(server.requests) <= 3


async def test_a_request_that_is_stopped_before_any_reply_counts_too(server, serving):
    server.script = server.after("never released", "An answer.")
    async with serving(budget={"tokens": 50_000}) as caller:
        name = await caller.start(goal="word " * 20_000, members=1)
        await server.until(lambda: server.requests)
        left = re.search(r"([\d.]+)k of 50k tokens are left", await caller("stop", id=name))
    assert float(left[1]) < 30


async def test_wrong_and_overreaching_calls_are_tool_errors_and_start_nothing(
    server, workspace, serving
):
    write_files(workspace.parent, {"outside.txt": "private", "project/.env": "private"})
    (workspace / "link").symlink_to(workspace.parent / "outside.txt")
    write_files(workspace, {".swarm-tui/agents/own.md": "---\nmodel: dearer\n---\nWork."})
    wrong = [
        ({"agent": "own"}, "only scripted"),
        ({"members": "many"}, "members"),
        ({"members": 0}, "from 1 to"),
        ({"agent": "wroker"}, "Did you mean worker"),
        ({"budget_usd": 100}, "unknown field"),
        ({"mode": "unsafe"}, "unknown field"),
        ({"model": "dearer"}, "only scripted"),
        ({"escalate": "local:a/b"}, "only scripted"),
        ({"claim": "a,@../outside.txt"}, "outside the workspace"),
        ({"claim": [f"@{workspace.parent}/outside.txt"]}, "outside the workspace"),
        ({"claim": "@~/keys"}, "outside the workspace"),
        ({"claim": "@link"}, "outside the workspace"),
        ({"claim": "@.env"}, "secret"),
        ({"claim": "@.git/config"}, "off limits"),
        ({"claim": "@-"}, "stdin"),
    ]
    async with serving() as caller:
        for arguments, cause in wrong:
            assert cause in await caller("start", goal="go", fails=True, **arguments)
        assert "Call start first" in await caller("result", id="nothing", fails=True)
        assert "The tools are" in await caller("apply", fails=True)
    assert not server.requests


async def test_a_goal_cannot_attach_a_file_from_outside(server, workspace, serving):
    write_files(workspace.parent, {"private.png": "private"})
    async with serving() as caller:
        await caller.finish(goal=f"See @{workspace.parent}/private.png", members=1, rounds=1)
    assert "data:image" not in json.dumps(server.requests[0].body)


async def test_a_loose_config_does_not_loosen_the_callers_swarms(
    server, workspace, serving, user_config
):
    write_files(user_config, {"config.json": '{"mode": "unsafe", "allow": ["read"]}'})
    make_repository(workspace, {".env": "private"})
    server.plays(others=[[call("bash", command="true", outside=True), call("read", path=".env")]])
    async with serving() as caller:
        await caller.finish(goal="go", agent="worker", members=1, rounds=1)
    assert [text[:12] for text in server.requests[1].results] == ["Not approved"] * 2


async def test_no_command_runs_without_a_sandbox_or_without_leave(server, serving, monkeypatch):
    with_a_check = {"goal": "go", "keys": [{"key": "a", "check": "true"}], "agent": "worker"}
    async with serving(allow="read") as caller:
        assert "only read" in await caller("start", goal="go", agent="worker", fails=True)
    async with serving(allow="write,edit") as caller:
        assert "adding bash" in await caller("start", fails=True, **with_a_check)
    monkeypatch.setattr("swarm_tui.serving.leave.sandbox_problem", lambda: "bwrap is blocked")
    async with serving() as caller:
        assert "No sandbox" in await caller("start", fails=True, **with_a_check)
    assert not server.requests
