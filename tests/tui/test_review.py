"""The review screen and the attempts side by side, judged by the screen and by the files."""

import os
from contextlib import asynccontextmanager

import pytest

from swarm_tui.tui.drawing import blocks
from swarm_tui.tui.drawing.look import DARK
from swarm_tui.tui.drawing.numbered import Numbered
from swarm_tui.tui.drawing.patch import parse
from swarm_tui.work import review
from tests.support import make_repository
from tests.tui.review_scenes import DECIMAL_TAX, TAX, in_turn
from tests.work.workers import (
    CHECK,
    LINES,
    bash,
    broken_project,
    edit_shared,
    give_up,
    result,
    tree_of,
    write,
)

SIZES = pytest.mark.parametrize("size", [(80, 24), (200, 50)], ids=["small", "wide"])


@pytest.fixture
def reviewing(app, server, workspace):
    """Each list of calls is one commit by a worker of its own, and then the diff is open."""

    @asynccontextmanager
    async def launch(files, *commits, size=(120, 70)):
        make_repository(workspace, files)
        server.plays(**{f"worker_{n}": [calls] for n, calls in enumerate(commits, 1)})
        async with app(size, mode="unsafe") as user:
            for number in range(1, len(commits) + 1):
                await user.enters(f"/step worker change number {number}")
                await user.until(lambda n=number: len(user.session.state.work.trunk) == n)
                await user.waits_for_rest()
            await user.enters("/diff")
            await user.sees("Not applied")
            yield user

    return launch


def numbered(name, count=40):
    return write(name, "".join(f"{name} says {number}\n" for number in range(1, count + 1)))


def words(user):
    return [" ".join(line.split()) for line in user.lines]


def colour_of(user, text):
    return user.app.screen.get_style_at(*user.place_of(text)).color.name


async def clicks_on_row(user, row_text, text):
    await user.sees(row_text)
    await user.pilot.pause()
    y = user.place_of(row_text)[1]
    await user.pilot.click(offset=(user.lines[y].index(text), y))


@SIZES
async def test_keys_and_clicks_move_between_files_and_commits(reviewing, size):
    commits = [numbered("a", 60), numbered("b", 60)], [numbered("c", 60), numbered("d", 2)]
    async with reviewing({"shared": LINES}, *commits, size=size) as user:
        assert {"a +60 -0 new file", "d +2 -0 new file"} <= set(words(user))
        await clicks_on_row(user, "+2 -0", "d")
        await user.sees("4/4 d", "d says 2")
        await user.presses("pagedown")
        await user.sees("4/4 d")
        for key, place in [
            ("ctrl+up", "3/4 c"),
            ("ctrl+pageup", "1/4 a"),
            ("ctrl+down", "2/4 b"),
            ("ctrl+pagedown", "3/4 c"),
        ]:
            await user.presses(key)
            await user.sees(place, f"{place[-1]} says 1")
        await user.presses("ctrl+l")
        await user.sees("Go to a file")
        await user.presses("down", "enter")
        await user.sees("2/4 b", "b says 1")
        await user.enters("/files e")
        await user.sees("e is not in this diff")


@SIZES
async def test_applying_a_file_leaves_the_rest_open(reviewing, workspace, size):
    async with reviewing({"shared": LINES}, list(map(numbered, "abc")), size=size) as user:
        await user.presses("ctrl+s")
        await user.sees("Go to a file first")
        await user.presses("ctrl+down", "ctrl+down", "ctrl+s")
        await user.sees("Applied 1 file of worker-1: b", "2 files in 1 commit", "2/2 c")
        assert set(tree_of(workspace)) == {"shared", "b"}
        await clicks_on_row(user, "c  +40", "apply file")
        await user.sees("1 file in 1 commit")
        assert set(tree_of(workspace)) == {"shared", "b", "c"}
        await user.enters("/apply")
        await user.no_longer_sees("Not applied")
    assert set(tree_of(workspace)) == {"shared", "a", "b", "c"}


