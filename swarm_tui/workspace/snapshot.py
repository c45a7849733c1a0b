"""The user's project as it stands, recorded without touching their repository."""

import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from msgspec.structs import replace as replace_fields

from swarm_tui.errors import SwarmError
from swarm_tui.files import replace_file
from swarm_tui.records import Snapshot
from swarm_tui.workspace.git import join_paths, output_of, run_git, split_paths
from swarm_tui.workspace.ignoring import holds_dependencies, is_disposable
from swarm_tui.workspace.repository import Index, Repository
from swarm_tui.workspace.root import is_off_limits, is_secret

MAX_GENERATED_FILES = 500
MAX_GENERATED_BYTES = 20_000_000
"""Of all the ignored files that are copied. The rest are lent."""
SMALL_FOLDER_FILES = 100
RECORDING_TRIES = 3
UNCOMMITTED = "Uncommitted work\n\nThe files as they stood when the members began."
_SUBMODULE = "160000"


@dataclass
class _Listing:
    tracked: list[str] = field(default_factory=list)
    untracked: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    """A folder that is ignored as a whole ends with a slash."""


def take_snapshot(repository: Repository) -> Snapshot:
    project = repository.project
    index = repository.index(project.top, repository.store / "workspace.index")
    head, listing = project.head(), _list(repository, index)
    # Environments are often left unignored in a folder that is no repository.
    environments = tuple(
        path.removesuffix("pyvenv.cfg")
        for path in listing.untracked
        if path.endswith("/pyvenv.cfg")
    )
    untracked = [p for p in listing.untracked if _is_shared(p) and not p.startswith(environments)]
    tree = _record(index, listing.tracked + untracked)
    generated, lent = _sort_ignored(project.top, filter(_is_shared, listing.ignored))
    generated_index = replace(index, file=repository.store / "generated.index")
    return Snapshot(
        commit=_commit(repository, tree, head),
        tree=tree,
        head=head,
        branch=project.branch(),
        generated=_record(generated_index, generated) if generated else None,
        dependencies=tuple(path.rstrip("/") for path in (*lent, *environments)),
    )


def with_additions(repository: Repository, bare: Snapshot) -> Snapshot:
    """Return the snapshot with all that was added to the project's files since, as if ignored."""
    top = repository.project.top
    with repository.scratch() as scratch:
        index = replace(scratch, folder=top)
        index.git("read-tree", bare.tree)
        added = index.paths("--others", "--directory")
        generated, lent = _sort_ignored(top, filter(_is_shared, added))
        index.file.unlink()
        tree = _record(index, generated) if storable(top, generated) else None
    return replace_fields(bare, generated=tree, dependencies=tuple(p.rstrip("/") for p in lent))


def uncommitted_paths(repository: Repository, commit: str) -> list[str]:
    """What the user's git saw as changed, when this commit of uncommitted work was made.

    The commit itself may differ from HEAD in more: it holds the files as they are on disk, with
    their line ends, large files and submodules, and without what a sparse checkout leaves out.
    """
    return split_paths((repository.store / f"uncommitted-{commit}").read_bytes())


def storable(top: Path, paths: Iterable[str]) -> list[str]:
    """The paths that are links or readable files now, and do not lie behind a link."""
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
        if stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and os.access(full, os.R_OK)):
            kept.append(path)
    return kept


def _is_shared(untracked_path: str) -> bool:
    return not (is_secret(untracked_path) or is_off_limits(untracked_path))


def _record(index: Index, paths: list[str], tries: int = RECORDING_TRIES) -> str:
    present = storable(index.folder, paths)
    try:
        return index.record(present, gone=set(index.paths()).difference(present))
    except SwarmError:
        # A file may vanish or shrink while git reads it, as a database's journal does.
        if tries == 1:
            raise
    return _record(index, paths, tries - 1)


