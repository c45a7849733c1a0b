"""A child process that never outlives the call that started it."""

import asyncio
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from swarm_tui.errors import Refusal


@dataclass(frozen=True)
class Child:
    output: asyncio.StreamReader
    exit_status: asyncio.Future[int]


class _Protocol(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.child = Child(asyncio.StreamReader(), asyncio.Future())

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.child.output.feed_data(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.child.output.feed_eof()

    def process_exited(self) -> None:
        # What it left in the background would hold the pipe open, and the call with it.
        _kill_group(self._transport.get_pid())
        if not self.child.exit_status.done():
            self.child.exit_status.set_result(self._transport.get_returncode() or 0)


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


@asynccontextmanager
async def child_process(
    argv: Sequence[str], folder: Path, env: Mapping[str, str] | None = None
) -> AsyncIterator[Child]:
    try:
        transport, protocol = await asyncio.get_running_loop().subprocess_exec(
            _Protocol,
            *argv,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except ValueError:
        raise Refusal(
            "An argument holds a NUL or another character that cannot be passed."
        ) from None
    try:
        yield protocol.child
    finally:
        try:
            if transport.get_returncode() is None:
                _kill_group(transport.get_pid())
                await asyncio.wait([protocol.child.exit_status], timeout=1)
        finally:
            transport.close()
