"""Finding agent files and reading their front matter, also where it is not quite YAML."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from swarm_tui.files import PROJECT_FOLDER, read_user_file

_BUILT_IN_FOLDER = Path(__file__).parents[1] / "agents/builtin"
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?(.*)", re.DOTALL | re.MULTILINE)
_KEYS = (
    "name|description|tools|disallowed[-_ ]?tools|model|lifetime|extends|colou?r"
    "|permission[-_ ]?mode|skills"
)
_KEY_LINE = re.compile(rf"^({_KEYS})[ \t]*:", re.IGNORECASE | re.MULTILINE)


def slug(name: str) -> str:
    """A name that is safe in a path and in a header. It may come out empty."""
    plain = unicodedata.normalize("NFKD", name[:200]).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", plain.lower()).strip("-")[:48].rstrip("-")


@dataclass(frozen=True)
class AgentFile:
    name: str
    source: str
    """Where it is, as the user is told."""
    text: str
    fields: dict[str, Any]
    body: str

    @property
    def parent(self) -> str:
        """The name of the type that it extends, or nothing."""
        return slug(str(self.fields.get("extends", "")))

    @property
    def model(self) -> str:
        return str(self.fields.get("model", "")).strip()


@dataclass(frozen=True)
class Folder:
    files: dict[str, AgentFile] = field(default_factory=dict)
    """The files that could be read, by the name of their type."""
    broken: dict[str, ValueError] = field(default_factory=dict)
    """What is wrong with each of the others, by its source."""


@dataclass(frozen=True)
class AgentFolders:
    """A type in a later folder replaces one of the same name in an earlier folder."""

    built_in: Folder
    claude: Folder
    user: Folder
    project: Folder


def read_agent_folders(workspace: Path, user_folder: Path) -> AgentFolders:
    return AgentFolders(
        _read_folder(_BUILT_IN_FOLDER, "built in"),
        _read_folder(workspace / ".claude/agents", ".claude/agents/{}"),
        _read_folder(user_folder / "agents", "your agents/{}"),
        _read_folder(workspace / PROJECT_FOLDER / "agents", ".swarm-tui/agents/{}"),
    )


def _read_folder(top: Path, source: str) -> Folder:
    folder = Folder()
    for path in sorted(top.rglob("*.[mM][dD]")):
        if path.stem.lower() == "readme" or path.name.startswith("."):
            continue
        shown = source.format(path.relative_to(top))
        try:
            text = read_user_file(path)
            fields, body = split_front_matter(text)
            name = slug(str(fields.get("name") or "")) or slug(path.stem)
            if name in folder.files:
                raise ValueError(f"{folder.files[name].source} has the same name, {name}")
            folder.files[name] = AgentFile(name, shown, text, fields, body)
        except ValueError as error:
            folder.broken[shown] = error
    return folder


# Both the settings and the roster read every file at the start, and YAML is slow.
@lru_cache(maxsize=1024)
def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Returns the fields, with plain lower-case keys, and the body. Raises `ValueError`."""
    match = _FRONT_MATTER.match(text)
    if match is None:
        raise ValueError("it has no front matter between two --- lines")
    fields = _yaml(match[1])
    if not isinstance(fields, dict) or not any(_KEY_LINE.match(f"{key}:") for key in fields):
        fields = _field_by_field(match[1])
    plain = {re.sub("[-_ ]", "", str(key).lower()): value for key, value in fields.items()}
    return plain, match[2].strip()


def _yaml(text: str) -> Any:
    try:
        # The base loader leaves every value a string, so that `name: no` is not False.
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None


def _field_by_field(header: str) -> dict[str, Any]:
    """An unquoted description that holds `: ` breaks YAML, yet other tools accept it."""
    _, *pairs = _KEY_LINE.split(header)
    if header.strip() and not pairs:
        raise ValueError("its front matter has no name, description or tools")
    fields: dict[str, Any] = {}
    for key, raw in zip(pairs[::2], pairs[1::2], strict=True):
        if key.lower() == "description":
            fields[key] = raw.strip()
        else:
            value = re.split(r"\n(?=[^\s-])", raw)[0].replace("\t", " ")
            parsed = _yaml(f"value: {value}")
            fields[key] = parsed["value"] if isinstance(parsed, dict) else value.strip()
    return fields


def names_in(value: object) -> list[str]:
    """From `Read, Grep`, `read grep` or a list."""
    if isinstance(value, dict):
        value = [name for name, wanted in value.items() if str(wanted).lower() == "true"]
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return re.findall(r"[^\s,;()\[\]\"']+(?:\([^)]*\))?", text)
