"""Searching, claiming and the transcript, at their usual size and at ten times that."""

import asyncio

from benchmarks.bench import Cases, enter, keeping_on
from benchmarks.contenders import OURS
from benchmarks.engine import client, cpu_seconds
from benchmarks.load_server import MARKDOWN, load_server
from benchmarks.rows import figure, print_cells, print_header
from swarm_tui import events as ev
from swarm_tui import run, run_swarm
from swarm_tui.messages import AssistantMessage
from swarm_tui.session.session import Session
from swarm_tui.tui.actions import Scroll
from tests.scripted import call, diligent
from tests.support import idle, numbered_files, write_files

CASES = Cases()
case = CASES.add


def source_tree(bench, files):
    text = "def handler(request):\n    return respond(request, {})\n" * 20
    write_files(
        bench.folder,
        {
            f"pkg{n // 1000}/mod{n // 50}/file_{n}.py": text.replace("{}", str(n))
            for n in range(files)
        },
    )


async def long_session(bench, messages):
    session = await Session.open(bench.folder, bench.scripted.settings)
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


async def searched(bench, files, tool_call):
    source_tree(bench, files)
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
    source_tree(bench, files)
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
    source_tree(bench, files)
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
        assert user.session.state.swarm.good_turns.total() == count


@case("app: one code block at 32 KB/s, KB", 20)
async def code_block(bench, kilobytes):
    async with bench.app(bench.load.url) as user:
        async with bench.timing():
            await enter(user, f"code:{kilobytes}")
        assert "compute(" in user.screen


@case("app: reopen a transcript, messages", 1000)
async def reopen(bench, messages):
    await long_session(bench, messages)
    async with bench.app() as user:
        async with bench.timing():
            await enter(user, f"/sessions {next(bench.folder.glob('.swarm-tui/sessions/2*')).name}")
        assert "parse" in user.screen


@case("app: page up 50 times and search, messages", 1000)
async def scroll(bench, messages):
    await long_session(bench, messages)
    async with bench.app(resume="") as user:
        async with bench.timing():
            for _ in range(50):
                user.app.conductor.control(Scroll(-1))
                await asyncio.sleep(0.004)
            await enter(user, "/find begin")
        assert "begin" in user.screen


@case("CLI: resume, events", 10_000)
async def resume(bench, events):
    await long_session(bench, events // 3)
    await bench.command("resume")


@case("CLI: export, events", 10_000)
async def export(bench, events):
    await long_session(bench, events // 3)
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


def main(runs):
    with load_server() as load:
        CASES.print_table(load)
        print_header("protocol", "engine CPU a chunk, 32 paced streams (µs)")
        for name, model in (
            ("Chat Completions", "m"),
            ("Responses", "openai:m"),
            ("Messages", "anthropic:m"),
        ):
            with keeping_on(name):
                seconds, stats = cpu_seconds(load, client(OURS, load, 32, "stream:5", model))
                print_cells([name, figure(seconds / stats["chunks"] * 1e6)])
