import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from swarm_tui.errors import SwarmError
from swarm_tui.swarm.options import SwarmOptions
from swarm_tui.workspace import merge
from swarm_tui.workspace.worktrees import Worktrees
from tests.scripted import HANG, Fail, call
from tests.support import COLLECT, at, cli, git, make_repository, spawn, until, write_files

LINES = "".join(f"line {number}\n" for number in range(20))


def tree_of(folder):
    paths = (
        p
        for p in folder.rglob("*")
        if not {".git", ".swarm-tui"} & set(p.relative_to(folder).parts)
    )
    return {
        str(p.relative_to(folder)): str(p.readlink())
        if p.is_symlink()
        else (p.read_bytes(), os.access(p, os.X_OK))
        for p in paths
        if p.is_symlink() or p.is_file()
    }


def git_state(folder):
    asked = (
        ("status", "--porcelain"),
        ("ls-files", "--stage"),
        ("for-each-ref",),
        ("worktree", "list"),
        ("count-objects",),
    )
    return [git(folder, *question) for question in asked]


def test_four_writers_fix_four_tests_at_once(server, workspace):
    names = ["a", "b", "c", "d"]
    files = {f"src/lib/{name}.py": "def value():\n    return 0\n" for name in names}
    files |= {
        f"tests/test_{n}.py": f"from lib.{n} import value\ndef test():\n    assert value() == 10\n"
        for n in names
    }
    make_repository(workspace, files | {".gitignore": ".venv\n__pycache__\n"})
    # An editable install in the project's own environment, which borrows pytest from ours.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", workspace / ".venv"], check=True)
    (packages,) = workspace.glob(".venv/lib/*/site-packages")
    (packages / "paths.pth").write_text(f"{workspace}/src\n{sysconfig.get_path('purelib')}\n")
    before = git_state(workspace)

    def fix(name):
        return [
            call("edit", path=f"src/lib/{name}.py", old="0", new="10"),
            call("bash", command=f"python -m pytest -q tests/test_{name}.py"),
        ]

    server.plays(
        orchestrator=[[spawn("worker")] * 4, COLLECT],
        **{f"worker_{n}": fix(x) for n, x in enumerate(names, 1)},
    )
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    done = cli(workspace, "run", *at(server), "--allow", "edit,bash", "fix them", env=env)
    assert all("1 passed" in server.of(f"worker-{n}")[-1].last for n in (1, 2, 3, 4))
    assert git_state(workspace) == before

    command = done.stdout.strip().rpartition(": swarm-tui ")[2]
    assert cli(workspace, *command.split()).returncode == 0
    suite = subprocess.run(
        [workspace / ".venv/bin/python", "-m", "pytest", "-q"],
        cwd=workspace,
        env=env,
        capture_output=True,
    )
    assert b"4 passed" in suite.stdout
    assert not list(workspace.glob(".swarm-tui/worktrees/*/*"))


@pytest.mark.parametrize("kind", ["dirty repository", "no commit", "plain folder", "subfolder"])
async def test_every_kind_of_change_applies(workspace, kind):
    files = {
        "edit": "a\r\nb\r\n",
        "gone/file": "x",
        "old": LINES,
        "run.sh": "x",
        "bin": b"\0\1",
        "swap": "file",
    }
    write_files(workspace, files | {".gitattributes": "* text=auto\n"})
    if kind in ("dirty repository", "subfolder"):
        make_repository(workspace if kind == "dirty repository" else workspace.parent, {})
    elif kind == "no commit":
        git(workspace, "init", "-q")
    write_files(workspace, {"edit": "a\r\nuncommitted\r\n", "untracked é": "u"})
    worktrees = Worktrees(workspace, "s")
    tree = (await worktrees.ensure("w")).path
    assert tree_of(tree) == tree_of(workspace)

    for name in ("gone/file", "swap"):
        (tree / name).unlink()
    (tree / "old").rename(tree / "renamed")
    (tree / "run.sh").chmod(0o755)
    (tree / "link").symlink_to("renamed")
    write_files(
        tree,
        {
            "edit": "A\r\nuncommitted\r\n",
            "new/deep/file": "n",
            "bin": b"\0\2",
            "swap/inner": "i",
            "empty": "",
        },
    )
    wanted = tree_of(tree)
    await worktrees.apply("w")
    assert tree_of(workspace) == wanted


