"""Filling in the variables of an MCP server's entry, and keeping their values out of sight."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from os.path import expanduser
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2

from swarm_tui.errors import UsageError
from swarm_tui.settings import McpServer
from swarm_tui.text import KEY_MASK

# `${NAME}`, `${NAME:-default}`, `${env:NAME}`, opencode's `{env:NAME}`, and a bare `$NAME`.
_REFERENCE = re.compile(
    r"(?:\$\{(?:env:)?|\{env:)(?P<name>[A-Za-z_]\w*|/)(?::-(?P<default>(?:\$\{\w+\}|[^{}])*))?\}"
    r"|(?P<foreign>(?:\$\{(?:input|config|command)|\{file):[^{}]*\})"
    r"|\$(?P<bare>[A-Za-z_]\w*)"
)
_SECRET_NAME = re.compile(r"token|secret|passw|pass$|_pwd|key|auth|credential|cookie", re.I)
_PLAIN_NAME = re.compile(
    r"(^|_)(user|username|logname|owner|org|repo|project|region|profile|host|port|env|level|lang)$",
    re.I,
)
_BARE_ORIGIN = re.compile(r"https?://[\w.:-]+/?")
_PASSWORD_IN_URL = re.compile(r"://[^/@\s:]*:([^/\s]+)@")
_SHORTEST_PASSWORD = 4
_SHORTEST_SECRET = 8
"""Hiding a shorter value, such as `true`, would garble what the server says."""


class Secrets:
    """The values that one server was given, which must not come back in anything that it says."""

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}

    def add_variable(self, name: str, value: str) -> None:
        """A variable's value counts as a secret unless it plainly is none."""
        is_path = value.startswith("/") and os.path.exists(value.partition(":")[0])  # noqa: PTH110
        sounds_secret = _SECRET_NAME.search(name)
        sounds_plain = _PLAIN_NAME.search(name) and not sounds_secret
        is_plain = is_path or sounds_plain or _BARE_ORIGIN.fullmatch(value)
        shortest = _SHORTEST_PASSWORD if sounds_secret else _SHORTEST_SECRET
        if len(value) >= shortest and not is_plain:
            self._add(value, f"${{{name}}}")
        self.add_password_in(value)

    def add_setting(self, name: str, value: str) -> None:
        """A header or an `env` value that was written out counts if its name says so."""
        token = value.rpartition(" ")[2]  # It may follow `Bearer`.
        if _SECRET_NAME.search(name) and len(token) >= _SHORTEST_SECRET and token[0] != "/":
            self._add(token, KEY_MASK)
        self.add_password_in(value)

    def add_password_in(self, value: str) -> None:
        for password in _PASSWORD_IN_URL.findall(value):
            # The `:` and `@` keep a password such as `postgres` from hiding that word everywhere.
            self._stand_ins[f":{password}@"] = f":{KEY_MASK}@"

    def _add(self, value: str, stand_in: str) -> None:
        quoted = (json.dumps(value)[1:-1], repr(value)[1:-1], quote(value), quote(value, safe=""))
        for spelling in (value, value.strip() or value, *quoted):
            self._stand_ins.setdefault(spelling, stand_in)

    def hide(self, text: str) -> str:
        if not self._stand_ins:
            return text
        longest_first = sorted(self._stand_ins, key=len, reverse=True)
        pattern = "|".join(map(re.escape, longest_first))
        return re.sub(pattern, lambda match: self._stand_ins[match[0]], text)

    def hide_within(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.hide_within(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.hide_within(inner) for inner in value]
        return self.hide(value) if isinstance(value, str) else value


@dataclass(frozen=True, repr=False)
class Launch:
    """An entry with its variables filled in. Only `entry` may be shown."""

    entry: McpServer
    command: str
    args: list[str]
    env: dict[str, str]
    cwd: Path
    url: str
    headers: dict[str, str]
    client_id: str
    client_secret: str
    secrets: Secrets


def fill_in(entry: McpServer, workspace: Path) -> Launch:
    """Raises `UsageError` for an entry that cannot work, with a cause that follows a colon."""
    if entry.type not in (None, "stdio", "http", "sse"):
        raise UsageError(f"its type is {entry.type}. Write stdio, http or sse.")
    folder = entry.file.parent if entry.file else workspace
    filler = _Filler(_places(folder) | dict(os.environ))
    env = filler.fill_table(entry.env)
    # Entries for `mcp-remote` set a variable in `env`, and use it in `args`.
    filler.variables |= env
    launch = Launch(
        entry=entry,
        command=expanduser(filler.fill(entry.command or "")),  # noqa: PTH111 (`Path` drops a `./`)
        args=[filler.fill(argument) for argument in entry.args],
        env=env,
        cwd=folder / expanduser(filler.fill(entry.cwd or "")),  # noqa: PTH111
        url=filler.fill(entry.url or "").strip(),
        headers={name: value.strip() for name, value in filler.fill_table(entry.headers).items()},
        client_id=filler.fill(entry.oauth.client_id),
        client_secret=filler.fill(entry.oauth.client_secret),
        secrets=filler.secrets,
    )
    if filler.missing:
        names = ", ".join(dict.fromkeys(filler.missing))
        raise UsageError(f"its entry needs {names}. Set that in your environment, and start again.")
    if entry.url and not _is_web_address(launch.url):
        raise UsageError("its url should look like https://tracker.example/mcp.")
    return launch


def _is_web_address(url: str) -> bool:
    try:
        parts = httpx2.URL(url)
        return parts.scheme in ("http", "https") and bool(parts.host) and (parts.port or 0) < 2**16
    except (httpx2.InvalidURL, ValueError):
        return False


def _places(folder: Path) -> dict[str, str]:
    """These are the variables that editors and Claude Code provide by themselves."""
    return {
        **dict.fromkeys(("workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR"), str(folder)),
        "workspaceFolderBasename": folder.name,
        "userHome": str(Path.home()),
        "pathSeparator": "/",
        "/": "/",
    }


@dataclass
class _Filler:
    variables: dict[str, str]
    secrets: Secrets = field(default_factory=Secrets)
    missing: list[str] = field(default_factory=list)

    def fill_table(self, table: Mapping[str, str]) -> dict[str, str]:
        filled = {name: self.fill(value, with_bare=True) for name, value in table.items()}
        for name, value in filled.items():
            self.secrets.add_setting(name, value)
        return filled

    def fill(self, text: str, *, with_bare: bool = False) -> str:
        """A bare `$NAME` in an argument is left alone, since it may be meant for a shell."""
        filled = _REFERENCE.sub(lambda match: self._value(match, with_bare), text)
        self.secrets.add_password_in(filled)
        return filled

    def _value(self, match: re.Match[str], with_bare: bool) -> str:
        if match["foreign"]:
            raise UsageError(
                f"only the program that it was written for can fill in {match[0]}. "
                "Write ${NAME} there, and set NAME in your environment."
            )
        name = match["name"] or match["bare"]
        value = self.variables.get(name)
        if match["bare"] and (value is None or not with_bare):
            return match[0]
        if not value and match["default"] is not None:
            return self.fill(match["default"])
        if value is None:
            self.missing.append(name)
        elif name != "workspaceFolderBasename":
            self.secrets.add_variable(name, value)
        return value or ""
