import os

import pytest

from tests.scripted import call
from tests.support import COLLECT, spawn, write_files


async def test_no_path_gets_a_file_tool_out_of_its_root(use_tools, workspace):
    outside = workspace.parent / "outside"
    write_files(outside, {"secret.txt": "outside content"})
    (workspace / "link").symlink_to(outside)
    calls = []
    for folder in ("../outside", str(outside), "link"):
        file = f"{folder}/secret.txt"
        calls += [
            call("read", path=file),
            call("ls", path=folder),
            call("grep", pattern="c", path=folder),
        ]
        calls += [
            call("find", pattern="*", path=folder),
            call("write", path=f"{folder}/new", content="x"),
        ]
        calls += [call("edit", path=file, old="outside", new="changed")]
    *refused, searched = await use_tools(*calls, call("grep", pattern="content"))
    assert all("outside the workspace" in text for text in refused)
    assert searched == "[No matches.]"
    assert [(p.name, p.read_text()) for p in outside.iterdir()] == [
        ("secret.txt", "outside content")
    ]


@pytest.mark.parametrize("path", [".git/config", "sub/../.GIT/hooks/x", ".swarm-tui/config.json"])
async def test_git_and_the_store_are_off_limits(use_tools, path):
    assert all(
        "off limits" in text
        for text in await use_tools(call("read", path=path), call("write", path=path, content=""))
    )


async def test_a_read_only_member_cannot_write_even_in_unsafe(server, run, workspace):
    server.plays(
        orchestrator=[spawn("explorer"), COLLECT], others=[call("write", path="a", content="x")]
    )
    await run("go", settings={"mode": "unsafe"})
    assert "You have no tool 'write'" in server.of("explorer-1")[1].last
    assert not list(workspace.rglob("a"))


async def test_secret_files_need_approval_and_searches_skip_them(use_tools, workspace):
    write_files(
        workspace, {".env": "TOKEN=hunter2", "keys/.env.local": "hunter2", ".env.example": "TOKEN="}
    )
    (workspace / "innocent").symlink_to(".env")
    reads = [call("read", path=name) for name in (".env", "innocent")] + [
        call("grep", pattern=".", path=".env")
    ]
    searches = [call("grep", pattern="hunter", glob=glob) for glob in ("", ".env*", "*")]
    results = await use_tools(*reads, *searches, call("read", path=".env.example"), mode="auto")
    assert "hunter2" not in str(results)
    assert all("Not approved" in text for text in results[:3])
    assert results[-1] == "TOKEN="


async def test_untidy_files_get_an_answer_and_no_hang(use_tools, workspace):
    files = {
        "binary": b"\0\1",
        "latin": b"caf\xe9\r\n",
        "wide": "x" * 5_000_000,
        "long": "line\n" * 5000,
        "empty": "",
    }
    write_files(workspace, files)
    os.mkfifo(workspace / "fifo")
    with (workspace / "huge").open("wb") as huge:
        huge.truncate(10**9)
    names = [*files, "fifo", "huge", "lnog", "a\0b"]
    binary, latin, wide, long, empty, fifo, huge, missing, nul = await use_tools(
        *(call("read", path=n) for n in names)
    )
    assert "binary" in binary
    assert latin == "caf\ufffd\n"
    assert len(wide) < 3000
    assert long.endswith("use offset=2001.]")
    assert "empty" in empty
    assert "not a regular file" in fifo
    assert "over the limit" in huge
    assert "Did you mean long" in missing
    assert "not a usable path" in nul


async def test_grep_find_and_ls(use_tools, workspace):
    write_files(
        workspace,
        {
            "src/a.py": "needle\n",
            "b.py": "-needle\n" * 500,
            "out/c.py": "needle",
            ".gitignore": "out/",
        },
    )
    few, many, broken, found, within, listed = await use_tools(
        call("grep", pattern="^needle"),
        call("grep", pattern="-needle"),
        call("grep", pattern="("),
        call("find", pattern="*.py"),
        call("find", pattern="**/*.py", path="src"),
        call("ls"),
    )
    assert few == "src/a.py:1:needle"
    assert many.count("\n") == 200
    assert "Fix the pattern" in broken
    assert (found, within) == ("b.py\nsrc/a.py", "src/a.py")
    assert listed == ".gitignore\nb.py\nout/\nsrc/"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"one\r\ntwo\r\n", b"1\r\n2\r\n"),
        (b"\xef\xbb\xbfone\ntwo", b"\xef\xbb\xbf1\n2"),
        (b"caf\xe9\r\none\ntwo\n", b"caf\xe9\r\n1\n2\n"),
    ],
)
async def test_an_edit_keeps_line_ends_encoding_and_mode(use_tools, workspace, before, after):
    write_files(workspace, {"a": before})
    (workspace / "a").chmod(0o750)
    await use_tools(call("edit", path="a", old="one\ntwo", new="1\n2"))
    assert ((workspace / "a").read_bytes(), (workspace / "a").stat().st_mode & 0o777) == (
        after,
        0o750,
    )


async def test_a_missing_or_ambiguous_match_helps_the_model(use_tools, workspace):
    write_files(workspace, {"a": "x = 1\ntotal = compute()\nx = 1\n"})
    missing, ambiguous = await use_tools(
        call("edit", path="a", old="total = compte()", new=""),
        call("edit", path="a", old="x = 1", new=""),
    )
    assert "Line 2 is close" in missing
    assert "lines 1, 3" in ambiguous
