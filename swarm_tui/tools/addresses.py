"""Which addresses `web_fetch` may reach. These rules make no connection and look nothing up."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from swarm_tui.errors import Refusal

Address = IPv4Address | IPv6Address
_CLOUD_METADATA = frozenset(map(ip_address, ("100.100.100.200", "168.63.129.16", "fd00:ec2::254")))
"""Like the link-local ones, these hand out a cloud machine's credentials."""
_NAT64 = ip_network("64:ff9b::/96")
_ENDS_IN_A_NUMBER = re.compile(r"(?:^|\.)(?:\d+|0x[0-9a-f]*)\.?$", re.IGNORECASE)


def is_plainly_private(host: str) -> bool:
    """Whether anybody who reads this host can see that it is this machine or a private network."""
    address = _parsed(host)
    return _is_localhost(host) if address is None else not _meant_by(address).is_global


def check_host(host: str) -> None:
    """Raises `Refusal` for a host that is never fetched, whatever the user would answer."""
    if _parsed(host) is not None:
        check_addresses(host, [host])
    elif _ENDS_IN_A_NUMBER.search(host) or ":" in host:
        raise Refusal(f"{host} is an address in disguise. Write it plainly, as in 192.0.2.1.")


def check_addresses(host: str, addresses: Iterable[str]) -> None:
    """Raises `Refusal` unless a URL with this host may lead to every one of these addresses."""
    for written in addresses:
        given = ip_address(written)
        address = _meant_by(given)
        is_special = address.is_link_local or address.is_multicast or address.is_unspecified
        if is_special or address in _CLOUD_METADATA:
            raise Refusal(
                f"{host} is a link-local or other special address ({address}), which is never "
                "fetched."
            )
        is_named = _parsed(host) == address or (_is_localhost(host) and address.is_loopback)
        if not (address.is_global or is_named):
            raise Refusal(
                f"{host} leads to the private address {address}. That is fetched only if the URL "
                "names the address itself, so that the user can see it."
            )


def _parsed(host: str) -> Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def _is_localhost(host: str) -> bool:
    return host.lower().removesuffix(".").rpartition(".")[2] == "localhost"


def _meant_by(address: Address) -> Address:
    """An IPv6 address can stand for an IPv4 one, which is then the one that counts."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
