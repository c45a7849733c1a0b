"""Bringing a member's changes into the user's tree: all of them, or none."""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from swarm_tui.errors import SwarmError
from swarm_tui.files import replace_file
from swarm_tui.text import some_of
from swarm_tui.workspace.git import run_git
from swarm_tui.workspace.root import is_off_limits

FILE, EXECUTABLE, LINK = "100644", "100755", "120000"


@dataclass(frozen=True)
class Version:
    mode: str
    content: bytes


@dataclass(frozen=True)
class FileChange:
    path: str
    before: Version | None
    after: Version | None


class Conflict(SwarmError):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"conflict in {some_of(paths)}")


def apply_changes(workspace: Path, changes: list[FileChange]) -> None:
    deleted = {change.path for change in changes if change.after is None}
    planned, conflicts = [], []
    for change in changes:
        try:
            current = _current(workspace, change.path, deleted)
            planned.append(FileChange(change.path, current, _merge(change, current)))
        except Conflict:
            conflicts.append(change.path)
    if conflicts:
        raise Conflict(conflicts)
    # Deletions go first, so that a file and a folder can change places.
    planned.sort(key=lambda change: change.after is not None)
    done: list[FileChange] = []
    try:
        for change in planned:
            if change.after != change.before:
                done.append(change)
                _put(workspace, change.path, change.after)
    except OSError as error:
        for change in reversed(done):
            with suppress(OSError):
                _put(workspace, change.path, change.before)
        raise SwarmError(f"cannot write {done[-1].path}: {error.strerror}") from None


def version_of(file: Path) -> Version | None:
    if file.is_symlink():
        return Version(LINK, os.fsencode(file.readlink()))
    if not file.is_file():
        return None
    return Version(EXECUTABLE if file.stat().st_mode & stat.S_IXUSR else FILE, file.read_bytes())


def _current(workspace: Path, path: str, deleted: set[str]) -> Version | None:
    if is_off_limits(path):
        raise Conflict([path])
    for parent in reversed(Path(path).parents[:-1]):
        if parent.as_posix() in deleted:
            return None
        if (workspace / parent).is_symlink() or (workspace / parent).is_file():
            raise Conflict([path])
    file = workspace / path
    if version := version_of(file):
        return version
    inside = (p.relative_to(workspace).as_posix() for p in file.rglob("*") if not p.is_dir())
    if file.exists() and not (file.is_dir() and deleted.issuperset(inside)):
        raise Conflict([path])
    return None


def _merge(change: FileChange, current: Version | None) -> Version | None:
    before, after = change.before, change.after
    if current in (before, after):
        return after
    if not (before and after and current) or LINK in (before.mode, after.mode, current.mode):
        raise Conflict([change.path])
    mode = current.mode if after.mode == before.mode else after.mode
    if after.content in (before.content, current.content):
        return Version(mode, current.content)
    if current.content == before.content:
        return Version(mode, after.content)
    with TemporaryDirectory() as folder:
        for name, version in (("ours", current), ("base", before), ("theirs", after)):
            Path(folder, name).write_bytes(version.content)
        merged = run_git(Path(folder), "merge-file", "--stdout", "ours", "base", "theirs")
    if merged.returncode:
        raise Conflict([change.path])
    return Version(mode, merged.stdout)


def _put(workspace: Path, path: str, version: Version | None) -> None:
    file = workspace / path
    if version is None:
        file.unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(path).parents[:-1]:
                (workspace / parent).rmdir()
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    if version.mode == LINK:
        file.unlink(missing_ok=True)
        file.symlink_to(os.fsdecode(version.content))
        return
    bits = stat.S_IMODE(file.stat().st_mode) if file.is_file() else 0o644
    executable = (bits & 0o444) >> 2 if version.mode == EXECUTABLE else 0
    replace_file(file, version.content, bits & ~0o111 | executable)
