import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from swarm_tui import SwarmError
from swarm_tui.swarm.options import SwarmOptions
from swarm_tui.workspace.repository import Index
from tests.scripted import HANG, Fail, call
from tests.support import COLLECT, at, cli, git, make_repository, spawn, until, write_files
from tests.work.workers import LINES, bash, tree_of


def stores():
    return Path(os.environ["XDG_STATE_HOME"], "swarm-tui/sessions")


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
    assert not list(stores().glob("*/copies"))


@pytest.mark.parametrize("kind", ["dirty repository", "no commit", "plain folder", "subfolder"])
async def test_every_kind_of_change_applies(by_a_worker, workspace, kind):
    files = {
        "edit": "a\r\nb\r\n",
        "gone/file": "x",
        "old": LINES,
        "run.sh": "x",
        "bin": b"\0\1",
        "swap": "file",
        "folder/inner": "x",
    }
    write_files(workspace, files | {".gitattributes": "* text=auto\n"})
    if kind in ("dirty repository", "subfolder"):
        make_repository(workspace if kind == "dirty repository" else workspace.parent, {})
    elif kind == "no commit":
        git(workspace, "init", "-q")
    write_files(workspace, {"edit": "a\r\nuncommitted\r\n", "untracked é": "u"})
    changes = (
        "rm gone/file swap; mv old renamed; chmod 755 run.sh; ln -s renamed link; sed -i 1s/a/A/ edit;"
        "mkdir -p new/deep swap; echo n > new/deep/file; printf '\\0\\2' > bin; echo i > swap/inner;"
        "touch empty $'not utf-8 \\xff'; rm -r folder; echo f > folder; echo more >> 'untracked é'"
    )
    expected = shutil.copytree(workspace, workspace.parent.parent / f"expected {kind}")
    subprocess.run(["bash", "-c", changes], cwd=expected, check=True)
    before = tree_of(workspace)
    assert (await by_a_worker(bash(changes), apply=True)).ok
    assert tree_of(workspace) == tree_of(expected)
    assert cli(workspace, "undo").returncode == 0
    assert tree_of(workspace) == before


async def test_a_copy_has_nested_repositories_and_generated_files_but_no_secrets(
    server, by_a_worker, workspace
):
    make_repository(workspace, {".gitignore": "*.so\nbuild/\n", "a": ""})
    make_repository(workspace / "nested", {"inner": "i"})
    write_files(
        workspace,
        {"fast.so": "compiled", "build/out": "", ".env": "secret", "nested/.env": "secret"},
    )
    outcome = await by_a_worker(bash("find . -name .git -prune -o -type f -print"))
    assert set(server.of("worker-1")[1].last.split()) == {
        "./.gitignore",
        "./a",
        "./nested/inner",
        "./fast.so",
    }
    assert outcome.unapplied == {}


async def test_a_members_own_repository_cannot_run_code_outside_its_sandbox(by_a_worker, workspace):
    write_files(workspace, {"a": ""})
    marker = workspace.parent / "ran"
    config = f'[core]\nfsmonitor = touch {marker}\n[filter "x"]\nclean = touch {marker}\n'
    await by_a_worker(
        bash(f"echo '{config}' > .git/config; echo '* filter=x' > .gitattributes; echo x > a"),
        apply=True,
    )
    assert ((workspace / "a").read_text(), marker.exists()) == ("x\n", False)


async def test_a_file_moved_into_an_ignored_folder_on_purpose_is_applied(by_a_worker, workspace):
    make_repository(workspace, {".gitignore": "build/\n", "scripts/go.sh": "go"})
    await by_a_worker(
        bash("mkdir build; git mv scripts/go.sh build/; git add -f build; git commit -qm x"),
        apply=True,
    )
    assert set(tree_of(workspace)) == {".gitignore", "build/go.sh"}


async def test_the_whole_repository_is_there_when_the_workspace_is_a_subfolder(
    server, by_a_worker, workspace
):
    make_repository(workspace.parent, {"root.toml": "the root's\n", "project/a": ""})
    await by_a_worker(bash("cat ../root.toml; echo more >> ../root.toml"), apply=True)
    assert server.of("worker-1")[1].last == "the root's\n"
    assert (workspace.parent / "root.toml").read_text() == "the root's\nmore\n"


