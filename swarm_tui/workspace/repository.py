"""A session's own repository, outside the workspace. All of its methods block.

We write to `own/`, and never look at the user's objects while we do. So every tree that we make
is whole without them, and their `git gc` can take nothing but old history. Members read through
`objects/`, which lends both.
"""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory
from typing import NamedTuple

from swarm_tui.files import make_private_folder, replace_file
from swarm_tui.workspace.git import (
    check_for_full_disk,
    git_version,
    join_paths,
    output_of,
    run_git,
    split_paths,
)
from swarm_tui.workspace.ignoring import NEVER_WORK
from swarm_tui.workspace.project import Project

TRUNK_MARKER = "<<<<<<< trunk"
MANY_FILES = 200
_BYTES_AS_THEY_ARE = "* -text -filter -ident -working-tree-encoding !eol !diff\n"
# Left to itself, git holds a large file in memory twice: as it is, and as it lies in its pack.
_STREAMING = (
    *("-c", "core.bigFileThreshold=16m"),
    *("-c", "core.packedGitWindowSize=16m"),
    *("-c", "core.packedGitLimit=64m"),
)
# Without this, glibc hands zlib's buffers back after each file, which doubles a snapshot's time.
_KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": "8000000"}


class Version(NamedTuple):
    mode: str
    blob: str


@dataclass(frozen=True)
class Change:
    path: str
    before: Version | None
    after: Version | None


@dataclass(frozen=True)
class Merged:
    tree: str
    """With markers in the files that conflict."""
    conflicts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Index:
    """A folder of files and our record of it. No config of the user's or a member's is in effect."""

    git_dir: Path
    folder: Path
    file: Path

    def run(self, *arguments: str, stdin: bytes = b"", **env: str) -> CompletedProcess[bytes]:
        env |= {
            "GIT_DIR": str(self.git_dir),
            "GIT_OBJECT_DIRECTORY": str(self.git_dir / "own"),
            "GIT_WORK_TREE": str(self.folder),
            "GIT_INDEX_FILE": str(self.file),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "XDG_CONFIG_HOME": os.devnull,
            **_KEEP_FREED_MEMORY,
        }
        finished = run_git(self.folder, *_STREAMING, *arguments, stdin=stdin, env=env)
        check_for_full_disk(finished, self.git_dir.parent)
        return finished

    def git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return output_of(self.run(*arguments, stdin=stdin))

    def paths(self, *options: str) -> list[str]:
        return split_paths(self.git("ls-files", "-z", *options))

    def untracked(self) -> list[str]:
        """Files that are not ignored, with those of any repository nested in the folder."""
        found = []
        for path in self.paths("--others", "--exclude-standard"):
            if path.endswith("/"):
                nested = replace(self, folder=self.folder / path, file=self.git_dir / "no-index")
                found += [path + name for name in nested.untracked()]
            else:
                found.append(path)
        return found

    def unlock(self) -> None:
        """A git that was killed leaves its lock behind."""
        Path(f"{self.file}.lock").unlink(missing_ok=True)

    def record(self, present: list[str], gone: Iterable[str] = ()) -> str:
        """Take these files as they are now, and return the tree of all that is recorded."""
        self.unlock()
        self.forget(gone)
        if present:
            # With this threshold, a newer git writes one pack and not a file for each object.
            is_packed = len(present) > MANY_FILES and git_version() >= (2, 38)
            self.git(
                *(("-c", "core.bigFileThreshold=1") if is_packed else ()),
                *("-c", "core.compression=1"),
                *("update-index", "--add", "--remove", "--replace", "-z", "--stdin"),
                stdin=join_paths(present),
            )
        return self.tree()

    def put(self, versions: Mapping[str, Version | None]) -> None:
        """Record these versions without looking at the folder. None drops a file."""
        if self.file.exists():
            self.forget(path for path, version in versions.items() if version is None)
        lines = (f"{v.mode} {v.blob}\t{path}" for path, v in versions.items() if v)
        self.git("update-index", "-z", "--index-info", stdin=join_paths(lines))

    def forget(self, paths: Iterable[str]) -> None:
        if listed := join_paths(paths):
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=listed)

    def tree(self) -> str:
        return self.git("write-tree").decode().strip()


