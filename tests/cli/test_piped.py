"""Input from other programs, through a real shell and real pipes."""

import os
import shlex
import subprocess
from contextlib import contextmanager

import pytest

from swarm_tui import UsageError
from swarm_tui.cli import piped
from tests.scripted import diligent
from tests.support import PROGRAM, at, last_json, make_repository, write_files

PRINT_THE_PROMPT = "from swarm_tui.cli import piped; piped.BRIEF_WAIT_SECONDS = 0; print(piped.prompt_from(['go']))"


@pytest.fixture
def shell(server, workspace):
    def run(line):
        program = f'ours() {{ {shlex.join([*PROGRAM, *at(server)])} "$@"; }}'
        command = ["bash", "-c", f"{program}\n{line}"]
        return subprocess.run(command, cwd=workspace, capture_output=True, text=True)

    return run


@pytest.fixture
def stdin(monkeypatch):
    """Makes a pipe with these bytes in it our stdin, and leaves it open if asked to."""

    @contextmanager
    def holding(data, *, is_closed=True):
        reading, writing = os.pipe()
        with os.fdopen(reading, "rb"), os.fdopen(writing, "wb", buffering=0) as writer:
            writer.write(data)
            if is_closed:
                writer.close()
            monkeypatch.setattr(piped, "STDIN", reading)
            yield

    return holding


def test_a_piped_diff_reaches_the_model_without_its_colours(server, workspace, shell):
    make_repository(workspace, {"a.py": "old\n"})
    write_files(workspace, {"a.py": "new café\n"})
    done = shell("git diff --color=always | ours run review this")
    assert done.returncode == 0
    assert "review this\n" in server.requests[0].last
    assert "\n-old\n+new café\n" in server.requests[0].last
    assert "7 lines from stdin" in done.stderr


def test_a_swarm_takes_keys_from_stdin_and_from_a_substituted_process(server, workspace, shell):
    make_repository(workspace, {"café.py": "", "a,b.py": ""})
    server.script = diligent
    done = shell("git ls-files -z | ours swarm --json --claim @- --claim @<(echo more) describe")
    assert set(last_json(done)["done"]) == {"café.py", "a,b.py", "more"}
    assert "piped" not in server.requests[0].text


def test_an_empty_key_list_starts_nothing(server, shell):
    done = shell('ours swarm --claim "$(true)" go')
    assert (done.returncode, server.requests) == (2, [])
    assert "names no key" in done.stderr


def test_endless_input_is_refused_with_the_limit(server, shell):
    done = shell("yes | ours fix")
    assert (done.returncode, server.requests) == (2, [])
    assert "400,000 characters" in done.stderr


def test_a_pipe_that_was_only_left_open_is_given_up_with_a_note(stdin, monkeypatch, capsys):
    monkeypatch.setattr(piped, "BRIEF_WAIT_SECONDS", 0)
    with stdin(b"", is_closed=False):
        assert piped.prompt_from(["go"]) == "go"
    assert "goes on without it" in capsys.readouterr().err


def test_input_that_never_ends_is_refused_and_not_cut_short(stdin, monkeypatch):
    monkeypatch.setattr(piped, "LONG_WAIT_SECONDS", 0.001)
    with stdin(b"half", is_closed=False), pytest.raises(UsageError, match="silent"):
        piped.prompt_from(["go"])


@pytest.mark.skipif(not os.path.isdir("/proc/self"), reason="only Linux shows who holds a pipe")  # noqa: PTH112
def test_a_slow_program_in_a_pipeline_is_waited_for():
    line = f"head -n1 | {shlex.join([PROGRAM[0], '-c', PRINT_THE_PROMPT])}"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(["bash", "-c", line], text=True, **pipes) as process:
        assert "Waiting" in process.stderr.readline()
        assert "at last" in process.communicate("at last\n")[0]


def test_a_loop_over_a_file_keeps_its_list_and_a_whole_file_is_read(tmp_path, monkeypatch):
    write_files(tmp_path, {"list": "a\nb\n"})
    with (tmp_path / "list").open("rb", buffering=0) as file:
        monkeypatch.setattr(piped, "STDIN", file.fileno())
        assert "\na\nb\n" in piped.prompt_from(["go"])
        file.seek(0)
        file.readline()  # As the shell's `read` does.
        assert (piped.prompt_from(["go"]), file.read()) == ("go", b"b\n")


@pytest.mark.parametrize(
    "data", [b"10%\r\x1b[32mdone\x1b[0m\r\n", "done\n".encode("utf-16"), "done".encode("utf-8-sig")]
)
def test_a_dash_takes_the_prompt_as_a_terminal_would_show_it(stdin, data):
    with stdin(data):
        assert piped.prompt_from(["-"]) == "done"


@pytest.mark.parametrize(
    ("data", "claims", "cause"),
    [(b"\x89PNG\0", [], "binary"), (b"\n", [], "Nothing came"), (b"a", ["@-"], "both")],
)
def test_input_that_cannot_be_used_is_refused(stdin, data, claims, cause):
    with stdin(data), pytest.raises(UsageError, match=cause):
        piped.prompt_from(["go", "-"], claims)
