import json
import signal
import subprocess
import sys

import pytest

from swarm_tui import SwarmError, UsageError
from swarm_tui.swarm.options import SwarmOptions
from swarm_tui.work.review import EditsConflict
from swarm_tui.workspace import applying
from tests.scripted import HANG, call
from tests.support import PROGRAM, at, cli, git, idle, make_repository, write_files
from tests.work.workers import (
    CHECK,
    LINES,
    RESOLVE,
    WRITERS,
    bash,
    broken_project,
    edit_shared,
    files_on,
    give_up,
    mend,
    on_branch,
    result,
    tree_of,
    write,
)


@pytest.fixture
async def three_keys(server, swarm, workspace):
    """a and b are done, each by its own member, and c has failed with its work set aside."""
    keys = broken_project(workspace, "a", "b", "c")

    def move(seen):
        return [
            write(seen.key),
            write(f"docs/{seen.key}.md"),
            give_up() if seen.key == "c" else result(),
        ]

    server.script = move
    return await swarm("go", claim=keys, tries=1, check=CHECK, **WRITERS)


def fixed(workspace):
    return {path for path, (content, _) in tree_of(workspace).items() if content == b"fixed\n"}


@pytest.mark.parametrize(
    ("flags", "applied"),
    [
        ([], {"a", "b", "docs/a.md", "docs/b.md"}),
        (["--member", "worker-2"], {"b", "docs/b.md"}),
        (["--key", "a"], {"a", "docs/a.md"}),
        (["--path", "a"], {"a"}),
        (["--path", "docs"], {"docs/a.md", "docs/b.md"}),
        (["--path", "*/b.*", "--path", "a"], {"a", "docs/b.md"}),
        (["--key", "c"], {"c", "docs/c.md"}),
        (["--attempt", "attempt-3"], {"c", "docs/c.md"}),
    ],
)
def test_apply_takes_the_trunk_or_what_is_named_and_diff_shows_just_that(
    three_keys, workspace, flags, applied
):
    shown = cli(workspace, "diff", *flags).stdout
    assert {line[6:] for line in shown.splitlines() if line.startswith("+++ b/")} == applied
    assert cli(workspace, "apply", *flags).returncode == 0
    assert fixed(workspace) == applied
    cli(workspace, "apply")
    assert fixed(workspace) == applied | {"a", "b", "docs/a.md", "docs/b.md"}
    assert git(workspace, "diff", "--cached") == ""


def test_discarding_one_key_leaves_the_rest_of_the_trunk(three_keys, workspace):
    assert cli(workspace, "discard", three_keys.session, "--key", "a").returncode == 0
    assert cli(workspace, "branch", "out").returncode == 0
    assert files_on(workspace) == {"a", "b", "c", "shared", "docs/b.md"}
    assert "nowhere has no unapplied changes" in cli(workspace, "apply", "--path", "nowhere").stderr


async def test_undo_keeps_later_edits_and_refuses_to_lose_any(by_a_worker, workspace):
    broken_project(workspace)
    await by_a_worker([edit_shared("theirs"), write("new")], apply=True)
    shared = workspace / "shared"
    shared.write_text(shared.read_text().replace("line 17", "mine"))
    write_files(workspace, {"new": "fixed\nand mine\n"})
    refused = cli(workspace, "undo")
    assert (
        refused.returncode,
        "Nothing was undone" in refused.stderr,
        "theirs" in shared.read_text(),
    ) == (1, True, True)
    write_files(workspace, {"new": "fixed\n"})
    assert cli(workspace, "undo").returncode == 0
    assert (shared.read_text(), set(tree_of(workspace))) == (
        LINES.replace("line 17", "mine"),
        {"shared"},
    )
    assert "nothing that could be undone" in cli(workspace, "undo").stderr
    assert cli(workspace, "apply").returncode == 0


async def test_a_conflict_with_the_users_edit_goes_back_to_its_author_and_is_checked_again(
    server, open_session, workspace
):
    keys = broken_project(workspace, "a", "b")
    first = [edit_shared("theirs"), write("a"), result()]
    server.plays(
        worker_1=[
            first,
            mend,
            [RESOLVE, bash("echo oops > a")],
            "merged",
            bash("echo fixed > a"),
            "mended",
        ]
    )
    session = await open_session(mode="unsafe")
    await session.start_swarm(SwarmOptions("go", 1, "worker", claim=keys, deal=True, check=CHECK))
    await idle(session)
    write_files(workspace, {"shared": LINES.replace("line 2\n", "mine\n")})
    before = tree_of(workspace)
    with pytest.raises(EditsConflict, match="conflict in shared"):
        await session.changes.apply(await session.changes.select())
    assert tree_of(workspace) == before
    assert "worker-1" in await session.changes.send_back_conflicts()
    await idle(session)
    assert "exited with 1" in server.requests[4].last
    await session.changes.apply(await session.changes.select())
    assert fixed(workspace) == {"a", "b"}
    assert "mine\ntheirs\n" in (workspace / "shared").read_text()


