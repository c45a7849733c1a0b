import os

import pytest

from tests.scripted import call
from tests.support import COLLECT, make_repository, spawn, write_files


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
    assert results[-1] == "1\tTOKEN="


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
    assert latin.startswith("[This file is not UTF-8.")
    assert latin.endswith("\n1\tcaf‹E9›\n")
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


READ = call("read", path="a")
WRITE = call("write", path="a", content="new\n")


def write_back(seen):
    return call("write", path="a", content=seen.results[0].replace("one", "1"))


def user_saves(workspace, then):
    def reply(seen):
        with (workspace / "a").open("a") as file:
            file.write("the user's line\n")
        return then

    return reply


@pytest.fixture
def in_steps(server, run):
    """Has the orchestrator make one call a reply, and returns the results."""

    async def play(*replies):
        server.plays(orchestrator=replies)
        await run("go", settings={"mode": "auto"})
        return server.requests[-1].results

    return play


@pytest.fixture
def in_a_copy(server, run):
    """Has a worker make one call a reply, and returns the results."""

    async def play(*replies):
        server.plays(orchestrator=[spawn("worker"), COLLECT], others=replies)
        await run("go", settings={"mode": "unsafe"})
        return server.of("worker-1")[-1].results

    return play


async def test_a_save_between_read_and_write_is_kept(in_steps, workspace):
    write_files(workspace, {"a": "one\n"})
    _, refused, shown, written = await in_steps(READ, user_saves(workspace, WRITE), READ, WRITE)
    assert "has changed since you last saw it. Read it again" in refused
    assert (shown, written) == ("1\tone\n2\tthe user's line\n", "Edited a.")


async def test_an_unread_file_of_the_users_is_not_overwritten(in_steps, workspace):
    write_files(workspace, {"a": "one\n", "empty": ""})
    refused, written = await in_steps(WRITE, call("write", path="empty", content="x"))
    assert "you have not read it" in refused
    assert (written, (workspace / "a").read_text()) == ("Edited empty.", "one\n")


async def test_an_agent_knows_what_it_wrote_and_edited_under_any_name(in_steps, workspace):
    results = await in_steps(
        call("write", path="./a", content="one\n"),
        call("edit", path="a", old="one", new="1"),
        WRITE,
    )
    assert results == ["Created a.", "Edited a.", "Edited a."]


@pytest.mark.parametrize("view", ["none", "partial", "stale"])
async def test_an_edit_needs_no_read_and_does_not_stand_for_one(in_steps, workspace, view):
    write_files(workspace, {"a": "one\ntwo\n"})
    edit = call("edit", path="a", old="one", new="1")
    steps = {
        "none": [edit],
        "partial": [call("read", path="a", limit=1), edit],
        "stale": [READ, user_saves(workspace, edit)],
    }
    await in_steps(*steps[view], WRITE)
    assert (workspace / "a").read_text().startswith("1\ntwo\n")


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"one\ncaf\xe9\n", "is not UTF-8"),
        (b"one\n" + b"x" * 3000 + b"\n", "offset=2 and limit=1"),
        (b"one\n" + b"x" * 50_000, "Line 2 is too long"),
        (b"one\n" * 2001, "offset=2001."),
        ((b"one" * 333 + b"\n") * 50, "offset=41."),
    ],
    ids=["Windows-1252", "long line", "endless line", "many lines", "many characters"],
)
async def test_what_read_could_not_show_is_not_written_back(in_steps, workspace, content, advice):
    write_files(workspace, {"a": content})
    _, refused = await in_steps(READ, write_back)
    assert advice in refused
    assert (workspace / "a").read_bytes() == content


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfone\r\ntwo\r\n",
        b"one\n\r\ntwo\n\nthree\r\nfour\n",
        b"one\na\rb\n",
        b"one\r\n" + b"x" * 2000 + b"\r\n",
        "one\n\ufffd \u2028 \x0c".encode(),
        b"1\tone\n2\ttwo\n3\tthree\n",
    ],
    ids=["BOM", "mixed ends", "lone CR", "longest line", "odd characters", "a table"],
)
async def test_a_write_back_changes_nothing_else(in_steps, workspace, content):
    write_files(workspace, {"a": content})
    await in_steps(READ, write_back)
    assert (workspace / "a").read_bytes() == content.replace(b"one", b"1")


async def test_parts_add_up_to_a_whole_file_but_our_own_notes_are_not_stored(in_steps, workspace):
    write_files(workspace, {"a": "one\n" + "x" * 3000 + "\n" + "line\n" * 2500})
    parts = [READ, call("read", path="a", offset=2001), call("read", path="a", offset=2, limit=1)]
    *_, refused, written = await in_steps(parts, write_back, WRITE)
    assert "Put the real text in its place" in refused
    assert written == "Edited a."


async def test_parts_of_two_versions_do_not_add_up(in_steps, workspace):
    write_files(workspace, {"a": "one\ntwo\n"})
    rest = user_saves(workspace, call("read", path="a", offset=2))
    *_, refused = await in_steps(call("read", path="a", limit=1), rest, WRITE)
    assert "only part of a" in refused


async def test_a_read_only_file_is_not_changed(in_steps, workspace):
    write_files(workspace, {"a": "one\n"})
    (workspace / "a").chmod(0o444)
    _, *refused = await in_steps(READ, WRITE, call("edit", path="a", old="one", new="1"))
    assert ["a is read-only" in text for text in refused] == [True, True]
    assert (workspace / "a").read_text() == "one\n"


async def test_in_a_copy_a_short_unread_file_is_replaced_and_shown(in_a_copy, workspace):
    files = {"short": "é" * 2000, "long": "x" * 2001, "latin": b"caf\xe9"}
    make_repository(workspace, files)
    short, long, latin = await in_a_copy(*(call("write", path=n, content="new") for n in files))
    assert short.startswith("Edited short.")
    assert short.endswith(files["short"])
    assert "you have not read it" in long
    assert "not UTF-8" in latin


async def test_in_a_copy_a_stale_or_partial_view_is_refused_too(in_a_copy, workspace):
    make_repository(workspace, {"a": "one\ntwo\n"})
    append = call("bash", command="echo three >> a")
    _, partial, _, _, stale = await in_a_copy(
        call("read", path="a", limit=1), WRITE, READ, append, WRITE
    )
    assert "only part of a" in partial
    assert "has changed" in stale
