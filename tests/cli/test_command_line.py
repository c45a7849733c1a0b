import json
import subprocess

import pytest
from markdown_it import MarkdownIt

from swarm_tui import __version__
from tests.scripted import Fail, call, diligent
from tests.support import (
    FORBIDDEN,
    HOSTILE,
    PROGRAM,
    at,
    cli,
    last_json,
    numbered_files,
    write_files,
)


def test_json_is_one_event_a_line_and_ends_with_the_result(server, workspace):
    numbered_files(workspace, 1)
    server.script = diligent
    done = cli(
        workspace,
        "swarm",
        *at(server),
        "--json",
        "--members",
        "1",
        "--claim",
        "f0.py,",
        "describe",
        "it",
    )
    *events, result = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, done.stderr) == (0, "")
    assert {"key_taken", "posted"} <= {event["type"] for event in events}
    expected = {
        "type": "result",
        "stopped_by": "coverage",
        "ok": True,
        "rounds": 1,
        "turns": 1,
        "answer": None,
    }
    assert (
        result.items()
        >= (expected | {"votes": {}, "done": {"f0.py": "member-1"}, "open": []}).items()
    )
    post = {
        "id": "p1",
        "from": "member-1",
        "kind": "result",
        "key": "f0.py",
        "to": None,
        "re": None,
    }
    assert result["posts"][0].items() >= post.items()
    assert (
        result["usage"].items()
        >= {"input_tokens": 200, "output_tokens": 20, "cached_tokens": 0, "cost_usd": None}.items()
    )


def test_no_agreement_exits_3_with_progress_on_stderr_and_the_answer_on_stdout(server, workspace):
    server.plays(member_3=[call("board_vote", answer="B")], others=[call("board_vote", answer="A")])
    done = cli(workspace, "swarm", *at(server), "--until", "agree", "which?")
    assert done.returncode == 3
    assert "not agreed" in done.stdout
    assert "round 1" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["swarm", "--members", "0", "go"], "--members"),
        (["swarm", "--members", "many", "go"], "--members"),
        (["swarm", "--memers", "2", "go"], "--members"),
        (["swarm", "--agent", "nobody", "go"], "nobody"),
        (["swarm", "--model", "nonsense", "go"], "nonsense"),
        (["swarm", "--json", "--claim", "*.zig", "go"], "*.zig"),
        (["swarm", " "], "goal"),
        (["run", "--mode", "yolo", "go"], "mode"),
        (["run", "--allow", "bsah", "go"], "Did you mean bash"),
        (["run", "--base-url", "localhost:1", "go"], "base URL"),
        (["run", "--budget-usd", "-1", "go"], "budget.usd"),
        (["resume"], "no session"),
        ([], "needs a terminal"),
    ],
)
def test_a_wrong_call_gets_one_line_and_exit_2(workspace, arguments, cause):
    done = cli(workspace, *arguments, stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


@pytest.mark.parametrize("command", ["swarm", "run"])
def test_a_server_that_is_down_or_a_wrong_key_gets_one_line_and_exit_1(
    server, workspace, closed_port, command
):
    server.script = lambda seen: Fail(401, "Incorrect API key")
    for url, cause in (
        (f"http://127.0.0.1:{closed_port}/v1", "Cannot connect"),
        (server.url, "API key"),
    ):
        done = cli(workspace, command, "--base-url", url, "--model", "m", "go")
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
        assert cause in done.stderr


def test_hostile_text_reaches_neither_the_terminal_nor_a_markdown_viewer(server, workspace):
    text = f"{HOSTILE}\n```\n# Forged\n```\n<script>x</script> ![x](http://example.invalid/x)"
    key = HOSTILE[:-1]
    write_files(
        workspace,
        {
            "keys.json": json.dumps([key]),
            ".swarm-tui/agents/a.md": f"---\nname: {key}\ndescription: {key}\ntools: {key}\n---\n",
        },
    )
    server.plays(
        others=[
            [
                call(HOSTILE),
                call("read", path=HOSTILE),
                call("board_post", kind="result", key=key, text=text),
            ]
        ]
    )
    ran = cli(workspace, "swarm", *at(server), "--members", "1", "--claim", "@keys.json", key)
    assert ran.returncode == 0
    assert "list[int]" in ran.stdout
    others = [
        cli(workspace, *words)
        for words in (["export"], ["sessions"], ["agents"], ["resume", "--json"])
    ]
    for done in (ran, *others):
        assert not set(FORBIDDEN) & set(done.stdout + done.stderr)
    html = MarkdownIt().render(others[0].stdout)
    assert not any(tag in html for tag in ("<script", "<img", "<h1>Forged"))


def test_sessions_agents_export_and_version(server, workspace):
    session = last_json(cli(workspace, "run", *at(server), "--json", "-", input="the question"))[
        "session"
    ]
    assert session in cli(workspace, "sessions").stdout
    assert "explorer\tbuilt in\tread, grep, find, ls" in cli(workspace, "agents").stdout
    assert "> the question" in cli(workspace, "export", session).stdout
    write_files(workspace, {"mine.md": "mine"})
    assert cli(workspace, "export", "-o", "mine.md").returncode == 1
    assert cli(workspace, "--version").stdout == f"swarm-tui {__version__}\n"


def test_doctor_names_each_missing_piece_and_its_remedy(
    server, workspace, closed_port, monkeypatch
):
    assert cli(workspace, "doctor", *at(server)).returncode == 0
    monkeypatch.setenv("PATH", str(workspace))
    done = cli(workspace, "doctor", "--base-url", f"http://127.0.0.1:{closed_port}", "--model", "m")
    assert done.returncode == 1
    assert all(
        remedy in done.stdout
        for remedy in ("Start the server", "Install git", "Install bubblewrap")
    )


def test_shell_completion(workspace, monkeypatch):
    for name, value in {
        "_SWARM_TUI_COMPLETE": "complete_bash",
        "COMP_WORDS": "swarm-tui sw",
        "COMP_CWORD": "1",
    }.items():
        monkeypatch.setenv(name, value)
    assert cli(workspace).stdout.split() == ["swarm"]


def test_a_reader_that_goes_away_ends_the_run_quietly(server, workspace):
    numbered_files(workspace, 300)
    server.script = diligent
    command = [*PROGRAM, "swarm", *at(server), "--json", "--claim", "*.py", "go"]
    with subprocess.Popen(
        command, cwd=workspace, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert len(server.requests) < 900
