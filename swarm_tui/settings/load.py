"""Merging flags, variables and the two config files into `Settings`."""

import json
import re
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
from swarm_tui.files import PROJECT_FOLDER, make_private_folder, read_user_file, replace_file
from swarm_tui.settings.agent_file import read_agent_folders
from swarm_tui.settings.schema import Settings
from swarm_tui.settings.trust import AGENT_FILES, Values, is_trusted, split_risky, untrusted_files

_COMMENT_OR_TRAILING_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|,(?=\s*[}\]])')


@dataclass(frozen=True)
class Loaded:
    settings: Settings
    untrusted: Values
    """What the workspace's config and agent files ask for in vain, until they are trusted."""

    @property
    def untrusted_names(self) -> str:
        """The names of the settings. Agent files are left out, because the roster reports those."""
        return ", ".join(to_camel(name) for name in self.untrusted if name != AGENT_FILES)

    def untrusted_lines(self) -> Iterator[str]:
        for name, value in self.untrusted.items():
            if name == AGENT_FILES:
                # A line break in a file's name or model must not pass for another entry.
                yield from (" ".join(str(file).split()) for file in value)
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
    return Loaded(settings, risky)


def save_user_setting(name: str, value: object) -> None:
    path = user_folder().joinpath("config.json").resolve()
    kept = {key: old for key, old in _read_json(path).items() if _plain(key) != _plain(name)}
    try:
        make_private_folder(path.parent)
        replace_file(path, json.dumps(kept | {name: value}, indent=2).encode() + b"\n")
    except OSError as error:
        raise UsageError(f"Cannot save {name} in {path}: {error.strerror}.") from None


def _read_json(path: Path) -> Values:
    if not path.exists():
        return {}
    try:
        text = read_user_file(path)
        for _ in ("comments", "the commas that stood before them"):
            text = _COMMENT_OR_TRAILING_COMMA.sub(r"\1", text)
        values = json.loads((text.strip() and text) or "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None
    if not isinstance(values, dict):
        raise UsageError(f'{path} must hold a JSON object, such as {{"model": "local"}}.')
    return values


def _read_config(path: Path) -> Values:
    values = field_names(_read_json(path), Settings, str(path))
    _validated(values, str(path))
    return values


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def field_names(values: Values, shape: type[BaseModel], source: str, within: str = "") -> Values:
    """Rename keys to the fields that they mean, whatever their letter case."""
    fields = {_plain(name): name for name in shape.model_fields}
    renamed = {}
    for key, value in values.items():
        if value is None or key == "$schema":
            continue
        if (name := fields.get(_plain(key))) is None:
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
