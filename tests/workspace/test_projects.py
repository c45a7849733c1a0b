import pytest

from swarm_tui import run_swarm
from swarm_tui.workspace import lending
from swarm_tui.workspace.root import Root
from tests.scripted import call
from tests.work.workers import result, verdicts
from tests.workspace import projects
from tests.workspace.sandboxes import copy_of, needs_sandbox

pytestmark = needs_sandbox
LINKED = (
    projects.pytest_project,
    projects.uv_project,
    projects.vitest_project,
    projects.jest_monorepo,
)


def contents(*folders):
    paths = (path for folder in folders for path in folder.rglob("*") if ".git" not in path.parts)
    return {path: path.lstat().st_mtime_ns for path in paths}


@pytest.mark.timeout(600)
@pytest.mark.parametrize("build", projects.PROGRAMS, ids=lambda build: build.__name__)
async def test_a_real_project_runs_its_tests(build, home, commands_in, monkeypatch, server):
    if not projects.is_installed(build):
        pytest.skip(f"{projects.PROGRAMS[build]} is not installed")
    project = home / "code/project"
    project.mkdir(parents=True)
    workspace, test = build(project)
    lent = [name for name in (".venv", "node_modules") if (project / name).exists()]
    users = [project, *(home / name for name in (".cache", ".npm", ".cargo", "go"))]
    before, is_small = contents(*users), lending._is_small

    for way in ("overlays", "copies", "links") if build in LINKED else ("overlays", "copies"):
        if way == "links":
            monkeypatch.setattr(lending, "_is_small", lambda *_: False)
        root = copy_of(project, *lent, workspace=workspace)
        commands = commands_in(root, overlays=way == "overlays")
        await commands.output(test, seconds=300, is_one_off=True, owner="check-1")
        await commands.output(test, seconds=300)
        projects.break_answer(root.copy.tree)
        broken = await commands.run(test, 300)
        assert broken.status in (1, 101)
        assert "FAIL" in broken.output
        assert not broken.obstacles
    assert contents(*users) == before

    if workspace != project:
        await commands_in(Root(workspace, workspace)).output(test, seconds=300)

    monkeypatch.setattr(lending, "_is_small", is_small)
    await a_worker_and_a_check_both_run(test, project, workspace, server)


async def a_worker_and_a_check_both_run(test, project, workspace, server):
    projects.break_answer(project)
    mend = call("bash", command=f"git checkout -q HEAD~ -- :/ && {test}", timeout=300)
    server.plays(others=[result(), mend, result()])
    outcome = await run_swarm(
        "go",
        agent="worker",
        check=test,
        workspace=workspace,
        settings=server.settings | {"mode": "unsafe"},
    )
    assert verdicts(outcome) == ["check-failed", "landed"]
    assert "FAIL" in server.requests[1].last
    assert "Exit status" not in server.requests[2].last


@pytest.mark.skipif(not projects.is_installed(projects.vitest_project), reason="no npm")
async def test_npm_installs_from_the_users_cache(project, commands_in):
    manifest = '{"dependencies": {"is-number": "7.0.0"}}'
    (project / "package.json").write_text(manifest)
    projects.npm_install(project)
    for overlays in (True, False):
        root = copy_of(project)
        (root.path / "package.json").write_text(manifest)
        await commands_in(root, overlays=overlays).output("npm install --no-audit")
        assert (root.path / "node_modules/is-number/index.js").exists()
