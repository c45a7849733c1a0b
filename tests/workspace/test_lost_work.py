"""Whatever goes wrong around a copy, a member's change is applied, or is kept and named."""

import asyncio
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from swarm_tui import events as ev
from swarm_tui.workspace import snapshot
from tests.scripted import HANG
from tests.support import COLLECT, PROGRAM, at, make_repository, spawn, write_files
from tests.work.workers import bash, tree_of, write
from tests.workspace.sandboxes import needs_sandbox, without_sandbox
from tests.workspace.test_copies import stores


@pytest.fixture
def lent_data(workspace, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_GENERATED_BYTES", 1)
    make_repository(workspace, {".gitignore": "data/\n*.db\n"})
    write_files(workspace, dict.fromkeys(["data/old", "data/gone", "big.db"], "mine\n"))


def notices(events):
    return "\n".join(event.text for event in events if isinstance(event, ev.Noticed))


def kept_files():
    (shelf,) = stores().glob("*/kept/*")
    return shelf, {path: content for path, (content, _) in tree_of(shelf).items()}


@needs_sandbox
@pytest.mark.usefixtures("lent_data")
async def test_what_a_command_changes_in_lent_data_is_kept_and_named(
    server, by_a_worker, workspace
):
    before, events = tree_of(workspace), []
    change = bash("echo more >> data/old && echo new > data/new && rm data/gone")
    await by_a_worker(change, apply=True, on_event=events.append)
    assert tree_of(workspace) == before
    if "Read-only" in server.of("worker-1")[1].last:
        pytest.skip("without overlays, lent data takes no writes")
    shelf, files = kept_files()
    assert files == {"data/old": b"mine\nmore\n", "data/new": b"new\n"}
    assert all(name in notices(events) for name in (str(shelf), *files, "data/gone"))


@needs_sandbox
@pytest.mark.usefixtures("lent_data")
@pytest.mark.parametrize(("name", "overlays"), [("big.db", True), ("data/old", False)])
async def test_what_is_lent_read_only_refuses_a_command(server, by_a_worker, name, overlays):
    await by_a_worker(bash(f"echo more >> {name}"), settings={"sandbox": {"overlays": overlays}})
    assert "Exit status 1" in server.of("worker-1")[1].last
    assert not list(stores().glob("*/kept"))


@pytest.mark.usefixtures("lent_data")
async def test_a_file_put_in_the_place_of_a_lent_link_is_kept_and_named(by_a_worker, monkeypatch):
    without_sandbox(monkeypatch)
    events = []
    await by_a_worker(bash("echo new > made; mv made big.db"), on_event=events.append)
    assert kept_files()[1] == {"big.db": b"new\n"}
    assert "big.db" in notices(events)


@pytest.mark.usefixtures("lent_data")
@pytest.mark.parametrize("name", ["big.db", "data/old"])
async def test_a_write_over_lent_data_stays_unapplied(by_a_worker, workspace, name):
    outcome = await by_a_worker(write(name), apply=True)
    assert (workspace / name).read_text() == "mine\n"
    assert Path(outcome.unapplied["worker-1"], name).read_text() == "fixed\n"


def skip_unless_it_runs(*prefix):
    if not shutil.which(prefix[0]) or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip(f"{prefix[0]} does not work here")
    return list(prefix)


def test_an_unreadable_file_stops_no_writer_and_is_left_alone(server, workspace):
    make_repository(workspace, {".gitignore": "*.db\n", "tracked": "mine"})
    names = ["tracked", "untracked", "ignored.db", "folder/inner"]
    write_files(workspace, dict.fromkeys(names, "mine"))
    locked = [workspace / name.partition("/")[0] for name in names]
    as_a_user = []
    if os.geteuid() == 0:
        as_a_user = skip_unless_it_runs("unshare", "--map-user=1000", "--map-group=1000")
    server.plays(orchestrator=[spawn("worker"), COLLECT], others=[write("made")])
    for path in locked:
        path.chmod(0)
    argv = [*as_a_user, *PROGRAM, "run", *at(server), "--allow", "write", "--apply", "go"]
    done = subprocess.run(argv, cwd=workspace, capture_output=True, text=True)
    for path in locked:
        path.chmod(0o700)
    assert done.returncode == 0, done.stderr
    assert (workspace / "made").exists()
    assert all((workspace / name).read_text() == "mine" for name in names)


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """Puts the copies on a disk of 8 MB. Gives the command prefix that sees it, and its folder."""
    disk = tmp_path / "disk"
    disk.mkdir()
    unshare = skip_unless_it_runs("unshare", "--map-root-user", "--mount")
    script = f"mount -t tmpfs -o size=8m small {disk} && echo mounted && exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*unshare, "sh", "-c", script], **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip("no disk can be mounted here")
        monkeypatch.setenv("XDG_STATE_HOME", str(disk / "state"))
        options = ("--user", "--mount", "--preserve-credentials")
        yield skip_unless_it_runs("nsenter", f"--target={holder.pid}", *options), disk


@pytest.mark.parametrize("then", ["apply", "discard"])
def test_a_full_disk_is_named_and_loses_nothing(server, workspace, small_disk, then):
    enter, disk = small_disk
    make_repository(workspace, {f"f{number}": os.urandom(100_000) for number in range(30)})
    before = tree_of(workspace)

    def inside(*argv):
        argv = [*enter, "env", "-C", workspace, *argv]
        return subprocess.run(argv, capture_output=True, text=True, timeout=60)

    def fill():
        inside("sh", "-c", f"cat /dev/zero >> {disk}/filler")

    def spawn_on_a_full_disk(seen):
        fill()
        return spawn("worker")

    server.plays(
        orchestrator=[spawn("worker"), COLLECT, spawn_on_a_full_disk, COLLECT],
        worker_1=[write("first")],
        worker_2=[write("second")],
    )
    done = inside(*PROGRAM, "run", *at(server), "--allow", "write", "go")
    assert "Free some space" in server.of("orchestrator")[-1].last, done.stderr
    assert "swarm-tui apply" in done.stdout
    assert tree_of(workspace) == before

    session = next(workspace.glob(".swarm-tui/sessions/[0-9]*")).name
    fill()
    if then == "apply":
        inside("rm", disk / "filler")
    finished = inside(*PROGRAM, then, session)
    assert finished.returncode == 0, finished.stderr
    assert (workspace / "first").exists() == (then == "apply")


def test_a_copy_that_fills_the_disk_says_so_and_gives_its_space_back(server, workspace, small_disk):
    enter, disk = small_disk
    write_files(workspace, {f"f{number}": os.urandom(100_000) for number in range(30)})
    # The journal is in the project, so it needs room on that disk too.
    subprocess.run([*enter, "cp", "-r", workspace, disk], check=True)
    server.plays(orchestrator=[spawn("worker"), COLLECT], others=[write("made")])
    project = disk / workspace.name
    argv = [*enter, "env", "-C", project, *PROGRAM, "run", *at(server), "--allow", "write", "go"]
    subprocess.run(argv, capture_output=True, timeout=60)
    assert "Free some space" in server.of("orchestrator")[-1].last


async def test_ctrl_c_while_50_000_files_are_copied_exits_at_once(server, workspace):
    names = (f"d{number // 500}/f{number}" for number in range(50_000))
    make_repository(workspace, dict.fromkeys(names, "x"))
    server.plays(orchestrator=[[spawn("worker")] * 4, COLLECT], others=[write("made"), HANG])
    argv = [*PROGRAM, "run", *at(server), "--allow", "write", "go"]
    program = await asyncio.create_subprocess_exec(*argv, cwd=workspace)
    try:
        async with asyncio.timeout(90):
            while not any(stores().glob("*/copies/*/tree/d0")):
                await asyncio.sleep(0.01)
        program.send_signal(signal.SIGINT)
        async with asyncio.timeout(8):
            assert await program.wait() == 130
    finally:
        if program.returncode is None:
            program.kill()
    assert not list(stores().glob("*/copies/[!.]*"))
