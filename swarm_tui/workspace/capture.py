"""Keeping the start and the end of a command's output."""

from codecs import getincrementaldecoder
from collections.abc import Callable

from swarm_tui.text import printable
from swarm_tui.workspace.shell import Job

KEPT_CHARS = 15_000
"""Of the start of the output, and as much again of its end."""
MAX_OUTPUT_BYTES = 100_000_000


class Capture:
    def __init__(self) -> None:
        self._head = self._tail = ""
        self.length = 0

    async def read(self, job: Job, on_output: Callable[[str], None]) -> None:
        """Read until the command exits or has printed too much."""
        decoder = getincrementaldecoder("utf-8")("replace")
        while self.length <= MAX_OUTPUT_BYTES and (block := await job.read()):
            text = decoder.decode(block)
            self._add(text)
            on_output(text)

    def _add(self, text: str) -> None:
        room = KEPT_CHARS - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-KEPT_CHARS:]
        self.length += len(text)

    def __str__(self) -> str:
        left_out = self.length - len(self._head) - len(self._tail)
        note = f"\n[… {left_out:,} characters left out. To see them, write the output to a file.]\n"
        return printable(self._head + (note if left_out else "") + self._tail)