def _commit(repository: Repository, tree: str, head: str | None) -> str:
    top = repository.project.top
    if head:
        text = output_of(run_git(top, "--no-replace-objects", "cat-file", "commit", head))
        if text.startswith(f"tree {tree}\n".encode()):
            return repository.store_commit(text)
    commit = repository.commit(tree, head, UNCOMMITTED)
    if repository.project.git_dir:
        options = ("--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules")
        changed = (entry[3:] for entry in split_paths(output_of(run_git(top, "status", *options))))
        recorded = repository.versions(tree)
        paths = (path for path in changed if path in recorded or not os.path.lexists(top / path))
        replace_file(repository.store / f"uncommitted-{commit}", join_paths(paths))
    return commit


def _list(repository: Repository, index: Index) -> _Listing:
    project, listing = repository.project, _Listing()
    if project.git_dir:
        _add_repository(listing, project.top, "")
    else:
        unrecorded = replace(index, file=repository.store / "no-index")
        others = ("--others", "--exclude-standard")
        listing.ignored += unrecorded.paths(*others, "--ignored", "--directory")
        _add_untracked(listing, project.top, unrecorded.paths(*others))
    # The sessions' own repositories are in the project if that is the user's home.
    if repository.store.is_relative_to(project.top):
        ours = f"{repository.store.parent.parent.relative_to(project.top)}/"
        listing.untracked = [path for path in listing.untracked if not path.startswith(ours)]
        listing.ignored = [path for path in listing.ignored if not ours.startswith(path)]
    return listing


def _add_repository(listing: _Listing, top: Path, within: str) -> None:
    def ask(*options: str) -> list[str]:
        return split_paths(run_git(top / within, "ls-files", "-z", *options).stdout)

    modes = {within + entry.partition("\t")[2]: entry[:6] for entry in ask("--stage")}
    for path, mode in modes.items():
        if mode != _SUBMODULE:
            listing.tracked.append(path)
        elif (top / path / ".git").exists():
            _add_repository(listing, top, f"{path}/")
    others = ("--others", "--exclude-standard")
    listing.ignored += [within + path for path in ask(*others, "--ignored", "--directory")]
    _add_untracked(listing, top, [within + path for path in ask(*others)])


def _add_untracked(listing: _Listing, top: Path, paths: list[str]) -> None:
    for path in paths:
        if path.endswith("/"):
            _add_repository(listing, top, path)
        else:
            listing.untracked.append(path)


def _sort_ignored(top: Path, ignored: Iterable[str]) -> tuple[list[str], list[str]]:
    """The ignored files to copy, such as a compiled extension, and the paths to lend."""
    lent: list[str] = []
    candidates: dict[str, list[str]] = {}
    for path in sorted(ignored):
        if lent and lent[-1].endswith("/") and path.startswith(lent[-1]):
            continue
        if not os.path.isdir(top / path):  # noqa: PTH112 (`Path.is_dir` raises where access is denied)
            candidates[path] = [path]
        elif not os.access(top / path, os.R_OK | os.X_OK):
            continue
        elif holds_dependencies(top / path):
            lent.append(path)
        elif path.endswith("/") and not is_disposable(path):
            inside = list(islice((top / path).rglob("*"), SMALL_FOLDER_FILES + 1))
            if len(inside) > SMALL_FOLDER_FILES:
                lent.append(path)
            else:
                names = (found.relative_to(top).as_posix() for found in inside)
                candidates[path] = [n for n in names if _is_shared(n) and not is_disposable(n)]
    sizes = {path: _size(top, files) for path, files in candidates.items()}
    copied: list[str] = []
    room = MAX_GENERATED_BYTES
    for path in sorted(sizes, key=sizes.__getitem__):
        if sizes[path] <= room and len(copied) < MAX_GENERATED_FILES:
            copied += candidates[path]
            room -= sizes[path]
        elif len(lent) < MAX_GENERATED_FILES and not is_disposable(path):
            lent.append(path)
    return copied, lent


def _size(top: Path, paths: list[str]) -> int:
    total = 0
    for path in paths:
        try:
            total += (top / path).lstat().st_size
        except OSError:
            continue
    return total
