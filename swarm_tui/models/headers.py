"""The headers that every request to one server carries."""

import os

from swarm_tui.models.dialect import Vendor
from swarm_tui.models.names import Server

ANTHROPIC_VERSION = "2023-06-01"
_OPENAI_ACCOUNT = {"OPENAI_ORG_ID": "openai-organization", "OPENAI_PROJECT_ID": "openai-project"}


def headers_for(vendor: Vendor, server: Server) -> dict[str, str]:
    """Returns the headers by their names in lower case."""
    headers = {
        "accept": "application/json",
        "content-type": "application/json",
        "user-agent": "swarm-tui",
    }
    if vendor == "anthropic":
        headers["anthropic-version"] = ANTHROPIC_VERSION
    if server.key and vendor == "anthropic":
        headers["x-api-key"] = server.key
    elif server.key:
        headers["authorization"] = f"Bearer {server.key}"
    if server.is_vendor:
        headers |= _account_headers(vendor)
    return headers


def _account_headers(vendor: Vendor) -> dict[str, str]:
    """Reads the variables that the vendor's own SDK reads. They are not for other servers."""
    headers = {}
    if vendor == "openai":
        for variable, name in _OPENAI_ACCOUNT.items():
            if os.getenv(variable):
                headers[name] = os.environ[variable].strip()
    for line in os.getenv(f"{vendor.upper()}_CUSTOM_HEADERS", "").split("\n"):
        name, colon, value = line.partition(":")
        if colon:
            headers[name.strip().lower()] = value.strip()
    return headers
