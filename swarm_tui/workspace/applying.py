"""Bringing changes into the user's files: all of them, or none. All functions block.

The new files are first made ready beside the workspace's own, with a plan. Only renames are left
after that, and whoever finds a plan that a crash left behind finishes it.
"""

import json
import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock

from swarm_tui.errors import SwarmError
from swarm_tui.files import APPLYING_FOLDER, make_private_folder, replace_file
from swarm_tui.settings import user_state
from swarm_tui.text import counted, some_of
from swarm_tui.workspace.repository import Change, Repository
from swarm_tui.workspace.root import is_off_limits
from swarm_tui.workspace.snapshot import storable

Mark = list[int] | None
"""What tells that a file is still the one that we looked at. None is no file."""


class Conflict(SwarmError):
    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = sorted(set(paths))
        super().__init__(f"conflict in {some_of(self.paths)}")


@dataclass(frozen=True)
class Prepared:
    before: str
    after: str
    """Trees of just the files in question: as the user has them, and as they will be."""
    paths: list[str]


def apply_lock(workspace: Path) -> FileLock:
    """To be held from `prepare` until `carry_out` has returned, against other programs."""
    return FileLock(_folder(workspace).with_suffix(".lock"), mode=0o600, thread_local=False)


def prepare(repository: Repository, changes: list[Change]) -> Prepared:
    """Merge the changes with the user's files, and make the result ready. Raises `Conflict`."""
    top = repository.project.top
    marks = {change.path: _mark(top / change.path) for change in changes}
    with repository.scratch() as scratch:
        after = before = repository.index(top, scratch.file).record(storable(top, marks))
    for layer in _layers(changes):
        base = repository.tree_with({change.path: change.before for change in layer})
        theirs = repository.tree_with({change.path: change.after for change in layer})
        merged = repository.merge(base, after, theirs)
        if merged.conflicts:
            raise Conflict(merged.conflicts)
        after = merged.tree
    planned = repository.changes(before, after)
    deleted = {change.path for change in planned if change.after is None}
    if blocked := [c.path for c in planned if _is_blocked(top, c, deleted)]:
        raise Conflict(blocked)
    _stage(repository, planned, marks)
    return Prepared(before, after, [change.path for change in planned])


def carry_out(workspace: Path) -> None:
    """Put the prepared files in place. On `SwarmError` the user's files are as they were."""
    with _plan(workspace) as plan:
        if plan is None:
            return
        try:
            if saved := plan.changed_by_the_user():
                raise SwarmError(f"{some_of(saved)} changed in the meantime")
            for path in plan.marks:
                plan.put_in_place(path)
        except OSError as error:
            plan.take_back()
            raise SwarmError(f"cannot write {path}: {error.strerror}") from None


def finish_interrupted(workspace: Path) -> str:
    """Finish an apply that a crash cut short, if there is one, and return a sentence about it."""
    if not _folder(workspace).is_dir():
        return ""
    with apply_lock(workspace), _plan(workspace) as plan:
        if plan is None:
            return ""
        saved = plan.changed_by_the_user()
        for path in plan.marks:
            if path not in saved:
                plan.put_in_place(path)
        note = f"An apply of {counted(len(plan.marks), 'file')} was cut short, and is now finished."
        if saved:
            note += f" You have changed {some_of(saved)} since, so that was left as you have it."
        return note


def _layers(changes: list[Change]) -> list[list[Change]]:
    """Changes to a file that follow on from each other count as one, so only the last must fit."""
    by_path: dict[str, list[Change]] = defaultdict(list)
    for change in changes:
        earlier = by_path[change.path]
        if earlier and earlier[-1].after == change.before:
            earlier[-1] = Change(change.path, earlier[-1].before, change.after)
        else:
            earlier.append(change)
    depth = max(map(len, by_path.values()), default=0)
    return [[steps[n] for steps in by_path.values() if n < len(steps)] for n in range(depth)]


def _is_blocked(top: Path, change: Change, deleted: set[str]) -> bool:
    """Whether a link, a folder or an unreadable file of the user's is in the way."""
    if is_off_limits(change.path):
        return True
    for parent in reversed(Path(change.path).parents[:-1]):
        if parent.as_posix() in deleted:
            return False
        if (top / parent).is_symlink() or (top / parent).is_file():
            return True
    place = top / change.path
    if change.before or not os.path.lexists(place):
        return False
    inside = (p.relative_to(top).as_posix() for p in place.rglob("*") if not p.is_dir())
    return not (place.is_dir() and deleted.issuperset(inside))


