"""A server's URL, and the proxy that leads there."""

import json
import re
from typing import Any
from urllib.parse import urlsplit, urlunsplit
from urllib.request import ProxyHandler, Request, build_opener, getproxies, proxy_bypass

from swarm_tui.errors import UsageError

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PROXY_SCHEMES = ("http", "https", "socks4", "socks5")
_ENDPOINT = re.compile(r"(/chat/completions|/responses|/messages)?/*$")


def split_base_url(url: str) -> tuple[str, str]:
    """Returns the URL that paths are added to, and the query that has to follow them.

    Azure's portal shows a whole endpoint with `?api-version=…`, and people paste that.
    """
    parts = urlsplit(url)
    path = _ENDPOINT.sub("", parts.path, count=1)
    return urlunsplit((parts.scheme, parts.netloc, path, "", "")), parts.query


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in _LOOPBACK


def proxy_for(url: str) -> str | None:
    """Returns the URL of the proxy that the environment names for a server, read as curl reads it."""
    server = urlsplit(url)
    if is_loopback(url) or proxy_bypass(server.netloc):
        return None
    proxies = getproxies()
    kind = server.scheme if server.scheme in proxies else "all"
    if not (given := proxies.get(kind, "").strip()):
        return None
    scheme, _, address = given.rpartition("://")
    # With SOCKS 5, host names are always left to the proxy, which is what the `h` asks for.
    scheme = {"": "http", "socks": "socks5", "socks5h": "socks5"}.get(
        scheme.lower(), scheme.lower()
    )
    try:
        parts = urlsplit(f"//{address}")
        is_sound = parts.hostname and (parts.port or scheme.startswith("http"))
    except ValueError:
        is_sound = False
    if not is_sound or scheme not in _PROXY_SCHEMES:
        # Its value is not shown, because it may hold a password.
        form = "http://HOST:PORT or socks5://HOST:PORT"
        raise UsageError(f"{kind.upper()}_PROXY cannot be used. It should look like {form}.")
    return f"{scheme}://{address}"


def get_json(base_url: str, path: str, key: str = "") -> Any:
    """Asks a nearby server, and waits a second at most. Returns None if it does not say."""
    base, query = split_base_url(base_url)
    request = Request(f"{base}{path}?{query}".removesuffix("?"))
    if key:
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    try:
        with build_opener(ProxyHandler({})).open(request, timeout=1) as response:
            return json.load(response)
    except Exception:  # Whatever answers there need not be a model server.
        return None