async def test_with_no_ui_resume_has_the_author_merge(by_a_worker, workspace):
    broken_project(workspace)
    await by_a_worker(edit_shared("theirs"), "done", RESOLVE, "merged")
    write_files(workspace, {"shared": LINES.replace("line 2\n", "mine\n")})
    refused = cli(workspace, "apply")
    assert refused.returncode == 1
    assert cli(workspace, *refused.stderr.rpartition(": swarm-tui ")[2].split()).returncode == 0
    assert "mine\ntheirs\n" in (workspace / "shared").read_text()


async def test_a_commit_that_builds_on_another_says_so(server, open_session, workspace):
    broken_project(workspace)
    server.plays(worker_1=[edit_shared("one")], worker_2=[bash("sed -i s/one/two/ shared")])
    session = await open_session(mode="unsafe")
    session.start_steps(["worker", "worker"], "go", None)
    await idle(session)
    with pytest.raises(SwarmError, match="builds on attempt-1"):
        await session.changes.apply(await session.changes.select(["worker-2"]))
    with pytest.raises(UsageError, match="attempt-2 builds on that"):
        await session.changes.discard(await session.changes.select(["worker-1"]))


async def test_a_later_member_sees_landed_work_and_the_users_newer_edits(
    server, open_session, workspace
):
    broken_project(workspace)
    server.plays(worker_1=[edit_shared("theirs")], others=[call("read", path="shared")])
    session = await open_session(mode="unsafe")
    for agent in ("worker", "explorer"):
        session.start_steps([agent], "go", None)
        await idle(session)
        write_files(workspace, {"shared": LINES.replace("line 17", "mine")})
    assert {"theirs", "mine"} < set(server.of("explorer-1")[1].last.split())


async def test_work_is_not_applied_on_another_branch_unasked(by_a_worker, workspace):
    broken_project(workspace)

    def switch(seen):
        git(workspace, "checkout", "-qb", "other")
        git(workspace, "commit", "--allow-empty", "-qm", "elsewhere")
        return write("a")

    outcome = await by_a_worker(switch, apply=True)
    assert (outcome.exit_status, "now on the branch other" in outcome.error, fixed(workspace)) == (
        1,
        True,
        set(),
    )
    assert "on the branch other" in cli(workspace, "apply", "--any-branch").stdout


async def test_a_write_that_fails_half_way_is_rolled_back(by_a_worker, workspace, monkeypatch):
    write_files(workspace, {"a": "old", "b": "old", "gone": "old"})
    before, move = tree_of(workspace), applying.shutil.move

    def failing(source, target):
        if (source.parent.name, source.name) == ("new", "b"):
            raise OSError(28, "No space left on device")
        move(source, target)

    monkeypatch.setattr(applying.shutil, "move", failing)
    outcome = await by_a_worker(bash("rm gone; mkdir aa; echo new | tee a aa/a b"), apply=True)
    assert "No space" in outcome.error
    assert (tree_of(workspace), list(outcome.unapplied)) == (before, ["worker-1"])


SIGNALS_ITSELF = """
import os, sys
from swarm_tui.cli.main import main
from swarm_tui.workspace import applying
move, moves, number, moment = applying._move, [], int(sys.argv.pop()), int(sys.argv.pop())
def counting(*paths):
    moves.append(paths)
    if len(moves) == moment:
        os.kill(os.getpid(), number)
    move(*paths)
applying._move = counting
sys.exit(main())
"""


@pytest.mark.parametrize(
    ("number", "moment"),
    [
        (signal.SIGTERM, 9),
        (signal.SIGHUP, 9),
        (signal.SIGINT, 9),
        *((signal.SIGKILL, n) for n in (1, 9, 10)),
    ],
)
async def test_an_apply_is_whole_under_any_signal(by_a_worker, workspace, number, moment):
    write_files(workspace, {f"f{n}": "old" for n in range(30)})
    await by_a_worker(bash("rm f0 f1; echo fixed | tee f*"))
    subprocess.run(
        [sys.executable, "-c", SIGNALS_ITSELF, "apply", str(moment), str(int(number))],
        cwd=workspace,
    )
    if number == signal.SIGKILL:
        assert len(fixed(workspace)) < 28
        assert "was cut short, and is now finished" in cli(workspace, "sessions").stderr
    assert len(fixed(workspace)) == len(tree_of(workspace)) == 28
    assert cli(workspace, "undo").returncode == 0
    assert (len(fixed(workspace)), len(tree_of(workspace))) == (0, 30)


