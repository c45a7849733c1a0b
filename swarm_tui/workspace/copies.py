"""Copies of the project: places to work, which are used again and again. All methods block.

A copy is no `git worktree`, which would share its stash and branches. It has a small repository of
its own for the member to use. Its changes are read with an index that lies beside it, out of the
member's reach.
"""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import msgspec

from swarm_tui.files import make_private_folder, replace_file
from swarm_tui.records import Snapshot
from swarm_tui.text import some_of
from swarm_tui.workspace.git import THREADS, join_paths, split_paths
from swarm_tui.workspace.ignoring import is_disposable
from swarm_tui.workspace.leftovers import has_own_commits
from swarm_tui.workspace.lending import written_to_layers
from swarm_tui.workspace.repository import Index, Repository
from swarm_tui.workspace.root import Copy, Root, is_off_limits
from swarm_tui.workspace.scratch import clear_way
from swarm_tui.workspace.snapshot import storable

COPIES = "copies"
KEPT = "kept"
_WRITTEN = "written"
_CHECKOUT_WORKERS = max(1, (os.cpu_count() or 1) // THREADS)
"""Several copies are filled at once, and more workers than cores make them all slower."""


class _Contents(msgspec.Struct):
    owner: str | None
    """The member whose build products and other leftovers are in it."""
    snapshot: Snapshot
    base: str
    tree: str | None
    """What its files were when we last looked. None while they are being changed."""


def note_written(root: Root, path: Path) -> None:
    """A file that a member writes on purpose is its work, even where git ignores it."""
    if root.copy:
        with (root.copy.tree.parent / _WRITTEN).open("ab") as file:
            file.write(join_paths([path.relative_to(root.copy.tree).as_posix()]))


def starting_points(copy: Copy) -> tuple[str, str]:
    """Returns the commit that the work in this copy began from, and that of the user's snapshot."""
    contents = _contents_of(copy.tree.parent)
    assert contents
    return contents.base, contents.snapshot.commit


@dataclass(frozen=True)
class CopyFolder:
    repository: Repository
    folder: Path

    @classmethod
    def named(cls, repository: Repository, name: str) -> "CopyFolder":
        return cls(repository, repository.store / COPIES / Path(name).name)

    @staticmethod
    def has_owner(folder: Path) -> bool:
        contents = _contents_of(folder)
        return bool(contents and contents.owner)

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    def root(self, snapshot: Snapshot) -> Root:
        project = self.repository.project
        copy = Copy(self.tree, project.top, snapshot.dependencies, self.repository.lent_objects())
        return Root(self.tree / project.workspace.relative_to(project.top), project.workspace, copy)

    def fill(self, owner: str | None, snapshot: Snapshot, base: str, commit: str) -> str:
        """Make its files those of `commit`, with HEAD at `base`. Returns a note on what was shelved.

        An owner keeps its ignored files from one filling to the next. With no owner, none are kept.
        """
        old = _contents_of(self.folder)
        wanted = _Contents(owner, snapshot, base, self.repository.tree_of(commit))
        if owner and old == wanted:
            return ""
        is_same_owner = bool(owner and old and old.owner == owner)
        note = self.shelve(with_outputs=not is_same_owner)
        make_private_folder(self.tree)
        self._write(_Contents(owner if is_same_owner else None, snapshot, base, None))
        (self.folder / _WRITTEN).unlink(missing_ok=True)
        self._remove_own_repository()
        ledger = self._index("index")
        ledger.unlock()
        ledger.git(
            "-c", f"checkout.workers={_CHECKOUT_WORKERS}", "read-tree", "--reset", "-u", commit
        )
        if old:
            ledger.git("clean", "-ffdq", *(() if is_same_owner else ("-x",)))
        self._add_generated(snapshot)
        self._make_own_repository(base, has_changes=commit != base)
        self.root(snapshot).path.mkdir(parents=True, exist_ok=True)
        self._write(wanted)
        return note

    def save(self) -> str | None:
        """The tree that its files make now, or None if the copy is gone."""
        contents, ledger = _contents_of(self.folder), self._index("index")
        if contents is None:
            return None
        log = self.folder / _WRITTEN
        on_purpose = split_paths(log.read_bytes()) if log.exists() else []
        tracked = set(ledger.paths())
        on_purpose += [path for path in self._staged() if path not in tracked]
        generated = self.repository.versions(contents.snapshot.generated)
        new = [path for path in ledger.untracked() if path not in generated]
        touched = split_paths(ledger.git("diff-files", "-z", "--name-only"))
        touched = [path for path in touched if not is_off_limits(path)]
        new = [path for path in new if not _is_lent(path, contents.snapshot)]
        changed = [path for path in (*touched, *new, *on_purpose) if not is_off_limits(path)]
        present = storable(self.tree, changed)
        contents.tree = ledger.record(present, gone=set(touched).difference(present))
        self._write(contents)
        return contents.tree

    def shelve(self, *, with_outputs: bool = True) -> str:
        """Move out what the owner made that no commit holds, and return a note that says where."""
        contents = _contents_of(self.folder)
        if contents is None or contents.owner is None:
            return ""
        outputs, deleted = {}, []
        if with_outputs:
            outputs = {path: self.tree / path for path in self._outputs(contents.snapshot)}
            for path, stored in written_to_layers(self.tree).items():
                if not stored.is_symlink() and stored.is_char_device():
                    stored.unlink()
                    deleted.append(path)
                elif not is_disposable(path):
                    outputs[path] = stored
        notes = []
        has_commits = has_own_commits(self.tree / ".git", contents.base)
        if outputs or has_commits:
            contents.tree = None
            self._write(contents)
            notes.append(self._keep(contents.owner, outputs, has_commits=has_commits))
        if deleted:
            notes.append(
                f"{contents.owner} deleted files that git ignores ({some_of(deleted, 4)}). "
                "That is not applied, so delete them yourself if you want them gone."
            )
        return "\n".join(notes)

    def _keep(self, owner: str, outputs: dict[str, Path], *, has_commits: bool) -> str:
        shelves = make_private_folder(self.repository.store / KEPT)
        shelf = Path(mkdtemp(prefix=f"{owner}-", dir=shelves))
        own_repository = {".git": self.tree / ".git"} if has_commits else {}
        for path, stored in (outputs | own_repository).items():
            shutil.move(stored, clear_way(shelf, Path(path)))
        what = some_of([*["a git branch or stash"] * has_commits, *outputs], 4)
        return f"{owner} left work that is in no commit ({what}). It is kept in {shelf}"

    def adopt(self, owner: str, snapshot: Snapshot, base: str, index: Path) -> None:
        """Take over files that were checked out from `base` with another index."""
        shutil.copy2(index, self.folder / "index")
        if snapshot.generated:
            self._index("generated").git("read-tree", snapshot.generated)
        self._write(_Contents(owner, snapshot, base, None))

    def _index(self, name: str) -> Index:
        return self.repository.index(self.tree, self.folder / name)

    def _write(self, contents: _Contents) -> None:
        replace_file(self.folder / "contents.json", msgspec.json.encode(contents))

    def _add_generated(self, snapshot: Snapshot) -> None:
        generated = self._index("generated")
        generated.unlock()
        generated.file.unlink(missing_ok=True)
        if snapshot.generated:
            generated.git("read-tree", snapshot.generated)
            # Without --force, a file that the commit or the owner has put there stays.
            generated.run("checkout-index", "--all", "--quiet")

    def _remove_own_repository(self) -> None:
        """Nothing is ever written into it, because the member may have put links there."""
        own = self.tree / ".git"
        if own.is_dir() and not own.is_symlink():
            shutil.rmtree(own)
        own.unlink(missing_ok=True)

    def _make_own_repository(self, base: str, *, has_changes: bool) -> None:
        own = self.tree / ".git"
        self.repository.lay_out(own, "main")
        (own / "refs/heads/main").write_text(f"{base}\n")
        shutil.copy2(self.folder / "index", own)
        if has_changes:
            self._index("tree/.git/index").git("read-tree", "--reset", base)

    def _staged(self) -> list[str]:
        """What the member has told its own git to track, which may be a file that is ignored."""
        theirs = self._index("tree/.git/index")
        if not theirs.file.is_file() or theirs.file.resolve() != theirs.file:
            return []
        return split_paths(theirs.run("ls-files", "-z").stdout)

    def _outputs(self, snapshot: Snapshot) -> list[str]:
        """Ignored files that a command made or changed, other than caches and build products."""
        ledger, generated = self._index("index"), self._index("generated")
        unchanged = set(generated.paths()).difference(generated.paths("--modified"))
        ignored = ledger.paths("--others", "--ignored", "--exclude-standard")
        changed = [path for path in ignored if not (path in unchanged or is_disposable(path))]
        return [p for p in changed if not (_is_lent(p, snapshot) and _is_stand_in(self.tree / p))]


def _contents_of(folder: Path) -> _Contents | None:
    path = folder / "contents.json"
    return msgspec.json.decode(path.read_bytes(), type=_Contents) if path.exists() else None


def _is_stand_in(path: Path) -> bool:
    """A lent path is a link in the copy, or an empty file to mount on, unless it was replaced."""
    return path.is_symlink() or not path.stat().st_size


def _is_lent(path: str, snapshot: Snapshot) -> bool:
    return any(f"{path}/".startswith(f"{lent}/") for lent in snapshot.dependencies)
