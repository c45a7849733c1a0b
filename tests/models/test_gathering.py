"""The middle of a reply may wait for the screen's next frame. Its start and its end may not."""

import asyncio
import json
import socket
import ssl
import struct
import subprocess
from contextlib import closing

import pytest

from swarm_tui.models import connection
from swarm_tui.models.names import Server
from swarm_tui.models.protocol import ModelError, Request

HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


class Stream:
    """A server that writes what the test tells it to, and a client whose timer is the test's too."""

    def __init__(self):
        self.due = []
        self.lines = asyncio.Queue()
        self.asked = asyncio.Queue()
        self.connections = 0
        self.gap = b"\n\n"

    def soon(self, act):
        self.due.append(act)

    async def serve(self, reader, writer):
        self.connections += 1
        with closing(writer):
            while await reader.read(10_000):
                writer.write(HEAD)
                self.asked.put_nowait(writer)

    async def begin(self):
        request = Request("a", "", ())
        self.reading = asyncio.create_task(
            self.client.stream("/x", b"", request, self.lines.put_nowait)
        )
        self.writer = await self.asked.get()
        # A line that comes together with the headers does not start the timer.
        self.due.clear()
        while not self.due:
            self.send("start")
            assert await self.lines.get() == b'"start"'

    def send(self, text):
        event = b"data: " + json.dumps(text).encode() + self.gap
        self.writer.write(b"%x\r\n%s\r\n" % (len(event), event))

    async def hold(self, text):
        """Returns once the client has read it from its socket, and kept it back."""
        self.send(text)
        while not self.due[-1].__self__._gathered:
            assert self.lines.empty()
            await asyncio.sleep(0)


@pytest.fixture(params=["http", "https"])
async def stream(request, monkeypatch, tmp_path):
    made, tls = Stream(), None
    monkeypatch.setattr(connection, "Batcher", lambda _: made)
    if request.param == "https":
        make = "openssl req -x509 -nodes -newkey ed25519 -keyout key -out certificate -subj /CN=x"
        command = [*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate"))
    async with await asyncio.start_server(made.serve, "127.0.0.1", 0, ssl=tls) as server:
        url = f"{request.param}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        made.client = connection.Connection("openai", Server(url, ""), stall_seconds=30)
        yield made
        await made.client.close()


@pytest.mark.parametrize("gap", [b"\n\n", b"\r\n\r\n"])
@pytest.mark.parametrize("end", [b"0\r\n\r\n", b"0\r\nTrailer: x\r\n\r\n"])
async def test_the_end_waits_for_no_timer_and_the_connection_is_used_again(stream, gap, end):
    stream.gap = gap
    for _ in range(2):
        await stream.begin()
        await stream.hold("last")
        stream.writer.write(end)
        await stream.reading
        assert stream.lines.get_nowait() == b'"last"'
    assert stream.connections == 1


async def test_the_middle_comes_with_the_timer_and_words_after_a_silence_at_once(stream):
    await stream.begin()
    await stream.hold("middle")
    stream.due.pop()()
    assert await stream.lines.get() == b'"middle"'
    stream.due.pop()()
    assert not stream.due
    stream.send("at once")
    assert await stream.lines.get() == b'"at once"'
    stream.reading.cancel()


@pytest.mark.parametrize("is_reset", [False, True])
async def test_what_a_server_said_before_it_hung_up_is_read(stream, is_reset):
    await stream.begin()
    await stream.hold("why")
    if is_reset:
        at_once = struct.pack("ii", 1, 0)
        ours = stream.writer.get_extra_info("socket")
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
    stream.writer.transport.abort()
    with pytest.raises(ModelError, match="was lost"):
        await stream.reading
    assert stream.lines.get_nowait() == b'"why"'
