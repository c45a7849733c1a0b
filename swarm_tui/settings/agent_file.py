"""Finding agent files and reading their front matter, also where it is not quite YAML."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import yaml

from swarm_tui.files import PROJECT_FOLDER
from swarm_tui.settings.places import (
    Place,
    in_repository,
    markdown_files,
    repository_folders,
    users_folder,
)
from swarm_tui.text import printable

Author = Literal["swarm-tui", "claude", "opencode", "copilot"]

BUILT_IN = "built in"
_BUILT_IN_FOLDER = Path(__file__).parents[1] / "agents/builtin"
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?(.*)", re.DOTALL | re.MULTILINE)
_KEYS = (
    "name|description|program|tools|disallowed[-_ ]?tools|model|lifetime|extends|colou?r"
    "|permission[-_ ]?mode|skills"
    "|permission|mode|disable|temperature|hooks|paths|license|metadata|allowed[-_ ]?tools"
    "|argument[-_ ]?hint|arguments|when[-_]to[-_]use|disable[-_ ]?model[-_ ]?invocation"
    "|user[-_ ]?invocable"
)
_KEY_LINE = re.compile(rf"^({_KEYS})[ \t]*:", re.IGNORECASE | re.MULTILINE)
_OTHERS_FOLDERS: tuple[tuple[Author, str, str], ...] = (
    # The program, its folder in a repository, and the folder that holds its agents there.
    ("claude", ".claude", "agents"),
    ("opencode", ".opencode", "agents"),
    ("opencode", ".opencode", "agent"),
    ("copilot", ".github", "agents"),
)
_COPILOT_SUFFIX = ".agent.md"
_FAST_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_MAX_FAST_CHARS = 4000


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
    place: Place
    written_for: Author

    @property
    def parent(self) -> str:
        """The name of the type that it extends, or nothing."""
        return slug(str(self.fields.get("extends", "")))

    @property
    def model(self) -> str:
        if program := str(self.fields.get("program", "")).strip().lower():
            return f"program:{program}"
        return str(self.fields.get("model", "")).strip()


@dataclass(frozen=True)
class Folder:
    files: dict[str, AgentFile] = field(default_factory=dict)
    """The files that could be read, by the name of their type."""
    broken: dict[str, ValueError] = field(default_factory=dict)
    """What is wrong with each of the others, by its source."""
    unused: dict[str, str] = field(default_factory=dict)
    """Why each file that is sound but does not count was passed over, by its source."""


@dataclass(frozen=True)
class AgentFolders:
    """A type in a later folder replaces one of the same name in an earlier folder."""

    built_in: Folder
    users_foreign: Folder
    """The user's own files for other programs."""
    foreign: Folder
    """The repository's files for other programs."""
    user: Folder
    project: Folder


def read_agent_folders(workspace: Path, user_folder: Path) -> AgentFolders:
    built_in = _read_folder(Place(_BUILT_IN_FOLDER), BUILT_IN)
    users_foreign = []
    foreign = []
    for program, folder, name in _OTHERS_FOLDERS:
        own = users_folder(program) / name
        users_foreign.append(_read_folder(own, own.shown(workspace), program))
        for place in in_repository(workspace, f"{folder}/{name}"):
            foreign.append(_read_folder(place, place.shown(workspace), program))
    ours = f"{PROJECT_FOLDER}/agents"
    return AgentFolders(
        built_in,
        # A `worker` that was written for another program would not do what ours must.
        _joined(users_foreign, taken=built_in.files),
        _joined(foreign),
        _read_folder(Place(user_folder / "agents"), "your agents"),
        _read_folder(repository_folders(workspace)[0] / ours, ours),
    )


def _joined(folders: Iterable[Folder], taken: Iterable[str] = ()) -> Folder:
    """Many repositories keep the same agent for several programs, so the first one counts."""
    joined = Folder()
    for folder in folders:
        joined.broken.update(folder.broken)
        joined.unused.update(folder.unused)
        for name, file in folder.files.items():
            if name in taken:
                joined.unused[file.source] = f"{name} is the name of a built-in type"
            elif name in joined.files:
                joined.unused[file.source] = f"{joined.files[name].source} has the same name"
            else:
                joined.files[name] = file
    return joined


