"""Textual's terminal driver, with a quick esc, unmarked pastes and a terminal that may go away."""

import io
import os
import select
from codecs import getincrementaldecoder
from typing import Any

from textual._xterm_parser import XTermParser
from textual.constants import ESCAPE_DELAY
from textual.drivers.linux_driver import LinuxDriver

from swarm_tui.tui.pastes import PasteFinder

POLL_SECONDS = 0.1
STDOUT = 1
ALT_ENTER = "\x1b\r"


class _Forgiving(io.FileIO):
    def write(self, data: Any) -> int:
        """An error here would end Textual's writer thread, and the app would wait for it for ever."""
        try:
            return super().write(data)
        except OSError:
            return len(data)


class TerminalDriver(LinuxDriver):
    def start_application_mode(self) -> None:
        terminal = io.BufferedWriter(_Forgiving(STDOUT, "w", closefd=False))
        self._file = io.TextIOWrapper(terminal, "utf-8", "replace")
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def run_input_thread(self) -> None:
        """Textual's own loop notices a lone esc only at its next poll, whatever ESCDELAY says."""
        parser, decode = XTermParser(), getincrementaldecoder("utf-8")("replace").decode
        pastes = PasteFinder()
        wait, is_typed_ahead = POLL_SECONDS, True
        # Keys read before the prompt has the focus would go nowhere. The terminal keeps them.
        while not (self._app.screen_stack and self._app.focused) and not self.exit_event.wait(
            0.002
        ):
            pass
        while not self.exit_event.is_set():
            is_readable = select.select([self.fileno], [], [], wait)[0]
            try:
                data = os.read(self.fileno, 1 << 16) if is_readable else b""
            except OSError:
                data = b""
            if is_readable and not data:
                return  # The terminal has gone, and SIGHUP is on its way.
            # Until we took over, the terminal turned enter into a line feed.
            text = decode(data.replace(b"\n", b"\r") if is_typed_ahead else data)
            text, is_typed_ahead = text.replace(ALT_ENTER, "\n"), False
            parsed = [*(parser.feed(text) if text else ()), *parser.tick()]
            messages = list(pastes.feed(parsed))
            if not is_readable:
                messages += pastes.release()
            for message in messages:
                self.process_message(message)
            wait = ESCAPE_DELAY if data.endswith(b"\x1b") else pastes.patience or POLL_SECONDS
