"""Commits in a member's own repository that are no change to its files: a branch or a stash.

They are read by hand, since git would obey the member's own config.
"""

from pathlib import Path


def has_own_commits(git_dir: Path, start: str) -> bool:
    if git_dir.is_symlink():
        return False
    refs = {
        path.relative_to(git_dir).as_posix(): _text(path).strip()
        for path in (git_dir / "refs").rglob("*")
    }
    for line in _text(git_dir / "packed-refs").splitlines():
        commit, _, name = line.partition(" ")
        if name.startswith("refs/"):
            refs[name] = refs.get(name) or commit
    # What is checked out is among the member's changes, and `git bisect` only marks history.
    refs.pop(_text(git_dir / "HEAD").strip().removeprefix("ref: "), None)
    commits = (commit for name, commit in refs.items() if not name.startswith("refs/bisect/"))
    return not {start, ""}.issuperset(commits)


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() and not path.is_symlink() else ""
