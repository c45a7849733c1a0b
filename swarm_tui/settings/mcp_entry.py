"""One MCP server's entry, in our own words or in those of the program that it was pasted from."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from swarm_tui.settings.json_file import plain_key

TABLE_KEYS = ("mcpservers", "servers", "mcp")
"""What programs call their table of servers: most of them, VS Code, and opencode."""

_FIELDS = {
    **{name: name for name in ("type", "command", "args", "env", "cwd", "url", "headers")},
    **{name: name for name in ("enabled", "disabled", "oauth")},
    "transport": "type",
    "environment": "env",
    "httpurl": "url",
    "serverurl": "url",
    "includetools": "include_tools",
    "excludetools": "exclude_tools",
    "disabledtools": "exclude_tools",
}
_TYPES = {"streamablehttp": "http", "local": "stdio", "remote": None}


def _as_text(value: object) -> object:
    """People write `"PORT": 8080` and `"DEBUG": true`."""
    return json.dumps(value) if isinstance(value, bool | int | float) else value


def _words(value: object) -> object:
    return value.split() if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_as_text)]


class OAuth(BaseModel):
    """Most servers need none of this, since they let a program register itself."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, defer_build=True)

    enabled: bool = True
    client_id: Text = ""
    client_secret: str = ""
    scopes: Annotated[list[str] | None, BeforeValidator(_words)] = Field(
        default=None, validation_alias=AliasChoices("scopes", "scope")
    )
    callback_port: int | None = Field(default=None, ge=1, le=65535)
    redirect_uri: str | None = None

    @property
    def fixed_redirect(self) -> str | None:
        if self.callback_port and not self.redirect_uri:
            return f"http://localhost:{self.callback_port}/callback"
        return self.redirect_uri


class McpServer(BaseModel):
    """Its values are as they were written. Variables are filled in only when the server starts."""

    model_config = ConfigDict(str_strip_whitespace=True, defer_build=True)

    type: str | None = None
    """`stdio`, `http` or `sse`. Unset, a URL is tried as `http` and then as `sse`."""
    command: str | None = None
    args: list[Text] = Field(default_factory=list)
    env: dict[str, Text] = Field(default_factory=dict)
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, Text] = Field(default_factory=dict)
    enabled: bool = True
    disabled: bool = False
    oauth: OAuth = Field(default_factory=OAuth)
    include_tools: list[str] | None = None
    exclude_tools: list[str] = Field(default_factory=list)

    unused_keys: list[str] = Field(default_factory=list)
    """Keys of the entry that mean something only to another program."""
    file: Path | None = None
    """The `.mcp.json` that it is from, if any. No entry can set this."""

    @model_validator(mode="before")
    @classmethod
    def _in_our_words(cls, entry: object) -> object:
        if not isinstance(entry, dict):
            return entry
        ours: dict[str, Any] = {"unused_keys": []}
        for key, value in entry.items():
            if plain_key(key) not in _FIELDS:
                ours["unused_keys"].append(key)
            elif value is not None:
                ours[_FIELDS[plain_key(key)]] = value
        if isinstance(ours.get("type"), str):
            ours["type"] = _TYPES.get(plain_key(ours["type"]), plain_key(ours["type"]))
        elif ours.pop("type", None):
            ours["unused_keys"].append("transport")
        command, args = ours.get("command"), ours.get("args", [])
        if command and isinstance(command, list) and isinstance(args, list):
            ours["command"], ours["args"] = command[0], [*command[1:], *args]
        if isinstance(ours.get("oauth"), bool):
            ours["oauth"] = {"enabled": ours["oauth"]}
        return ours

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if self.is_on and bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        return self

    @property
    def is_on(self) -> bool:
        return self.enabled and not self.disabled

    def offers(self, tool: str) -> bool:
        is_included = self.include_tools is None or tool in self.include_tools
        return is_included and tool not in self.exclude_tools
