"""The agent types that can be run: built in, from Markdown files, or registered from Python."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from swarm_tui.conventions.saved_prompts import SavedPrompts, find_skills
from swarm_tui.conventions.sharing import LeftOut, refuse_secrets
from swarm_tui.conventions.skills import SKILL, skill_text
from swarm_tui.conventions.tool_names import our_names, tools_asked_by
from swarm_tui.errors import UsageError, did_you_mean
from swarm_tui.models.names import LOCAL
from swarm_tui.records import AgentType
from swarm_tui.settings import Settings
from swarm_tui.settings.agent_file import BUILT_IN, AgentFile, Folder, names_in, read_agent_folders
from swarm_tui.settings.agent_file import slug as slug
from swarm_tui.settings.load import user_folder
from swarm_tui.settings.programs import all_programs, as_agent_type, installed
from swarm_tui.settings.trust import untrusted_files
from swarm_tui.text import one_line, some_of
from swarm_tui.tools.mcp import BARRED, is_named_by, server_named_by

READING_TOOLS = ("read", "grep", "find", "ls")
WRITING_TOOLS = ("write", "edit", "bash")
OTHER_TOOLS = ("diff", "web_fetch", "todo")
ALL_TOOLS = READING_TOOLS + WRITING_TOOLS + OTHER_TOOLS
BOARD = "board"
_ALWAYS_THERE = ("swarm_send", "swarm_inbox")
_ALIASES = ("sonnet", "opus", "haiku", "fable")
_UNSUPPORTED_KEYS = ("hooks", "mcpServers")


def can_write(definition: AgentType) -> bool:
    return any(name in WRITING_TOOLS for name in definition.tools)


def can_load_skills(definition: AgentType) -> bool:
    """Loading a skill is only reading, so the tool comes with `read` unless it is taken away."""
    tools = definition.tools
    return (SKILL in tools or "read" in tools) and BARRED + SKILL not in tools


@dataclass(frozen=True)
class Entry:
    definition: AgentType
    source: str
    notes: tuple[str, ...] = ()


class Roster:
    def __init__(self, workspace: Path, settings: Settings) -> None:
        self.entries: dict[str, Entry] = {}
        self.problems: list[str] = []
        self.unused: list[LeftOut] = []
        """Files that are sound but do not count, such as one that another replaces."""
        self._workspace = workspace
        self._settings = settings
        folders = read_agent_folders(workspace, user_folder())
        untrusted = untrusted_files(workspace, folders)
        self._held_back = {found.file.source for found in untrusted if found.replaces}
        self._without_model = {found.file.source for found in untrusted if found.picks_model}
        self._load(folders.built_in, READING_TOOLS)
        worker = self.get("worker")
        self._load(folders.users_foreign, ALL_TOOLS)
        self._load(folders.foreign, ALL_TOOLS)
        self._add_programs(worker)
        self._load(folders.user, READING_TOOLS)
        self._load(folders.project, READING_TOOLS)
        if untrusted:
            denied = [one_line(f"{found.file.source} may not {found.wish}") for found in untrusted]
            self.problems.append(
                f"Until you trust them, agent files are limited: {some_of(denied, 4)}. "
                "To allow that, run `swarm-tui trust` or /trust."
            )

    def get(self, name: str) -> AgentType:
        if entry := self.entries.get(slug(name)):
            return entry.definition
        programs = all_programs(self._settings)
        if program := programs.get(slug(name)):
            return as_agent_type(program, self.get("worker"))
        hint = did_you_mean(name, [*self.entries, *programs])
        broken = "".join(f" {problem}" for problem in self.problems if f"/{name}.md" in problem)
        known = some_of(self.entries, 20)
        raise UsageError(f"Unknown agent type {name!r}.{broken or hint} The roster has {known}.")

    def register(self, definition: AgentType, source: str = "Python") -> None:
        if not (name := slug(definition.name)):
            raise UsageError(f"The agent name {definition.name!r} needs a Latin letter or a digit.")
        tools = {given: self._our_names(given) for given in names_in(definition.tools)}
        lacking = [
            given for given, ours in tools.items() if not ours and given not in _ALWAYS_THERE
        ]
        notes = [f"left out: {', '.join(lacking)}"] if lacking else []
        model = definition.model
        if model and not self._is_a_model(model):
            if model.lower() != "inherit":
                notes.append(_inherits(model))
            model = None
        kept = tuple(dict.fromkeys(name for names in tools.values() for name in names))
        definition = replace(definition, name=name, tools=kept, model=model)
        self.entries[name] = Entry(definition, source, tuple(notes))

    def _add_programs(self, worker: AgentType) -> None:
        """A subagent written for another program may well be called `codex`, and does not win."""
        for program in installed(self._settings):
            if replaced := self.entries.get(program.name):
                why = f"the program {program.title} has its name"
                self.unused.append(LeftOut(replaced.source, why, False))
            self.register(as_agent_type(program, worker), BUILT_IN)

    def _our_names(self, given: str) -> list[str]:
        """Return the tools that a name stands for, among those that there are."""
        return list(filter(None, map(self._our_name, our_names(given))))

    def _our_name(self, name: str) -> str | None:
        is_a_bar = name.startswith((f"{BARRED}mcp__", f"{BARRED}*")) or name == BARRED + SKILL
        if is_a_bar or name in (*ALL_TOOLS, BOARD, SKILL):
            return name
        servers = self._settings.mcp_servers
        return next((n for n in (name, f"mcp__{name}") if server_named_by(n, servers)), None)

    def _is_a_model(self, model: str) -> bool:
        if model in self._settings.model_aliases or ":" in model or model.lower() == LOCAL:
            return True
        return bool(self._settings.base_url) and model.lower() not in ("inherit", *_ALIASES)

    def _load(self, folder: Folder, default_tools: tuple[str, ...]) -> None:
        for source, cause in folder.broken.items():
            self._broken(source, cause)
        self.unused += [LeftOut(source, why, False) for source, why in folder.unused.items()]
        waiting = {
            n: file for n, file in folder.files.items() if file.source not in self._held_back
        }
        while waiting:
            # A type waits for the one that it extends, which may be in a later file.
            ready = [n for n, file in waiting.items() if file.parent not in waiting.keys() - {n}]
            for name in ready or list(waiting):
                file = waiting.pop(name)
                try:
                    self._add(file, default_tools)
                except (ValueError, UsageError) as error:
                    self._broken(file.source, error)

    def _add(self, file: AgentFile, default_tools: tuple[str, ...]) -> None:
        refuse_secrets(file.place)
        definition = self._define(file, default_tools)
        notes = [f"ignored: {key}" for key in _UNSUPPORTED_KEYS if key.lower() in file.fields]
        # Their names for models mean nothing to any server, the user's own included.
        has_foreign_model = file.model and file.written_for in ("opencode", "copilot")
        if has_foreign_model and file.model not in self._settings.model_aliases:
            notes.append(_inherits(file.model))
            definition = replace(definition, model=None)
        prompts = [definition.prompt]
        for name in names_in(file.fields.get("skills", "")):
            skill = self._skills.find(name)
            if skill and skill.is_for_model:
                prompts.append(skill_text(skill))
            else:
                notes.append(f"left out: the skill {name}, which is missing or only for the user")
        replaced = self.entries.get(file.name)
        self.register(replace(definition, prompt="\n\n".join(prompts)), file.source)
        entry = self.entries[file.name]
        self.entries[file.name] = Entry(entry.definition, entry.source, (*entry.notes, *notes))
        if replaced and replaced.source != BUILT_IN and file.parent != file.name:
            self.unused.append(LeftOut(replaced.source, f"{file.source} replaces it", False))

    @cached_property
    def _skills(self) -> SavedPrompts:
        return find_skills(self._workspace)

    def _broken(self, source: str, error: Exception) -> None:
        self.problems.append(str(LeftOut(source, str(error))))

    def _define(self, file: AgentFile, default_tools: tuple[str, ...]) -> AgentType:
        fields = {key: value for key, value in file.fields.items() if value != ""}
        base = AgentType(file.name, "", tools=default_tools)
        if file.parent:
            if file.parent not in self.entries:
                raise ValueError(f"it extends {file.parent}, which is not in the roster")
            base = self.entries[file.parent].definition
        tools, barred = tools_asked_by(file, base.tools)
        if tools in (["*"], ["all"]):
            tools = list(ALL_TOOLS)
        if "plan" in names_in(str(fields.get("permissionmode", "")).lower()):
            # Nothing says what an MCP tool changes, so a read-only type gets none.
            barred += [*WRITING_TOOLS, "mcp__*"]
        lifetime = str(fields.get("lifetime", base.lifetime)).lower()
        if lifetime not in ("workflow", "task"):
            raise ValueError(f"its lifetime is {lifetime!r}; write workflow or task")
        has_own_model = file.model and file.source not in self._without_model
        return AgentType(
            file.name,
            f"{base.prompt}\n\n{file.body}".strip(),
            one_line(str(fields.get("description", base.description)), 2000),
            self._without(tools, barred),
            file.model if has_own_model else base.model,
            "task" if lifetime == "task" else "workflow",
        )

    def _without(self, tools: list[str], barred: list[str]) -> tuple[str, ...]:
        # We cannot bar a part of a tool, so `Bash(rm:*)` takes away all of it.
        whole_tools = [given.partition("(")[0] for given in barred]
        patterns = [self._our_name(n) or n for given in whole_tools for n in our_names(given)]
        kept = []
        for given in tools:
            for name in self._our_names(given) or [given]:
                if name.startswith(BARRED) or not any(is_named_by(name, p) for p in patterns):
                    kept.append(name)
        if any((self._our_name(name) or "").startswith("mcp__") for name in kept):
            # A server's tools are not known before it starts, so those are taken away then.
            kept += [BARRED + p for p in patterns if p.startswith(("mcp__", "*"))]
        if SKILL in patterns:
            kept.append(BARRED + SKILL)
        return tuple(kept)


def _inherits(model: str) -> str:
    return f"inherits the model: {model} is not in modelAliases"
