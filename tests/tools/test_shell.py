import asyncio
import os
import socket
import sys
from pathlib import Path
from uuid import uuid4

import psutil
import pytest

from swarm_tui.records import ORCHESTRATOR
from swarm_tui.tools import shell
from swarm_tui.tools.protocol import ToolContext
from swarm_tui.workspace.git import IDENTITY
from swarm_tui.workspace.root import Root
from tests.scripted import call
from tests.support import COLLECT, git, idle, make_repository, spawn, until, write_files
from tests.workspace.sandboxes import API_KEY, Commands, needs_sandbox, without_sandbox


def bash(command, **more):
    return call("bash", command=command, **more)


@pytest.fixture
def no_sandbox(monkeypatch):
    without_sandbox(monkeypatch)


async def test_output_is_bounded_and_status_and_timeout_are_reported(use_tools):
    flood, failed, slow, detached = await use_tools(
        bash("seq 3000000"),
        bash("echo oops >&2; exit 3"),
        bash("echo begun; sleep 60", timeout=1),
        bash("sleep 60 & echo hi"),
    )
    assert len(flood) < 31_000
    assert flood.startswith("1\n")
    assert flood.endswith("3000000\n")
    assert failed == "oops\n\n[Exit status 3]"
    assert "Timed out" in slow
    assert detached == "hi\n"


@pytest.mark.parametrize("is_sandboxed", [True, False])
async def test_a_stop_ends_the_whole_process_group(server, open_session, request, is_sandboxed):
    if not is_sandboxed:
        request.getfixturevalue("no_sandbox")
    server.plays(orchestrator=[bash(f"sleep 600 & sleep 600 & echo {(word := uuid4().hex)}; wait")])
    session = await open_session(mode="unsafe")
    session.say("go")
    calls = session.state.orchestrator.running_calls
    await until(session, lambda: any(word in output for _, output in calls.values()))
    family = psutil.Process().children(recursive=True)
    shell_process = next(child for child in family if word in "".join(child.cmdline()))
    children = [shell_process, *shell_process.children()]
    session.stop_all()
    await idle(session)
    _, alive = await asyncio.to_thread(psutil.wait_procs, children, 3)
    assert len(children) >= 3
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


