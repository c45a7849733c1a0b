"""Where agent programs keep their files, in a repository and in the user's home."""

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from os.path import lexists, realpath
from pathlib import Path

from swarm_tui.files import read_user_file
from swarm_tui.text import printable

HOME_VARIABLE = "SWARM_TUI_CONVENTIONS_HOME"
MAX_FOLDERS = 2000
_PROGRAM_FOLDERS = {
    # The usual folder in the home, the variable that moves it, and what is added to its value.
    "claude": (".claude", "CLAUDE_CONFIG_DIR", ""),
    "codex": (".codex", "CODEX_HOME", ""),
    "copilot": (".copilot", "COPILOT_HOME", ""),
    "opencode": (".config/opencode", "XDG_CONFIG_HOME", "opencode"),
    "agents": (".agents", "", ""),
}


@dataclass(frozen=True)
class Place:
    """A file or folder, together with whose it is."""

    path: Path
    top: Path | None = None
    """The repository that it came with, and must not lead out of. None means the user's own."""

    def __truediv__(self, name: str) -> "Place":
        return Place(self.path / name, self.top)

    @property
    def real(self) -> Path:
        return Path(realpath(self.path))

    @property
    def leads_outside(self) -> bool:
        return self.top is not None and not self.real.is_relative_to(self.top)

    def shown(self, workspace: Path) -> str:
        """Return its path from the workspace, or from the home if it is the user's own."""
        if self.top:
            return printable(os.path.relpath(self.path, workspace))
        home = _home()
        is_in_home = self.path.is_relative_to(home)
        return printable(f"~/{self.path.relative_to(home)}" if is_in_home else str(self.path))

    def read(self) -> str:
        """Raises `ValueError` with the cause."""
        if self.leads_outside:
            raise ValueError("it leads outside the repository; put a copy of it inside")
        return read_user_file(self.path)


def _home() -> Path:
    return Path(os.getenv(HOME_VARIABLE) or Path.home())


def users_folder(program: str) -> Place:
    """Return the folder in which another program keeps the user's own files."""
    usual, variable, below = _PROGRAM_FOLDERS[program]
    moved_to = "" if os.getenv(HOME_VARIABLE) else os.getenv(variable)
    return Place(Path(moved_to, below).expanduser() if moved_to else _home() / usual)


def repository_folders(workspace: Path) -> list[Place]:
    """Return the workspace and each folder above it, up to the top of its repository."""
    workspace = workspace.resolve()
    folders = [workspace, *workspace.parents]
    top = next((folder for folder in folders if lexists(folder / ".git")), workspace)
    if Path(realpath(Path.home())).is_relative_to(top):
        top = workspace  # A repository of dotfiles does not own all that lies below it.
    return [Place(folder, top) for folder in folders[: folders.index(top) + 1]]


def in_repository(workspace: Path, *names: str) -> list[Place]:
    """Return what exists under these names in those folders, the nearest first."""
    places = [folder / name for folder in repository_folders(workspace) for name in names]
    # With the home as the workspace, its .claude is still the user's and not a clone's.
    own = [users_folder(program).path for program in _PROGRAM_FOLDERS]
    return [
        place
        for place in places
        if lexists(place.path) and not any(place.path.parent == folder for folder in own)
    ]


def markdown_files(folder: Place, leaf: str = "") -> Iterator[Place]:
    """Yield the Markdown files at any depth, but for READMEs and hidden ones.

    Of a folder that holds a file named `leaf`, only that file is yielded. A folder that leads
    outside its repository is yielded in place of its files, so that reading it gives the cause.
    """
    pending = deque([folder])
    visited: set[Path] = set()
    while pending and len(visited) < MAX_FOLDERS:
        current = pending.popleft()
        if current.leads_outside:
            yield current
        elif current.real not in visited:
            visited.add(current.real)
            _, folders, files = next(os.walk(current.path), ("", [], []))
            leaves = [name for name in files if name.lower() == leaf.lower()]
            if leaves and current != folder:
                yield current / min(leaves)
                continue
            pending += [current / name for name in sorted(folders) if not name.startswith(".")]
            yield from (current / name for name in sorted(files) if _is_wanted(name))


def _is_wanted(name: str) -> bool:
    lowered = name.lower()
    return lowered.endswith(".md") and lowered != "readme.md" and not name.startswith(".")