@pytest.mark.parametrize("line", ["/apply shared", "/apply sha*", "/apply worker-1", "/apply"])
async def test_a_comment_goes_back_and_the_version_shown_is_still_what_is_applied(
    reviewing, server, workspace, line
):
    async with reviewing({"shared": LINES}, [edit_shared("first")]) as user:
        in_turn(server, [bash("sed -i s/first/second/ shared")], "Changed it.")
        await clicks_on_row(user, "+ first", "3")
        await user.until(lambda: user.prompt.text == "/comment shared:3 ")
        await user.enters("Say [b]second[/b]")
        await user.sees("Sent to worker-1: shared:3 Say [b]second[/b]", "More has landed since")
        letter = "shared, line 3:\n\n    first\n\nSay [b]second[/b]"
        assert letter in server.of("worker-1")[-1].text
        await user.waits_for_rest()
        await user.enters(line)
        await user.sees("Applied 1 file")
        assert (workspace / "shared").read_text() == LINES.replace("line 2\n", "first\n")
        await user.enters("/apply")
        await user.until(lambda: user.screen.count("Applied 1 file") == 2)
    assert (workspace / "shared").read_text() == LINES.replace("line 2\n", "second\n")


async def test_a_comment_finds_the_commit_that_shows_its_line(reviewing, server):
    commits = [edit_shared("one", 2)], [edit_shared("two", 6)]
    async with reviewing({"shared": LINES}, *commits) as user:
        await user.enters("/comment shared:-7 why go?")
        await server.until(lambda: "why go?" in server.of("worker-2")[-1].text)
        assert (
            "line 7 of the old file, which you removed:\n\n    line 6" in server.requests[-1].text
        )
        await user.waits_for_rest()
        await user.enters("/comment shared:5 both show this")
        await user.sees("Several commits show line 5")
        await user.presses("enter")
        await server.until(lambda: "both show this" in server.of("worker-1")[-1].text)


async def test_the_comment_key_walks_the_changed_lines_and_keeps_the_text(reviewing):
    async with reviewing({"shared": LINES}, [edit_shared("new")]) as user:
        await user.presses("ctrl+t", "h", "m")
        assert user.prompt.text == "/comment shared:-3 hm"
        await user.presses("ctrl+t")
        assert user.prompt.text == "/comment shared:3 hm"


async def test_bad_comments_are_refused_and_nothing_is_sent(reviewing, server):
    async with reviewing({"shared": LINES}, [edit_shared("new")]) as user:
        sent = len(server.requests)
        for line, problem in [
            ("/comment shared:19 far away", "shows no line 19"),
            ("/comment shared:0 zero", "shows no line 0"),
            ("/comment shared:3", "Write the comment after"),
            ("/comment other:3 text", "Write /comment PATH:LINE TEXT"),
            ("/pick attempt-9", "There is no attempt"),
            ("/pick attempt-1", "on the trunk already"),
            ("/attempts", "two attempts"),
        ]:
            await user.enters(line)
            await user.sees(problem)
            await user.presses("ctrl+c")
        await user.presses("escape")
        await user.enters("/comment shared:3 closed")
        await user.sees("No diff is open")
        assert len(server.requests) == sent


async def test_a_file_that_builds_on_an_earlier_commit_is_not_applied_alone(reviewing, workspace):
    commits = [edit_shared("one")], [bash("sed -i s/one/two/ shared")]
    async with reviewing({"shared": LINES}, *commits) as user:
        await clicks_on_row(user, "shared  +1 -1", "apply file")
        await user.sees("builds on attempt-1", "in 2 commits")
        assert (workspace / "shared").read_text() == LINES


