"""Checks, the landing queue and the trunk, as somebody at the app sees them."""

import json
import re
from contextlib import suppress

import psutil
import pytest

from tests.scripted import HANG
from tests.support import git, write_files
from tests.tui.checked_scenes import checked_swarm
from tests.tui.scenes import FILES
from tests.work.workers import CHECK, broken_project, give_up, mend, on_branch, write

SIZES = [(80, 24), (200, 50)]
WORKERS = "/swarm --agent worker --deal"
UNAPPLIED = "not in your files yet"


def is_running(command):
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if command in " ".join(process.cmdline()):
                return True
    return False


@pytest.mark.parametrize("size", SIZES)
async def test_keys_tries_output_and_queue_are_in_view_and_esc_stops_the_check(
    app, server, workspace, size
):
    write_files(workspace, FILES)
    async with app(size, mode="unsafe") as user:
        await checked_swarm(user, server)
        await user.sees("1/8 done ✗ 1", "2 checking", "3 free", "test_rounding PASSED")
        assert re.search(r"shop/refunds.py +worker-2 2/2", user.screen)
        assert re.search(r"shop/tax.py +checking", user.screen)
        await user.sees("waiting in the landing queue")
        assert is_running("sh check.sh")
        await user.presses("escape")
        await user.waits_for_rest()
        await user.no_longer_sees("Landing queue")
        assert not is_running("sh check.sh")
        assert not is_running("sleep 600")


@pytest.mark.parametrize(
    ("typed", "command"),
    [
        ("'grep -qx fixed {key}'", "grep -qx fixed {key}"),
        ('''"grep -qx 'fixed' {key}"''', "grep -qx 'fixed' {key}"),
        ("""'test "$(cat {key})" = fixed'""", 'test "$(cat {key})" = fixed'),
        ("“grep --quiet -e a, -e fixed {key}”", "grep --quiet -e a, -e fixed {key}"),
    ],
)
async def test_a_check_is_read_as_a_shell_would_and_the_key_is_quoted(
    app, server, workspace, typed, command
):
    broken_project(workspace, "it's $a.py")
    server.script = mend
    async with app(mode="unsafe") as user:
        await user.enters(f"{WORKERS} --members 1 --claim *.py --check {typed} don't guess")
        await user.sees(f"check: {command}", "/swarm don't guess", "1 of 1 key done")


async def test_a_check_with_an_open_quote_starts_nothing_and_stays_in_the_prompt(app, server):
    line = f"{WORKERS} --claim a --check 'pytest -q mend it"
    async with app() as user:
        await user.enters(line)
        await user.sees("both of its quotes")
        assert (user.prompt.text, server.requests) == (line, [])


async def test_the_reminder_stays_in_view_until_an_apply_and_is_back_after_an_undo(
    app, server, workspace
):
    keys = broken_project(workspace, *"abcdef")
    server.script = mend
    async with app((80, 24), mode="unsafe") as user:
        await user.enters(f"{WORKERS} --claim {','.join(keys)} --check '{CHECK}' mend")
        await user.sees("6 of 6 keys done", "↓ more", f"6 files are {UNAPPLIED}")
        await user.enters("/apply")
        await user.sees("Applied 6 files")
        await user.no_longer_sees(UNAPPLIED)
        assert (workspace / "a").read_text() == "fixed\n"
        (workspace / "shared").write_text("mine\n")
        await user.enters("/undo")
        await user.sees("Took back the last apply", UNAPPLIED)
    assert (workspace / "a").read_text() == "broken\n"
    assert (workspace / "shared").read_text() == "mine\n"


async def test_branch_leaves_the_files_alone_and_overwrites_no_branch(app, server, workspace):
    broken_project(workspace, "a")
    git(workspace, "branch", "taken")
    server.script = mend
    async with app(mode="unsafe") as user:
        await user.enters(f"{WORKERS} --members 1 --claim a --check '{CHECK}' mend")
        await user.sees(UNAPPLIED)
        await user.enters("/branch out")
        await user.sees("Wrote the branch out")
        await user.no_longer_sees(UNAPPLIED)
        await user.enters("/branch taken")
        await user.until(lambda: user.prompt.text == "/branch taken")
    assert [on_branch(workspace, "a", name) for name in ("out", "taken")] == ["fixed\n", "broken\n"]
    assert not git(workspace, "status", "--porcelain")


async def test_work_that_is_set_aside_is_named(app, server, workspace):
    broken_project(workspace, "a")
    server.plays(others=[[write("a", "half\n"), give_up()]])
    async with app(mode="unsafe") as user:
        await user.enters(f"{WORKERS} --members 1 --tries 1 --claim a mend")
        await user.sees("set aside can be seen")
        assert UNAPPLIED not in user.screen


async def test_a_command_shows_its_output_to_the_user_and_then_to_the_orchestrator(app, server):
    async with app() as user:
        await user.enters("!echo answer $((6 * 7)); exit 3")
        await user.sees("answer 42", "Exit status 3")
        assert not server.requests
        await user.enters("what was that?")
        await server.until(lambda: server.requests)
        assert "answer 42" in server.requests[0].text


async def test_a_command_shows_its_output_while_it_runs_and_esc_stops_it(app):
    async with app() as user:
        await user.enters("!echo answer $((6 * 7)); sleep 600")
        await user.sees("answer 42")
        assert is_running("sleep 600")
        await user.presses("escape")
        await user.sees("It was stopped")
        await user.waits_for_rest()
        assert not is_running("sleep 600")


@pytest.mark.parametrize(("others", "shown"), [("a", r"◦ z +waiting"), ("abcdef", "◦ 1 waiting")])
async def test_a_key_that_waits_for_others_is_drawn(app, server, workspace, others, shown):
    plan = [*({"key": key} for key in others), {"key": "z", "after": ["a"]}]
    write_files(workspace, {"plan.json": json.dumps(plan)})
    server.plays(others=[server.after("go", give_up()), HANG])
    async with app() as user:
        await user.enters("/swarm --members 1 --deal --tries 1 --claim @plan.json go")
        await user.until(lambda: re.search(shown, user.screen))
        await user.enters("/board keys")
        await user.until(lambda: re.search(r"\n z +waiting", user.screen))
        server.release("go")
        await user.sees("done ✗ 2")
