"""Sessions that the first release recorded, with their copies, in a repository of their own."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from swarm_tui.session.journal import Journal
from tests.support import cli
from tests.work.workers import LINES, result, write

FIXTURES = Path(__file__).parent.parent / "fixtures"
KILLED_AT = """
import os, sys
from importlib import import_module
from swarm_tui.cli.main import main
module, _, name = sys.argv.pop().rpartition(".")
setattr(import_module(module), name, lambda *_: os.kill(os.getpid(), 9))
main()
"""


def unpack(name, workspace):
    with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
        archive.extractall(workspace, filter="data")


def text(workspace, path):
    return (workspace / path).read_text() if (workspace / path).exists() else None


@pytest.mark.parametrize("killed_at", [None, "stack", "throw_away", "os.fsync"])
def test_a_teams_unapplied_copies_come_through_whole_even_if_the_upgrade_is_killed(
    workspace, killed_at
):
    unpack("team-v1", workspace)
    chat = cli(workspace, "export").stdout
    if killed_at:
        target = killed_at if "." in killed_at else f"swarm_tui.session.migration.{killed_at}"
        assert (
            subprocess.run(
                [sys.executable, "-c", KILLED_AT, "apply", target], cwd=workspace
            ).returncode
            == -9
        )
    (workspace / "settings.local").write_text("debug = 0\n")
    applied = cli(workspace, "apply")
    assert applied.returncode == 0, applied.stderr
    assert text(workspace, "shared.txt") == LINES.replace("line 2\n", "one\n")
    assert [
        text(workspace, path)
        for path in ("settings.local", "new/b2.txt", "draft.txt", "gone.txt", "half.txt")
    ] == [
        "debug = 1\n",
        "by worker-2\n",
        "uncommitted\n",
        None,
        None,
    ]
    assert "+four" in cli(workspace, "diff", "--member", "worker-4").stdout
    assert cli(workspace, "apply", "--member", "worker-3").returncode == 0
    assert text(workspace, "half.txt") == "half\n"
    assert [path.name for path in Path(os.environ["XDG_STATE_HOME"]).rglob("kept/*/*")] == [
        "out.csv"
    ]
    assert not list(workspace.glob(".swarm-tui/worktrees/*/*"))
    assert Journal.find(workspace, None).version() == 3
    assert set(chat.splitlines()) <= set(cli(workspace, "export").stdout.splitlines())


async def test_a_swarm_that_was_killed_goes_on_with_each_members_unfinished_work(
    server, resume, workspace
):
    unpack("killed-swarm-v1", workspace)
    server.script = lambda seen: [write(f"by-{seen.agent}"), result()]
    outcome = await resume(apply=True, settings={"mode": "unsafe"})
    assert outcome.done == {"a.txt": "worker-1", "b.txt": "worker-2", "c.txt": "worker-1"}
    assert [text(workspace, f"{name}.txt") for name in "abc"] == [
        "A\n",
        "half of B\n",
        "half of C\n",
    ]
    assert (len(server.requests), outcome.unapplied) == (2, {})


def test_of_a_killed_swarm_only_the_done_key_is_applied_with_the_rest(workspace):
    unpack("killed-swarm-v1", workspace)
    assert cli(workspace, "apply").returncode == 0
    assert [text(workspace, f"{name}.txt") for name in "abc"] == ["A\n", "b\n", "c\n"]
