import pytest

import swarm_tui
from tests.scripted import call
from tests.support import COLLECT, git, make_repository, spawn, write_files


def commit(folder, message, files):
    write_files(folder, files)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", message)


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def branched(workspace):
    """On the branch `feature`, which `trunk` has moved on from, with uncommitted work."""
    make_repository(workspace, {"a": "first\n", "src/b": "first\n", ".gitignore": "out\n"})
    git(workspace, "branch", "-M", "trunk")
    git(workspace, "branch", "feature")
    commit(workspace, "Move on", {"later": "on trunk\n"})
    git(workspace, "switch", "-q", "feature")
    commit(workspace, "Add the feature", {"a": "on feature\n"})
    write_files(workspace, {"src/b": "unsaved\n", "new é": "untracked\n", "out": "ignored\n"})
    return workspace


def added(text):
    return [line[1:] for line in text.split("\n") if line[:1] == "+" and line[:3] != "+++"]


async def test_uncommitted_work_a_branch_a_commit_and_a_range(use_tools, branched):
    before = everything_in(branched / ".git")
    now, branch, one, fork, direct, narrow, names, root, none, unknown = await use_tools(
        call("diff"),
        call("diff", base="trunk"),
        call("diff", commit="HEAD"),
        call("diff", commit="trunk...feature"),
        call("diff", commit="feature..trunk"),
        call("diff", base="trunk", path="src"),
        call("diff", base="trunk", files_only=True),
        call("diff", commit="HEAD~1", path="a"),
        call("diff", path="a"),
        call("diff", base="main"),
        mode="spec-draft",
    )
    assert added(now) == ["untracked", "unsaved"]
    assert added(branch) == ["on feature", "untracked", "unsaved"]
    assert added(one) == added(fork) == ["on feature"]
    assert all("Add the feature" in text for text in (branch, one, fork, none))
    assert added(direct) == ["first", "on trunk"]
    assert (added(narrow), added(root)) == (["unsaved"], ["first"])
    assert names.endswith("1\t1\ta\n1\t0\tnew é\n1\t1\tsrc/b\n")
    assert "No changes" in none
    assert "no commit, branch or tag 'main'" in unknown and "trunk" in unknown
    assert everything_in(branched / ".git") == before


async def test_neither_config_nor_arguments_run_or_write_anything(use_tools, branched, tmp_path):
    mark = tmp_path / "mark"
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {mark}\ncat\n")
    program.chmod(0o755)
    write_files(branched, {".gitattributes": "* diff=own filter=own\n"})
    names = ("diff.external", "diff.own.textconv", "diff.own.command", "filter.own.clean")
    for name in (*names, "core.fsmonitor", "core.pager"):
        git(branched, "config", name, str(program))
    (branched / ".git/hooks").mkdir(exist_ok=True)
    (branched / ".git/hooks/post-index-change").symlink_to(program)
    odd = [f"--output={mark}", f"HEAD..--output={mark}", f"$(touch {mark})", "a\0b"]
    now, one, *rest = await use_tools(
        call("diff"),
        call("diff", commit="HEAD"),
        *(call("diff", **{name: text}) for text in odd for name in ("base", "commit", "path")),
    )
    assert "unsaved" in added(now) and added(one) == ["on feature"]
    assert not any(map(added, rest))
    assert not mark.exists()


async def test_secrets_and_what_is_outside_the_workspace_stay_hidden(server, workspace):
    secret = "".join(f"TOKEN{n}=hunter2\n" for n in range(9))
    make_repository(workspace, {"p/.env": secret, "p/k.pem": "hunter2", "other": "hunter2"})
    git(workspace, "mv", "p/.env", "p/notes")
    commit(workspace, "Rename", {"p/notes": secret + "more\n"})
    write_files(workspace, {"p/k.pem": "hunter2!", "p/.aws/x": "hunter2", "other": "hunter2!"})
    write_files(workspace, {"p/a": "plain\n"})
    calls = [call("diff"), call("diff", path="k.pem"), call("diff", commit="HEAD")]
    calls += [call("diff", commit="HEAD", path="notes"), call("diff", commit="HEAD~1")]
    calls += [call("diff", commit="HEAD:p/k.pem..HEAD:other"), call("diff", path="../other")]
    server.plays(orchestrator=[calls])
    await swarm_tui.run("go", workspace=workspace / "p", settings=server.settings)
    results = server.requests[-1].results
    assert "hunter2" not in str(results)
    assert added(results[0]) == ["plain"] and "left out: .aws/x, k.pem" in results[0]


async def test_a_copy_shows_its_own_work_and_the_users_branches(server, run, branched):
    write_files(branched, {".swarm-tui/agents/w.md": "---\ntools: write, bash, diff\n---\nWork."})
    spoil = call("bash", command="rm -rf .git; echo by-command >> a")
    looks = [call("diff"), call("diff", base="trunk"), call("diff", commit="trunk")]
    server.plays(
        orchestrator=[[spawn("w"), COLLECT], [spawn("w"), COLLECT]],
        w_1=[[call("write", path="mine", content="by-write\n"), spoil], looks],
        w_2=[call("diff")],
    )
    await run("go", settings={"mode": "unsafe"})
    own, branch, one = server.of("w-1")[-1].results[2:]
    assert added(own) == added(server.of("w-2")[-1].last) == ["by-command", "by-write"]
    assert added(branch) == ["on feature", "by-command", "by-write", "untracked", "unsaved"]
    assert added(one) == ["on trunk"]


async def test_no_repository_no_commit_and_a_long_diff(use_tools, workspace):
    write_files(workspace, {"a": "".join(f"line {n}\n" for n in range(5000))})
    assert "not in a git repository" in (await use_tools(call("diff")))[0]
    git(workspace, "init", "-q")
    (first,) = await use_tools(call("diff"))
    (rest,) = await use_tools(call("diff", offset=int(first.rpartition("=")[2][:-2])))
    assert "5000\t0\ta" in first
    assert added(first) + added(rest) == [f"line {n}" for n in range(5000)]


async def test_line_ends_that_git_converts_are_no_change(use_tools, workspace):
    make_repository(workspace, {"a": "one\ntwo\n"})
    git(workspace, "config", "core.autocrlf", "true")
    write_files(workspace, {"a": "one\r\n2\r\n"})
    assert added((await use_tools(call("diff")))[0]) == ["2"]
