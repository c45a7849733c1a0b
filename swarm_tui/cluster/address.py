"""A cluster's address, and what it takes to use one."""

from importlib.util import find_spec
from ipaddress import ip_address
from urllib.parse import urlsplit

from swarm_tui.errors import UsageError

OFF = "off"
"""As an address, it keeps the checks on this machine, whatever the settings say."""
INSTALL = "run `pip install '.[cluster]'` in swarm-tui's source folder"
_USUAL_PORT = 8786


def usable_address(given: str) -> str:
    """Return the address as Dask spells it, or raise `UsageError` if it may not be used."""
    try:
        parts = urlsplit(given if "://" in given else f"tcp://{given}")
        port, host = parts.port or _USUAL_PORT, parts.hostname or ""
        has_more = parts.path.strip("/") or parts.query or "@" in parts.netloc or " " in host
        is_sound = parts.scheme in ("tcp", "tls") and host and not has_more
    except ValueError:
        is_sound = False
    if not is_sound:
        raise UsageError(
            f"The cluster's address {given!r} should look like tcp://127.0.0.1:8786 or "
            "tls://HOST:8786."
        )
    place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    address = f"{parts.scheme}://{place}"
    if not is_private(address):
        raise UsageError(
            f"{address} is not on this machine, so it needs TLS: whoever reaches a scheduler can "
            f"run code on it. Use tls://{place}, with certificates in Dask's settings."
        )
    if find_spec("distributed") is None:
        raise UsageError(f"A cluster needs Dask, which is not installed. To add it, {INSTALL}.")
    return address


def is_private(address: str) -> bool:
    """Say whether what is sent there is encrypted, or never leaves the machine."""
    parts = urlsplit(address)
    if parts.scheme == "tls" or parts.hostname == "localhost":
        return True
    try:
        return ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return False