async def test_the_second_edit_of_a_line_conflicts_and_nothing_is_lost(workspace):
    make_repository(workspace, {"a": LINES})
    worktrees = Worktrees(workspace, "s")
    edits = {
        "first": ("line 2\n", "one\n"),
        "second": ("line 2\n", "two\n"),
        "far": ("line 17\n", "far\n"),
    }
    for name, edit in edits.items():
        write_files(
            (await worktrees.ensure(name)).path, {"a": LINES.replace(*edit), f"0-{name}": ""}
        )
    await worktrees.apply("first")
    applied = tree_of(workspace)
    with pytest.raises(SwarmError, match="conflict in a"):
        await worktrees.apply("second")
    assert tree_of(workspace) == applied
    assert "+two" in (await worktrees.changes("second")).patch
    await worktrees.apply("far")
    assert (workspace / "a").read_text() == LINES.replace(*edits["first"]).replace(*edits["far"])


async def test_a_write_that_fails_half_way_is_rolled_back(workspace, monkeypatch):
    write_files(workspace, {"a": "old", "b": "old"})
    worktrees = Worktrees(workspace, "s")
    write_files((await worktrees.ensure("w")).path, {"a": "new", "b": "new"})
    before, replace_file = tree_of(workspace), merge.replace_file

    def failing(path, content, mode):
        if (path.name, content) == ("b", b"new"):
            raise OSError(28, "No space left on device")
        replace_file(path, content, mode)

    monkeypatch.setattr(merge, "replace_file", failing)
    with pytest.raises(SwarmError, match="No space"):
        await worktrees.apply("w")
    assert (tree_of(workspace), worktrees.names()) == (before, ["w"])


async def test_a_copy_has_nested_repositories_and_generated_files_but_no_secrets(workspace):
    make_repository(workspace, {".gitignore": "*.so\nbuild/\n", "a": ""})
    make_repository(workspace / "nested", {"inner": "i"})
    write_files(workspace, {"fast.so": "compiled", "build/out": "", ".env": "secret"})
    worktrees = Worktrees(workspace, "s")
    tree = (await worktrees.ensure("w")).path
    assert set(tree_of(tree)) == {".gitignore", "a", "nested/inner", "fast.so"}
    assert (await worktrees.changes("w")).files == []


async def test_a_members_own_repository_cannot_run_code_outside_its_sandbox(workspace):
    write_files(workspace, {"a": ""})
    worktrees, marker = Worktrees(workspace, "s"), workspace.parent / "ran"
    tree = (await worktrees.ensure("w")).path
    config = f'[core]\nfsmonitor = touch {marker}\n[filter "x"]\nclean = touch {marker}\n'
    write_files(tree, {".git/config": config, ".gitattributes": "* filter=x\n", "a": "changed"})
    await worktrees.apply("w")
    assert not marker.exists()


async def test_writers_in_a_swarm_get_a_copy_each_and_apply_takes_them_all(
    server, swarm, workspace
):
    write_files(workspace, {".gitignore": "*.local\n"})

    def work(seen):
        name = f"{seen.agent}.local"
        post = call("board_post", kind="result", text="ok")
        return "done" if seen.number else [call("write", path=name, content="x"), call("ls"), post]

    server.script = work
    outcome = await swarm(
        "go", agent="worker", members=2, rounds=1, apply=True, settings={"allow": "write"}
    )
    assert server.of("worker-2")[1].results[1] == ".gitignore\nworker-2.local"
    assert sorted(path.name for path in workspace.glob("*.local")) == [
        "worker-1.local",
        "worker-2.local",
    ]
    assert outcome.unapplied == {}


