"""Each feature at its usual size and at ten times that: through the API, the CLI and the app."""

import asyncio
import gc
import os
import subprocess
import time
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.contenders import OURS
from benchmarks.engine import client, cpu_seconds
from benchmarks.load_server import MARKDOWN, load_server
from benchmarks.rows import figure, print_cells, print_header
from swarm_tui import events as ev
from swarm_tui import run, run_swarm
from swarm_tui.messages import AssistantMessage
from swarm_tui.session.session import Session
from swarm_tui.tui.actions import Scroll, Submit
from swarm_tui.tui.app import SwarmApp
from swarm_tui.tui.launch import tune_interpreter
from tests.scripted import Say, ScriptedServer, call, diligent
from tests.support import (
    FakeClock,
    cli,
    git,
    idle,
    make_repository,
    numbered_files,
    until,
    write_files,
)
from tests.tui.user import User

CASES = []


def case(what, usual):
    def register(function):
        CASES.append((what, usual, function))
        return function

    return register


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
        yield
        self.seconds = time.perf_counter() - started
        await asyncio.sleep(0.01)
        watcher.cancel()


class Bench:
    def __init__(self, folder, load):
        self.folder, self.load, self.scripted, self.watch = (
            folder,
            load,
            ScriptedServer(),
            Stopwatch(),
        )
        self.timing = self.watch.timing

    @asynccontextmanager
    async def app(self, url=None, resume=None, **flags):
        settings = {"base_url": url or self.scripted.url, "model": "scripted", **flags}
        async with SwarmApp(self.folder, settings, resume).run_test(size=(200, 50)) as pilot:
            user = User(pilot)
            await user.app.is_ready.wait()
            await user.app.workers.wait_for_complete()
            yield user

    def source_tree(self, files):
        text = "def handler(request):\n    return respond(request, {})\n" * 20
        write_files(
            self.folder,
            {
                f"pkg{n // 1000}/mod{n // 50}/file_{n}.py": text.replace("{}", str(n))
                for n in range(files)
            },
        )

    async def long_session(self, messages):
        session = await Session.open(self.folder, self.scripted.settings)
        session.say("begin")
        await idle(session)
        for number in range(messages // 2):
            session._engine.log.emit(ev.Told("orchestrator", f"question {number}", "user"))
            for kind in (ev.Delivered, ev.TurnStarted, ev.CallStarted):
                session._engine.log.emit(kind("orchestrator"))
            session._engine.log.emit(
                ev.Replied("orchestrator", AssistantMessage(MARKDOWN.format(n=number)))
            )
            session._engine.log.emit(ev.TurnEnded("orchestrator", "done"))
        await session.close()

    async def command(self, *arguments):
        async with self.timing(has_loop=False):
            done = await asyncio.to_thread(cli, self.folder, *arguments)
        assert done.returncode == 0, done.stderr[-2000:]


async def rest(user):
    await asyncio.sleep(0.05)
    await user.app.workers.wait_for_complete()
    await user.session.rested()
    user.view.frames.now()
    await user.pilot.pause()


async def enter(user, line):
    user.app.conductor.control(Submit(line))
    await rest(user)


async def searched(bench, files, tool_call):
    bench.source_tree(files)
    bench.scripted.plays(orchestrator=[tool_call])
    async with bench.timing():
        await run("go", workspace=bench.folder, settings=bench.scripted.settings)
    assert "file_4999.py" in bench.scripted.requests[1].last


@case("API: grep, files", 5000)
async def grep(bench, files):
    await searched(bench, files, call("grep", pattern=r"request, 4999\)"))


@case("API: find, files", 5000)
async def find(bench, files):
    await searched(bench, files, call("find", pattern="*_4999.py"))


@case("API: `--claim` glob, files", 5000)
async def glob(bench, files):
    bench.source_tree(files)
    async with bench.timing():
        result = await run_swarm(
            "go",
            claim="**/*_499?.py",
            rounds=1,
            workspace=bench.folder,
            settings=bench.scripted.settings,
        )
    assert len(result.open) == 10


@case("app: 10 keys of `@file` completion, files", 5000)
async def completion(bench, files):
    bench.source_tree(files)
    async with bench.app() as user:
        async with bench.timing():
            for end in range(1, 11):
                found = user.prompt.completer("@file_4999"[:end])[1]
                await asyncio.sleep(0)
        assert found


@case("CLI: claim swarm, keys", 200)
async def keys_on_the_command_line(bench, keys):
    numbered_files(bench.folder, keys)
    bench.scripted.script = diligent
    await bench.command(
        "swarm", "--base-url", bench.scripted.url, "--model", "m", "--claim", "*.py", "go"
    )


@case("app: claim swarm, keys", 200)
async def keys_in_the_app(bench, keys):
    numbered_files(bench.folder, keys)
    bench.scripted.script = diligent
    async with bench.app() as user:
        async with bench.timing():
            await enter(user, "/swarm --claim *.py go")
        assert user.session.state.swarm.claims.is_covered


@case("app: 3 s streams in split panes, members", 26)
async def members(bench, count):
    async with bench.app(bench.load.url) as user:
        async with bench.timing():
            await enter(user, "/split on")
            await enter(user, f"/swarm --members {count} --concurrency {count} --rounds 1 stream:3")
        assert user.session.state.swarm.turns == count


@case("app: one code block at 32 KB/s, KB", 20)
async def code_block(bench, kilobytes):
    async with bench.app(bench.load.url) as user:
        async with bench.timing():
            await enter(user, f"code:{kilobytes}")
        assert "compute(" in user.screen


@case("app: reopen a transcript, messages", 1000)
async def reopen(bench, messages):
    await bench.long_session(messages)
    async with bench.app() as user:
        async with bench.timing():
            await enter(user, f"/sessions {next(bench.folder.glob('.swarm-tui/sessions/2*')).name}")
        assert "parse" in user.screen


@case("app: page up 50 times and search, messages", 1000)
async def scroll(bench, messages):
    await bench.long_session(messages)
    async with bench.app(resume="") as user:
        async with bench.timing():
            for _ in range(50):
                user.app.conductor.control(Scroll(-1))
                await asyncio.sleep(0.004)
            await enter(user, "/find begin")
        assert "begin" in user.screen


@case("CLI: resume, events", 10_000)
async def resume(bench, events):
    await bench.long_session(events // 3)
    await bench.command("resume")


@case("CLI: export, events", 10_000)
async def export(bench, events):
    await bench.long_session(events // 3)
    await bench.command("export")


async def changed_by_a_worker(bench, user, files):
    write_files(bench.folder, {f"f{n}.py": f"x = {n}\n" * 100 for n in range(files)})
    bench.scripted.plays(others=[call("bash", command="sed -i '1~4s/x/renamed/' *.py")])
    await enter(user, "/step worker rename")


@case("app: `/diff`, files", 50)
async def diff(bench, files):
    async with bench.app(mode="unsafe") as user:
        await changed_by_a_worker(bench, user, files)
        async with bench.timing():
            await enter(user, "/diff")
        assert f"{files} files" in user.screen


@case("app: `/apply`, files", 50)
async def apply(bench, files):
    async with bench.app(mode="unsafe") as user:
        await changed_by_a_worker(bench, user, files)
        async with bench.timing():
            await enter(user, "/apply")
    assert "renamed" in (bench.folder / "f0.py").read_text()


@case("app: 8 writers until each has run a command, files", 2000)
async def writers(bench, files):
    bench.source_tree(files)
    make_repository(bench.folder, {})
    bench.scripted.plays(others=[call("bash", command="true"), bench.scripted.together(8, "ok")])
    async with bench.app(mode="unsafe") as user:
        async with bench.timing():
            user.app.conductor.control(
                Submit("/swarm --agent worker --members 8 --concurrency 8 --rounds 1 go")
            )
            await asyncio.to_thread(
                bench.scripted.wait_until, lambda: len(bench.scripted.requests) == 16, 300
            )
        await rest(user)


@case("beside it: 8 × `git worktree add`, files", 2000)
async def plain_worktrees(bench, files):
    bench.source_tree(files)
    make_repository(bench.folder, {})
    async with bench.timing(has_loop=False):
        for number in range(8):
            git(bench.folder, "worktree", "add", "--detach", f".trees/{number}")


async def scheduled_memory(bench):
    clock, sizes = FakeClock(0), []
    job = call("swarm_schedule", action="add", agent_type="explorer", task="check", every="1m")
    bench.scripted.script = lambda seen: (
        job if (seen.agent, seen.number) == ("orchestrator", 0) else Say(MARKDOWN * 5, usage=None)
    )
    flags = bench.scripted.settings | {
        "requests": {"context_window": 20_000},
        "budget": {"tokens": 10**9},
    }
    session = await Session.open(bench.folder, flags, can_ask=True, clock=clock)
    session.say("go")
    await idle(session)
    for number in range(1, 2001):
        clock.set(60 * number)
        await until(session, lambda number=number: len(session.state.teams.tasks) == number)
        await idle(session)
        del bench.scripted.requests[:], session._engine.log.listeners[2:]
        if number in (200, 2000):
            gc.collect()
            sizes.append(psutil.Process().memory_info().rss / 1e6)
    await session.close()
    return sizes


def on_a_bench(load, function, *arguments):
    with TemporaryDirectory() as folder, TemporaryDirectory() as home:
        os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_STATE_HOME"] = home
        bench = Bench(Path(folder).resolve(), load)
        result = asyncio.run(function(bench, *arguments))
        bench.scripted.close()
        subprocess.run(["rm", "-rf", folder], check=True)
    return result or bench.watch


def main(
    runs,
):
    tune_interpreter()
    with load_server() as load:
        few, many = on_a_bench(load, scheduled_memory)
        print(f"\nMemory after 200 scheduled runs: {few:.0f} MB. After 2,000: {many:.0f} MB.")
        print_header(
            "what", "usual size", "seconds", "at 10×", "growth", "longest stall at 10× (ms)"
        )
        for what, usual, function in CASES:
            if os.getenv("BENCHMARK_CASE", "") in what:
                small, large = (on_a_bench(load, function, size) for size in (usual, usual * 10))
                times = [
                    figure(small.seconds),
                    figure(large.seconds),
                    f"{large.seconds / small.seconds:.1f}×",
                ]
                print_cells(
                    [what, f"{usual:,}", *times, figure(large.stall) if large.stall else ""]
                )
        print_header("protocol", "engine CPU a chunk, 32 paced streams (µs)")
        for name, model in (
            ("Chat Completions", "m"),
            ("Responses", "openai:m"),
            ("Messages", "anthropic:m"),
        ):
            seconds, stats = cpu_seconds(load, client(OURS, load, 32, "stream:5", model))
            print_cells([name, figure(seconds / stats["chunks"] * 1e6)])