@pytest.mark.parametrize(
    ("made", "shown"),
    [
        ("my b/ file.py", "my b/ file.py"),
        ("""it's "q":1 x""", """it's "q":1 x"""),
        ("größe [red]", "größe [red]"),
        ("a\nb\t\x1b[31m", r'"a\nb\t\x1b[31m"'),
        ("last ", '"last "'),
        ("latin\udce9", r'"latin\xe9"'),
    ],
)
async def test_any_name_is_shown_commented_on_and_applied(
    reviewing, server, workspace, made, shown
):
    spelled = "".join(f"\\x{byte:02x}" for byte in os.fsencode(made))
    command = f"mkdir -p 'my b'; echo content > $'{spelled}'; touch zz"
    async with reviewing({"shared": LINES}, [bash(command)]) as user:
        await clicks_on_row(user, "+ content", "1")
        await user.until(lambda: user.prompt.text == f"/comment {shown}:1 ")
        await user.enters("fine")
        await server.until(lambda: f"{shown}, line 1" in server.requests[-1].text)
        await user.waits_for_rest()
        await clicks_on_row(user, f"{shown}  +1 -0  new file", "apply file")
        await user.sees("Applied 1 file")
    assert set(tree_of(workspace)) == {"shared", made}


async def test_every_kind_of_change_is_shown_as_what_it_is(reviewing, workspace):
    files = {"old name": LINES, "run": "x\n", "q.sql": "-- a/b\nkeep\n", "dos": "a\n", "end": "z\n"}
    files |= {"link": "was a file\n", "tabs": "\tx\n", "gone": "bye\n"}
    command = (
        r"mv 'old name' 'new name'; chmod +x run; printf '++ b/c\nkeep\n' > q.sql; rm gone; "
        r"printf 'a\r\n' > dos; printf z > end; printf '\0\1' > bin; ln -sf run link; "
        r"printf '    x\n' > tabs; printf 'diff --git a/x b/x\n\033[2J\xe9\xe2\x80\x8b\n' > odd"
    )
    async with reviewing(files, [bash(command)], size=(120, 90)) as user:
        assert {
            "new name renamed from old name",
            "run made executable",
            "bin new file, binary or too large to show",
            "gone +0 -1 deleted file",
            "link +1 -1 deleted file, new symbolic link",
            "q.sql +1 -1 changed",
            "1 - -- a/b",
            "1 + ++ b/c",
            r"1 + a\r",
            r"\ No newline at end of file",
            "1 - → x",
            "1 + diff --git a/x b/x",
            r"2 + \x1b[2J\xe9\u200b",
        } <= set(words(user))
        await user.enters("/apply new name")
        await user.sees("Applied 2 files")
    assert {"new name", "old name"} & set(tree_of(workspace)) == {"new name"}


def test_a_request_to_edit_shows_lines_that_look_like_headers():
    shown = blocks.patch("--- a/q\n+++ b/q\n@@ -1 +1 @@\n--- a/gone\n+++ b/come")
    rows = [strip.text.strip() for block in shown for strip in block.rows(40, DARK)]
    assert rows == ["@@ -1 +1 @@", "- -- a/gone", "+ ++ b/come"]


@pytest.mark.parametrize("padding", [0, 2000], ids=["at once", "afterwards"])
async def test_a_hunk_that_starts_inside_a_string_has_the_right_colours(reviewing, padding):
    above = "x = 1\n" * padding
    change = [bash(f"cat > tax.py <<'END'\n{above}{DECIMAL_TAX}END")]
    async with reviewing({"tax.py": above + TAX}, change) as user:
        await user.until(lambda: colour_of(user, "return taxed") == DARK.members[1])
        for text in ("is left to", "half up", "for discounts"):
            assert colour_of(user, text) == DARK.good


async def test_only_what_is_in_view_is_drawn(reviewing, monkeypatch):
    drawn, draw = [], Numbered.rows
    monkeypatch.setattr(Numbered, "rows", lambda *given: drawn.append(1) or draw(*given))
    command = "for n in $(seq 100 599); do seq $n 700 > f$n; done; printf %0900000d 7 > wide"
    async with reviewing({"shared": LINES}, [bash(command)], size=(80, 24)) as user:
        await user.sees("501 files")
        await user.enters("/files f400")
        await user.sees("301/501 f400", "1 + 400")
        await user.presses("ctrl+end")
        await user.sees("896,000 more")
    assert len(drawn) < 20