async def test_the_orchestrator_applies_only_with_approval(server, run, workspace):
    def orchestrator(seen):
        steps = [spawn("worker"), COLLECT, call("swarm_apply", task_id="task-001"), "done"]
        return steps[len(seen.results)]

    server.plays(
        orchestrator=orchestrator,
        others=lambda seen: "ok" if seen.results else call("write", path="a", content="x"),
    )
    outcome = await run("go", settings={"allow": "write"})
    assert not (workspace / "a").exists()
    assert Path(outcome.unapplied["worker-1"], "a").exists()
    await run("go", settings={"allow": "write,swarm_apply"})
    assert (workspace / "a").exists()


@pytest.mark.parametrize(
    "command",
    [
        "git checkout -qb fix; echo x > a; git commit -qam fix; git checkout -q main",
        "echo x > a; git stash",
        "echo x > results.csv",
    ],
)
async def test_work_that_is_no_change_to_the_files_is_kept_and_mentioned(
    server, run, workspace, command
):
    make_repository(workspace, {"a": "", ".gitignore": "*.csv\nbuild/\n"})
    server.plays(
        orchestrator=[[spawn("worker")] * 2, COLLECT],
        worker_1=[call("bash", command=command)],
        worker_2=[call("bash", command="mkdir build; touch build/out")],
    )
    events = []
    await run("go", settings={"mode": "unsafe"}, on_event=events.append)
    (kept,) = workspace.glob(".swarm-tui/worktrees/kept/*/*")
    assert kept.name.startswith("worker-1")
    assert any(str(kept) in getattr(event, "text", "") for event in events)


async def test_the_apply_flag_leaves_out_a_member_that_failed(server, run, workspace):
    def write(name):
        return call("write", path=name, content="x")

    server.plays(
        orchestrator=[[spawn("worker")] * 2, COLLECT],
        worker_1=[write("half"), Fail(400)],
        worker_2=[write("whole")],
    )
    outcome = await run("go", apply=True, settings={"mode": "unsafe"})
    assert (set(tree_of(workspace)), list(outcome.unapplied)) == ({"whole"}, ["worker-1"])
    assert cli(workspace, "discard", outcome.session).stdout.startswith("Discarded")


async def test_ignored_files_and_tracked_secrets_behave_as_in_the_users_tree(
    server, run, workspace
):
    make_repository(
        workspace.parent, {".gitignore": "local.py\n_gen/\n*.tmp\n", "project/.npmrc": "registry"}
    )
    write_files(workspace, {"local.py": "DEBUG = 0\n", "_gen/api.py": "generated"})
    edit = call("edit", path="local.py", old="0", new="1")
    command = call("bash", command="cat _gen/api.py .npmrc; git diff --stat; touch scratch.tmp")
    server.plays(orchestrator=[spawn("worker"), COLLECT], others=[[edit, command]])
    assert (await run("go", apply=True, settings={"mode": "unsafe"})).ok
    assert server.of("worker-1")[1].last == "generatedregistry"
    assert (workspace / "local.py").read_text() == "DEBUG = 1\n"
    assert not (workspace / "scratch.tmp").exists()


async def test_an_interrupted_swarms_changes_can_be_applied(server, open_session, workspace):
    server.plays(worker_1=[call("write", path="a", content="x")], worker_2=[HANG])
    session = await open_session(mode="unsafe")
    await session.start_swarm(SwarmOptions("go", members=2, agent="worker"))
    await until(session, lambda: session.state.swarm.played)
    await session.close()
    assert cli(workspace, "apply").returncode == 0
    assert (workspace / "a").exists()


async def test_a_reviewer_goes_on_when_the_copy_is_applied_under_it(server, run, workspace):
    def applied(seen):
        server.release("applied")
        return COLLECT

    handoff = call("swarm_handoff", task_id="task-001", to_agent_type="code-review")
    meet = server.together(
        2,
        lambda seen: (
            call("swarm_apply", task_id="task-001") if seen.agent == "orchestrator" else ""
        ),
    )

    async def review(seen):
        await meet(seen)
        return await server.after("applied", call("read", path="a"))(seen)

    server.plays(
        orchestrator=[spawn("worker"), COLLECT, handoff, meet, applied],
        worker_1=[call("write", path="a", content="the work")],
        code_review_1=[review],
    )
    await run("go", settings={"mode": "unsafe"})
    assert server.of("code-review-1")[1].last == "the work"