async def test_a_submodule_has_its_dependencies_and_the_users_ignore_rules_still_hold(
    server, by_a_worker, workspace, tmp_path
):
    make_repository(tmp_path / "library", {"index.js": "", ".gitignore": "node_modules\n"})
    make_repository(workspace, {"a": ""})
    git(
        workspace,
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        tmp_path / "library",
        "library",
    )
    write_files(workspace, {"library/node_modules/dep.js": "lent", ".git/info/exclude": "*.log\n"})
    await by_a_worker(
        bash("cat library/node_modules/dep.js; touch library/new.js run.log"), apply=True
    )
    assert server.of("worker-1")[1].last == "lent"
    assert ((workspace / "library/new.js").exists(), (workspace / "run.log").exists()) == (
        True,
        False,
    )


async def test_a_large_ignored_folder_is_lent_and_not_copied(server, by_a_worker, workspace):
    make_repository(workspace, {".gitignore": "data/\n"})
    write_files(workspace, {f"data/{number}": b"x" * 15_000_000 for number in range(2)})

    def measure(seen):
        sizes.append(sum(path.lstat().st_size for path in stores().rglob("*")))
        return "done"

    sizes = []
    await by_a_worker(bash("wc -c < data/1"), measure)
    assert (server.of("worker-1")[1].last, sizes[0] < 1_000_000) == ("15000000\n", True)


async def test_nothing_of_a_copy_is_in_the_workspace_so_git_clean_takes_no_work(
    by_a_worker, workspace
):
    make_repository(workspace, {"a": ""})

    def clean(seen):
        found.extend(workspace.rglob("made"))
        git(workspace, "clean", "-xfd")
        return "done"

    found = []
    outcome = await by_a_worker(bash("touch made"), clean)
    assert not found
    git(workspace, "clean", "-xfd")
    assert cli(workspace, "apply", outcome.session).returncode == 0
    assert (workspace / "made").exists()


async def test_a_file_that_vanishes_while_it_is_read_stops_no_writer(
    by_a_worker, workspace, monkeypatch
):
    make_repository(workspace, {"a": ""})
    write_files(workspace, {"db-journal": "x"})
    record = Index.record

    def loses_the_race(index, present, gone=()):
        if "db-journal" in present:
            (workspace / "db-journal").unlink()
            raise SwarmError('git failed: open("db-journal"): No such file or directory')
        return record(index, present, gone)

    monkeypatch.setattr(Index, "record", loses_the_race)
    await by_a_worker(bash("touch made"), apply=True)
    assert (workspace / "made").exists()


async def test_unapplied_work_outlives_the_users_history(by_a_worker, workspace):
    make_repository(workspace, {"a": LINES, "b": "old\n"})
    await by_a_worker(bash("sed -i 1d a; cp a b"))
    shutil.rmtree(workspace / ".git")
    git(workspace, "init", "-q")
    assert cli(workspace, "apply", "--any-branch").returncode == 0
    assert (workspace / "b").read_text() == LINES.partition("\n")[2]


async def test_writers_in_a_swarm_get_a_copy_each_and_apply_takes_them_all(
    server, swarm, workspace
):
    write_files(workspace, {".gitignore": "*.local\n"})

    def work(seen):
        name = f"{seen.agent}.local"
        post = call("board_post", kind="result", text="ok")
        return [call("write", path=name, content="x"), call("ls"), post]

    server.plays(others=[server.together(2, work)])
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
        "echo more >> notes.csv",
    ],
)
async def test_work_that_is_no_change_to_the_files_is_kept_and_mentioned(
    server, run, workspace, command
):
    make_repository(workspace, {"a": "", ".gitignore": "*.csv\nbuild/\n"})
    write_files(workspace, {"notes.csv": "mine\n"})
    server.plays(
        orchestrator=[[spawn("worker")] * 2, COLLECT],
        worker_1=[call("bash", command=command)],
        worker_2=[call("bash", command="mkdir build; touch build/out")],
    )
    events = []
    await run("go", settings={"mode": "unsafe"}, on_event=events.append)
    (kept,) = stores().glob("*/kept/*")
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
    assert server.of("code-review-1")[1].last == "1\tthe work"
