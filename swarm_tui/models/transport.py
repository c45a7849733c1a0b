"""HTTP to one server: its proxy, its TLS and its pool of connections."""

import ssl
from collections.abc import Mapping
from types import SimpleNamespace

import aiohttp
import aiohttp_socks
from yarl import URL

from swarm_tui.models.addresses import proxy_for

CONNECT_SECONDS = 15
PROXY_ERRORS = (
    aiohttp.ClientHttpProxyError,
    aiohttp.ClientProxyConnectionError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyTimeoutError,
)


class Transport:
    """Loading the trusted certificates is slow, so build this off the event loop."""

    def __init__(self, base_url: str) -> None:
        proxy = proxy_for(base_url)
        self._socks_proxy = proxy if proxy and proxy.startswith("socks") else None
        self._proxy = None if self._socks_proxy else proxy
        self._tls = _tls_context() if base_url.lower().startswith("https:") else None
        self._session: aiohttp.ClientSession | None = None

    async def post(
        self, url: URL, headers: Mapping[str, str], body: bytes
    ) -> aiohttp.ClientResponse:
        self._session = self._session or self._new_session()
        while True:
            reuses: list[bool] = []
            try:
                return await self._session.post(
                    url,
                    headers=headers,
                    data=body,
                    proxy=self._proxy,
                    allow_redirects=False,
                    trace_request_ctx={"reuses": reuses},
                )
            except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionResetError):
                # A server may drop a kept-alive connection at any time. That is no fault.
                if not reuses:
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
        # aiohttp's own limit on silence would set a new timer for every chunk.
        timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS)
        return aiohttp.ClientSession(connector=connector, timeout=timeout, trace_configs=[trace])

    async def close(self) -> None:
        if self._session:
            await self._session.close()


def _tls_context() -> ssl.SSLContext:
    """Trusts `SSL_CERT_FILE`, `SSL_CERT_DIR` or else the system's store, as the web tool does."""
    import httpx2

    return httpx2.create_ssl_context()
