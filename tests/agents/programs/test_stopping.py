"""Stopping a program, taking it up again, and holding it to the budget."""

import asyncio
import json
import subprocess

import psutil
from acp import schema

from swarm_tui.agents.programs.spending import Spending
from swarm_tui.settings.programs import Program
from tests.agents.programs.members import CHECKED, MEND_A, allowing
from tests.scripted import HANG, call
from tests.support import PROGRAM, idle
from tests.work.workers import CHECK, bash, broken_project, on_branch, result


async def test_a_stop_ends_it_with_all_that_it_started(open_session, server, workspace, small):
    broken_project(workspace, "a")
    server.plays(small_1=[bash("setsid sleep 7001 >/dev/null 2>&1 &"), HANG])
    session = await open_session(**allowing(small=small()))
    before = set(psutil.Process().children(recursive=True))
    await session.start_swarm(MEND_A)
    await server.until(lambda: len(server.requests) == 2)
    started = set(psutil.Process().children(recursive=True)) - before
    assert any("7001" in " ".join(process.cmdline()) for process in started)
    session.stop("small-1")
    await idle(session)
    _, alive = await asyncio.to_thread(psutil.wait_procs, started, 30)
    assert not alive
    assert session.state.agents["small-1"].usage.estimated


async def test_it_goes_on_after_swarm_tui_is_killed(resume, server, workspace, small, user_config):
    broken_project(workspace, "a")
    (user_config / "config.json").write_text(json.dumps(allowing(small=small())))
    server.plays(small_1=[bash("echo fixed > a; echo MARK$((6 * 7))"), HANG, result()])
    flags = ["--agent", "small", "--members", "1", "--claim", "a", "--check", CHECK, "--deal"]
    command = [*PROGRAM, "swarm", *flags, "--branch", "out", "--json", "mend"]

    def run_and_kill():
        with subprocess.Popen(command, cwd=workspace, stdout=subprocess.PIPE) as process:
            try:
                assert any(b"tool_finished" in line for line in process.stdout)
                server.wait_until(lambda: len(server.requests) == 2)
            finally:
                process.kill()

    await asyncio.to_thread(run_and_kill)
    assert (await resume()).ok
    first, _, last = server.requests
    assert "MARK42" in last.text and on_branch(workspace, "a") == "fixed\n"
    assert first.body["session"] == last.body["session"]


async def test_one_that_cannot_resume_is_told_its_conversation(swarm, server, workspace, small):
    broken_project(workspace, "a")
    crash = call("misbehave", how="crash")
    server.plays(small_1=[bash("echo fixed > a; echo MARK$((6 * 7))"), crash, result()])
    assert (await swarm("mend", **CHECKED, settings=allowing(small=small(forgets=True)))).ok
    first, _, last = server.requests
    assert "MARK42" in last.text and first.body["session"] != last.body["session"]


async def test_the_budget_stops_a_program_that_never_ends_its_turn(swarm, server, workspace, small):
    broken_project(workspace, "a")
    server.script = lambda seen: bash(f"seq {seen.number} 3000")
    settings = allowing(small=small()) | {"budget": {"tokens": 20_000}}
    outcome = await swarm("mend", **CHECKED, settings=settings)
    assert outcome.stopped_by == "budget" and outcome.usage.estimated
    assert 1 < len(server.requests) < 10


def test_thinking_that_shows_only_in_the_size_of_the_context_is_counted():
    booked = []
    spending = Spending(Program("small", "small", "small"), booked.append, lambda cost: True)
    spending.begin_session("", earlier_chars=None)
    for size in (1000, 1500):
        spending.updated(schema.UsageUpdate(session_update="usage_update", used=size, size=9000))
        spending.count_step()
    spending.settle({})
    assert [(usage.output_tokens, usage.estimated) for usage in booked] == [(500, True)]
