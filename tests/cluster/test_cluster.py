"""Swarms whose checks run on real Dask processes, over loopback."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from swarm_tui import events as ev
from swarm_tui import fix
from swarm_tui.session.session import Session
from swarm_tui.swarm.options import SwarmOptions
from swarm_tui.workspace.sandbox import sandbox_problem
from tests.scripted import call
from tests.support import at, cli, git, idle, make_repository, until, write_files
from tests.tui.conftest import app as app
from tests.work.workers import (
    CHECK,
    broken_project,
    give_up,
    mend,
    on_branch,
    result,
    verdicts,
    write,
)

pytestmark = [
    pytest.mark.xdist_group("cluster"),
    pytest.mark.skipif(bool(sandbox_problem()) or sys.platform != "linux", reason="no bubblewrap"),
]
WAIT = "sleep 600"


def of_kind(events, kind):
    return [event for event in events if isinstance(event, kind)]


def notices(events):
    return "\n".join(event.text for event in of_kind(events, ev.Noticed))


def objects_on(worker):
    """Return the content of every git object that it holds, for each project."""
    listings = []
    for own in worker.folder.glob("state/swarm-tui/scratch/*/*/repository/own"):
        env = {"GIT_DIR": str(own.parent), "GIT_OBJECT_DIRECTORY": str(own)}
        everything = ["git", "cat-file", "--batch", "--batch-all-objects"]
        listings.append(subprocess.check_output(everything, env=os.environ | env))
    return b"".join(listings)


class Watcher(list):
    """A list of events that can be waited on."""

    def __init__(self):
        self._changed = asyncio.Event()

    def append(self, event):
        super().append(event)
        self._changed.set()

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                self._changed.clear()
                await self._changed.wait()

    async def place_that_prints(self, text):
        def printed():
            return [event for event in of_kind(self, ev.CheckProgressed) if text in event.text]

        await self.until(printed)
        return next(e.place for e in of_kind(self, ev.CheckStarted) if e.id == printed()[0].id)


@pytest.fixture
def events():
    return Watcher()


async def lose_the_waiting_worker(cluster, events, *, is_sudden):
    """End the worker whose check waits, and let that check pass once it waits on the other."""
    first = await events.place_that_prints("waiting")
    events.clear()
    await asyncio.to_thread(cluster.end_worker, first, is_sudden=is_sudden)
    second = await events.place_that_prints("waiting")
    assert {first, second} == {"a", "b"}
    cluster.workers[second].end_command(WAIT)


async def test_fix_tests_each_commit_with_the_setup_and_a_killed_worker_costs_no_try(
    server, workspace, cluster, on_cluster, events, monkeypatch
):
    monkeypatch.setattr("swarm_tui.work.suite.MOST_RERUNS", 1)
    suite = (
        "import os, pathlib, pytest, lent, shop\n"
        f"if shop.PRICE == 1: os.system('echo waiting; {WAIT}')\n"
        "@pytest.mark.parametrize('where', [__file__])\n"
        "def test_price(where): assert shop.PRICE == 1\n"
        "def test_spoils_the_setup():\n"
        "    assert lent.IS_SOUND\n"
        "    pathlib.Path(lent.__file__).write_text('IS_SOUND = False')\n"
    )
    # It makes an environment with one package, and installs the project as editable.
    setup = f"""{sys.executable} -m venv --without-pip .venv && packages=$(echo .venv/lib/*/site-packages)
        echo 'IS_SOUND = True' > $packages/lent.py
        printf '%s\\n' $PWD/src {Path(pytest.__file__).parents[1]} > $packages/project.pth"""
    make_repository(workspace, {"src/shop.py": "PRICE = 0\n", "test_all.py": suite, "s.sh": setup})
    server.plays(others=[[write("src/shop.py", "PRICE = 1\n"), result()]])
    tests = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -qs -p no:cacheprovider"
    flags = {"cluster": cluster.address, "setup": "sh s.sh", "tests": tests, "tries": 1}
    flags |= {"workspace": workspace, "settings": server.settings, "on_event": events.append}
    running = asyncio.create_task(fix(members=1, branch="out", **flags))
    await lose_the_waiting_worker(cluster, events, is_sudden=True)
    outcome = await running
    assert verdicts(outcome) == ["landed"]
    assert on_branch(workspace, "src/shop.py") == "PRICE = 1\n"
    assert list(outcome.done) == [f"test_all.py::test_price[{workspace}/test_all.py]"]
    assert not outcome.flaky


async def test_no_secret_travels_and_a_commit_costs_only_what_is_new(
    server, workspace, cluster, on_cluster, events, monkeypatch
):
    from swarm_tui.cluster.outbound import Outbound

    make_repository(workspace, {"old": "SECRET-history", ".gitignore": "local.json\n"})
    git(workspace, "rm", "-q", "old")
    write_files(workspace, {"large": os.urandom(300_000), "one": "broken\n", "two": "broken\n"})
    git(workspace, "add", "-A")
    git(workspace, "commit", "-qm", "more")
    write_files(workspace, {".env": "SECRET-env", "local.json": "SECRET-ignored\n", "new": "FRESH"})
    monkeypatch.setenv("CFLAGS", "SECRET-variable")
    sizes, pack = [], Outbound.pack
    monkeypatch.setattr(Outbound, "pack", lambda *given: sizes.append(len(p := pack(*given))) or p)

    server.script = mend
    check = f"! env | grep SECRET && test -e new && git log -1 && {CHECK}"
    assert (await on_cluster(claim="one", check=check)).ok
    assert "These untracked files go there too: new." in notices(events)
    assert sum(size > 300_000 for size in sizes) == 2

    # The next session has another snapshot, and a member edits an ignored file.
    sizes.clear()
    write_files(workspace, {"new": "FRESHER"})
    edit = call("edit", path="local.json", old="ignored", new="ignored and edited")
    server.script = lambda seen: [edit, write("two"), result()] if seen.key else "done"
    assert (await on_cluster(claim="two", check=CHECK, branch="out2")).ok
    assert "local.json is checked on this machine" in notices(events)
    assert of_kind(events, ev.CheckStarted)[-1].place is None
    assert 0 < max(sizes) < 2000
    for worker in cluster.workers.values():
        assert b"FRESHER" in objects_on(worker)
        assert b"SECRET-" not in objects_on(worker)


async def test_the_setup_runs_again_only_for_a_new_lock_file_and_its_results_are_bounded(
    server, workspace, cluster, on_cluster, events
):
    cluster.end_worker("b")
    make_repository(workspace, {"deps.lock": "0\n", "code": "user's\n", "key": ""})
    setup = "grep -q '[0-9]' deps.lock && mkdir vendor && cat deps.lock c?de > vendor/saw"
    check = "echo saw $(cat vendor/saw); test $(head -1 vendor/saw) = 4"
    moves = [write("code", "member's\n"), write("deps.lock", "nonsense\n")]
    moves += [write("deps.lock", f"{number}\n") for number in range(1, 5)]
    server.plays(others=[[move, call("check")] for move in moves] + [[result()]])
    outcome = await on_cluster(claim="key", check=check, setup=setup, members=1)
    assert verdicts(outcome) == ["landed"]
    said = [seen.last for seen in server.requests[1:]]
    assert "saw 0 user's" in said[0]
    assert "With these lock files, the setup" in said[1]
    assert "saw 1 member's" in said[2]
    # The user's lock file and the five of the member's. The last is checked twice.
    assert [event.kind for event in of_kind(events, ev.CheckStarted)].count("setup") == 6
    kept = list(cluster.workers["a"].folder.glob("state/*/scratch/*/*/*/setup/tree/vendor/saw"))
    assert sorted(path.read_text()[0] for path in kept) == ["2", "3", "4"]

    cluster.end_worker("a", is_sudden=False)
    assert not any(path.exists() for path in kept)


@pytest.mark.parametrize(
    ("answer", "saw"), [(None, "user's"), ("no", "user's"), ("once", "member's")]
)
async def test_a_members_lock_file_gets_the_network_only_with_the_users_leave(
    server, workspace, cluster, answer, saw
):
    make_repository(workspace, {"deps.lock": "user's\n", "key": ""})
    server.plays(others=[[write("deps.lock", "member's\n"), call("check")], [give_up()]])
    settings = server.settings | {"allow": "write,edit,bash", "cluster": cluster.address}
    settings["setup"] = "mkdir vendor && cp deps.lock vendor/saw"
    session = await Session.open(workspace, settings, can_ask=answer is not None)
    check = "echo saw $(cat vendor/saw); false"
    try:
        options = SwarmOptions(
            "Go.", agent="worker", members=1, claim=["key"], deal=True, check=check, tries=1
        )
        await session.start_swarm(options)
        if answer:
            await until(session, lambda: session.questions)
            (question,) = session.questions
            assert "deps.lock" in question.title
            session.answer(question.id, answer)
        await idle(session)
    finally:
        await session.close()
    assert f"saw {saw}" in server.requests[1].last


async def test_a_worker_that_is_shut_down_costs_no_try(
    server, workspace, cluster, on_cluster, events
):
    broken_project(workspace, "key")
    server.script = mend
    check = f"{CHECK} || exit 1; echo waiting; {WAIT} || true"
    running = asyncio.create_task(on_cluster(claim="key", check=check, tries=1))
    await lose_the_waiting_worker(cluster, events, is_sudden=False)
    assert verdicts(await running) == ["landed"]


@pytest.mark.parametrize("is_first_sound", [True, False])
async def test_a_late_submission_is_checked_at_once_and_lands_only_on_what_has_landed(
    server, workspace, cluster, on_cluster, events, is_first_sound
):
    broken_project(workspace, "first", "late")
    moves = {key: [write(key), result()] for key in ("first", "late")}
    late = server.after("first is running", moves["late"])
    server.script = lambda seen: late(seen) if seen.key == "late" else moves.get(seen.key, "done")
    check = f"""{CHECK} || exit 1; echo waiting for {{key}}
        grep -qx fixed late || {WAIT} || {str(is_first_sound).lower()}"""
    flags = {"claim": ["first", "late"], "check": check, "tries": 1, "members": 2}
    running = asyncio.create_task(on_cluster(**flags))
    busy = await events.place_that_prints("waiting for first")
    server.release("first is running")
    await events.until(
        lambda: any(e.evidence and e.evidence.passed for e in of_kind(events, ev.CheckEnded))
    )
    assert not of_kind(events, ev.AttemptEnded)

    cluster.workers[busy].end_command(WAIT)
    assert verdicts(await running, "late") == ["landed"]
    assert on_branch(workspace, "first") == ("fixed\n" if is_first_sound else "broken\n")
    runs = [event for event in of_kind(events, ev.CheckStarted) if "worker-2" in event.members]
    assert len(runs) == (1 if is_first_sound else 2)


async def test_the_app_shows_where_a_check_runs_and_esc_ends_it(app, server, workspace, cluster):
    broken_project(workspace, "key")
    server.script = mend
    check = f"{CHECK} || exit 1; echo half$((1+1))way; {WAIT}"
    async with app((160, 40), mode="unsafe") as user:
        flags = f"--agent worker --deal --claim key --cluster {cluster.address} --check '{check}'"
        await user.enters(f"/swarm {flags} mend it")
        await user.sees("half2way")
        (name,) = (name for name in "ab" if f"check on {name}: grep" in user.screen)
        waiting = cluster.workers[name].command(WAIT)
        await user.presses("escape")
        await user.waits_for_rest()
        await asyncio.to_thread(waiting.wait, 20)


async def test_a_lost_scheduler_pauses_the_checks_until_it_is_back_or_the_run_is_resumed(
    server, workspace, cluster, on_cluster, resume, events, monkeypatch
):
    monkeypatch.setattr("swarm_tui.cluster.link.SECONDS_TO_CONNECT", 0.5)
    monkeypatch.setattr("swarm_tui.cluster.runner.SECONDS_BETWEEN_CALLS", 0.3)
    broken_project(workspace, "key")
    server.plays(others=[[write("key"), call("check")], [write("key"), result()]])
    check = f"{CHECK} || exit 1; echo waiting; test -e key && {WAIT} || true"
    running = asyncio.create_task(on_cluster(claim="key", check=check, tries=1, members=1))
    await events.place_that_prints("waiting")
    cluster.end()
    await events.until(lambda: "was lost. Checks are paused" in notices(events))
    assert of_kind(events, ev.CheckEnded)[-1].id == of_kind(events, ev.CheckStarted)[-1].id
    events.clear()
    cluster.start("a")
    await events.place_that_prints("waiting")
    assert "The cluster is back" in notices(events)

    monkeypatch.setattr("swarm_tui.cluster.runner.PAUSE_SECONDS", 0)
    cluster.end_worker("a")
    outcome = await running
    assert "has no workers" in outcome.error
    assert (verdicts(outcome), outcome.failed, len(server.requests)) == (["stopped"], {}, 1)

    events.clear()
    cluster.start("b")
    resuming = asyncio.create_task(resume(on_event=events.append))
    assert await events.place_that_prints("waiting") == "b"
    cluster.workers["b"].end_command(WAIT)
    assert (await resuming).ok


async def test_a_stop_is_not_lost_while_a_connection_closes(cluster):
    from swarm_tui.cluster.link import Link

    link = Link(cluster.address, {})
    await link.open()
    closing = asyncio.create_task(link.close())
    while link.client._scheduler_identity:
        await asyncio.sleep(0)
    closing.cancel()
    await asyncio.wait([closing])
    await link.close()
    assert closing.cancelled()


NOT_EDITABLE = (
    "mkdir -p .venv/lib/python3/site-packages/shop-1.dist-info && cd $_ && "
    """echo '{"url": "file://'$OLDPWD'", "dir_info": {}}' > direct_url.json"""
)


@pytest.mark.parametrize(
    ("files", "setup", "message"),
    [
        ({}, NOT_EDITABLE, "installed a copy of shop"),
        ({".venv/pyvenv.cfg": ""}, None, "workers lack your .venv"),
        ({"notes": f"aws: AKIA{'A' * 16}"}, None, "seems to hold a secret: notes"),
    ],
)
async def test_what_would_go_wrong_is_said_before_any_model_call(
    server, workspace, cluster, on_cluster, files, setup, message
):
    broken_project(workspace, "key")
    write_files(workspace, files)
    outcome = await on_cluster(claim="key", check=CHECK, setup=setup)
    assert message in outcome.error
    assert not server.requests


def test_the_command_line_shows_where_a_setup_failed(server, workspace, cluster):
    broken_project(workspace, "key")
    flags = ["--cluster", cluster.address, "--setup", "echo no such package; exit 7"]
    done = cli(workspace, "fix", *at(server), "--tests", "false", *flags)
    assert done.returncode == 1
    assert re.search("setup on [ab]: echo", done.stderr)
    assert "exited with 7. no such package" in done.stderr
    assert not server.requests


async def test_a_worker_that_could_not_run_checks_is_named_before_a_chat_too(
    server, workspace, cluster, run
):
    broken_project(workspace, "key")
    folder = cluster.workers["a"].folder.parent
    write_files(folder, {"old/swarm_tui/__init__.py": "__version__ = '0.0.1'\n"})
    write_files(folder, {"bare/bin/bwrap": "#!/bin/sh\necho not allowed >&2; exit 1\n"})
    (folder / "bare/bin/bwrap").chmod(0o755)
    cases = {
        "old": ({"PYTHONPATH": str(folder / "old")}, "worker old has swarm-tui 0.0.1"),
        "bare": ({"PATH": f"{folder}/bare/bin:{os.defpath}"}, "worker bare has no sandbox"),
    }
    for name, (env, message) in cases.items():
        cluster.add_worker(name, env=env).wait_until_ready()
        outcome = await run("mend it", cluster=cluster.address)
        assert message in outcome.error
        cluster.end_worker(name)
    assert not server.requests
