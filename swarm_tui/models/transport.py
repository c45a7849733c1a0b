"""The SDKs' HTTP transport: aiohttp, reading slow streams a few chunks at a time.

Waking up for a chunk costs more than parsing it. Once a stream has shown itself to be slow, its
socket rests between reads, so that one wake-up serves several chunks.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import urlsplit

import aiohttp
import aiohttp_socks
import httpx2

from swarm_tui.models.addresses import proxy_for

READ_INTERVAL = 0.1
"""The screen draws no faster than this."""
UNPACED_SECONDS = 0.25
SMALL_READ = 4096
_PROXY_ERRORS = (
    aiohttp.ClientProxyConnectionError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyTimeoutError,
)


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientHttpProxyError as error:
        raise httpx2.ProxyError(f"it answered {error.status}") from error
    except _PROXY_ERRORS as error:
        raise httpx2.ProxyError(str(error)) from error
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        code = getattr(error, "errno", None) or 0
        is_plain = code > 0 and not isinstance(error, aiohttp.ClientSSLError)
        raise httpx2.ConnectError(os.strerror(code) if is_plain else str(error)) from error
    except TimeoutError as error:
        raise httpx2.ReadTimeout(str(error)) from error
    except aiohttp.ClientError as error:
        raise httpx2.ReadError(str(error)) from error


class _PacedStream(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        now = asyncio.get_running_loop().time
        pace_from = None
        with _as_httpx_errors():
            while block := await self._response.content.readany():
                yield block
                pace_from = pace_from or now() + UNPACED_SECONDS
                if len(block) < SMALL_READ and now() > pace_from:
                    await self._rest(now())

    async def _rest(self, now: float) -> None:
        connection = self._response.connection
        if connection is None or (socket := connection.transport) is None:
            return
        socket.pause_reading()
        try:
            # All streams wake on the same beat, and share one turn of the event loop.
            await asyncio.sleep(READ_INTERVAL - now % READ_INTERVAL)
        finally:
            socket.resume_reading()

    async def aclose(self) -> None:
        self._response.release()


class PacedTransport(httpx2.AsyncBaseTransport):
    def __init__(self, base_url: str) -> None:
        proxy = proxy_for(base_url)
        self._socks_proxy = proxy if proxy and proxy.startswith("socks") else None
        self._proxy = None if self._socks_proxy else proxy
        self._tls = httpx2.create_ssl_context() if urlsplit(base_url).scheme == "https" else None
        self._session: aiohttp.ClientSession | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        with _as_httpx_errors():
            while (response := await self._send(request)) is None:
                pass
        return httpx2.Response(
            response.status, headers=response.raw_headers, stream=_PacedStream(response)
        )

    async def _send(self, request: httpx2.Request) -> aiohttp.ClientResponse | None:
        """None if it went to a kept-alive connection that the server had dropped: no fault."""
        self._session = self._session or self._new_session()
        timeout = request.extensions["timeout"]
        reuses: list[bool] = []
        try:
            return await self._session.request(
                request.method,
                str(request.url),
                headers=request.headers.multi_items(),
                data=request.content,
                proxy=self._proxy,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(
                    sock_connect=timeout["connect"], sock_read=timeout["read"]
                ),
                trace_request_ctx={"reuses": reuses},
            )
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionResetError):
            if reuses:
                return None
            raise

    def _new_session(self) -> aiohttp.ClientSession:
        async def note_reuse(_: object, context: SimpleNamespace, __: object) -> None:
            context.trace_request_ctx["reuses"].append(True)

        trace = aiohttp.TraceConfig()
        trace.on_connection_reuseconn.append(note_reuse)
        tls = self._tls or True
        connector = (
            aiohttp_socks.ProxyConnector.from_url(self._socks_proxy, limit=0, ssl=tls)
            if self._socks_proxy
            else aiohttp.TCPConnector(limit=0, ssl=tls)
        )
        return aiohttp.ClientSession(
            connector=connector, auto_decompress=False, trace_configs=[trace]
        )

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()
