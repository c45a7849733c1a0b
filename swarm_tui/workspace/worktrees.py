"""A private copy of the workspace for each member that writes.

These are not `git worktree`s, which share the user's stash and branches. Each copy has a small
repository of its own for the member to use, and a second one beside it, out of the member's
reach, from which its changes are read.
"""

import asyncio
import json
import re
import shutil
import subprocess
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from time import monotonic
from typing import TypeVar

from swarm_tui.errors import SwarmError
from swarm_tui.files import PROJECT_FOLDER, make_private_folder, replace_file
from swarm_tui.text import some_of
from swarm_tui.workspace.git import Repository, join_paths, run_git, split_paths
from swarm_tui.workspace.leftovers import outputs, own_commits
from swarm_tui.workspace.merge import FileChange, Version, apply_changes, version_of
from swarm_tui.workspace.root import Copy, Root, is_off_limits
from swarm_tui.workspace.snapshot import Snapshot, storable, take_snapshot

T = TypeVar("T")
MAX_PATCH_BYTES = 5_000_000
_MANIFEST = "manifest.json"
_WRITTEN = "written"
_ORIGINALS = "originals"


@dataclass(frozen=True)
class Changes:
    name: str
    folder: Path
    files: list[str]
    patch: str


@dataclass(frozen=True)
class Removal:
    files: list[str]
    """Those that were applied."""
    note: str
    """Where the rest of the member's work was kept, if there was any."""


def _snapshot_of(tree: Path) -> Snapshot:
    return Snapshot(**json.loads((tree.parent / _MANIFEST).read_bytes()))


def note_written(root: Root, path: Path) -> None:
    """A file that a member is about to write on purpose is its work, even where git ignores it."""
    if not root.copy:
        return
    relative = root.relative(path)
    original = root.path.parent / _ORIGINALS / relative
    if relative in _snapshot_of(root.path).generated and path.is_file() and not original.exists():
        original.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, original)
    with (root.path.parent / _WRITTEN).open("ab") as file:
        file.write(join_paths([relative]))


