"""Timing one act of a user, in a project of its own, at its usual size and at ten times that."""

import asyncio
import os
import subprocess
import time
import traceback
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.rows import figure, print_cells, print_header
from swarm_tui.tui.actions import Submit
from swarm_tui.tui.app import SwarmApp
from swarm_tui.tui.launch import tune_interpreter
from tests.scripted import ScriptedServer
from tests.support import cli, git, make_repository
from tests.tui.user import User

MOST_SECONDS = 240
"""A case that takes longer than this has hung."""
MOST_GROWTH = 12
"""About ten times the cost for ten times the size, with room for the noise of a single run."""
MOST_STALL_MS = 50


class Stopwatch:
    """Times a stretch, and the longest that the event loop was held up within it."""

    seconds = stall = None

    @asynccontextmanager
    async def timing(self, *, has_loop=True):
        async def watch():
            while True:
                before = time.perf_counter()
                await asyncio.sleep(0.002)
                self.stall = max(self.stall or 0, (time.perf_counter() - before - 0.002) * 1000)

        watcher = asyncio.create_task(watch() if has_loop else asyncio.sleep(0))
        await asyncio.sleep(0)
        started = time.perf_counter()
        try:
            yield
            self.seconds = time.perf_counter() - started
            await asyncio.sleep(0.01)
        finally:
            watcher.cancel()


class Bench:
    """An empty project, a scripted model and a stopwatch."""

    def __init__(self, folder, load):
        self.folder = folder
        self.load = load
        self.scripted = ScriptedServer()
        self.watch = Stopwatch()
        self.timing = self.watch.timing

    @asynccontextmanager
    async def app(self, url=None, resume=None, **flags):
        settings = {"base_url": url or self.scripted.url, "model": "scripted", **flags}
        async with SwarmApp(self.folder, settings, resume).run_test(size=(200, 50)) as pilot:
            user = User(pilot)
            await user.app.is_ready.wait()
            await user.app.workers.wait_for_complete()
            yield user

    def commit(self, files):
        """Make the project a repository, with its objects in a pack as they are in a clone."""
        git(self.folder, "init", "--quiet")
        # Left to itself, git would pack them in the background, while something is being timed.
        git(self.folder, "config", "gc.auto", "0")
        make_repository(self.folder, files)
        git(self.folder, "repack", "-adq", "--window=0")

    async def command(self, *arguments):
        async with self.timing(has_loop=False):
            done = await asyncio.to_thread(cli, self.folder, *arguments)
        assert done.returncode == 0, done.stderr[-2000:]
        return done.stdout


async def rest(user):
    await asyncio.sleep(0.05)
    await user.app.workers.wait_for_complete()
    await user.session.rested()
    user.view.frames.now()
    await user.pilot.pause()


async def enter(user, line):
    user.app.conductor.control(Submit(line))
    await rest(user)


def on_a_bench(load, function, *arguments):
    """Return what the function returns, or else the bench's stopwatch."""
    top = Path(mkdtemp()).resolve()
    os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_STATE_HOME"] = str(top / "home")
    (top / "project").mkdir()
    bench = Bench(top / "project", load)
    try:
        result = asyncio.run(asyncio.wait_for(function(bench, *arguments), MOST_SECONDS))
    finally:
        bench.scripted.close()
        subprocess.run(["rm", "-rf", top], check=False)
    return result or bench.watch


@contextmanager
def keeping_on(what):
    """Print a row that fails as failed, so that the rows after it are still measured."""
    try:
        yield
    except Exception as error:
        traceback.print_exc()
        print_cells([what, f"**failed** with {type(error).__name__}"])


def is_wanted(what):
    """The variable BENCHMARK_CASE chooses the rows that have its text in their name."""
    return os.getenv("BENCHMARK_CASE", "") in what


class Cases(list):
    def add(self, what, usual):
        """Decorate an async function that takes a bench and a size."""

        def register(function):
            self.append((what, usual, function))
            return function

        return register

    def print_table(self, load=None):
        tune_interpreter()
        stall = "longest stall at 10× (ms)"
        print_header("what", "usual size", "seconds", "at 10×", "growth", stall, "")
        wanted = [case for case in self if is_wanted(case[0])]
        for number, (what, usual, function) in enumerate(wanted):
            with keeping_on(what):
                # The first run pays for imports, which would make its growth look small.
                if number == 0:
                    on_a_bench(load, function, usual)
                small = on_a_bench(load, function, usual)
                large = on_a_bench(load, function, usual * 10)
                print_cells([what, f"{usual:,}", *_compared(what, small, large)])


def _compared(what, small, large):
    growth = large.seconds / small.seconds
    has_stalled = what.startswith("app") and large.stall > MOST_STALL_MS
    return [
        figure(small.seconds),
        figure(large.seconds),
        f"{growth:.1f}×",
        figure(large.stall) if large.stall else "",
        "**missed**" if has_stalled or growth > MOST_GROWTH else "met",
    ]
