"""Finding skills and commands. Each is a saved prompt: a Markdown file that is used by its name."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from swarm_tui.conventions.sharing import LeftOut, read_shareable
from swarm_tui.errors import UsageError
from swarm_tui.settings.agent_file import is_true, split_optional_front_matter
from swarm_tui.settings.places import Place, in_repository, markdown_files, users_folder
from swarm_tui.text import one_line, printable

SKILL_FILE = "SKILL.md"
MAX_CHARS = 100_000
MAX_DESCRIPTION_CHARS = 1024
_SKILL_FOLDERS = (
    *(".claude/skills", ".agents/skills", ".codex/skills", ".github/skills"),
    *(".opencode/skills", ".opencode/skill"),
)
_COMMAND_FOLDERS = (".claude/commands", ".opencode/commands", ".opencode/command")
_ONLY_WHEN_ASKED = re.compile(r"^\s*allow_implicit_invocation:\s*false\b", re.MULTILINE)


@dataclass(frozen=True)
class SavedPrompt:
    name: str
    source: str
    """Where it is, as the user is told."""
    place: Place
    fields: dict[str, Any]
    body: str
    folder: str = ""
    """For a skill, the path at which commands find its other files."""
    is_for_model: bool = False

    @property
    def full_name(self) -> str:
        """This name still reaches it when something else has taken its short one."""
        return f"{'project' if self.place.top else 'user'}:{self.name}"

    @property
    def is_for_user(self) -> bool:
        return is_true(self.fields.get("userinvocable") or "true")

    @property
    def description(self) -> str:
        first_line = self.body.partition("\n")[0].lstrip("# ")
        parts = (self.fields.get("description") or first_line, self.fields.get("whentouse", ""))
        return one_line(" ".join(map(str, parts)), MAX_DESCRIPTION_CHARS)

    @property
    def argument_hint(self) -> str:
        hint = self.fields.get("argumenthint", "")
        # YAML takes the usual `[file]` for a list.
        return one_line(
            f"[{', '.join(map(str, hint))}]" if isinstance(hint, list) else str(hint), 40
        )


@dataclass
class SavedPrompts:
    prompts: list[SavedPrompt] = field(default_factory=list)
    """The first of a name counts. The user's own come first, so a clone cannot replace them."""
    left_out: list[LeftOut] = field(default_factory=list)

    def find(self, name: str) -> SavedPrompt | None:
        """Look for the whole name, and then for the only prompt whose name ends that way."""
        name = name.strip().lower()
        whole = [prompt for prompt in self.prompts if name in (prompt.name, prompt.full_name)]
        ending = [prompt for prompt in self.prompts if prompt.name.endswith(f":{name}")]
        if not whole and len(ending) == 1:
            return ending[0]
        return whole[0] if whole else None

    def find_or_explain(self, name: str) -> SavedPrompt | None:
        """Raises `UsageError` with the cause, if the name is that of a file that did not load."""
        if prompt := self.find(name):
            return prompt
        for left_out in self.left_out:
            path = Path(left_out.source.lower())
            own_name = path.parent.name if path.name == SKILL_FILE.lower() else path.stem
            if own_name == name.lower().rpartition(":")[2]:
                raise UsageError(str(left_out))
        return None

    def by_name(self, taken: Iterable[str] = ()) -> dict[str, SavedPrompt]:
        """Return each prompt that can be reached, under the shortest of its two names."""
        named: dict[str, SavedPrompt] = {}
        used = set(taken)
        for prompt in self.prompts:
            if prompt.full_name not in used:
                named[prompt.full_name if prompt.name in used else prompt.name] = prompt
                used |= {prompt.name, prompt.full_name}
        return named


def users_skill_folders() -> list[Place]:
    programs = ("claude", "agents", "codex", "copilot", "opencode")
    return [users_folder(program) / "skills" for program in programs]


def find_skills(workspace: Path) -> SavedPrompts:
    def skill(place: Place, folder: Place) -> SavedPrompt:
        if place.path.name.lower() != SKILL_FILE.lower() and not place.leads_outside:
            raise ValueError(f"a skill is a folder with a {SKILL_FILE} in it")
        prompt = _read(place, place.path.parent.name, workspace)
        own = Place(Place(place.path.parent).real, place.top)
        is_hidden = is_true(prompt.fields.get("disablemodelinvocation")) or _codex_hides(own)
        # A path from the workspace also holds in a member's copy.
        path = own.shown(workspace) if own.top else str(own.path)
        return replace(prompt, folder=path, is_for_model=not is_hidden)

    folders = [*users_skill_folders(), *in_repository(workspace, *_SKILL_FOLDERS)]
    return _find(workspace, folders, skill, SKILL_FILE)


def find_commands(workspace: Path) -> SavedPrompts:
    def command(place: Place, folder: Place) -> SavedPrompt:
        parts = place.path.relative_to(folder.path).parts
        return _read(place, ":".join(parts).rpartition(".")[0], workspace)

    folders = [
        users_folder("claude") / "commands",
        users_folder("opencode") / "commands",
        users_folder("opencode") / "command",
        users_folder("codex") / "prompts",
        *in_repository(workspace, *_COMMAND_FOLDERS),
    ]
    return _find(workspace, folders, command)


def _find(
    workspace: Path,
    folders: Iterable[Place],
    read: Callable[[Place, Place], SavedPrompt],
    leaf: str = "",
) -> SavedPrompts:
    found = SavedPrompts()
    visited = set()
    for folder in folders:
        for place in markdown_files(folder, leaf):
            # One folder is often a link to another, so that several programs find it.
            if place.real in visited:
                continue
            visited.add(place.real)
            try:
                found.prompts.append(read(place, folder))
            except ValueError as error:
                is_stray = bool(leaf) and place.path.name.lower() != leaf.lower()
                is_fault = place.leads_outside or not is_stray
                found.left_out.append(LeftOut(place.shown(workspace), str(error), is_fault))
    return found


def _read(place: Place, name: str, workspace: Path) -> SavedPrompt:
    fields, body = split_optional_front_matter(read_shareable(place))
    if not body:
        raise ValueError("it has no instructions in it")
    if len(body) > MAX_CHARS:
        raise ValueError(f"it is over the limit of {MAX_CHARS:,} characters")
    one_word = "-".join(printable(name).lower().split())
    return SavedPrompt(one_word, place.shown(workspace), place, fields, body)


def _codex_hides(folder: Place) -> bool:
    """Codex keeps its form of `disable-model-invocation` in a file beside the skill."""
    with suppress(ValueError):
        return bool(_ONLY_WHEN_ASKED.search((folder / "agents/openai.yaml").read()))
    return False