async def test_a_branch_leaves_the_users_state_alone_and_starts_with_their_uncommitted_work(
    server, swarm, workspace
):
    keys = broken_project(workspace, "a", "b", "gone", ".swarm-tui/agents/README.md")[:2]
    git(workspace, "config", "user.name", "The User")
    git(workspace, "config", "user.email", "user@example.com")
    write_files(workspace, {"staged": "s", "untracked": "u", "shared": "edited", ".env": "secret"})
    (workspace / "gone").unlink()
    git(workspace, "add", "staged")
    before = (
        tree_of(workspace),
        (workspace / ".git/index").read_bytes(),
        git(workspace, "rev-parse", "HEAD"),
    )
    server.script, events = mend, []
    await swarm(
        "the goal",
        claim=keys,
        members=1,
        check=CHECK,
        branch="out",
        on_event=events.append,
        **WRITERS,
    )
    assert (
        tree_of(workspace),
        (workspace / ".git/index").read_bytes(),
        git(workspace, "rev-parse", "HEAD"),
    ) == before
    assert git(workspace, "log", "--format=%s by %an", "HEAD..out").splitlines() == [
        f"{subject} by The User" for subject in ("b: Mended it", "a: Mended it", "Uncommitted work")
    ]
    assert "Goal: the goal\nKey: b\n" in git(workspace, "log", "-1", "out").replace("    ", "")
    assert files_on(workspace) == {
        "a",
        "b",
        "shared",
        "staged",
        "untracked",
        ".swarm-tui/agents/README.md",
    }
    assert any(
        "uncommitted work is its first commit" in getattr(event, "text", "") for event in events
    )
    git(workspace, "fsck", "--strict")


async def test_a_branch_holds_files_as_the_users_git_stores_them(
    server, swarm, workspace, tmp_path
):
    make_repository(tmp_path / "library", {"inner": ""})
    make_repository(
        workspace,
        {
            ".gitattributes": "*.txt text eol=crlf\n",
            "a.txt": "1\r\n",
            "b.txt": "1\r\n",
            "far/c": "",
        },
    )
    git(
        workspace,
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        tmp_path / "library",
        "library",
    )
    git(workspace, "commit", "-qm", "add the library")
    git(workspace, "sparse-checkout", "set", "--no-cone", "/*", "!/far")
    server.plays(others=[[write("a.txt", "2\n"), result()]])
    outcome = await swarm("go", claim="a.txt", branch="out", **WRITERS)
    assert git(workspace, "log", "--format=%H", "--name-only", "HEAD..out").split() == [
        outcome.attempts[0].commit,
        "a.txt",
    ]
    assert on_branch(workspace, "a.txt") == "2\n"


def test_the_branch_is_written_at_an_interrupt_and_moved_on_by_the_resume(server, workspace):
    broken_project(workspace, "a", "b")
    server.plays(others=[mend, [write("half")], HANG, mend])
    flags = [
        "--members",
        "1",
        "--agent",
        "worker",
        "--deal",
        "--mode",
        "unsafe",
        "--claim",
        "a,b",
        "--branch",
        "out",
    ]
    with subprocess.Popen(
        [*PROGRAM, "swarm", *at(server), *flags, "--json", "go"],
        cwd=workspace,
        stdout=subprocess.PIPE,
    ) as process:
        server.wait_until(lambda: len(server.requests) == 3)
        process.send_signal(signal.SIGINT)
        outcome = json.loads(process.stdout.readlines()[-1])
    assert (outcome["branch"], [attempt["verdict"] for attempt in outcome["attempts"]]) == (
        "out",
        ["landed", "stopped"],
    )
    assert (on_branch(workspace, "a"), files_on(workspace)) == ("fixed\n", {"a", "b", "shared"})
    assert cli(workspace, "resume").returncode == 0
    assert files_on(workspace) == {"a", "b", "shared", "half"}


async def test_a_branch_that_appears_during_the_run_is_not_overwritten(server, swarm, workspace):
    broken_project(workspace, "a")
    server.script = lambda seen: git(workspace, "branch", "out") or mend(seen)
    outcome = await swarm("go", claim="a", branch="out", **WRITERS)
    assert (outcome.exit_status, outcome.branch, on_branch(workspace, "a")) == (1, None, "broken\n")
    assert cli(workspace, "branch", "other").returncode == 0
