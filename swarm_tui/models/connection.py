"""One server, reached through its official SDK, with the stream left raw for fast reading."""

import asyncio
import ssl
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

import httpx2

from swarm_tui import wire_json
from swarm_tui.models.addresses import split_base_url
from swarm_tui.models.faults import status_error, stream_error
from swarm_tui.models.names import Server
from swarm_tui.models.protocol import ModelError, Request
from swarm_tui.models.transport import PacedTransport
from swarm_tui.text import one_line, short_duration

CONNECT_SECONDS = 15
AGENT_HEADER = "x-swarm-agent"
KEY_HEADER = "x-swarm-key"
_NEUTRAL_HEADERS = {
    "accept",
    "accept-encoding",
    "anthropic-version",
    "content-length",
    "content-type",
    "host",
    "user-agent",
    AGENT_HEADER,
    KEY_HEADER,
}


class Unreachable(ModelError):
    """No connection could be made."""


class Connection:
    """Importing an SDK takes a second or two, so build this off the event loop."""

    def __init__(self, sdk: str, server: Server, stall_seconds: float) -> None:
        self.name = urlsplit(server.url).netloc.rpartition("@")[2]
        self._server = server
        self._stall_seconds = stall_seconds
        self._sdk: Any = import_module(sdk)
        self.url, query = split_base_url(server.url)
        if sdk == "anthropic":
            client, url = self._sdk.AsyncAnthropic, self.url.removesuffix("/v1")
            self._key_header = ("x-api-key", server.key)
        else:
            client, url = self._sdk.AsyncOpenAI, self.url
            self._key_header = ("authorization", f"Bearer {server.key}")
        hooks = [] if server.is_vendor else [self._drop_vendor_headers]
        self._client = client(
            base_url=url,
            default_query=dict(parse_qsl(query)),
            api_key=server.key or "none",
            max_retries=0,
            timeout=httpx2.Timeout(stall_seconds, connect=CONNECT_SECONDS),
            http_client=httpx2.AsyncClient(
                transport=PacedTransport(url), event_hooks={"request": hooks}
            ),
        )

    async def _drop_vendor_headers(self, request: httpx2.Request) -> None:
        """The SDKs add account details from the environment, which are not for other servers."""
        for name in set(request.headers) - _NEUTRAL_HEADERS:
            del request.headers[name]
        if self._server.key:
            request.headers.update([self._key_header])

    async def stream(
        self, path: str, body: bytes, request: Request, read: Callable[[bytes], None]
    ) -> None:
        """Post `body`, and pass each data line of the answer to `read`."""
        try:
            async with await self._open(path, body, request) as stream:
                await self._read_events(stream.response, read)
        except (self._sdk.APIConnectionError, httpx2.RequestError) as error:
            cause = error if isinstance(error, httpx2.RequestError) else error.__cause__
            raise self._network_error(cause or error) from None

    async def _open(self, path: str, body: bytes, request: Request) -> Any:
        headers = {AGENT_HEADER: request.agent}
        if request.key is not None:
            headers[KEY_HEADER] = quote(request.key, safe="")
        try:
            # The typed methods walk every message in Python, which costs more than the reply.
            return await self._client.post(
                path,
                content=body,
                cast_to=object,
                stream=True,
                stream_cls=self._sdk.AsyncStream[object],
                options={"headers": headers},
            )
        except self._sdk.APIStatusError as error:
            raise status_error(
                error.status_code,
                error.response.content,
                error.response.headers,
                server=self.name,
                key_variable=self._server.key_variable,
            ) from None

    async def _read_events(self, response: httpx2.Response, read: Callable[[bytes], None]) -> None:
        unfinished = opening = b""
        async for block in response.aiter_bytes():
            opening = opening or block.lstrip()[:300]
            if opening.startswith((b"<", b"{")):
                raise self._no_stream(block)
            *lines, unfinished = (unfinished + block).split(b"\n")
            try:
                for line in lines:
                    if line.startswith(b"data:") and (data := line[5:].strip()):
                        read(data)
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                problem = f"{self.name} sent a reply that cannot be read: {error}"
                raise ModelError(one_line(problem), "transient") from None
            if len(block) > 16_000:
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

    def _network_error(self, cause: BaseException) -> ModelError:
        if reason := _certificate_fault(cause):
            # A company's proxy often signs with an authority of its own.
            advice = (
                "If you trust its authority, set SSL_CERT_FILE to that authority's certificate."
            )
            problem = f"The certificate of {self.name} was not accepted ({reason})."
            return Unreachable(f"{problem} {advice}", "transient")
        if isinstance(cause, httpx2.ProxyError):
            problem = f"Cannot reach {self.name} through the proxy ({cause})."
            return Unreachable(f"{problem} Check HTTPS_PROXY and ALL_PROXY.", "transient")
        if isinstance(cause, httpx2.ConnectError):
            advice = "Check that the server is running and that its address is right."
            return Unreachable(f"Cannot connect to {self.name} ({cause}). {advice}", "transient")
        if isinstance(cause, httpx2.TimeoutException):
            silence = short_duration(self._stall_seconds)
            return ModelError(f"{self.name} sent nothing for {silence}.", "transient")
        return ModelError(f"The connection to {self.name} was lost.", "transient")

    async def close(self) -> None:
        await self._client.close()


def _certificate_fault(error: BaseException | None) -> str:
    """Returns why a certificate was turned down, if that is what led to the error."""
    while error and not hasattr(error, "verify_message"):
        error = error.__cause__
    return (
        error.verify_message.rstrip(".") if isinstance(error, ssl.SSLCertVerificationError) else ""
    )
