"""Ollama's address, and noticing when it has cut a prompt.

Ollama drops the oldest messages of a prompt that is over its window, and reports no error. The
oldest message is the task. Its OpenAI protocol has no way to raise the window or to forbid the cut.
"""

import os
from urllib.parse import urlsplit

from swarm_tui import wire_json
from swarm_tui.errors import UsageError
from swarm_tui.messages import message_chars
from swarm_tui.models.addresses import get_json
from swarm_tui.models.protocol import Request
from swarm_tui.text import CHARS_PER_TOKEN

DEFAULT_PORT = 11434
DEFAULT_WINDOW = 4096
ADVICE = "Restart Ollama with a larger window, such as OLLAMA_CONTEXT_LENGTH=32768."
_LOOPBACK_FOR = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}
_FULL = 0.95
"""A prompt that fills this much of the window was cut to fit, or leaves no room for the reply."""
_FAR_FEWER = 0.65
"""No tokenizer comes this far under an estimate from the length of ordinary text."""


def ollama_url() -> str:
    """Reads `OLLAMA_HOST` as Ollama does. It is often the address that the server listens on."""
    given = os.getenv("OLLAMA_HOST", "").strip().strip("\"'")
    is_bare_ipv6 = given.count(":") > 1 and not any(mark in given for mark in "[/")
    address = f"[{given}]" if is_bare_ipv6 else given
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        port = parts.port or (None if parts.scheme else DEFAULT_PORT)
    except ValueError:
        raise UsageError(
            f"OLLAMA_HOST is {given!r}. It should look like 127.0.0.1:11434."
        ) from None
    host = parts.hostname or ""
    host = _LOOPBACK_FOR.get(host, host)
    place = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    return f"{parts.scheme or 'http'}://{place}{parts.path.rstrip('/').removesuffix('/v1')}/v1"


def loaded_window(base_url: str, model: str) -> int | None:
    """Asks for the window that a running model has, so call it off the event loop."""
    match get_json(base_url.rstrip("/").removesuffix("/v1"), "/api/ps"):
        case {"models": [*loaded]}:
            for entry in loaded:
                match entry:
                    case {"name": str(name), "context_length": int(window)}:
                        if name.lower() in (model.lower(), f"{model.lower()}:latest"):
                            return window or None
    return None


def estimated_tokens(request: Request) -> int:
    tools = len(wire_json.encode(request.tools))
    chars = len(request.system) + tools + sum(map(message_chars, request.messages))
    return chars // CHARS_PER_TOKEN


def was_cut(counted: int, estimated: int, window: int | None) -> bool:
    """Says whether a prompt of which Ollama counted so many tokens has lost a part."""
    has_far_fewer = counted < estimated * _FAR_FEWER
    if window is None:
        return estimated > DEFAULT_WINDOW and (has_far_fewer or counted <= DEFAULT_WINDOW)
    return (
        estimated > window or counted > window * _FULL or (has_far_fewer and estimated > window / 2)
    )
