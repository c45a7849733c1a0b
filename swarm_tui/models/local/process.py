"""Starting and ending the child process that serves the embedded model."""

import asyncio
import json
import secrets
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from subprocess import PIPE

from swarm_tui.models.names import Server
from swarm_tui.models.protocol import ModelError
from swarm_tui.text import one_line

Progress = Callable[[str, float | None], None]
"""Told what is being done and how far it is, from 0 to 1. An empty label ends it."""


@dataclass(frozen=True)
class Ready:
    server: Server
    context_window: int
    calls_tools: bool
    slots: int
    """How many requests it works on at once."""


class EmbeddedServer:
    def __init__(self, source: str, context_window: int | None, progress: Progress) -> None:
        self._source = source
        self._context_window = context_window
        self._progress = progress
        self._starting = asyncio.Lock()
        self._process: asyncio.subprocess.Process | None = None
        self._ready: Ready | None = None

    async def running(self) -> Ready:
        """Start the server, or start it again if it has died."""
        async with self._starting:
            if not (self._ready and self._process and self._process.returncode is None):
                await self.stop()
                try:
                    self._ready = await self._start()
                finally:
                    self._progress("", None)
            return self._ready

    async def _start(self) -> Ready:
        # Any web page can reach a loopback port, so the server needs a key.
        key = secrets.token_urlsafe()
        order = {"source": self._source, "key": key, "window": self._context_window}
        with tempfile.TemporaryFile() as log:
            # -P keeps the workspace's own modules off the child's import path.
            command = (sys.executable, "-P", "-m", "swarm_tui.models.local.serve")
            process = self._process = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, stderr=log, start_new_session=True
            )
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps(order).encode() + b"\n")
            problem = ""
            async for line in process.stdout:
                match json.loads(line):
                    case {"label": label, "fraction": fraction}:
                        self._progress(label, fraction)
                    case {"url": url, "window": window, "calls_tools": calls_tools, "slots": slots}:
                        return Ready(Server(url, key), window, calls_tools, slots)
                    case {"problem": problem}:
                        break
            log.seek(0)
            problem = problem or log.read().decode(errors="replace")[-300:]
        raise ModelError(f"Cannot start {self._source}: {one_line(problem, 400)}", "fatal")

    async def stop(self) -> None:
        self._ready = None
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.communicate()
            self._process = None
