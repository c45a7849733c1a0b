"""AGENTS.md, CLAUDE.md and their kin: those that every agent starts with, and those further down."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os.path import lexists
from pathlib import Path

from swarm_tui.conventions.mentions import mentioned_file, mentions_in
from swarm_tui.conventions.sharing import LeftOut, read_shareable
from swarm_tui.errors import UsageError
from swarm_tui.settings.agent_file import globs_in, split_optional_front_matter
from swarm_tui.settings.load import user_folder
from swarm_tui.settings.places import (
    Place,
    in_repository,
    markdown_files,
    repository_folders,
    users_folder,
)
from swarm_tui.workspace.hidden import holds_packages
from swarm_tui.workspace.listing import matching
from swarm_tui.workspace.root import Root

MAX_CHARS = 100_000
MAX_IMPORT_DEPTH = 5
AGENTS, OVERRIDE = "AGENTS.md", "AGENTS.override.md"
NAMES = (OVERRIDE, AGENTS, "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
FALLBACKS = (".github/copilot-instructions.md", ".cursorrules", "GEMINI.md")
"""These mostly repeat the others, so they count only in a repository that has none of those."""
_INTRODUCTION = (
    "The user and this project have written the following instructions for agents. Follow them. "
    "Where two disagree, the later one holds. A file that they name with @ is included here, if "
    "it could be read."
)


@dataclass(frozen=True)
class InstructionFile:
    source: str
    text: str
    imported_by: str = ""

    @property
    def block(self) -> str:
        """This is the file as a model is given it."""
        return f'<instructions file="{self.source}">\n{self.text}\n</instructions>'


@dataclass(frozen=True)
class Rule:
    """A file of `.claude/rules` that holds only for some paths."""

    place: Place
    globs: tuple[str, ...]
    folder: Path
    """The folder that its globs start from."""

    def covers(self, path: Path) -> bool:
        if not path.is_relative_to(self.folder):
            return False
        relative = [path.relative_to(self.folder).as_posix()]
        with suppress(UsageError):
            return any(matching(relative, glob, at_any_depth=True) for glob in self.globs)
        return False


@dataclass
class Gathered:
    """Some instruction files and all that they import, each once and within one size limit."""

    workspace: Path
    files: list[InstructionFile] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)

    def gather(self, places: Iterable[Place], known: Sequence[InstructionFile] = ()) -> None:
        # Breadth first, so that a long import cannot crowd out the file of a nearer folder.
        pending = deque((place, order, "", 0) for order, place in enumerate(places))
        visited: set[Path] = set()
        texts = {"", *(file.text for file in known)}
        room = MAX_CHARS
        found = []
        while pending:
            place, order, importer, depth = pending.popleft()
            source = place.shown(self.workspace)
            if place.real in visited:
                continue
            try:
                text = _instructions_in(place, depth)
                if text not in texts and len(text) > room:
                    raise ValueError(
                        f"it would take the instructions over the limit of {MAX_CHARS:,} characters"
                    )
            except ValueError as error:
                named = f"{source}, which {importer} imports," if importer else source
                self.left_out.append(LeftOut(named, str(error)))
                continue
            visited.add(place.real)
            if text not in texts:
                texts.add(text)
                room -= len(text)
                found.append((order, InstructionFile(source, text, importer)))
            pending += [(each, order, source, depth + 1) for each in self._imports(place, text)]
        self.files += [file for _, file in sorted(found, key=lambda pair: pair[0])]

    def _imports(self, place: Place, text: str) -> Iterator[Place]:
        for name in mentions_in(text):
            path = mentioned_file(name, place.real.parent)
            if path:
                yield Place(path, place.top)
            elif name.lower().endswith(".md"):
                named = f"{name}, which {place.shown(self.workspace)} imports,"
                self.left_out.append(LeftOut(named, "it does not exist", is_fault=False))

    def files_in(self, folder: Place, *, in_any_case: bool = False) -> list[Place]:
        """Return one folder's instruction files. An override stands in for its AGENTS.md."""
        places = {name: folder / name for name in NAMES if lexists(folder.path / name)}
        if in_any_case and AGENTS not in places:
            spelled = min(folder.path.glob("[aA][gG][eE][nN][tT][sS].[mM][dD]"), default=None)
            if spelled:
                places = {AGENTS: folder / spelled.name, **places}
        if not (AGENTS in places and OVERRIDE in places and _has_text(places[OVERRIDE])):
            return list(places.values())
        replaced = places[AGENTS]
        cause = f"{OVERRIDE} replaces it"
        self.left_out.append(LeftOut(replaced.shown(self.workspace), cause, is_fault=False))
        return [place for place in places.values() if place.real != replaced.real]


def _instructions_in(place: Place, depth: int) -> str:
    if depth > MAX_IMPORT_DEPTH:
        raise ValueError(f"imports are followed only {MAX_IMPORT_DEPTH} deep")
    text = read_shareable(place)
    fields, body = split_optional_front_matter(text)
    return body if "paths" in fields else text.strip()


def _has_text(place: Place) -> bool:
    with suppress(ValueError):
        return bool(read_shareable(place).strip())
    return False


class Instructions(Gathered):
    """What every agent is given from the start. It is read once, so the prompt can be cached."""

    def __init__(self, workspace: Path) -> None:
        super().__init__(workspace)
        self.rules: list[Rule] = []
        self._top = repository_folders(workspace)[-1].path
        self.gather([*self._users_own(), *self._repositorys()])

    def _users_own(self) -> Iterator[Place]:
        claude = users_folder("claude")
        for folder in (users_folder("codex"), users_folder("opencode"), claude):
            yield from self.files_in(folder)
        yield from self._sort_rules(claude / "rules", self.workspace)
        yield from self.files_in(Place(user_folder()))

    def _repositorys(self) -> list[Place]:
        places = []
        for folder in reversed(repository_folders(self.workspace)):
            places += self.files_in(folder, in_any_case=True)
            places += self._sort_rules(folder / ".claude/rules", folder.path)
        return places or in_repository(self.workspace, *FALLBACKS)[::-1]

    def _sort_rules(self, rules: Place, folder: Path) -> Iterator[Place]:
        """Yield the rules that always hold, and keep the others for when their paths are touched."""
        for place in markdown_files(rules):
            globs = []
            with suppress(ValueError):  # Gathering it reports the cause.
                fields, _ = split_optional_front_matter(read_shareable(place))
                globs = globs_in(fields.get("paths", ""))
            if globs:
                self.rules.append(Rule(place, tuple(globs), folder))
            else:
                yield place

    @property
    def prompt(self) -> str:
        blocks = [file.block for file in self.files]
        return "\n\n".join([_INTRODUCTION, *blocks]) if blocks else ""

    def further_for(self, root: Root, path: Path) -> Gathered:
        """Return what else holds for a path below the root, as the agent's own files have it."""
        top = root.copy.tree if root.copy else self._top
        further = Gathered(root.path)
        relative = path.relative_to(root.path)
        places = []
        folder = root.path
        for name in relative.parts:
            folder /= name
            if holds_packages(folder):
                break  # What a dependency tells its own contributors is not about this project.
            places += further.files_in(Place(folder, top))
        further.gather(places, known=self.files)
        # Rules were found in the user's own files, and a copy lacks them if git ignores them.
        further.workspace = self.workspace
        rules = [rule.place for rule in self.rules if rule.covers(self.workspace / relative)]
        further.gather(rules, known=[*self.files, *further.files])
        return further
