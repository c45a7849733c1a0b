"""The app as a process on a real terminal."""

import os
import pty
import re
import signal
import subprocess
import threading
from contextlib import suppress

import psutil
import pytest
from textual._xterm_parser import XTermParser
from textual.events import Paste

from swarm_tui.tui.pastes import PasteFinder
from tests.scripted import HANG, call
from tests.support import PROGRAM, at, cli

ON_ITS_OWN_TERMINAL = "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY); os.execv(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, workspace, *arguments):
        self._ours, theirs = pty.openpty()
        command = [PROGRAM[0], "-c", ON_ITS_OWN_TERMINAL, *PROGRAM, *arguments]
        self.process = subprocess.Popen(
            command,
            cwd=workspace,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)
        self.shown = b""

    def read_until(self, text):
        while text not in self.shown:
            self.shown += os.read(self._ours, 65536)

    def drain(self):
        def read():
            with suppress(OSError):
                self.read_until(b"never shown")

        threading.Thread(target=read, daemon=True).start()

    def type(self, keys):
        os.write(self._ours, keys)

    def close(self):
        os.close(self._ours)


@pytest.mark.parametrize("ending", ["closed terminal", "SIGTERM", "SIGINT"])
def test_it_leaves_no_process_and_its_work_can_be_resumed(server, workspace, ending):
    server.plays(orchestrator=[call("bash", command="echo be$((1+1))gun; sleep 600")])
    terminal = Terminal(workspace, *at(server), "--mode", "unsafe")
    terminal.read_until(b"budget")
    terminal.type(b"go\r")
    terminal.read_until(b"be2gun")
    children = psutil.Process(terminal.process.pid).children(recursive=True)
    if ending == "closed terminal":
        terminal.close()
    else:
        terminal.drain()
        terminal.process.send_signal(signal.Signals[ending])
    assert terminal.process.wait(20) == 130
    assert all(
        child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, 3)[1]
    )
    assert cli(workspace, "resume").returncode == 0
    assert "interrupted" in server.requests[-1].last


def test_a_lone_esc_stops_everything_and_no_color_is_respected(server, workspace, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("COLORTERM", "truecolor")
    server.script = lambda seen: HANG
    terminal = Terminal(workspace, *at(server))
    terminal.type(b"/swarm go\r")  # Before the app has started.
    terminal.read_until(b"3 running")
    terminal.drain()
    server.wait_until(lambda: server.open.total() == 3)
    terminal.type(b"\x1b")
    server.wait_until(lambda: not server.open)
    terminal.type(b"\x11")
    assert terminal.process.wait(20) == 0
    colours = re.findall(rb"[34]8;2;(\d+);(\d+);(\d+)", terminal.shown)
    assert all(red == green == blue for red, green, blue in colours)


def test_a_paste_that_is_not_bracketed_waits_for_the_users_enter(server, workspace):
    terminal = Terminal(workspace, *at(server))
    terminal.read_until(b"budget")
    terminal.type(b"first\r\tsecond\rthird\r")
    terminal.read_until(b"third")
    terminal.drain()
    terminal.type(b"typed\r")
    server.wait_until(lambda: server.requests)
    terminal.type(b"\x11")
    terminal.process.wait(20)
    assert server.requests[0].last == "first\n\tsecond\nthird\ntyped"


@pytest.mark.parametrize(
    ("reads", "expected"),
    [
        (["hi\r"], ["h", "i", "enter"]),
        (["a\nb\r\r"], ["a", "ctrl+j", "b", "enter", "enter"]),
        (["a\r\x11b"], ["a", "enter", "ctrl+q", "b"]),
        (["a\r", "b\r", "c"], ["pasted a\rb\rc"]),
        (["a", "\r", "b", "\r"], ["a", "pasted \rb\r"]),
        (["\x1b[200~a\rb", "\rc\x1b[201~\r"], ["pasted a\rb\rc", "enter"]),
    ],
)
def test_only_an_enter_with_text_straight_after_it_is_part_of_a_paste(reads, expected):
    parser, pastes = XTermParser(), PasteFinder()
    messages = [message for text in reads for message in pastes.feed(parser.feed(text))]
    messages += pastes.release()
    assert [f"pasted {m.text}" if isinstance(m, Paste) else m.key for m in messages] == expected


def test_keys_that_arrive_together_edit_the_prompt_in_their_order(server, workspace):
    terminal = Terminal(workspace, *at(server))
    terminal.read_until(b"budget")
    terminal.drain()
    terminal.type(b"abc\x7f\x7fd\x1b[Dx\r")
    server.wait_until(lambda: server.requests)
    terminal.type(b"\x11")
    terminal.process.wait(20)
    assert server.requests[0].last == "axd"
