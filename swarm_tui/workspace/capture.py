"""Keeping the start and the end of a command's output."""

import asyncio
from codecs import getincrementaldecoder
from collections.abc import Callable
from time import monotonic

from swarm_tui.text import printable
from swarm_tui.workspace.shell import Job

KEPT_CHARS = 15_000
"""Of the start of the output, and as much again of its end."""
MAX_OUTPUT_BYTES = 100_000_000
UNSLOWED_CHARS = 10_000_000
FLOOD_CHARS_PER_SECOND = 10_000_000
"""Output past `UNSLOWED_CHARS` is read no faster than this, or `yes` would take a whole core."""
FLOOD_PAUSE_SECONDS = 0.1


class Capture:
    def __init__(self) -> None:
        self._head = self._tail = ""
        self.length = 0

    async def read(self, job: Job, on_output: Callable[[str], None]) -> None:
        """Read until the command exits or has printed too much."""
        decoder = getincrementaldecoder("utf-8")("replace")
        began = monotonic()
        while self.length <= MAX_OUTPUT_BYTES and (block := await job.read()):
            text = decoder.decode(block)
            self._add(text)
            on_output(text)
            if self.length > UNSLOWED_CHARS + (monotonic() - began) * FLOOD_CHARS_PER_SECOND:
                await asyncio.sleep(FLOOD_PAUSE_SECONDS)

    def _add(self, text: str) -> None:
        room = KEPT_CHARS - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-KEPT_CHARS:]
        self.length += len(text)

    def __str__(self) -> str:
        left_out = self.length - len(self._head) - len(self._tail)
        note = f"\n[… {left_out:,} characters left out. To see them, write the output to a file.]\n"
        return printable(self._head + (note if left_out else "") + self._tail)