class Worktrees:
    def __init__(self, workspace: Path, session: str) -> None:
        self._workspace = workspace
        self._store = workspace / PROJECT_FOLDER / "worktrees" / session
        self._base = Repository(self._store / ".base", workspace)
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._workspace_lock = threading.Lock()
        self._latest: tuple[float, Snapshot] | None = None
        # Leaves threads for everybody else's reads while many copies are made.
        self._workers = asyncio.Semaphore(3)

    def root(self, name: str) -> Root:
        if not re.fullmatch(r"\w[\w-]*", name):
            raise SwarmError(f"{name!r} cannot name a worktree.")
        return Root(self._store / name / "tree", self._workspace)

    def names(self) -> list[str]:
        found = (manifest.parent.name for manifest in self._store.glob(f"*/{_MANIFEST}"))
        return sorted(found, key=lambda name: (len(name), name))

    async def ensure(self, name: str) -> Root:
        asked_at = monotonic()
        await self._in_thread(name, lambda: self._create(name, asked_at))
        tree = self.root(name).path
        borrowed = tuple(_snapshot_of(tree).dependencies)
        return Root(tree, self._workspace, Copy(tree, self._workspace, borrowed))

    async def changes(self, name: str) -> Changes:
        return await self._in_thread(name, lambda: self._changes(name))

    async def apply(self, name: str) -> Removal:
        """On `SwarmError` both trees are as they were."""
        return await self._in_thread(name, lambda: self._apply(name))

    async def discard(self, name: str) -> None:
        await self._in_thread(name, lambda: self._remove(name))

    async def discard_if_unchanged(self, name: str, is_in_use: Callable[[], bool]) -> str:
        """Returns the note of its `Removal`."""

        def tidy() -> str:
            is_unchanged = self.exists(name) and not is_in_use() and not self._raw_diff(name)
            return self._retire(name, has_changes=False) if is_unchanged else ""

        return await self._in_thread(name, tidy)

    async def close(self) -> None:
        if self._store.exists() and not self.names():
            await asyncio.to_thread(self._delete_store)

    def _delete_store(self) -> None:
        for lock in list(self._locks.values()):
            with lock:  # A copy that was cancelled may still be in the making.
                pass
        if not self.names():
            _delete(self._store)

    async def _in_thread(self, name: str, work: Callable[[], T]) -> T:
        lock = self._locks[name]

        def locked() -> T:
            try:
                with lock:
                    return work()
            except OSError as error:
                raise SwarmError(f"{error.strerror}: {error.filename}") from None

        async with self._workers:
            return await asyncio.to_thread(locked)

    def exists(self, name: str) -> bool:
        return (self.root(name).path.parent / _MANIFEST).exists()

    def _ledger(self, name: str) -> Repository:
        tree = self.root(name).path
        return Repository(tree.parent / "git", tree)

    def _snapshot(self, asked_at: float) -> Snapshot:
        """Members that asked before a snapshot was begun share it."""
        if self._latest is None or self._latest[0] < asked_at:
            make_private_folder(self._store)
            if self._store.resolve() != self._store:
                raise SwarmError(f"{self._store} leads out of the workspace through a link.")
            replace_file(self._store.parent / ".gitignore", b"/*\n")
            self._base.create()
            self._latest = (monotonic(), take_snapshot(self._base))
        return self._latest[1]

    def _create(self, name: str, asked_at: float) -> None:
        if self.exists(name):
            return
        ledger = self._ledger(name)
        own = Repository(ledger.tree / ".git", ledger.tree)
        with self._workspace_lock:
            snapshot = self._snapshot(asked_at)
            _delete(ledger.tree.parent)
            make_private_folder(ledger.tree)
            own.create()
            _copy(self._base.git_dir / "objects", own.git_dir)
        ledger.create()
        (ledger.git_dir / "objects/info/alternates").write_text("../../../.base/objects\n")
        ledger.git("-c", "checkout.workers=0", "read-tree", "--reset", "-u", snapshot.tree)
        shutil.copy2(ledger.git_dir / "index", own.git_dir)
        (own.git_dir / "refs/heads/main").write_text(f"{snapshot.commit}\n")
        for path in snapshot.generated:
            (ledger.tree / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self._workspace / path, ledger.tree / path)
        # Written last: without it, a copy that a crash left half made is made again.
        replace_file(ledger.tree.parent / _MANIFEST, json.dumps(vars(snapshot)).encode())

    def _trees(self, name: str) -> tuple[str, str]:
        """The tree that the member started from, and the one that it has now."""
        ledger = self._ledger(name)
        snapshot, log = _snapshot_of(ledger.tree), ledger.tree.parent / _WRITTEN
        written = split_paths(log.read_bytes()) if log.exists() else []
        borrowed = {*snapshot.dependencies, *snapshot.generated}
        new = [path for path in ledger.untracked() if path not in borrowed]
        if new and snapshot.is_repository:
            # The copy lacks the rules of folders above it, and the user's own.
            answer = run_git(
                self._workspace, "check-ignore", "-z", "--stdin", stdin=join_paths(new)
            )
            ignored = set(split_paths(answer.stdout))
            new = [path for path in new if path not in ignored]
        touched = split_paths(ledger.git("diff-files", "-z", "--name-only"))
        present = storable(ledger, [p for p in (*touched, *new, *written) if not is_off_limits(p)])
        ledger.forget(set(touched).difference(present))
        return snapshot.tree, ledger.record(present)

    def _raw_diff(self, name: str) -> list[tuple[list[str], str]]:
        fields = split_paths(self._ledger(name).git("diff-tree", "-r", "-z", *self._trees(name)))
        return [(entry[1:].split(), path) for entry, path in zip(*[iter(fields)] * 2, strict=True)]

    def _changes(self, name: str) -> Changes:
        ledger = self._ledger(name)
        if not self.exists(name):
            return Changes(name, ledger.tree, [], "")
        trees = self._trees(name)
        files = split_paths(ledger.git("diff-tree", "-r", "-z", "--name-only", *trees))
        patch = ledger.git("diff-tree", "-r", "-p", "-M", *trees)
        text = patch[:MAX_PATCH_BYTES].decode(errors="replace")
        if len(patch) > MAX_PATCH_BYTES:
            text += f"\nThe rest is too long to show. The files are in {ledger.tree}"
        return Changes(name, ledger.tree, files, text)

    def _apply(self, name: str) -> Removal:
        entries = self._raw_diff(name) if self.exists(name) else []
        ids = [blob for fields, _ in entries for blob in fields[2:4] if blob.strip("0")]
        blobs = self._ledger(name).read_blobs(ids) if ids else {}

        def version(mode: str, blob: str) -> Version | None:
            return Version(mode, blobs[blob]) if blob in blobs else None

        originals = self.root(name).path.parent / _ORIGINALS
        changes = [
            FileChange(
                path,
                version(old_mode, old_blob) or version_of(originals / path),
                version(new_mode, new_blob),
            )
            for (old_mode, new_mode, old_blob, new_blob, _), path in entries
        ]
        with self._workspace_lock:
            apply_changes(self._workspace, changes)
        return Removal([change.path for change in changes], self._retire(name, has_changes=True))

    def _retire(self, name: str, *, has_changes: bool) -> str:
        """Remove a copy whose changes are dealt with. One that holds other work is set aside."""
        ledger = self._ledger(name)
        snapshot = _snapshot_of(ledger.tree)
        unrecorded = split_paths(ledger.git("ls-files", "-z", "--others"))
        others = outputs(unrecorded, [*snapshot.generated, *snapshot.dependencies])
        if own_commits(ledger.tree, snapshot.commit, has_changes=has_changes):
            others.insert(0, "a git branch or stash")
        note = ""
        if others:
            shelf = make_private_folder(self._store.parent / "kept" / self._store.name)
            kept = Path(mkdtemp(prefix=f"{name}-", dir=shelf))
            ledger.tree.replace(kept)
            note = (
                f"{name} left work that is not applied ({some_of(others, 4)}). It is kept in {kept}"
            )
        self._remove(name)
        return note

    def _remove(self, name: str) -> None:
        folder = self.root(name).path.parent
        (folder / _MANIFEST).unlink(missing_ok=True)
        _delete(folder)


# In other processes, because thousands of small calls from a thread would slow the screen.
def _delete(folder: Path) -> None:
    subprocess.run(["rm", "-rf", "--", folder], capture_output=True)


def _copy(folder: Path, into: Path) -> None:
    copied = subprocess.run(["cp", "-R", "--", folder, into], capture_output=True, text=True)
    if copied.returncode:
        raise SwarmError(copied.stderr.strip())