def _read_folder(top: Place, source: str, written_for: Author = "swarm-tui") -> Folder:
    folder = Folder()
    for place in markdown_files(top):
        below = "" if top.path == _BUILT_IN_FOLDER else place.path.relative_to(top.path)
        shown = str(Path(source, below))
        try:
            file = _read_file(place, shown, written_for)
            if is_true(file.fields.get("disable")):
                folder.unused[shown] = "it says disable: true"
            elif file.name in folder.files:
                raise ValueError(f"{folder.files[file.name].source} has the same name, {file.name}")
            else:
                folder.files[file.name] = file
        except ValueError as error:
            folder.broken[shown] = error
    return folder


def _read_file(place: Place, source: str, written_for: Author) -> AgentFile:
    text = place.read()
    fields, body = split_front_matter(text)
    file_name = place.path.name.lower()
    stem = slug(file_name.removesuffix(_COPILOT_SUFFIX).removesuffix(".md"))
    given = slug(str(fields.get("name") or ""))
    # For these two, `name` is only a label, such as "C# Expert" beside "C++ Expert".
    name = (stem or given) if written_for in ("opencode", "copilot") else (given or stem)
    if file_name.endswith(_COPILOT_SUFFIX):
        written_for = "copilot"
    return AgentFile(name, source, text, fields, body, place, written_for)


# Both the settings and the roster read every file at the start, and YAML is slow.
@lru_cache(maxsize=1024)
def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Returns the fields, with plain lower-case keys, and the body. Raises `ValueError`."""
    match = _FRONT_MATTER.match(printable(text))
    if match is None:
        raise ValueError("it has no front matter between two --- lines")
    fields = _yaml(match[1])
    if not isinstance(fields, dict) or not any(_KEY_LINE.match(f"{key}:") for key in fields):
        fields = _field_by_field(match[1])
    plain = {re.sub("[-_ ]", "", str(key).lower()): value for key, value in fields.items()}
    return plain, match[2].strip()


def split_optional_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """This is for skills, commands and rules, which may be plain Markdown."""
    try:
        return split_front_matter(text)
    except ValueError:
        return {}, text.strip()


def _yaml(text: str) -> Any:
    # The loader in C is much faster, but deep nesting would overflow its stack.
    loader: Any = _FAST_LOADER if len(text) < _MAX_FAST_CHARS else yaml.BaseLoader
    try:
        # The base loader leaves every value a string, so that `name: no` is not False.
        return yaml.load(text, loader)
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
            is_quoted = raw.lstrip().startswith(("'", '"', ">", "|"))
            unquoted = _yaml(raw) if is_quoted else None
            fields[key] = (unquoted if isinstance(unquoted, str) else raw).strip()
        else:
            value = re.split(r"\n(?=[^\s-])", raw)[0].replace("\t", " ")
            parsed = _yaml(f"value: {value}")
            fields[key] = parsed["value"] if isinstance(parsed, dict) else value.strip()
    return fields


def names_in(value: object) -> list[str]:
    """From `Read, Grep`, `read grep` or a list."""
    if isinstance(value, dict):
        value = [name for name, wanted in value.items() if is_true(wanted)]
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return re.findall(r"[^\s,;()\[\]\"']+(?:\([^)]*\))?", text)


def globs_in(value: object) -> list[str]:
    """Accepts a list, or a string with commas between the globs. A comma in braces is kept."""
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    parts = re.findall(r"(?:\{[^{}]*\}|[^,\n])+", text)
    globs = (part.strip().removeprefix("- ").strip("\"' ") for part in parts)
    return [glob for glob in globs if glob]


def is_true(value: object) -> bool:
    return str(value).strip().lower() in ("true", "yes", "on", "1")
