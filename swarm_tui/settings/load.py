"""Merging flags, variables and the two config files into `Settings`."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from platformdirs import user_config_path
from pydantic import BaseModel, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_settings import EnvSettingsSource, SettingsError

from swarm_tui.errors import UsageError, did_you_mean
from swarm_tui.files import PROJECT_FOLDER, make_private_folder, replace_file
from swarm_tui.settings.agent_file import read_agent_folders
from swarm_tui.settings.json_file import plain_key, read_json_object
from swarm_tui.settings.mcp_entry import TABLE_KEYS
from swarm_tui.settings.mcp_files import McpFiles, read_mcp_files
from swarm_tui.settings.schema import Settings
from swarm_tui.settings.trust import (
    AGENT_FILES,
    MCP_FILES,
    Values,
    is_trusted,
    is_trusted_server,
    split_risky,
    untrusted_files,
)
from swarm_tui.text import one_line, some_of

_EXAMPLE = '{"model": "local"}'
_NOT_TRUSTED = "To see what it would run and allow it, run `swarm-tui trust` or /trust."


@dataclass(frozen=True)
class Loaded:
    settings: Settings
    untrusted: Values
    """What the workspace's config and agent files ask for in vain, until they are trusted."""
    mcp_files: McpFiles
    mcp_left_out: dict[str, str]
    """The MCP servers that are switched off or not trusted, by name, each with the reason."""

    @property
    def untrusted_names(self) -> str:
        """The names of the settings. Agent files are left out, because the roster reports those."""
        names = [to_camel(name) for name in self.untrusted if name not in (AGENT_FILES, MCP_FILES)]
        if servers := [one_line(found.name, 40) for found in self.untrusted.get(MCP_FILES, ())]:
            names.append(f"the MCP servers of .mcp.json ({some_of(servers)})")
        return ", ".join(names)

    def untrusted_lines(self) -> Iterator[str]:
        for name, value in self.untrusted.items():
            if name == AGENT_FILES:
                # A line break in a file's name or model must not pass for another entry.
                yield from (" ".join(str(file).split()) for file in value)
            elif name == MCP_FILES:
                yield from map(str, value)
            else:
                shown = "…" if name == "api_key" else json.dumps(value)
                yield f"{to_camel(name)}: {shown}"


def user_folder() -> Path:
    return user_config_path("swarm-tui")


def load_settings(workspace: Path, flags: Mapping[str, Any] | None = None) -> Loaded:
    own = _read_config(user_folder() / "config.json")
    asked = _read_config(workspace / PROJECT_FOLDER / "config.json")
    harmless, risky = split_risky(asked, _validated(own, "config.json"))
    if not risky or is_trusted(workspace, risky):
        harmless, risky = asked, {}
    try:
        variables = EnvSettingsSource(Settings)()
    except SettingsError as error:
        raise UsageError(f"In the SWARM_TUI_ variables: {error}. Write it as JSON.") from None
    _validated(variables, "the SWARM_TUI_ variables")
    given = field_names(dict(flags or {}), Settings, "the options")
    settings = _validated(_merged(own, harmless, variables, given), "the options")
    _check_url(settings.base_url)
    files = untrusted_files(workspace, read_agent_folders(workspace, user_folder()))
    if files:
        risky[AGENT_FILES] = files
    mcp_files = read_mcp_files(workspace, taken=settings.mcp_servers)
    left_out = _settle_servers(settings, mcp_files, risky)
    return Loaded(settings, risky, mcp_files, left_out)


def _settle_servers(settings: Settings, mcp_files: McpFiles, risky: Values) -> dict[str, str]:
    """Leaves in `settings` the MCP servers that may start, and returns why the others may not."""
    servers = dict(settings.mcp_servers)
    why = f"this workspace's config is not trusted. {_NOT_TRUSTED}"
    left_out = dict.fromkeys(risky.get("mcp_servers", ()), why)
    for found in mcp_files.servers:
        if not found.server.is_on or is_trusted_server(found):
            servers[found.name] = found.server
        else:
            risky.setdefault(MCP_FILES, []).append(found)
            left_out[found.name] = f"its entry in {found.source} is not trusted. {_NOT_TRUSTED}"
    settings.mcp_servers = {name: server for name, server in servers.items() if server.is_on}
    left_out |= dict.fromkeys(servers, "its entry switches it off.")
    return {name: why for name, why in left_out.items() if name not in settings.mcp_servers}


def save_user_setting(name: str, value: object) -> None:
    path = user_folder().joinpath("config.json").resolve()
    kept = {
        key: old
        for key, old in read_json_object(path, _EXAMPLE).items()
        if plain_key(key) != plain_key(name)
    }
    try:
        make_private_folder(path.parent)
        replace_file(path, json.dumps(kept | {name: value}, indent=2).encode() + b"\n")
    except OSError as error:
        raise UsageError(f"Cannot save {name} in {path}: {error.strerror}.") from None


def _read_config(path: Path) -> Values:
    written = read_json_object(path, _EXAMPLE)
    values = field_names(_with_one_server_table(written), Settings, str(path))
    _validated(values, str(path))
    return values


def _with_one_server_table(written: Values) -> Values:
    """VS Code and opencode have their own names for `mcpServers`, and VS Code adds `inputs`."""
    tables = [
        {"mcpServers" if plain_key(key) in TABLE_KEYS else key: value}
        for key, value in written.items()
        if value is not None and key != "inputs"
    ]
    return _merged(*tables)


def field_names(values: Values, shape: type[BaseModel], source: str, within: str = "") -> Values:
    """Rename keys to the fields that they mean, whatever their letter case."""
    fields = {plain_key(name): name for name in shape.model_fields}
    renamed = {}
    for key, value in values.items():
        if value is None or key == "$schema":
            continue
        if (name := fields.get(plain_key(key))) is None:
            hint = did_you_mean(key, map(to_camel, shape.model_fields))
            raise UsageError(f"Unknown setting {within}{key} in {source}.{hint}")
        inner = shape.model_fields[name].annotation
        if isinstance(value, dict) and isinstance(inner, type) and issubclass(inner, BaseModel):
            value = field_names(value, inner, source, f"{within}{key}.")
        renamed[name] = value
    return renamed


def _validated(values: Values, source: str) -> Settings:
    try:
        return Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(to_camel(str(part)) for part in first["loc"])
        raise UsageError(f"Wrong value for {name} in {source}: {first['msg']}.") from None


def _merged(*layers: Values) -> Values:
    merged: Values = {}
    for layer in layers:
        for name, value in layer.items():
            below = merged.get(name)
            both_tables = isinstance(value, dict) and isinstance(below, dict)
            merged[name] = below | value if both_tables else value
    return merged


def _check_url(base_url: str | None) -> None:
    try:
        parts = urlsplit(base_url or "http://unset")
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound:
        raise UsageError(f"The base URL {base_url!r} should look like http://localhost:8080/v1.")
    if parts.password:
        raise UsageError("Give the server's key in SWARM_TUI_API_KEY, and not in the base URL.")
