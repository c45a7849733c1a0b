"""What each agent is told of where it works."""

import platform
import sys
from datetime import date

import pytest

import swarm_tui
from swarm_tui.agents import environment
from tests.scripted import call
from tests.support import COLLECT, git, idle, make_repository, spawn
from tests.workspace.sandboxes import needs_sandbox


def system_of(seen):
    return seen.messages[0]["content"]


async def test_every_agent_is_told_its_folder_branch_date_and_platform(server, run, workspace):
    make_repository(workspace, {"a": ""})
    git(workspace, "checkout", "-qb", "feature/café")
    server.plays(orchestrator=[[spawn("worker"), spawn("explorer"), COLLECT]])
    days = {date.today()}
    await run("go")
    days.add(date.today())
    told = {seen.agent: system_of(seen) for seen in server.requests}
    for system in told.values():
        assert f"The workspace is {workspace}," in system
        assert "git branch feature/café." in system
        assert any(str(day) in system for day in days)
        assert platform.machine() in system
    assert "user's own files" in told["orchestrator"]
    assert "private copy" in told["worker-1"]
    assert "no shell" in told["explorer-1"]
    assert "sandbox" not in told["explorer-1"]


@pytest.mark.parametrize(
    ("setup", "folder", "words"),
    [
        (None, ".", "in no git repository"),
        (["checkout", "-q", "--detach"], ".", "HEAD is detached"),
        (["checkout", "-qb", "topic"], "sub", "git branch topic."),
        (["worktree", "add", "-qb", "beside", "../other"], "../other", "git branch beside."),
    ],
)
async def test_the_branch_of_each_kind_of_checkout(server, workspace, setup, folder, words):
    if setup:
        make_repository(workspace, {"sub/a": ""})
        git(workspace, *setup)
    await swarm_tui.run("go", workspace=(workspace / folder).resolve(), settings=server.settings)
    assert words in system_of(server.requests[0])


@needs_sandbox
@pytest.mark.skipif(sys.platform != "linux", reason="only bubblewrap moves a copy")
async def test_a_writers_commands_see_what_it_was_told(server, by_a_worker, workspace):
    make_repository(workspace, {"a": ""})
    git(workspace, "checkout", "-qb", "topic")
    await by_a_worker(call("bash", command="pwd; git branch --show-current"))
    seen = server.of("worker-1")[1]
    assert seen.last.split() == [str(workspace), "main"]
    assert "your copy at the workspace's path" in system_of(seen)
    assert "on a branch main" in system_of(seen)


@pytest.mark.parametrize(
    ("mode", "problem", "said", "unsaid"),
    [
        ("ask", None, "each edit and command needs", "has no sandbox"),
        ("auto", None, "outside=true needs approval. Nobody is there", "has no sandbox"),
        ("auto", "no bwrap", "Every command needs approval", "no network"),
        ("unsafe", None, "in a sandbox with no network", "is refused"),
        ("unsafe", "no bwrap", "has no sandbox", "no network"),
        ("spec-draft", None, "you can only read", "Commands run"),
    ],
)
async def test_what_commands_may_do_follows_the_mode_and_the_machine(
    server, run, monkeypatch, mode, problem, said, unsaid
):
    monkeypatch.setattr(environment, "sandbox_problem", lambda: problem)
    await run("go", settings={"mode": mode})
    assert said in system_of(server.requests[0])
    assert unsaid not in system_of(server.requests[0])


async def test_with_no_sandbox_a_writer_is_kept_from_the_workspaces_path(
    server, by_a_worker, monkeypatch
):
    monkeypatch.setattr(environment, "sandbox_problem", lambda: "no bwrap")
    await by_a_worker()
    assert "give them relative paths" in system_of(server.of("worker-1")[0])


async def test_the_system_prompt_changes_only_with_need(server, open_session, workspace):
    make_repository(workspace, {"a": ""})
    session = await open_session()
    for change in (
        ["status"],
        ["commit", "-qm", "more", "--allow-empty"],
        ["checkout", "-qb", "b"],
    ):
        git(workspace, *change)
        session.say("hello")
        await idle(session)
    first, second, third = map(system_of, server.requests)
    assert first == second
    assert "git branch b." in third
