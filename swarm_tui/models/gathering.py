"""Parsing the middle of a streamed reply a few chunks at a time, and its end at once.

Taking a chunk through aiohttp, a task and the event log costs several times as much as reading it.
So each chunk is read as it arrives, and one that cannot be the last waits for a few more. Nothing
but the screen wants the middle of a reply, and that is drawn no more often.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import aiohttp

from swarm_tui.batching import Batcher

GATHER_SECONDS = 0.1
MOST_GATHERED_BYTES = 8192
_MORE_TO_COME = (b"\n\n\r\n", b"\r\n\r\n\r\n")
"""The empty line that ends an event, and the line end of its HTTP chunk. No body ends like this."""


@contextmanager
def gathering(response: aiohttp.ClientResponse, batcher: Batcher) -> Iterator[None]:
    socket = response.connection.transport if response.connection else None
    is_chunked = response.headers.get("transfer-encoding", "").lower() == "chunked"
    if socket is None or not is_chunked:
        yield
        return
    gatherer = _Gatherer(socket, batcher)
    # At the end of the body, aiohttp gives the connection to the next request.
    response.content.on_eof(gatherer.step_aside)
    try:
        yield
    finally:
        gatherer.step_aside()


class _Gatherer(asyncio.Protocol):
    """Stands between a socket and aiohttp's parser for the length of one body."""

    def __init__(self, socket: asyncio.Transport, batcher: Batcher) -> None:
        self._socket = socket
        self._parser = cast("asyncio.Protocol", socket.get_protocol())
        self._batcher = batcher
        self._gathered = b""
        self._is_due = False
        socket.set_protocol(self)

    def data_received(self, data: bytes) -> None:
        self._gathered += data
        if not self._is_due:
            self._pass_on_and_gather()  # The first words after a silence are shown at once.
        elif not data.endswith(_MORE_TO_COME) or len(self._gathered) > MOST_GATHERED_BYTES:
            self._pass_on()

    def _pass_on_and_gather(self) -> None:
        self._is_due = bool(self._gathered)
        if self._is_due:
            self._batcher.soon(self._pass_on_and_gather)
            self._pass_on()

    def _pass_on(self) -> None:
        data, self._gathered = self._gathered, b""
        if data:
            self._parser.data_received(data)

    def eof_received(self) -> bool | None:
        self._pass_on()
        return self._parser.eof_received()

    def connection_lost(self, error: Exception | None) -> None:
        self._pass_on()
        self._parser.connection_lost(error)

    def resume_writing(self) -> None:
        """A server may begin its answer while a long request is still being sent."""
        self._parser.resume_writing()

    def pause_writing(self) -> None:
        self._parser.pause_writing()

    def step_aside(self) -> None:
        self._gathered = b""
        if not self._socket.is_closing() and self._socket.get_protocol() is self:
            self._socket.set_protocol(self._parser)