@needs_sandbox
async def test_a_command_reaches_no_listener_and_sees_no_key(
    use_tools, workspace, monkeypatch, tmp_path_factory
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-do-not-leak")
    monkeypatch.setenv("INNOCENT", "holds sk-do-not-leak too")
    path = str(tmp_path_factory.mktemp("s") / "listener")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(path)
        unix.listen()
        attempt = "{} -c 'import socket; socket.socket(socket.{}).connect({})'"
        targets = {"AF_INET": f'("127.0.0.1", {tcp.getsockname()[1]})', "AF_UNIX": f'"{path}"'}
        calls = [bash(attempt.format(sys.executable, *target)) for target in targets.items()]
        over_tcp, over_unix, env = await use_tools(
            *calls, bash("env | rev"), sandbox={"readable": [sys.prefix, sys.base_prefix]}
        )
    assert "ConnectionRefusedError" in over_tcp
    assert "FileNotFoundError" in over_unix
    assert "sk-do-not-leak"[::-1] not in env


@needs_sandbox
async def test_a_command_sees_neither_credentials_nor_the_store(use_tools, workspace, monkeypatch):
    home = workspace.parent / "home"
    write_files(home, {".ssh/id_rsa": "private"})
    monkeypatch.setenv("HOME", str(home))
    make_repository(workspace, {"a": "a"})
    write_files(workspace, {".env": "private"})
    seen, _ = await use_tools(
        bash("cat ~/.ssh/id_rsa .env .swarm-tui/sessions/*/journal.jsonl"),
        bash("touch ../escaped .git/hooks/pre-commit; touch inside"),
    )
    assert "private" not in seen
    assert "version" not in seen
    assert (workspace / "inside").exists()
    assert not (workspace.parent / "escaped").exists()
    assert not (workspace / ".git/hooks/pre-commit").exists()


@needs_sandbox
async def test_a_member_reaches_neither_anothers_tree_nor_the_users_stash(server, run, workspace):
    make_repository(workspace, {"a": "a\n"})

    def snoop(seen):
        (other,) = Path(os.environ["XDG_STATE_HOME"]).rglob("tree/mine")
        return bash(f"cat {other}; echo b > a; git stash -q; git branch b; git stash list")

    written, seen_it = server.together(2, snoop), server.together(2, "done")
    server.plays(
        orchestrator=[[spawn("worker")] * 2, COLLECT],
        worker_1=[call("write", path="mine", content="private work"), written, seen_it],
        worker_2=[written, seen_it],
    )
    await run("go", settings={"mode": "unsafe"})
    assert "private work" not in server.of("worker-2")[1].last
    assert "stash@{0}" in server.of("worker-2")[1].last
    assert (git(workspace, "stash", "list"), git(workspace, "branch", "--list", "b")) == ("", "")


async def test_with_no_sandbox_a_command_asks_and_says_so_even_in_auto(
    server, open_session, no_sandbox
):
    server.plays(orchestrator=[bash("true")])
    session = await open_session(mode="auto")
    session.say("go")
    await until(session, lambda: session.questions)
    assert "UNSANDBOXED" in session.questions[0].title


@pytest.fixture
def ask(workspace):
    """Has an agent call `bash`, and returns the kinds of approval it asked for and the result."""

    async def call_as(agent, root=None, **arguments):
        kinds = []

        async def permit(action):
            kinds.append(action.kind)

        commands = Commands(root or Root(workspace, workspace))
        context = ToolContext(agent, commands.root, permit, lambda text: None, {})
        try:
            return kinds, (await shell.shell_tool(commands.shells).run(arguments, context)).text
        finally:
            await commands.shells.close()

    return call_as


async def test_outside_the_orchestrator_commits_as_the_user(ask, workspace, monkeypatch):
    make_repository(workspace, {"a": "a"})
    for name, value in (IDENTITY | {"DB_PASS": "theirs", "OPENAI_API_KEY": API_KEY}).items():
        monkeypatch.setenv(name, value)
    command = "git commit -q --allow-empty -m made; git branch b; echo $DB_PASS $OPENAI_API_KEY"
    assert await ask(ORCHESTRATOR, command=command, outside=True) == (["outside"], "theirs\n")
    assert git(workspace, "log", "-1", "--format=%s", "b") == "made\n"


@needs_sandbox
async def test_outside_a_member_gains_the_network_and_nothing_else(ask, workspace, monkeypatch):
    monkeypatch.setenv("DB_PASS", "theirs")
    with socket.create_server(("127.0.0.1", 0)) as server:
        reach = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        command = f"{reach} && touch ../escaped && echo reached $DB_PASS"
        assert await ask("worker-1", command=command, outside=True) == (["outside"], "reached\n")
    assert not (workspace.parent / "escaped").exists()


async def test_an_unsandboxed_command_is_another_kind_of_action(ask, no_sandbox):
    kinds, _ = await ask("worker-1", command="true")
    assert kinds == ["unsandboxed-command"]


@needs_sandbox
@pytest.mark.parametrize(
    ("agent", "command", "cause", "remedy"),
    [
        (ORCHESTRATOR, "git branch b", ".git read-only", "outside=true"),
        (ORCHESTRATOR, "cat .env | head", "hides secret files", "outside=true"),
        (
            "worker-1",
            "echo 'curl: (6) Could not resolve host: a.test'",
            "no network",
            "outside=true",
        ),
        ("worker-1", "cat ~/notes/a.txt", "other folders", "sandbox.readable"),
        ("worker-1", "touch /a", "write only to", "Do without"),
    ],
)
async def test_a_blocked_command_says_what_to_ask_for(
    ask, workspace, agent, command, cause, remedy
):
    make_repository(workspace, {"a": "a"})
    write_files(workspace, {".env": ""})
    _, text = await ask(agent, command=command)
    assert cause in text
    assert remedy in text


async def test_an_ordinary_failure_is_not_blamed_on_the_sandbox(ask, workspace):
    command = f"cat {workspace}/a /tmp/a a/b /usr/a /bin/a; nope; echo ModuleNotFoundError"
    _, text = await ask(ORCHESTRATOR, command=command)
    assert "The sandbox" not in text
