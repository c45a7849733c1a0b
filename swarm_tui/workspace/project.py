"""The user's side: their repository, or the plain folder that stands in for one."""

import os
from dataclasses import dataclass
from pathlib import Path

from swarm_tui.workspace.git import IDENTITY, run_git

_OURSELVES = f"{IDENTITY['GIT_AUTHOR_NAME']} <{IDENTITY['GIT_AUTHOR_EMAIL']}>"


@dataclass(frozen=True)
class Project:
    workspace: Path
    top: Path
    """What members get a copy of. The workspace is this folder or lies inside it."""
    git_dir: Path | None = None
    """Where the history is. A plain folder has none."""
    author: str = _OURSELVES

    def ask(self, *arguments: str) -> str:
        """What the user's git prints, or nothing if it fails."""
        return _answer(self.top, *arguments) if self.git_dir else ""

    def head(self) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "HEAD^{commit}") or None

    def branch(self) -> str | None:
        return self.ask("symbolic-ref", "--quiet", "--short", "HEAD") or None

    def ignore_rules(self) -> bytes:
        """Those that no `.gitignore` holds, and that a copy would therefore lack."""
        if self.git_dir is None:
            return b""
        usual = Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
        personal = self.top / (self.ask("config", "--path", "core.excludesFile") or usual)
        files = (personal, self.git_dir / "info/exclude")
        return b"\n".join(path.read_bytes() for path in files if path.is_file())


def find_project(workspace: Path) -> Project:
    options = ("--path-format=absolute", "--show-toplevel", "--git-common-dir")
    places = _answer(workspace, "rev-parse", *options).split("\n")
    if len(places) != 2:
        return Project(workspace, workspace)
    top, git_dir = (Path(place).resolve() for place in places)
    # A folder that merely lies below a repository, such as one of dotfiles, is not part of it.
    is_part = not Path.home().is_relative_to(top) and workspace.is_relative_to(top)
    if top != workspace and not (is_part and _answer(workspace, "ls-files")):
        return Project(workspace, workspace)
    name, email = (_answer(top, "config", key) for key in ("user.name", "user.email"))
    return Project(workspace, top, git_dir, f"{name} <{email}>" if name and email else _OURSELVES)


def _answer(folder: Path, *arguments: str) -> str:
    finished = run_git(folder, *arguments)
    return "" if finished.returncode else os.fsdecode(finished.stdout).removesuffix("\n")