class Repository:
    def __init__(self, store: Path, project: Project, git_dir: Path | None = None) -> None:
        self.store = store
        self.project = project
        self.git_dir = git_dir or store / "repository"
        self.history = store / "history"
        """A link to the user's objects. In the sandbox, where their `.git` is hidden, it is a mount."""
        self._format = ""
        self._ignore_rules = b""
        self._trees: dict[str, str] = {}
        self._plain = self.index(self.git_dir, self.git_dir / "no-index")

    def create(self) -> None:
        """Make it, or bring it up to date with a project that has been moved."""
        make_private_folder(self.store)
        (self.git_dir / "own").mkdir(parents=True, exist_ok=True)
        objects = self.project.git_dir / "objects" if self.project.git_dir else None
        if not (self.history.is_symlink() and self.history.readlink() == objects):
            self.history.unlink(missing_ok=True)
            if objects:
                self.history.symlink_to(objects)
        self._format = self.object_format()
        self._ignore_rules = self.project.ignore_rules()
        self.lay_out(self.git_dir, "trunk")

    def object_format(self) -> str:
        return self.project.ask("rev-parse", "--show-object-format")

    def lay_out(self, git_dir: Path, branch: str) -> None:
        """Write a repository that borrows our objects. It is quicker than `git init`, with no hooks."""
        for folder in ("objects/info", "refs/heads", "info"):
            (git_dir / folder).mkdir(parents=True, exist_ok=True)
        lent = "".join(f"{target}\n" for _, target in self.lent_objects())
        files = {
            "HEAD": f"ref: refs/heads/{branch}\n".encode(),
            "info/attributes": _BYTES_AS_THEY_ARE.encode(),
            "info/exclude": "\n".join([*NEVER_WORK, ""]).encode() + self._ignore_rules,
            "objects/info/alternates": os.fsencode(lent),
        }
        if self._format == "sha256":
            files["config"] = (
                b"[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat=sha256\n"
            )
        if self.project.git_dir and (self.project.git_dir / "shallow").is_file():
            files["shallow"] = (self.project.git_dir / "shallow").read_bytes()
        for name, content in files.items():
            # Opening a session again must take no space, or a full disk could not be cleared.
            path = git_dir / name
            if not path.exists() or path.read_bytes() != content:
                replace_file(path, content)

    def lent_objects(self) -> tuple[tuple[Path, Path], ...]:
        own, theirs = self.git_dir / "own", self.project.git_dir
        return ((own, own), (theirs / "objects", self.history)) if theirs else ((own, own),)

    def index(self, folder: Path, file: Path) -> Index:
        return Index(self.git_dir, folder, file)

    @contextmanager
    def scratch(self) -> Iterator[Index]:
        """An empty folder with an empty index."""
        with TemporaryDirectory(prefix="scratch-", dir=self.store) as name:
            Path(name, "files").mkdir()
            yield self.index(Path(name, "files"), Path(name, "index"))

    def git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return self._plain.git(*arguments, stdin=stdin)

    def has(self, commit: str) -> bool:
        return not self._plain.run("cat-file", "-e", commit).returncode

    def tree_of(self, commit: str) -> str:
        """Return the tree that the id of a commit or of a tree stands for, which never changes."""
        if commit not in self._trees:
            found = self.git("rev-parse", "--verify", f"{commit}^{{tree}}")
            self._trees[commit] = found.decode().strip()
        return self._trees[commit]

    def commit(self, tree: str, parent: str | None, message: str) -> str:
        """Written by hand, because `commit-tree` would want the parent's object here."""
        stamp = f"{self.project.author} {int(time.time())} {time.strftime('%z')}"
        parents = [f"parent {parent}"] if parent else []
        lines = [f"tree {tree}", *parents, f"author {stamp}", f"committer {stamp}", "", message, ""]
        commit = self.store_commit("\n".join(lines).encode(errors="replace"))
        self._trees[commit] = tree
        return commit

    def store_commit(self, text: bytes) -> str:
        written = self.git("hash-object", "-t", "commit", "-w", "--stdin", stdin=text)
        return written.decode().strip()

    def message_of(self, commit: str) -> str:
        text = self.git("cat-file", "commit", commit).decode(errors="replace")
        return text.partition("\n\n")[2].strip()

    def name(self, branch: str, commit: str) -> None:
        """The journal is what counts. Branches are for somebody who looks in with git."""
        replace_file(self.git_dir / "refs/heads" / branch, f"{commit}\n".encode())

    def changes(self, before: str, after: str) -> list[Change]:
        if before == after:
            return []
        fields = split_paths(self.git("diff-tree", "-r", "-z", "--no-renames", before, after))
        changes = []
        for entry, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, status = entry[1:].split()
            old = None if status == "A" else Version(old_mode, old_blob)
            new = None if status == "D" else Version(new_mode, new_blob)
            changes.append(Change(path, old, new))
        return changes

    def versions(self, tree: str | None) -> dict[str, Version]:
        versions = {}
        for entry in split_paths(self.git("ls-tree", "-r", "-z", tree)) if tree else ():
            about, _, path = entry.partition("\t")
            mode, _, blob = about.split()
            versions[path] = Version(mode, blob)
        return versions

    def tree_with(self, versions: Mapping[str, Version | None], base: str | None = None) -> str:
        """A tree of just these files, or of `base` with these in place of its own."""
        with self.scratch() as index:
            if base:
                index.git("read-tree", base)
            index.put(versions)
            return index.tree()

    def write_out(self, versions: Mapping[str, Version | None], folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        with self.scratch() as index:
            index.put(versions)
            replace(index, folder=folder).git("checkout-index", "--all", "--force")

    def merge(self, base: str, ours: str, theirs: str) -> Merged:
        """Make the changes from `base` to `theirs` in `ours`. Each is a commit or a tree."""
        base, ours, theirs = map(self.tree_of, (base, ours, theirs))
        if base in (ours, theirs) or ours == theirs:
            return Merged(ours if base == theirs else theirs)
        # `merge-tree` takes a base only from git 2.40. This writes just the files that it merges.
        with self.scratch() as index:
            index.git("read-tree", ours)
            labels = {f"GITHEAD_{ours}": "trunk", f"GITHEAD_{theirs}": "yours"}
            merging = ("-c", "merge.directoryRenames=false", "merge-recursive", base, "--")
            finished = index.run(*merging, ours, theirs, stdin=b"", **labels)
            if finished.returncode == 0:
                return Merged(index.tree())
            unmerged = (entry.partition("\t")[2] for entry in index.paths("--unmerged"))
            conflicts = tuple(dict.fromkeys(unmerged))
            if not conflicts:
                output_of(finished)
            written = [path for path in conflicts if not (index.folder / path).is_dir()]
            return Merged(index.record(written, gone=conflicts), conflicts)

    def still_marked(self, commit: str, paths: Iterable[str]) -> tuple[str, ...]:
        """Those of the files that hold the markers of one of our merges."""
        search = ("grep", "-l", "-z", "-e", f"^{TRUNK_MARKER}", commit, "--", *paths)
        found = self._plain.run("--literal-pathspecs", *search).stdout
        return tuple(name.partition(":")[2] for name in split_paths(found))

    def patch(self, changes: list[Change]) -> bytes:
        before = self.tree_with({change.path: change.before for change in changes})
        after = self.tree_with({change.path: change.after for change in changes})
        # Above the threshold a file counts as binary, so that showing it takes no memory.
        return self.git(
            "-c", "core.bigFileThreshold=8m", "diff-tree", "-r", "-p", "-M", before, after
        )
