import asyncio

import httpx2

from swarm_tui.models import transport


async def test_a_slow_stream_is_read_on_after_its_socket_has_rested(monkeypatch):
    monkeypatch.setattr(transport, "UNPACED_SECONDS", -1)
    received = asyncio.Queue()

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n")
        try:
            for piece in (b"a", b"b", b"c"):
                writer.write(piece)
                await received.get()
        finally:
            writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        client = httpx2.AsyncClient(transport=transport.PacedTransport(url), timeout=5)
        blocks = []
        async with client, client.stream("GET", url) as response:
            async for block in response.aiter_raw():
                blocks.append(block)
                received.put_nowait(block)
    assert blocks == [b"a", b"b", b"c"]
