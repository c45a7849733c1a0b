"""What `doctor` says about the files that were written for agents: what counts, and what does not."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from os.path import lexists
from pathlib import Path

from swarm_tui.agents.roster import Roster
from swarm_tui.commands.table import COMMANDS
from swarm_tui.conventions.found import Conventions
from swarm_tui.conventions.instructions import FALLBACKS, NAMES, Instructions
from swarm_tui.conventions.saved_prompts import SavedPrompt
from swarm_tui.conventions.sharing import LeftOut
from swarm_tui.errors import Diagnosis, SwarmError
from swarm_tui.settings.agent_file import BUILT_IN
from swarm_tui.settings.places import Place, in_repository, users_folder
from swarm_tui.text import counted, some_of
from swarm_tui.workspace.listing import list_files
from swarm_tui.workspace.root import Root

MAX_NAMED = 12
_IMPORT_IT = "import what you need from AGENTS.md, with @ and its path"
_UNSUPPORTED = {
    **dict.fromkeys(
        (
            ".cursor/rules",
            ".github/instructions",
            ".windsurf/rules",
            ".windsurfrules",
            ".clinerules",
        ),
        f"such rules are not supported; {_IMPORT_IT}",
    ),
    **dict.fromkeys(
        (".cursor/commands", ".github/prompts", ".gemini/commands"),
        "such commands are not supported; put those that you need in .claude/commands",
    ),
    **dict.fromkeys(
        (".codex/agents", ".cursor/agents", ".github/chatmodes"),
        "such agents are not supported; write those that you need in .swarm-tui/agents",
    ),
    **dict.fromkeys(
        (".codex/hooks.json", ".cursor/hooks.json", ".github/hooks", ".opencode/plugins"),
        "hooks and plugins are never run",
    ),
    **dict.fromkeys(
        ("opencode.json", "opencode.jsonc", ".codex/config.toml"),
        "another program's settings are not read, nor the agents and instructions in them",
    ),
}
_CLAUDE_SETTINGS = {
    "hooks": "its hooks are never run",
    "permissions": "its permissions neither allow nor deny anything here; the mode decides",
    "enabledPlugins": "plugins are not supported",
}
_IGNORED_KEYS = ("allowed-tools", "disallowed-tools", "model", "context", "agent", "hooks", "paths")
_NESTED_FOLDER = re.compile(r".+?/\.(?:claude|agents)/(?:skills|commands|agents|rules)(?=/)")


def convention_lines(workspace: Path, roster: Roster) -> Iterator[Diagnosis]:
    """Yield a grade, a subject and a text for each line. The roster's problems are not repeated."""
    conventions = Conventions(workspace)
    paths = []
    with suppress(SwarmError):  # Another line says that ripgrep is missing.
        paths = list_files(workspace)
    yield from _instructions(conventions.instructions, paths)
    yield from _prompts(conventions)
    yield from _agents(roster)
    yield from _notes("ignored", _unsupported(conventions.instructions, paths))


def _notes(subject: str, left_out: Iterable[LeftOut]) -> Iterator[Diagnosis]:
    return (Diagnosis("note", subject, text) for text in dict.fromkeys(map(str, left_out)))


def _instructions(instructions: Instructions, paths: list[str]) -> Iterator[Diagnosis]:
    workspace = instructions.workspace
    for file in instructions.files:
        how = f", imported by {file.imported_by}" if file.imported_by else ""
        size = counted(len(file.text), "character")
        yield Diagnosis("ok", "rules", f"Every agent is given {file.source} ({size}{how}).")
    for rule in instructions.rules:
        yield Diagnosis(
            "ok", "rules", f"{rule.place.shown(workspace)} is given for {some_of(rule.globs)}."
        )
    root = Root(workspace, workspace)
    nested = [path for path in paths if "/" in path and Path(path).name in NAMES]
    further = [instructions.further_for(root, workspace / path) for path in nested]
    sources = dict.fromkeys(file.source for each in further for file in each.files)
    if sources:
        yield Diagnosis(
            "ok", "rules", f"Given for the paths below them: {some_of(sources, MAX_NAMED)}."
        )
    yield from _notes(
        "rules", (note for each in (instructions, *further) for note in each.left_out)
    )


def _prompts(conventions: Conventions) -> Iterator[Diagnosis]:
    skills = conventions.skills.by_name()
    commands = conventions.commands.by_name(taken=COMMANDS)
    offered = [name for name, skill in skills.items() if skill.is_for_model]
    if offered:
        yield Diagnosis("ok", "skills", f"Agents can load {_listed(offered, 'skill')}.")
    if commands:
        yield Diagnosis(
            "ok", "commands", f"You can type {_listed([f'/{n}' for n in commands], 'command')}."
        )
    for name, prompt in commands.items():
        if name != prompt.name:
            yield Diagnosis(
                "note", "commands", f"/{prompt.name} is taken, so {prompt.source} is /{name}."
            )
    used = {prompt.source: prompt for prompt in (*skills.values(), *commands.values())}
    unreachable = [
        LeftOut(prompt.source, "another file has the same name")
        for prompt in (*conventions.skills.prompts, *conventions.commands.prompts)
        if prompt.source not in used
    ]
    yield from _notes("commands", [*conventions.commands.left_out, *unreachable])
    yield from _ignored_keys(used.values())


def _ignored_keys(prompts: Iterable[SavedPrompt]) -> Iterator[Diagnosis]:
    names = defaultdict(list)
    for prompt in prompts:
        for key in _IGNORED_KEYS:
            if key.replace("-", "") in prompt.fields:
                names[key].append(prompt.name)
    for key, found in names.items():
        yield Diagnosis(
            "note", "commands", f"The key {key} does nothing here. It is in {some_of(found)}."
        )


def _agents(roster: Roster) -> Iterator[Diagnosis]:
    added = {name: entry for name, entry in roster.entries.items() if entry.source != BUILT_IN}
    if added:
        yield Diagnosis("ok", "agents", f"Files add {_listed(list(added), 'agent type')}.")
    reduced = [name for name, entry in added.items() if entry.notes]
    if reduced:
        text = f"Not all that {some_of(reduced)} ask for is here. `swarm-tui agents` says what."
        yield Diagnosis("note", "agents", text)
    yield from _notes("agents", roster.unused)


def _unsupported(instructions: Instructions, paths: list[str]) -> Iterator[LeftOut]:
    workspace = instructions.workspace
    given = [file.source for file in instructions.files]
    beside_others = dict.fromkeys(FALLBACKS, f"AGENTS.md or CLAUDE.md counts instead; {_IMPORT_IT}")
    for name, cause in (_UNSUPPORTED | beside_others).items():
        for place in in_repository(workspace, name):
            source = place.shown(workspace)
            if not any(Path(each).is_relative_to(source) for each in given):
                yield LeftOut(source, cause)
    settings = in_repository(workspace, ".claude/settings.json", ".claude/settings.local.json")
    for place in (users_folder("claude") / "settings.json", *settings):
        if causes := _unsupported_settings(place):
            yield LeftOut(place.shown(workspace), "; ".join(causes))
    for match in filter(None, map(_NESTED_FOLDER.match, paths)):
        yield LeftOut(match[0], "it is below the start folder; start in its own folder to use it")


def _unsupported_settings(place: Place) -> list[str]:
    try:
        text = place.read() if lexists(place.path) else ""
    except ValueError as error:
        return [str(error)]
    return [cause for key, cause in _CLAUDE_SETTINGS.items() if f'"{key}"' in text]


def _listed(names: list[str], noun: str) -> str:
    return f"{counted(len(names), noun)}: {some_of(names, MAX_NAMED)}"
