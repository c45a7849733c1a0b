import errno
import json
import os
import shutil
from copy import deepcopy
from pathlib import Path

import pytest

from swarm_tui import UsageError
from swarm_tui.agents.tool_calls import Toolbox
from swarm_tui.session import log
from swarm_tui.session.export import export_markdown
from swarm_tui.session.journal import Journal
from swarm_tui.session.opening import replay
from swarm_tui.session.state import SessionState
from swarm_tui.swarm.options import SwarmOptions
from tests.scripted import HANG, Fail, Say, call, diligent
from tests.support import (
    COLLECT,
    HOSTILE,
    git,
    idle,
    make_repository,
    numbered_files,
    spawn,
    until,
    write_files,
)
from tests.work.workers import CHECK, WRITERS, broken_project, mend

FIXTURES = Path(__file__).parent.parent / "fixtures"


def journal_of(workspace):
    return Journal.find(workspace, None)


async def test_replaying_any_prefix_gives_the_state_that_the_engine_had(
    server, open_session, workspace
):
    numbered_files(workspace, 4)
    mail = call("swarm_send", to="orchestrator", subject="s", body=HOSTILE)
    server.plays(
        orchestrator=[spawn(), COLLECT],
        explorer_1=[Fail(500), mail, Say("hm", then="cut")],
        others=diligent,
    )
    session = await open_session()
    had, apply = [], session.state.apply

    def apply_and_keep(event):
        apply(event)
        if event.stored:
            had.append(deepcopy(session.state))

    session.state.apply = apply_and_keep
    session.say("go")
    await session.start_swarm(SwarmOptions("go", claim="*.py"))
    await idle(session)
    await session.close()
    events, replayed = list(journal_of(workspace).events()), SessionState()
    for event in events[: -len(had)]:
        replayed.apply(event)
    for event, expected in zip(events[-len(had) :], had, strict=True):
        replayed.apply(event)
        assert replayed == expected


async def test_a_resume_from_any_line_finishes_the_swarm(server, swarm, resume, workspace):
    names = numbered_files(workspace, 3)
    server.script = diligent
    await swarm("go", claim="*.py", members=2)
    path = journal_of(workspace).path
    lines = path.read_bytes().splitlines(keepends=True)
    first = next(number for number, line in enumerate(lines, 1) if b"swarm_started" in line)
    for length in range(first, len(lines) + 1):
        path.write_bytes(b"".join(lines[:length]) + b'{"type":"torn')
        outcome = await resume()
        assert sorted(post.key for post in outcome.posts) == names
        assert len(replay(journal_of(workspace)).steps) == 1


async def test_a_recorded_session_of_format_1_opens_whole(server, resume, workspace):
    shutil.copytree(FIXTURES / "session-v1", workspace / ".swarm-tui/sessions/recorded")
    state = replay(journal_of(workspace))
    assert {task.member: task.status for task in state.teams.tasks.values()} == {
        "explorer-1": "done"
    }
    assert (len(state.teams.inboxes["orchestrator"].mails), list(state.teams.jobs)) == (
        1,
        ["job-1"],
    )
    assert (len(state.steps), len(state.swarm.claims.done)) == (1, 1)
    assert "Agreed" in export_markdown(journal_of(workspace))
    numbered_files(workspace, 3)
    server.script = diligent
    assert len((await resume()).posts) == 3


@pytest.mark.parametrize("version", [2, 3])
async def test_a_recorded_session_of_a_later_format_opens_whole(server, resume, workspace, version):
    shutil.copytree(FIXTURES / f"session-v{version}", workspace / ".swarm-tui/sessions/recorded")
    recorded = list(journal_of(workspace).events())
    numbered_files(workspace, 3)
    server.script = diligent
    assert list((await resume()).done) == ["f0.py", "f1.py", "f2.py"]
    assert {seen.key for seen in server.requests} == {"f2.py"}
    assert journal_of(workspace).version() == 3
    assert list(journal_of(workspace).events())[: len(recorded)] == recorded


async def test_a_newer_journal_is_refused_and_left_alone(run, resume, workspace):
    await run("go")
    path = journal_of(workspace).path
    good = path.read_bytes()
    assert json.loads(good.splitlines()[0])["version"] == 3
    path.write_bytes(newer := good.replace(b'"version":3', b'"version":4', 1) + b"torn")
    with pytest.raises(UsageError, match="version 4"):
        await resume()
    assert path.read_bytes() == newer


