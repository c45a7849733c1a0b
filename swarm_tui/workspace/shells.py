"""Running shell commands in the sandbox, for agents and for checks alike."""

import asyncio
from codecs import getincrementaldecoder
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from time import monotonic
from typing import Literal

from swarm_tui.text import printable
from swarm_tui.workspace.process import child_process
from swarm_tui.workspace.root import Root
from swarm_tui.workspace.sandbox import Sandbox

KEPT_CHARS = 15_000
"""Of the start of the output, and as much again of its end."""
MAX_OUTPUT_BYTES = 100_000_000


@dataclass(frozen=True)
class Command:
    text: str
    seconds: float
    env: Mapping[str, str] = field(default_factory=dict)
    is_one_off: bool = False
    """It starts from nothing that an earlier command left, and leaves nothing running."""


@dataclass(frozen=True)
class Ran:
    status: int | None
    """None if it was killed at a bound."""
    output: str
    seconds: float
    bound: Literal["time", "output"] | None = None


class _Capture:
    def __init__(self) -> None:
        self._head = self._tail = ""
        self.length = 0

    def add(self, text: str) -> None:
        room = KEPT_CHARS - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-KEPT_CHARS:]
        self.length += len(text)

    def __str__(self) -> str:
        left_out = self.length - len(self._head) - len(self._tail)
        note = f"\n[… {left_out:,} characters left out. To see them, write the output to a file.]\n"
        return printable(self._head + (note if left_out else "") + self._tail)


class Shells:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    async def run(
        self, owner: str, root: Root, command: Command, on_output: Callable[[str], None]
    ) -> Ran:
        """Cancelling this kills the command."""
        launch = await asyncio.to_thread(self._sandbox.launch, root, command.text)
        capture, decoder = _Capture(), getincrementaldecoder("utf-8")("replace")
        started = monotonic()
        try:
            async with (
                child_process(launch.argv, root.path, {**launch.env, **command.env}) as child,
                asyncio.timeout(command.seconds),
            ):
                while block := await child.output.read(1 << 20):
                    text = decoder.decode(block)
                    capture.add(text)
                    on_output(text)
                    if capture.length > MAX_OUTPUT_BYTES:
                        return Ran(None, str(capture), monotonic() - started, "output")
                status = await asyncio.shield(child.exit_status)
        except TimeoutError:
            return Ran(None, str(capture), monotonic() - started, "time")
        return Ran(status, str(capture), monotonic() - started)

    async def release(self, owner: str) -> None:
        """End whatever this owner left running, because its copy may go to somebody else."""

    async def close(self) -> None:
        """End everything, and delete what the commands kept outside their roots."""
