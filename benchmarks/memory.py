"""Whether memory stays flat in a long session: over many scheduled runs, and over many swarms.

Each row has a process of its own. The scripted server stays in this one, so it is not counted.
"""

import asyncio
import gc
import os
import shutil
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.load_server import MARKDOWN
from benchmarks.rows import print_cells, print_header
from benchmarks.tokens import SOURCES
from swarm_tui.session.session import Session
from swarm_tui.swarm.options import SwarmOptions
from swarm_tui.tui.app import SwarmApp
from swarm_tui.tui.launch import tune_interpreter
from tests.scripted import Say, ScriptedServer, call, diligent
from tests.support import FakeClock, idle
from tests.tui.user import User

SCHEDULED_RUNS = 2000
SWARMS = 20
MEMBERS, KEYS = 8, 200
FLAT = 1.05
"""The most that memory may grow between a tenth of the way and the end."""


def megabytes():
    gc.collect()
    return psutil.Process().memory_info().rss / 1e6


@asynccontextmanager
async def engine_alone(folder, settings, clock):
    session = await Session.open(folder, settings, can_ask=True, clock=clock)
    yield session
    await session.close()


@asynccontextmanager
async def app(folder, settings, clock):
    async with SwarmApp(folder, settings, None, clock=clock).run_test(size=(200, 50)) as pilot:
        await pilot.app.is_ready.wait()
        await pilot.app.workers.wait_for_complete()
        yield User(pilot).session


def scheduling(seen):
    """The orchestrator sets up the schedule. Each run, and each answer to one, is 2 KB of text."""
    if (seen.agent, seen.number) == ("orchestrator", 0):
        return call("swarm_schedule", action="add", agent_type="explorer", task="check", every="1m")
    return Say(MARKDOWN * 5, usage=None)


async def scheduled_runs(front, folder, settings, count):
    clock, sizes = FakeClock(0), []
    async with front(folder, settings | {"requests": {"context_window": 20_000}}, clock) as session:
        fired = asyncio.Event()
        session.subscribe(lambda event: fired.set())
        session.say("go")
        await idle(session)
        for number in range(1, count + 1):
            clock.set(60 * number)
            while session.state.teams.jobs["job-1"].runs < number:
                fired.clear()
                await asyncio.wait_for(fired.wait(), 30)
            await idle(session)
            if number in (count // 10, count // 2, count):
                sizes.append(megabytes())
    return sizes


async def swarms(front, folder, settings, count):
    for number in range(KEYS):
        shutil.copy(SOURCES[number % len(SOURCES)], folder / f"file_{number:03}.py")
    sizes = []
    async with front(folder, settings, None) as session:
        for number in range(1, count + 1):
            options = SwarmOptions("Describe each file.", MEMBERS, claim="*.py", deal=True)
            await session.start_swarm(options)
            await session.rested()
            assert session.state.swarm.claims.is_covered
            if number in (count // 10, count // 2, count):
                sizes.append(megabytes())
    return sizes


def in_a_new_home(scenario, front, settings, count):
    tune_interpreter()
    with TemporaryDirectory() as folder, TemporaryDirectory() as home:
        os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_STATE_HOME"] = home
        return asyncio.run(scenario(front, Path(folder).resolve(), settings, count))


def row(what, scenario, front, script, count):
    server = ScriptedServer()

    def forgetful(seen):
        server.requests.clear()
        return script(seen)

    server.script = forgetful
    settings = server.settings | {"budget": {"tokens": 10**10}}
    try:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            sizes = process.submit(in_a_new_home, scenario, front, settings, count).result()
    except Exception:
        traceback.print_exc()
        return
    finally:
        server.close()
    growth = sizes[-1] / sizes[0]
    cells = [f"{count:,} {what}", *(f"{size:.0f} MB" for size in sizes), f"{growth:.2f}×"]
    print_cells([*cells, f"≤ {FLAT}×", "met" if growth <= FLAT else "**missed**"])


def main(runs):
    print_header("memory over", "after a tenth", "halfway", "at the end", "growth", "target", "")
    each = f"swarms of {MEMBERS} members on {KEYS} files"
    row("scheduled runs, no UI", scheduled_runs, engine_alone, scheduling, SCHEDULED_RUNS)
    row("scheduled runs, in the app", scheduled_runs, app, scheduling, SCHEDULED_RUNS)
    row(f"{each}, no UI", swarms, engine_alone, diligent, SWARMS)
    row(f"{each}, in the app", swarms, app, diligent, SWARMS)
