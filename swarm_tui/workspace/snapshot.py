"""The user's tree as it stands, recorded without touching their repository."""

import os
import stat
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from swarm_tui.workspace.git import Repository, is_disposable, run_git, split_paths
from swarm_tui.workspace.root import is_off_limits, is_secret

MAX_GENERATED_FILES = 500
MAX_GENERATED_BYTES = 20_000_000
_DEPENDENCY_FOLDERS = ("node_modules", "vendor", ".yarn", "bower_components", ".pixi")


@dataclass(frozen=True)
class Snapshot:
    tree: str
    commit: str
    dependencies: list[str]
    """Ignored folders that the project needs in order to run, such as its virtual environment."""
    generated: list[str]
    """Ignored files, such as a compiled extension."""
    is_repository: bool


def take_snapshot(base: Repository) -> Snapshot:
    tracked, untracked, ignored = _list(base)
    # Environments are often left unignored in a folder that is no repository.
    environments = tuple(
        p.removesuffix("pyvenv.cfg") for p in untracked if p.endswith("/pyvenv.cfg")
    )
    untracked = [p for p in untracked if not (is_secret(p) or p.startswith(environments))]
    paths = storable(base, [p for p in tracked + untracked if not is_off_limits(p)])
    base.forget(set(base.tracked()).difference(paths))
    tree = base.record(paths)
    commit = base.git("commit-tree", "-m", "The workspace as it stood", tree).decode().strip()
    folders = [p for p in ignored if p.endswith("/") and _holds_dependencies(base.tree / p)]
    files = [p for p in ignored if not (p.endswith("/") or is_secret(p) or is_off_limits(p))]
    plain = (p for p in ignored if p.endswith("/") and p not in folders and not is_disposable(p))
    files += [
        p for folder in plain if not is_off_limits(folder) for p in _few_files(base.tree, folder)
    ]
    small = [p for p in files[:MAX_GENERATED_FILES] if _is_small_file(base.tree / p)]
    linked = [
        p for p in files if (base.tree / p).is_symlink() and _holds_dependencies(base.tree / p)
    ]
    dependencies = [p.rstrip("/") for p in (*folders, *environments, *linked)]
    return Snapshot(tree, commit, dependencies, list(dict.fromkeys(small)), bool(tracked))


def _list(base: Repository) -> tuple[list[str], list[str], list[str]]:
    def users(*options: str) -> list[str]:
        return split_paths(run_git(base.tree, "ls-files", "-z", *options).stdout)

    tracked = list(dict.fromkeys(users("--cached") + users("--cached", "--recurse-submodules")))
    untracked = users("--others", "--exclude-standard")
    if not (tracked or untracked):
        ignored = base.untracked("--ignored", "--directory", index="no-index")
        return [], base.untracked(index="no-index"), ignored
    ignored = users("--others", "--ignored", "--exclude-standard", "--directory")
    return tracked, base.with_nested(untracked), ignored


def storable(repository: Repository, paths: list[str]) -> list[str]:
    """The paths that are files or links now, with a submodule's files in place of its name."""
    top = str(repository.tree)
    is_real_folder: dict[str, bool] = {}
    kept = []
    for path in paths:
        full = f"{top}/{path}"
        folder = full.rpartition("/")[0]
        if folder not in is_real_folder:
            is_real_folder[folder] = os.path.realpath(folder) == folder
        try:
            mode = os.lstat(full).st_mode if is_real_folder[folder] else 0
        except OSError:
            continue
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            kept.append(path)
        elif stat.S_ISDIR(mode) and Path(full, ".git").exists():
            kept += repository.with_nested([f"{path}/"])
    return kept


def _holds_dependencies(folder: Path) -> bool:
    is_environment = any((folder / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
    return is_environment or folder.name in _DEPENDENCY_FOLDERS or folder.suffix == ".egg-info"


def _few_files(top: Path, folder: str) -> list[str]:
    """Those of a small ignored folder, such as generated code. None of a large one."""
    found = list(islice((top / folder).rglob("*"), MAX_GENERATED_FILES // 5 + 1))
    if len(found) > MAX_GENERATED_FILES // 5:
        return []
    paths = [path.relative_to(top).as_posix() for path in found]
    return [p for p in paths if not (is_secret(p) or is_off_limits(p) or is_disposable(p))]


def _is_small_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and path.stat().st_size < MAX_GENERATED_BYTES