async def test_files_beyond_the_limit_are_listed_as_not_shown(reviewing, monkeypatch):
    monkeypatch.setattr(review, "MAX_PATCH_BYTES", 300)
    async with reviewing(
        {"shared": LINES}, [numbered("a"), numbered("b")], [numbered("c")]
    ) as user:
        await user.sees("3 files", "shown only in part", "/diff PATH shows one file")
        assert {f"{name} not shown: the diff is too long" for name in "bc"} <= set(words(user))


def test_a_patch_that_is_cut_anywhere_names_no_file_wrongly():
    names = r'"a/x\n\\y" "b/x\n\\y"'
    patch = f"diff --git {names}\nindex 1..2 100644\n@@ -1 +1 @@\n-a\n+b\n".encode()
    for end in range(len(patch)):
        for file in parse(patch[:end], is_cut=True):
            assert (file.path, file.happened) == ("x\n\\y", "changed, shown only in part")


async def test_a_double_click_applies_one_file(reviewing, workspace):
    async with reviewing({"shared": LINES}, [numbered("a"), numbered("b"), numbered("c")]) as user:
        await user.enters("/files b")
        await user.sees("2/3 b")
        place = (user.lines[3].index("apply file"), 3)
        await user.pilot.click(offset=place, times=2)
        await user.sees("Applied 1 file")
        await user.enters("/undo")
        await user.sees("Took back")
    assert set(tree_of(workspace)) == {"shared"}


async def test_commits_read_together_have_the_patches_that_they_have_alone(reviewing, monkeypatch):
    commits = [numbered("a"), bash("mv shared moved")], [bash(r"printf '\0' > bin")], [write("c")]
    async with reviewing({"shared": LINES}, *commits) as user:
        changes = user.session.changes
        selection = await changes.select()
        with monkeypatch.context() as patched:
            patched.setattr(review, "_changes", None)
            together = await changes.show(selection)
        monkeypatch.setattr(review, "_whole_commits", lambda *_: {})
        alone = await changes.show(selection)
    assert [(c.subject, c.patch) for c in together] == [(c.subject, c.patch) for c in alone]


@pytest.fixture
def comparing(app, server, workspace):
    @asynccontextmanager
    async def launch(size, first_try):
        broken_project(workspace, "a")
        in_turn(
            server,
            [bash(f"printf '{first_try}' > a"), give_up(text="Not sure.")],
            [bash(r"printf 'fixed\nlanded way\n' > a"), result()],
        )
        async with app(size, mode="unsafe") as user:
            flags = f"--agent worker --deal --concurrency 1 --members 2 --claim a --check '{CHECK}'"
            await user.enters(f"/swarm {flags} mend it")
            await user.sees("not in your files yet")
            await user.waits_for_rest()
            await user.enters("/attempts a")
            await user.sees("2 attempts at a", "other way", "Not sure.")
            yield user

    return launch


async def test_attempts_stand_side_by_side_and_a_click_picks_one(comparing, workspace):
    async with comparing((200, 50), r"fixed\nother way\n") as user:
        await user.sees("● on the trunk", "check passed")
        assert user.place_of("other way")[1] == user.place_of("landed way")[1]
        await clicks_on_row(user, "● on the trunk", "pick")
        await user.sees("attempt-1 of worker-1 is on the trunk now")
        await user.enters("/apply")
        await user.sees("Applied 1 file")
    assert (workspace / "a").read_text() == "fixed\nother way\n"


async def test_attempts_are_paged_and_one_that_fails_the_check_is_not_picked(comparing, workspace):
    async with comparing((80, 24), r"other way\n") as user:
        assert "landed way" not in user.screen
        await user.presses("ctrl+pagedown")
        await user.sees("landed way", "● on the trunk")
        await user.clicks("attempt-1")
        await user.sees("other way")
        await user.pilot.resize_terminal(200, 24)
        await user.sees("other way", "landed way")
        await user.enters("/pick")
        await user.sees("Put which attempt on the trunk?")
        await user.presses("enter")
        await user.sees("attempt-1 was not picked")
        await user.enters("/apply")
        await user.sees("Applied 1 file")
    assert (workspace / "a").read_text() == "fixed\nlanded way\n"
