"""The agent types that can be run: built in, from Markdown files, or registered from Python."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from swarm_tui.agents.agent_file import names_in, split_front_matter
from swarm_tui.errors import UsageError, did_you_mean
from swarm_tui.files import PROJECT_FOLDER, read_user_file
from swarm_tui.models.names import LOCAL
from swarm_tui.records import AgentType
from swarm_tui.settings import Settings
from swarm_tui.settings.load import user_folder
from swarm_tui.text import one_line, some_of
from swarm_tui.tools.mcp import server_named_by

READING_TOOLS = ("read", "grep", "find", "ls")
WRITING_TOOLS = ("write", "edit", "bash")
BOARD = "board"
_OTHER_NAMES = {"glob": "find", "multiedit": "edit", "list": "ls", "shell": "bash"}
_ALWAYS_THERE = ("swarm_send", "swarm_inbox")
_ALIASES = ("sonnet", "opus", "haiku", "fable")


def slug(name: str) -> str:
    """A name that is safe in a path and in a header. It may come out empty."""
    plain = unicodedata.normalize("NFKD", name[:200]).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", plain.lower()).strip("-")[:48].rstrip("-")


def can_write(definition: AgentType) -> bool:
    return any(name in WRITING_TOOLS for name in definition.tools)


@dataclass(frozen=True)
class Entry:
    definition: AgentType
    source: str
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _File:
    source: str
    fields: dict[str, Any]
    body: str
    default_tools: tuple[str, ...]


class Roster:
    def __init__(self, workspace: Path, settings: Settings) -> None:
        self.entries: dict[str, Entry] = {}
        self.problems: list[str] = []
        self._settings = settings
        self._load(Path(__file__).parent / "builtin", READING_TOOLS, "built in")
        self._load(workspace / ".claude/agents", READING_TOOLS + WRITING_TOOLS, ".claude/agents/{}")
        self._load(user_folder() / "agents", READING_TOOLS, "your agents/{}")
        self._load(workspace / PROJECT_FOLDER / "agents", READING_TOOLS, ".swarm-tui/agents/{}")

    def get(self, name: str) -> AgentType:
        if entry := self.entries.get(slug(name)):
            return entry.definition
        hint = did_you_mean(name, self.entries)
        broken = "".join(f" {problem}" for problem in self.problems if f"/{name}.md" in problem)
        known = some_of(self.entries, 20)
        raise UsageError(f"Unknown agent type {name!r}.{broken or hint} The roster has {known}.")

    def register(self, definition: AgentType, source: str = "Python") -> None:
        if not (name := slug(definition.name)):
            raise UsageError(f"The agent name {definition.name!r} needs a Latin letter or a digit.")
        tools = {given: self._our_name(given) for given in names_in(definition.tools)}
        lacking = [
            given for given, ours in tools.items() if not ours and given not in _ALWAYS_THERE
        ]
        notes = [f"left out: {', '.join(lacking)}"] if lacking else []
        model = definition.model
        if model and not self._is_a_model(model):
            if model.lower() != "inherit":
                notes.append(f"inherits the model: {model} is not in modelAliases")
            model = None
        kept = tuple(dict.fromkeys(filter(None, tools.values())))
        definition = replace(definition, name=name, tools=kept, model=model)
        self.entries[name] = Entry(definition, source, tuple(notes))

    def _our_name(self, given: str) -> str | None:
        name = given.lower().removesuffix("__*")
        name = _OTHER_NAMES.get(name, name)
        if name in (*READING_TOOLS, *WRITING_TOOLS, BOARD):
            return name
        servers = self._settings.mcp_servers
        return next((n for n in (name, f"mcp__{name}") if server_named_by(n, servers)), None)

    def _is_a_model(self, model: str) -> bool:
        if model in self._settings.model_aliases or ":" in model or model.lower() == LOCAL:
            return True
        return bool(self._settings.base_url) and model.lower() not in ("inherit", *_ALIASES)

    def _load(self, folder: Path, default_tools: tuple[str, ...], source: str) -> None:
        waiting = dict(self._read(folder, default_tools, source))
        while waiting:
            # A type waits for the one that it extends, which may be in a later file.
            ready = [n for n, file in waiting.items() if _parent(file) not in waiting.keys() - {n}]
            for name in ready or list(waiting):
                file = waiting.pop(name)
                try:
                    self.register(self._define(name, file), file.source)
                except (ValueError, UsageError) as error:
                    self._broken(file.source, error)

    def _read(
        self, folder: Path, default_tools: tuple[str, ...], source: str
    ) -> Iterator[tuple[str, _File]]:
        seen: dict[str, str] = {}
        for path in sorted(folder.rglob("*.[mM][dD]")):
            if path.stem.lower() == "readme" or path.name.startswith("."):
                continue
            shown = source.format(path.relative_to(folder))
            try:
                fields, body = split_front_matter(read_user_file(path))
                name = slug(str(fields.get("name") or "")) or slug(path.stem)
                if seen.setdefault(name, shown) != shown:
                    raise ValueError(f"{seen[name]} has the same name, {name}")
            except ValueError as error:
                self._broken(shown, error)
            else:
                yield name, _File(shown, fields, body, default_tools)

    def _broken(self, source: str, error: Exception) -> None:
        self.problems.append(f"{source} was not loaded: {str(error).rstrip('.')}.")

    def _define(self, name: str, file: _File) -> AgentType:
        fields = {key: value for key, value in file.fields.items() if value != ""}
        base = AgentType(name, "", tools=file.default_tools)
        if parent := _parent(file):
            if parent not in self.entries:
                raise ValueError(f"it extends {parent}, which is not in the roster")
            base = self.entries[parent].definition
        tools = names_in(fields["tools"]) if "tools" in fields else list(base.tools)
        if tools in (["*"], ["all"]):
            tools = [*READING_TOOLS, *WRITING_TOOLS]
        barred = {self._our_name(tool) for tool in names_in(fields.get("disallowedtools", ""))}
        lifetime = str(fields.get("lifetime", base.lifetime)).lower()
        if lifetime not in ("workflow", "task"):
            raise ValueError(f"its lifetime is {lifetime!r}; write workflow or task")
        return AgentType(
            name,
            f"{base.prompt}\n\n{file.body}".strip(),
            one_line(str(fields.get("description", base.description)), 2000),
            tuple(tool for tool in tools if self._our_name(tool) not in barred - {None}),
            str(fields["model"]).strip() if "model" in fields else base.model,
            "task" if lifetime == "task" else "workflow",
        )


def _parent(file: _File) -> str:
    return slug(str(file.fields.get("extends", "")))
