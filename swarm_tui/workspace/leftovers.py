"""Work in a member's copy that is no change to its files, and so would vanish with the copy."""

from collections.abc import Iterable
from pathlib import Path

from swarm_tui.workspace.git import is_disposable


def own_commits(tree: Path, start: str, *, has_changes: bool) -> bool:
    """A stash or a branch. Read by hand, since git would obey the member's own config."""
    git_dir = tree / ".git"
    refs = {
        path.relative_to(git_dir).as_posix(): _text(path).strip()
        for path in (git_dir / "refs").rglob("*")
    }
    for line in _text(git_dir / "packed-refs").splitlines():
        commit, _, name = line.partition(" ")
        if name.startswith("refs/"):
            refs[name] = refs.get(name) or commit
    if has_changes:
        # What is checked out is among the changes.
        refs.pop(_text(git_dir / "HEAD").strip().removeprefix("ref: "), None)
    return not {start, ""}.issuperset(refs.values())


def outputs(ignored: Iterable[str], copied: Iterable[str]) -> list[str]:
    """Ignored files that a command made, other than caches and build products."""
    known = set(copied)
    return [path for path in ignored if path not in known and not is_disposable(path)]


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() and not path.is_symlink() else ""
