"""The queue for cores, and the bounds on memory, processes and scratch."""

import asyncio
import os
import sys

import pytest

from swarm_tui.settings import schema
from swarm_tui.workspace import capture, cores, shells
from swarm_tui.workspace.root import Root
from tests.workspace.sandboxes import needs_sandbox

pytestmark = needs_sandbox
PYTHON = os.path.realpath(sys.executable)


@pytest.fixture
def limited(project, commands_in):
    return lambda **settings: commands_in(Root(project, project), **settings)


async def test_a_busy_command_makes_a_check_wait_and_the_wait_is_not_timed(limited):
    commands = limited(cores=1)
    busy = await commands.start("echo up; while :; do :; done", 2)
    check = await commands.run("true", 1, owner="check-1", is_one_off=True)
    assert busy.done()
    assert (check.status, busy.result().bound) == (0, "time")
    assert check.seconds < 1


async def test_commands_that_only_wait_let_others_run(limited, sleepers):
    commands = limited(cores=1)
    waiting = [await commands.start(f"echo up; {sleepers.one}", owner=name) for name in "xy"]
    await commands.output("true")
    assert not any(task.done() for task in waiting)


async def test_a_command_that_only_waits_still_times_out(limited, sleepers):
    ran = await limited().run(f"echo up; {sleepers.one}", 0.4)
    assert (ran.status, ran.bound, ran.problem) == (
        None,
        "time",
        "Timed out and killed after 0.4s.",
    )
    assert not sleepers.alive()


async def test_32_jobs_on_two_cores_are_each_timed_for_their_share(monkeypatch):
    now = 0
    monkeypatch.setattr(cores, "monotonic", lambda: now)
    queue, tickets, finish = cores.Cores(2), [], asyncio.Event()

    async def job():
        async with queue.ticket() as ticket:
            tickets.append(ticket)
            queue.mark(ticket, is_busy=False)
            if len(tickets) == 32:
                finish.set()
            await asyncio.Event().wait()

    jobs = [asyncio.create_task(job()) for _ in range(32)]
    await finish.wait()
    for ticket in tickets:
        queue.mark(ticket, is_busy=True)
    now = 24
    assert {queue.clock(ticket) for ticket in tickets} == {1.5}
    late = asyncio.create_task(job())
    await asyncio.sleep(0)
    assert len(tickets) == 32
    for task in (late, *jobs):
        task.cancel()
    await asyncio.wait([late, *jobs])
    assert not queue.is_contended


@pytest.mark.parametrize(
    ("bound", "settings", "text", "advice"),
    [
        (
            "memory",
            {"memory_mb": 60},
            f"{PYTHON} -c 'a = b\"a\" * 10**8; input()' < <(sleep 60)",
            "memoryMb",
        ),
        (
            "processes",
            {"processes": 10},
            "for _ in {1..15}; do (setsid sleep 60 &); done; sleep 60",
            "processes",
        ),
        ("scratch", {"scratch_mb": 2}, "head -c 3000000 /dev/zero > /tmp/f; sleep 60", "scratchMb"),
        ("scratch", {"scratch_mb": 2}, "head -c 3000000 /dev/zero > /dev/shm/f", "scratchMb"),
    ],
)
async def test_a_bound_kills_explains_and_lets_the_next_command_run(
    limited, bound, settings, text, advice
):
    commands = limited(**settings)
    ran = await commands.run(text, 20)
    assert (ran.status, ran.bound) == (None, bound)
    assert f"sandbox.{advice}" in ran.problem
    assert await commands.output("echo again") == "again\n"


async def test_shared_memory_is_counted_once(limited):
    forks = "import os, time; a = b'a' * 5 * 10**7; [os.fork() for _ in range(3)]; time.sleep(60)"
    ran = await limited(memory_mb=200).run(f'{PYTHON} -c "{forks}"', 0.8)
    assert ran.bound == "time"


async def test_background_processes_are_bounded_too_and_the_next_result_says_so(limited, project):
    commands = limited(processes=10)
    os.mkfifo(project / "alive")
    await commands.output("(exec > alive; for _ in {1..15}; do sleep 60 & done) &")
    await asyncio.to_thread((project / "alive").read_text)
    ran = await commands.run("true")
    assert ran.status == 0
    assert "more than 10 processes" in ran.notice


async def test_endless_output_is_a_bound(limited, monkeypatch):
    for module in (capture, shells):
        monkeypatch.setattr(module, "MAX_OUTPUT_BYTES", 100_000)
    assert (await limited().run("yes")).bound == "output"


async def test_nothing_unbounded_is_left_open(limited):
    text = "ulimit -u; for x in / /dev /run; do touch $x/f 2>&- && echo $x; done; true"
    assert await limited().output(text) == "9216\n"
    assert schema.Sandbox().processes < 1500
