"""What a model calls an MCP tool, and which names in a user's lists mean that tool."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from hashlib import sha256

MAX_NAME_CHARS = 64
"""With letters, digits, `_` and `-` alone, a name of this length is legal at every provider."""
_SERVER_CHARS = 20
"""How much of a server's name is kept in a name that has to be shortened."""
_MARK_CHARS = 8


@dataclass(frozen=True)
class ToolName:
    offered: str
    """What the model calls it. No other tool has this name, in any letter case."""
    exact: tuple[str, ...]
    """The names that grant it, in lower case: its own and its server's."""
    loose: tuple[str, ...]
    """Also the spellings that it shares with other tools. They can bar it, but not grant it."""

    def is_granted_by(self, entry: str) -> bool:
        return any(_matches(name, entry) for name in self.exact)

    def is_barred_by(self, pattern: str) -> bool:
        return any(is_named_by(name, pattern) for name in self.loose)


def name_tools(server: str, tools: Collection[str], servers: Iterable[str]) -> dict[str, ToolName]:
    """Names one server's tools. Only the other servers' names count, so none has to be started."""
    prefix = _legal(f"mcp__{server}")
    other_prefixes = [_legal(f"mcp__{other}").lower() for other in servers if other != server]
    of_server = [f"mcp__{server}", f"mcp__{server}__*"]
    if prefix.lower() not in other_prefixes:
        of_server += [prefix, f"{prefix}__*"]
    spellings = Counter(_legal(tool).lower() for tool in set(tools))
    names = {}
    for tool in tools:
        written = f"mcp__{server}__{tool}"
        legal = _legal(written)
        is_shared = spellings[_legal(tool).lower()] > 1 or any(
            f"{legal}__".lower().startswith(f"{other}__") for other in other_prefixes
        )
        offered = _marked(server, tool) if is_shared or len(legal) > MAX_NAME_CHARS else legal
        exact = (offered, written, *([] if is_shared else [legal]), *of_server)
        loose = (offered, legal, legal[:MAX_NAME_CHARS])
        names[tool] = ToolName(offered, tuple(name.lower() for name in exact), loose)
    return names


def servers_named_by(entry: str, servers: Iterable[str]) -> list[str]:
    """Returns the servers that an entry of an agent's `tools:` may be about."""
    spelled = f"{_legal(entry)}__".lower()
    return [
        server
        for server in servers
        if spelled.startswith((f"mcp__{_legal(server)}__".lower(), _short_prefix(server).lower()))
    ]


def is_named_by(name: str, pattern: str) -> bool:
    """Tells whether a pattern names this tool or its server. A `*` in it stands for any text."""
    spelled = "*".join(map(_legal, pattern.split("*"))).lower()
    return any(_matches(_legal(name).lower(), each) for each in (spelled, f"{spelled}__*"))


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or ("*" in pattern and fnmatchcase(name, pattern))


def _legal(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)


def _short_prefix(server: str) -> str:
    return f"mcp__{_legal(server)[:_SERVER_CHARS]}__"


def _marked(server: str, tool: str) -> str:
    """Returns as much of the name as fits, and a mark that is the same in every session."""
    mark = sha256(ascii((server, tool)).encode()).hexdigest()[:_MARK_CHARS]
    readable = f"{_short_prefix(server)}{_legal(tool)}"[: MAX_NAME_CHARS - _MARK_CHARS - 1]
    return f"{readable}_{mark}"
