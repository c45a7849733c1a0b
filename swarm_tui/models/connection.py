"""One server: posting a request, reading its stream, and naming what went wrong on the way."""

import asyncio
import os
import ssl
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import quote, urlsplit

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from swarm_tui import wire_json
from swarm_tui.batching import Batcher
from swarm_tui.models.addresses import split_base_url
from swarm_tui.models.dialect import Vendor
from swarm_tui.models.faults import status_error, stream_error
from swarm_tui.models.gathering import GATHER_SECONDS, gathering
from swarm_tui.models.headers import headers_for
from swarm_tui.models.names import Server
from swarm_tui.models.protocol import ModelError, Request
from swarm_tui.models.transport import PROXY_ERRORS, Transport
from swarm_tui.text import one_line, short_duration

AGENT_HEADER = "x-swarm-agent"
KEY_HEADER = "x-swarm-key"
LARGE_BLOCK = 16_000
STALL_SLACK = 0.01
"""A stall is noticed up to this share of its limit late, so that few chunks have to move a timer."""


class Unreachable(ModelError):
    """No connection could be made."""


class Connection:
    """Like its `Transport`, it is slow to build, so do that off the event loop."""

    def __init__(self, vendor: Vendor, server: Server, stall_seconds: float) -> None:
        self.name = urlsplit(server.url).netloc.rpartition("@")[2]
        self.url, self._query = split_base_url(server.url)
        # Anthropic's paths begin with /v1, and people give its base URL both with and without.
        self._root = self.url.removesuffix("/v1") if vendor == "anthropic" else self.url
        self._server = server
        self._stall_seconds = stall_seconds
        self._headers = headers_for(vendor, server)
        self._transport = Transport(self.url)
        self._batcher = Batcher(GATHER_SECONDS)

    async def stream(
        self, path: str, body: bytes, request: Request, read: Callable[[bytes], None]
    ) -> None:
        """Post `body`, and pass each data line of the answer to `read`."""
        try:
            async with (
                asyncio.timeout(self._stall_seconds) as stall,
                await self._post(path, body, request) as response,
            ):
                if response.status >= 300:
                    raise await self._status_error(response)
                with gathering(response, self._batcher):
                    await self._read_events(response, read, stall)
        except (aiohttp.ClientError, HttpProcessingError, OSError, *PROXY_ERRORS) as error:
            raise self._network_error(error) from None

    async def _post(self, path: str, body: bytes, request: Request) -> aiohttp.ClientResponse:
        headers = {**self._headers, AGENT_HEADER: request.agent}
        if request.key is not None:
            headers[KEY_HEADER] = quote(request.key, safe="")
        try:
            return await self._transport.post(self._endpoint(path), headers, body)
        except ssl.SSLError:
            raise  # A certificate's fault is a `ValueError` too.
        except ValueError:
            # The library's own words might quote the API key or a password.
            advice = f"Check the base URL, and the API key in {self._server.key_variable}."
            raise ModelError(f"No request to {self.name} can be made. {advice}", "fatal") from None

    def _endpoint(self, path: str) -> URL:
        url = URL(f"{self._root}{path}?{self._query}")
        # A password in the URL goes in the same header as the API key, which comes first.
        return url.with_user(None) if "authorization" in self._headers else url

    async def _status_error(self, response: aiohttp.ClientResponse) -> ModelError:
        return status_error(
            response.status,
            await response.read(),
            response.headers,
            server=self.name,
            key_variable=self._server.key_variable,
        )

    async def _read_events(
        self,
        response: aiohttp.ClientResponse,
        read: Callable[[bytes], None],
        stall: asyncio.Timeout,
    ) -> None:
        now = asyncio.get_running_loop().time
        unfinished = opening = b""
        next_reprieve = 0.0
        while True:
            if now() > next_reprieve:
                next_reprieve = now() + self._stall_seconds * STALL_SLACK
                stall.reschedule(next_reprieve + self._stall_seconds)
            block = await response.content.readany()
            if not block:
                break
            if not opening:
                opening = block.lstrip()[:1]
                if opening in (b"<", b"{"):
                    raise self._no_stream(block)
            *lines, unfinished = (unfinished + block).split(b"\n")
            try:
                for line in lines:
                    if line.startswith(b"data:") and (data := line[5:].strip()):
                        read(data)
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                problem = f"{self.name} sent a reply that cannot be read: {error}"
                raise ModelError(one_line(problem), "transient") from None
            if len(block) > LARGE_BLOCK:
                # A burst from one server must not keep keys and other members waiting.
                await asyncio.sleep(0)
        if unfinished.startswith(b"data:") and unfinished.rstrip().endswith(b"[DONE]"):
            read(b"[DONE]")

    def _no_stream(self, page: bytes) -> ModelError:
        with suppress(ValueError, AttributeError):
            # A router sends its 200 before it knows how the provider will answer.
            if error := wire_json.decode(page, wire_json.ANY).get("error"):
                return stream_error(error)
        sent = one_line(page.decode(errors="replace").lstrip(), 120)
        problem = f"{self.name} answered with no stream: {sent} Check the base URL."
        return ModelError(problem, "rejected")

    def _network_error(self, error: Exception) -> ModelError:
        if reason := _certificate_fault(error):
            # A company's proxy often signs with an authority of its own.
            advice = (
                "If you trust its authority, set SSL_CERT_FILE to that authority's certificate."
            )
            problem = f"The certificate of {self.name} was not accepted ({reason})."
            return Unreachable(f"{problem} {advice}", "transient")
        if isinstance(error, PROXY_ERRORS):
            problem = f"Cannot reach {self.name} through the proxy ({_reason(error)})."
            return Unreachable(f"{problem} Check HTTPS_PROXY and ALL_PROXY.", "transient")
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            problem = f"Cannot connect to {self.name} ({_reason(error)})."
            advice = "Check that the server is running and that its address is right."
            return Unreachable(f"{problem} {advice}", "transient")
        if isinstance(error, TimeoutError):
            silence = short_duration(self._stall_seconds)
            return ModelError(f"{self.name} sent nothing for {silence}.", "transient")
        return ModelError(f"The connection to {self.name} was lost.", "transient")

    async def close(self) -> None:
        await self._transport.close()


def _reason(error: Exception) -> str:
    """Returns why no connection was made, without the URLs that might hold a password."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"it answered {error.status}"
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return "it did not answer"
    code = getattr(error, "errno", None) or 0
    is_plain = code > 0 and not isinstance(error, aiohttp.ClientSSLError | ssl.SSLError)
    return os.strerror(code) if is_plain else str(error)


def _certificate_fault(error: BaseException | None) -> str:
    """Returns why a certificate was turned down, if that is what led to the error."""
    while error and not hasattr(error, "verify_message"):
        error = error.__cause__
    return (
        error.verify_message.rstrip(".") if isinstance(error, ssl.SSLCertVerificationError) else ""
    )