@pytest.mark.parametrize(
    "lost",
    [
        "told",
        "replied",
        "tool_finished",
        "key_taken",
        "attempt_started",
        "attempt_placed",
        "attempt_ended",
        "trunk_made",
        "swarm_ended",
    ],
)
async def test_a_damaged_line_costs_no_work(server, swarm, resume, workspace, lost):
    keys = broken_project(workspace, "a", "b", "c")
    server.script = mend
    await swarm("go", claim=keys, members=1, check=CHECK, **WRITERS)
    path = journal_of(workspace).path
    damaged = path.read_bytes().replace(b'{"type":"%b"' % lost.encode(), b"\0\0\0", 1)
    path.write_bytes(damaged)
    assert "is left out" in export_markdown(journal_of(workspace))
    events = []
    assert (await resume(apply=True, on_event=events.append)).ok
    assert [(workspace / key).read_text() for key in keys] == ["fixed\n"] * 3
    assert [kept.read_bytes() for kept in path.parent.glob("damaged-*")] == [damaged]
    assert any("was damaged at line" in getattr(event, "text", "") for event in events)


async def test_a_full_disk_pauses_the_run_until_there_is_room(
    server, open_session, workspace, monkeypatch
):
    monkeypatch.setattr(log, "RETRY_SECONDS", 0.01)
    session, write, room = await open_session(), os.write, [100]

    def write_what_fits(descriptor, data):
        if not isinstance(data, bytearray):
            return write(descriptor, data)
        if room[0] <= 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        written = write(descriptor, data[: room[0]])
        room[0] -= written
        return written

    monkeypatch.setattr(os, "write", write_what_fits)
    session.say("go")
    await until(session, lambda: session.storage_problem)
    assert "No space left" in session.storage_problem
    assert not server.requests
    room[0] = 10**9
    await idle(session)
    await session.close()
    assert replay(journal_of(workspace)).orchestrator.last_text == "ok"


async def test_the_store_is_private_and_ignored_by_git(server, run, workspace):
    make_repository(workspace, {"a": ""})
    server.plays(
        orchestrator=[
            [spawn("worker"), call("swarm_send", to="worker-1", subject="s", body="b")],
            COLLECT,
        ],
        others=[call("write", path="b", content="")],
    )
    await run("go", settings={"allow": "write"})
    modes = {
        (path.is_dir(), path.stat().st_mode & 0o777)
        for path in workspace.glob(".swarm-tui/sessions/**/*")
    }
    assert modes == {(True, 0o700), (False, 0o600)}
    assert git(workspace, "status", "--porcelain") == ""


async def test_no_api_key_is_stored_shown_exported_or_sent_on(
    server, run, workspace, user_config, monkeypatch
):
    key = "sk-live-0123456789"
    monkeypatch.setenv("SWARM_TUI_API_KEY", key)
    write_files(workspace, {"notes.txt": f"my key is {key}"})
    server.plays(orchestrator=[call("read", path="notes.txt"), Fail(401, f"Incorrect key: {key}")])
    events = []
    outcome = await run(f"use {key}", on_event=events.append)
    files = [
        path
        for folder in (workspace / ".swarm-tui", user_config.parent.parent)
        for path in folder.rglob("*")
        if path.is_file()
    ]
    seen = [
        outcome,
        events,
        export_markdown(journal_of(workspace)),
        server.requests[-1].body,
        *map(Path.read_bytes, files),
    ]
    assert key not in str(seen)
    assert "[key removed]" in outcome.error


async def test_a_journal_from_a_clone_brings_no_server_and_no_mode(run, workspace, server):
    await run("go", settings={"mode": "unsafe"})
    text = journal_of(workspace).path.read_text()
    assert server.url not in text
    assert "unsafe" not in text


async def test_a_session_in_which_nothing_was_run_leaves_no_trace(open_session, workspace):
    await (await open_session()).close()
    assert not list(workspace.iterdir())


async def test_a_failing_listener_reaches_the_caller_and_the_run_can_be_resumed(run, resume):
    with pytest.raises(ZeroDivisionError):
        await run("go", on_event=lambda event: 1 / 0)
    assert (await resume()).ok


async def test_a_fault_of_ours_keeps_its_traceback_in_a_file_that_is_named(run, monkeypatch):
    monkeypatch.setattr(Toolbox, "offered", lambda self: 1 / 0)
    outcome = await run("go")
    assert "in _next_reply" in Path(outcome.error.rpartition(" is in ")[2]).read_text()


async def test_a_stricter_variable_beats_the_mode_that_a_session_had(
    server, run, resume, workspace, monkeypatch
):
    server.plays(orchestrator=[Fail(400), call("write", path="a", content="")])
    await run("go", settings={"mode": "unsafe"})
    monkeypatch.setenv("SWARM_TUI_MODE", "spec-draft")
    await resume()
    assert not (workspace / "a").exists()


async def test_a_chain_goes_on_after_a_resume(server, open_session, resume):
    server.plays(explorer_1=[HANG])
    session = await open_session()
    session.start_steps(["explorer", "code-review"], "look", None)
    await server.until(lambda: server.open)
    await session.close()
    assert (await resume()).ok
    assert len(server.of("code-review-1")) == 1
