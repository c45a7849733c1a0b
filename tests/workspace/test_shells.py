"""What lasts from one command to the next, and what ends when."""

import asyncio
import os
import shutil
import subprocess
import sys

import psutil
import pytest

from swarm_tui.errors import Refusal
from swarm_tui.workspace import lending
from swarm_tui.workspace.bubblewrap import BWRAP
from swarm_tui.workspace.root import Copy, Root
from tests.support import write_files
from tests.workspace.sandboxes import both_ways, copy_of, needs_sandbox, without_sandbox

pytestmark = needs_sandbox
PROGRAM = """
import asyncio, pathlib, sys, pytest
from swarm_tui.workspace.root import Root
from tests.workspace.sandboxes import Commands, without_sandbox

async def main(folder, text, is_sandboxed):
    if is_sandboxed == "False":
        without_sandbox(pytest.MonkeyPatch())
    commands = Commands(Root(pathlib.Path(folder), pathlib.Path(folder)))
    await commands.output(text)
    print("started", flush=True)
    await asyncio.Event().wait()

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture(params=[True, False], ids=["sandboxed", "unsandboxed"])
def is_sandboxed(request, monkeypatch):
    if not request.param:
        without_sandbox(monkeypatch)
    return request.param


def scratch_files(home):
    return [path.name for path in home.glob(".local/state/swarm-tui/scratch/**/*")]


@pytest.mark.parametrize("is_member", [True, False])
async def test_home_and_tmp_are_private_and_last_until_forgotten(
    project, home, commands_in, is_member
):
    commands = commands_in(copy_of(project) if is_member else Root(project, project))
    await commands.output("echo x > /tmp/mine; mkdir -p ~/.cache/ro; echo y > ~/.cache/ro/mine")
    await commands.output("chmod 0 ~/.cache/ro; chmod 500 ~/.cache/ro")
    await commands.shells.release("a")
    assert await commands.output("cat /tmp/mine ~/.cache/ro/mine") == "x\ny\n"
    await commands.output("! cat /tmp/mine && ! cat ~/.cache/ro/mine", owner="b")
    assert not (home / ".cache").exists()
    await commands.shells.forget("a")
    assert "mine" not in scratch_files(home)
    await commands.shells.close()
    assert scratch_files(home) == []
    with pytest.raises(Refusal, match="closing"):
        await commands.run("true")


@pytest.mark.parametrize("is_member", [True, False])
async def test_a_server_answers_the_next_command_of_its_owner_only(project, commands_in, is_member):
    commands = commands_in(copy_of(project) if is_member else Root(project, project))
    connect = "exec 3<>/dev/tcp/127.0.0.1/8000"
    python = os.path.realpath(sys.executable)
    await commands.output(
        f"{python} -m http.server -b 127.0.0.1 8000 & until ({connect}); do :; done"
    )
    fetch = f"{connect} && printf 'GET /a.txt HTTP/1.0\\r\\n\\r\\n' >&3 && cat <&3"
    assert (await commands.output(fetch)).endswith("\na\n")
    assert "refused" in (await commands.run(fetch, owner="b")).output
    await commands.shells.release("a")
    assert "refused" in (await commands.run(fetch)).output


async def test_a_background_process_is_not_blocked_by_its_own_output(project, commands_in):
    commands = commands_in(Root(project, project))
    await commands.output("mkfifo /tmp/go /tmp/done; (cat /tmp/go; seq 99999 && echo >/tmp/done) &")
    assert await commands.output("echo >/tmp/go; cat /tmp/done", seconds=10) == "\n"


@pytest.mark.parametrize("ending", ["release", "forget", "close"])
async def test_daemons_live_until_the_end(project, commands_in, sleepers, is_sandboxed, ending):
    commands = commands_in(copy_of(project))
    await commands.output(sleepers.two)
    await commands.output("true")
    assert len(sleepers.alive()) == 2
    await getattr(commands.shells, ending)(*([] if ending == "close" else ["a"]))
    assert not sleepers.alive()


async def test_a_stop_kills_its_own_command_and_no_earlier_one(
    project, commands_in, sleepers, is_sandboxed
):
    commands, earlier = commands_in(copy_of(project)), type(sleepers)()
    await commands.output(earlier.two)
    running = await commands.start(f"{sleepers.two}; echo up; wait")
    running.cancel()
    await asyncio.wait([running])
    assert not sleepers.alive()
    assert len(earlier.alive()) == 2


@pytest.mark.parametrize("signal", ["KILL", "STOP"])
async def test_a_command_that_signals_its_keeper_still_ends(project, commands_in, sleepers, signal):
    commands = commands_in(copy_of(project))
    ran = await commands.run(f"{sleepers.two}; kill -{signal} $PPID; wait", 0.5)
    assert ran.status != 0
    assert await commands.output("echo again") == "again\n"
    assert not sleepers.alive()


async def test_a_release_ends_a_running_command(project, commands_in, sleepers):
    commands = commands_in(copy_of(project))
    running = await commands.start(f"echo up; {sleepers.one}")
    await commands.shells.release("a")
    assert (await running).status == 137


async def test_after_a_sigkill_nothing_runs_and_the_next_start_cleans_up(
    project, home, commands_in, sleepers, is_sandboxed
):
    alive = commands_in(Root(project, project))
    await alive.output("touch $TMPDIR/in-use")
    text = f"touch $TMPDIR/orphan; {sleepers.two}"
    argv = [sys.executable, "-c", PROGRAM, project, text, str(is_sandboxed)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as program:
        assert program.stdout.readline() == b"started\n"
        family = psutil.Process(program.pid).children(recursive=True)
        program.kill()
    async with asyncio.timeout(10):
        while any(map(is_running, family)):
            await asyncio.sleep(0.01)
    assert "orphan" in scratch_files(home)
    await commands_in(Root(project, project)).output("true")
    assert "orphan" not in scratch_files(home)
    assert "in-use" in scratch_files(home)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@both_ways
async def test_dependencies_take_writes_that_the_user_never_sees(project, commands_in, overlays):
    folders = ("node_modules", "libs/sub/node_modules")
    write_files(project, {f"{folder}/p/index.js": "theirs\n" for folder in folders})
    commands = commands_in(copy_of(project, *folders), overlays=overlays)
    for folder in folders:
        await commands.output(f"echo mine > {folder}/p/index.js; mkdir {folder}/.vite-temp")
        await commands.shells.release("a")
        assert await commands.output(f"cat {folder}/p/index.js") == "mine\n"
        assert await commands.output(f"cat {folder}/p/index.js", owner="b") == "theirs\n"
        assert (project / folder / "p/index.js").read_text() == "theirs\n"
        assert not (project / folder / ".vite-temp").exists()


@both_ways
async def test_the_orchestrator_in_a_subfolder_writes_to_hoisted_dependencies_only(
    project, commands_in, overlays
):
    write_files(project, {"node_modules/p": "", "packages/p/a": ""})
    workspace = project / "packages/p"
    commands = commands_in(Root(workspace, workspace), overlays=overlays)
    await commands.output("cd ../.. && mkdir node_modules/.vite-temp && ! touch a.txt")
    assert not (project / "node_modules/.vite-temp").exists()


async def test_without_a_sandbox_dependencies_are_still_private(project, commands_in, monkeypatch):
    without_sandbox(monkeypatch)
    write_files(project, {"node_modules/p/index.js": "theirs\n"})
    (project / "node_modules/own").symlink_to("../a.txt")
    commands = commands_in(copy_of(project, "node_modules"))
    await commands.output("echo mine | tee node_modules/p/index.js a.txt")
    assert await commands.output("cat node_modules/own") == "mine\n"
    assert (project / "node_modules/p/index.js").read_text() == "theirs\n"


@both_ways
async def test_data_and_large_packages_are_read_in_place(
    project, home, commands_in, overlays, monkeypatch
):
    monkeypatch.setattr(lending, "MAX_COPIED_BYTES", 2)
    write_files(project, {"data/set.csv": "1\n", "node_modules/p/index.js": "22\n"})
    commands = commands_in(copy_of(project, "data", "node_modules"), overlays=overlays)
    text = "mkdir node_modules/.cache && cat data/set.csv node_modules/p/index.js"
    assert await commands.output(text) == "1\n22\n"
    assert not {"set.csv", "index.js"} & set(scratch_files(home))


async def test_a_bubblewrap_without_overlays_is_found_out(project, home, commands_in, monkeypatch):
    refusal = 'case "$*" in *--overlay*) echo "bwrap: Unknown option" >&2; exit 1;; esac'
    write_files(home, {"bin/bwrap": f'#!/bin/sh\n{refusal}\nexec {shutil.which("bwrap")} "$@"\n'})
    (home / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    write_files(project, {"node_modules/p": ""})
    await commands_in(copy_of(project, "node_modules")).output("rm node_modules/p")


@both_ways
async def test_a_one_off_starts_afresh_and_leaves_nothing(project, commands_in, sleepers, overlays):
    write_files(project, {"node_modules/p/index.js": ""})
    commands = commands_in(copy_of(project, "node_modules"), overlays=overlays)
    marks = "mkdir /tmp/m /var/tmp/m /dev/shm/m ~/m ~/.m2/repository/m node_modules/p/m"
    await commands.output(marks)
    stopped = await commands.start(f"{marks}; echo up; {sleepers.one}", is_one_off=True)
    stopped.cancel()
    for _ in range(2):
        await commands.output(f"{marks} && {{ {sleepers.two}; }}", is_one_off=True)
        assert not sleepers.alive()


async def test_a_one_off_keeps_content_addressed_caches_warm(project, commands_in):
    commands = commands_in(copy_of(project))
    await commands.output("touch $GOCACHE/built", is_one_off=True)
    await commands.output("test -e $GOCACHE/built", is_one_off=True)


@both_ways
async def test_overlays_are_used_where_they_work(project, commands_in, overlays, tmp_path):
    probe = [
        *BWRAP,
        "--ro-bind",
        "/",
        "/",
        "--overlay-src",
        project,
        "--tmp-overlay",
        tmp_path,
        "true",
    ]
    if subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("overlays do not work here")
    write_files(project, {"data/a": ""})
    ran = await commands_in(copy_of(project, "data"), overlays=overlays).run("rm data/a")
    assert ran.obstacles == (() if overlays else ("read-only",))
    assert (project / "data/a").exists()


async def test_the_whole_copy_stands_at_the_projects_path(project, home, commands_in):
    write_files(home, {"objects/pack": "objects\n"})
    tree = copy_of(project).path
    (tree / "sub").mkdir()
    copy = Copy(tree, project, objects=((home / "objects", home / "borrowed"),))
    commands = commands_in(Root(tree / "sub", project / "sub", copy))
    text = "pwd; cat ../a.txt ~/borrowed/pack; echo $X; ! touch ~/borrowed/x 2>&-; touch new"
    assert await commands.output(text, env={"X": "x"}) == f"{project}/sub\na\nobjects\nx\n"
    assert (tree / "sub/new").exists()


@both_ways
async def test_links_that_a_command_leaves_do_not_steer_the_next_mounts(
    project, home, commands_in, overlays
):
    write_files(project, {"web/node_modules/p": ""})
    (home / "private").mkdir()
    commands = commands_in(copy_of(project, "web/node_modules"), overlays=overlays)
    await commands.output(f"for x in web ~/go; do mv $x $x.old && ln -s {home}/private $x; done")
    await commands.shells.release("a")
    await commands.output("test -L web")
    assert not any((home / "private").iterdir())


async def test_what_cannot_be_run_is_refused_or_explained(project, commands_in):
    commands = commands_in(Root(project, project))
    for text in ("a\0b", "\ud800"):
        with pytest.raises(Refusal, match="cannot be passed"):
            await commands.run(text)
    assert "could not start" in (await commands.run("#" * 3_000_000)).output