def _mark(path: Path) -> Mark:
    try:
        found = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return None if stat.S_ISDIR(found.st_mode) else [found.st_size, found.st_mtime_ns]


def _folder(workspace: Path) -> Path:
    return workspace / APPLYING_FOLDER


def _stage(repository: Repository, planned: list[Change], marks: dict[str, Mark]) -> None:
    top, workspace = repository.project.top, repository.project.workspace
    staging = Path(mkdtemp(dir=make_private_folder(_folder(workspace))))
    try:
        repository.write_out({change.path: change.after for change in planned}, staging / "new")
        for change in planned:
            if change.before and change.after:
                _keep_permissions(top / change.path, staging / "new" / change.path)
        # Deletions go first, so that a file and a folder can change places.
        ordered = sorted(planned, key=lambda change: change.after is not None)
        plan = {
            "top": str(top),
            "marks": {c.path: marks.get(c.path) if c.before else None for c in ordered},
            "deleted": [change.path for change in planned if change.after is None],
        }
        replace_file(staging / "plan.json", json.dumps(plan).encode())
        # Named outside the workspace, so that a plan that came with a clone is never followed.
        user_state.remember("applying", workspace, staging.name)
    except BaseException:
        shutil.rmtree(staging, ignore_errors=True)
        raise


def _keep_permissions(old: Path, new: Path) -> None:
    if not (old.is_symlink() or new.is_symlink()):
        bits = stat.S_IMODE(old.stat().st_mode)
        is_executable = new.stat().st_mode & stat.S_IXUSR
        if bool(is_executable) != bool(bits & stat.S_IXUSR):
            bits = bits | (bits & 0o444) >> 2 if is_executable else bits & ~0o111
        new.chmod(bits)


@contextmanager
def _plan(workspace: Path) -> Iterator["_Plan | None"]:
    """The plan that is waiting, which is thrown away once it has been dealt with."""
    folder, name = _folder(workspace), user_state.recall("applying", workspace)
    if not (name and (folder / name).is_dir()):
        yield None
        return
    try:
        yield _Plan(folder / name) if (folder / name / "plan.json").exists() else None
    finally:
        (folder / name / "plan.json").unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)


class _Plan:
    def __init__(self, staging: Path) -> None:
        plan = json.loads((staging / "plan.json").read_bytes())
        self.marks: dict[str, Mark] = plan["marks"]
        self._deleted = set(plan["deleted"])
        self._top = Path(plan["top"])
        self._new, self._old = staging / "new", staging / "old"
        self._begun: list[str] = []

    def _is_done(self, path: str) -> bool:
        if path in self._deleted:
            return os.path.lexists(self._old / path)
        return not os.path.lexists(self._new / path)

    def changed_by_the_user(self) -> list[str]:
        return [
            path
            for path, mark in self.marks.items()
            if not self._is_done(path)
            and _mark(self._top / path) != (None if _mark(self._old / path) else mark)
            and not self._lies_behind_a_deletion(path)
        ]

    def _lies_behind_a_deletion(self, path: str) -> bool:
        return any(parent.as_posix() in self._deleted for parent in Path(path).parents)

    def put_in_place(self, path: str) -> None:
        if self._is_done(path):
            return
        self._begun.append(path)
        if self.marks[path] and _mark(self._top / path):
            _move(self._top / path, self._old / path)
        if path in self._deleted:
            self._remove_empty_folders(path)
        else:
            _move(self._new / path, self._top / path)

    def take_back(self) -> None:
        for path in reversed(self._begun):
            with suppress(OSError):
                if path not in self._deleted and self._is_done(path):
                    (self._top / path).unlink()
                    self._remove_empty_folders(path)
                if _mark(self._old / path):
                    _move(self._old / path, self._top / path)

    def _remove_empty_folders(self, path: str) -> None:
        with suppress(OSError):
            for parent in Path(path).parents[:-1]:
                (self._top / parent).rmdir()


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_dir() and not target.is_symlink():
        shutil.rmtree(target)  # Only empty folders are left in it.
    shutil.move(source, target)
