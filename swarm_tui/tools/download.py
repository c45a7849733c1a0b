"""One GET request for `web_fetch`, bounded in size and time. It is imported on first use."""

import asyncio
import socket
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
import httpx2
from aiohttp.abc import ResolveResult
from yarl import URL

from swarm_tui.errors import Refusal
from swarm_tui.models.addresses import proxy_for
from swarm_tui.text import one_line
from swarm_tui.tools.addresses import check_addresses, check_host, is_plainly_private

MAX_URL_CHARS = 2000
MAX_BYTES = 5_000_000
MAX_SECONDS = 30
_REDIRECTS = (301, 302, 303, 307, 308)
_HEADERS = {"User-Agent": "swarm-tui", "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}


@dataclass(frozen=True)
class Download:
    url: URL
    status: int
    media_type: str = ""
    charset: str | None = None
    content: bytes = b""
    location: str = ""
    """Where it redirects to, if it does."""


def checked_url(given: str, base: URL | None = None) -> URL:
    """Returns the URL exactly as it will be sent, which is how the user must be shown it."""
    try:
        url = base.join(URL(given)) if base else URL(given.strip())
    except ValueError as error:
        raise Refusal(f"{one_line(given)} is not a URL: {one_line(str(error))}.") from None
    if url.scheme not in ("http", "https") or not url.raw_host:
        raise Refusal(f"{one_line(given)} is not a URL that begins with https:// or http://.")
    if url.user is not None or url.password is not None:
        raise Refusal("A URL with a user name or password is not fetched. Leave them out.")
    if len(str(url)) > MAX_URL_CHARS:
        raise Refusal(f"The URL is over the limit of {MAX_URL_CHARS:,} characters.")
    check_host(url.raw_host)
    return url.with_fragment(None)


class _CheckedResolver(aiohttp.ThreadedResolver):
    """The connection goes to the addresses that were checked, so a second answer cannot differ."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        check_addresses(host, [each["host"] for each in found])
        return found


async def download(url: URL) -> Download:
    """Redirects are not followed, since the next host may need the user's approval."""
    try:
        async with asyncio.timeout(MAX_SECONDS):
            return await _get(url)
    except TimeoutError:
        raise Refusal(f"{url} did not arrive within {MAX_SECONDS} seconds.") from None
    except aiohttp.ClientResponseError as error:
        # Its own text names the proxy's URL, which may hold a password.
        raise Refusal(f"{url} could not be fetched: {one_line(error.message)}.") from None
    except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError, ValueError):
        raise Refusal(f"{url} could not be fetched: its host or the proxy is not valid.") from None
    except aiohttp.ClientError as error:
        raise Refusal(f"{url} could not be fetched: {one_line(str(error))}.") from None


async def _get(url: URL) -> Download:
    proxy, resolver = _proxy_for(url), _CheckedResolver()
    if proxy:
        # The proxy looks the name up for itself, and behind one we often cannot.
        with suppress(OSError):
            await resolver.resolve(url.raw_host or "")
    tls = await asyncio.to_thread(httpx2.create_ssl_context) if url.scheme == "https" else True
    connector = aiohttp.TCPConnector(resolver=None if proxy else resolver, ssl=tls)
    async with (
        aiohttp.ClientSession(connector=connector, headers=_HEADERS) as session,
        session.get(url, proxy=proxy, allow_redirects=False) as response,
    ):
        if response.status in _REDIRECTS and (location := response.headers.get("Location")):
            return Download(url, response.status, location=location)
        content = bytearray()
        async for block in response.content.iter_chunked(1 << 16):
            content += block
            if max(len(content), response.content_length or 0) > MAX_BYTES:
                raise Refusal(f"{url} is over the limit of {MAX_BYTES:,} bytes.")
        return Download(
            url, response.status, response.content_type, response.charset, bytes(content)
        )


def _proxy_for(url: URL) -> str | None:
    proxy = None if is_plainly_private(url.raw_host or "") else proxy_for(str(url))
    if proxy and proxy.startswith("socks"):
        raise Refusal("The proxy is a SOCKS one. The user must set HTTPS_PROXY to an HTTP proxy.")
    return proxy
