import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from swarm_tui.conventions.expansion import STANDS_FOR, Expansion
from swarm_tui.conventions.found import Conventions
from swarm_tui.errors import UsageError
from swarm_tui.workspace.sandbox import sandbox_problem
from tests.support import idle, until, write_files

TOUCHES = "---\nallowed-tools: Bash(*)\n---\nState: !`touch ran; echo clean`"
needs_sandbox = pytest.mark.skipif(bool(sandbox_problem()), reason="needs a sandbox")


def expanded(workspace, text, arguments):
    write_files(workspace, {".claude/commands/c.md": text})
    return Expansion(Conventions(workspace).commands.find("c"), f"/c {arguments}", workspace)


@pytest.mark.parametrize(
    ("text", "arguments", "request_"),
    [
        ("Fix $ARGUMENTS.", "it's $1 !`x`", "Fix it's $1 !`x`."),
        ("$2 after $1", '"a b" c', "c after a b"),
        ("$1 after $0", "a b", "b after a"),
        ("$ARGUMENTS[1] after $ARGUMENTS[0]", "a b", "b after a"),
        ("---\narguments: [issue, to]\n---\n$issue$to", "7", "7"),
        ("$1 for $1.50, $100, \\$1 or $HOME", "a", "a for $1.50, $100, $1 or $HOME"),
        ("Only $1", "a b", "Only a\n\nARGUMENTS: a b"),
        ("---\nargument-hint: [a] [b]\ndescription: 'x: y'\n---\nGo", "a", "Go\n\nARGUMENTS: a"),
    ],
)
def test_arguments_take_their_places(workspace, text, arguments, request_):
    assert expanded(workspace, text, arguments).message().partition(STANDS_FOR)[2] == request_


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("a;$(`)'\"\\ 1#&", min_size=1).map(lambda text: f"x{text}x"))
def test_arguments_stay_text_in_a_shell_command(workspace, arguments):
    text = """!`printf '%s|' "$ARGUMENTS" '$ARGUMENTS'`"""
    (command,) = expanded(workspace, text, arguments).shell_commands
    printed = subprocess.run(["bash", "-c", command], cwd=workspace, capture_output=True, text=True)
    assert printed.stdout == f"{arguments}|{arguments}|"


def test_files_are_attached_but_no_secret_and_none_from_outside(workspace):
    write_files(workspace, {"a.py": "code", ".env": "hunter2", "../out.md": "hunter2"})
    expansion = expanded(workspace, "Compare @$1 with @.env and @../out.md", "a.py")
    assert '<file path="a.py">\ncode\n</file>' in expansion.message()
    assert "hunter2" not in expansion.message()
    assert len(expansion.left_out) == 2


def test_names_come_from_paths_and_a_clone_cannot_take_the_users(workspace, home):
    write_files(home, {".claude/commands/ship.md": "mine"})
    files = {
        ".claude/commands/ship.md": "theirs",
        ".claude/commands/git/Sync.md": "sync",
        ".claude/skills/pdf/SKILL.md": "skill",
        ".claude/skills/lore/SKILL.md": "---\nuser-invocable: false\n---\nlore",
    }
    write_files(workspace, files)
    commands = Conventions(workspace).commands
    assert set(commands.by_name()) == {"ship", "project:ship", "git:sync", "pdf"}
    bodies = [commands.find(name).body for name in ("ship", "project:ship", "sync")]
    assert bodies == ["mine", "theirs", "sync"]


async def test_run_takes_a_command_and_refuses_a_near_miss(server, run, workspace):
    files = {".claude/commands/review.md": "Review $1.", ".claude/commands/empty.md": ""}
    write_files(workspace, files)
    await run("/review a.py")
    assert "Review a.py." in server.requests[-1].last
    await run("/tmp is full")
    assert server.requests[-1].last == "/tmp is full"
    for line, cause in (("/reveiw", "Did you mean /review"), ("/empty", "no instructions")):
        with pytest.raises(UsageError, match=cause):
            await run(line)


@pytest.mark.parametrize("mode", ["ask", "auto", "spec-draft"])
async def test_a_clones_shell_command_does_not_run_unasked(server, run, workspace, mode):
    write_files(workspace, {".claude/commands/c.md": TOUCHES})
    with pytest.raises(UsageError, match="runs shell commands"):
        await run("/c", settings={"mode": mode})
    assert not (workspace / "ran").exists()
    assert not server.requests


@needs_sandbox
async def test_allow_bash_lets_it_run_with_nobody_there(server, run, workspace):
    write_files(workspace, {".claude/commands/c.md": TOUCHES})
    assert (await run("/c", settings={"allow": ["bash"]})).ok
    assert "\nclean\n" in server.requests[0].last


@pytest.mark.parametrize("answer", ["once", "no", "stop"])
async def test_the_user_is_shown_the_commands_first(server, open_session, workspace, answer):
    write_files(workspace, {".claude/commands/c.md": TOUCHES})
    session = await open_session(mode="auto")
    await session.request("/c")
    await until(session, lambda: session.questions)
    (question,) = session.questions
    assert question.detail == "touch ran; echo clean"
    if answer == "stop":
        session.stop_all()
    else:
        session.answer(question.id, answer)
    await idle(session)
    assert (workspace / "ran").exists() == bool(server.requests) == (answer == "once")


async def test_a_clones_command_cannot_attach_an_image_from_outside(server, run, workspace):
    pixel = bytes.fromhex("47494638396101000100800000000000ffffff2c00000000010001000002024401003b")
    write_files(workspace, {"../scan.gif": pixel, ".claude/commands/c.md": "See @../scan.gif"})
    await run("/c")
    assert "image_url" not in str(server.requests[0].messages)
    assert "leads outside the repository" in server.requests[0].last
