"""What leaves this machine for a cluster, and what may not. All methods block.

The commits of the trunk travel, back to the snapshot. The user's older history and their ignored
files do not, and neither does a commit that holds an untracked secret.
"""

import os
import re
import socket
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from hashlib import sha256

from wcmatch import glob

from swarm_tui.cluster.orders import Order, Setup
from swarm_tui.records import Snapshot
from swarm_tui.workspace.git import run_git, split_paths
from swarm_tui.workspace.hidden import holds_packages
from swarm_tui.workspace.ignoring import is_disposable
from swarm_tui.workspace.repository import Repository, Version
from swarm_tui.workspace.shells import Command

LOCK_FILES = (
    "**/*.{lock,lockb,lockfile}",
    "**/*-lock.{json,yaml,yml}",
    "**/{package.json,npm-shrinkwrap.json,pnpm-workspace.yaml,.npmrc,.yarnrc.yml,.nvmrc}",
    "**/{pyproject.toml,setup.py,setup.cfg,Pipfile,pylock*.toml,environment.y{a,}ml}",
    "**/{*requirements*,constraints*,requirements/*}.{txt,in}",
    "**/{go.mod,go.sum,go.work,Cargo.toml,Gemfile,composer.json,pom.xml,mix.exs}",
    "**/{.python-version,.tool-versions}",
)
_SECRET = re.compile(
    rb"""
    -----BEGIN[A-Z ]*\ PRIVATE\ KEY
    | \b(?:AKIA|ASIA)[A-Z0-9]{16}\b
    | \b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk-|[sr]k_live_|AIza|npm_|hf_|pypi-)
      (?=[\w-]{0,40}\d)(?=[\w-]{0,40}[A-Z])[\w-]{24}
    | ://[^\s/:@]{1,64}:[^\s/@${}<>]{8,128}@(?!localhost|127\.|example\.)
    | (?i:password|passwd|secret|token|(?:api|access|secret)[_-]?key)
      ["']?[ ]{0,8}[:=][ ]{0,8}["']?(?=[A-Za-z+/_-]{0,40}\d)[\w+/-]{16,}+(?![.(\[])
    """,
    re.VERBOSE,
)
_FILES_READ_AT_ONCE = 200
_STRETCH_BYTES = 50_000
_IS_LOCK_FILE = glob.compile(LOCK_FILES, flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB)


class Outbound:
    def __init__(
        self, repository: Repository, snapshot: Snapshot, api_keys: Collection[str]
    ) -> None:
        self.snapshot = snapshot
        self._repository = repository
        self._api_keys = [os.fsencode(key) for key in api_keys]
        self._parents: dict[str, str | None] = {snapshot.commit: None}
        self._private: dict[str, list[str]] = {}

    def order(self, commit: str, command: Command, setup: str, bounds: dict[str, int]) -> Order:
        project = self._repository.project
        name = sha256(os.fsencode(f"{socket.gethostname()}:{project.top}")).hexdigest()[:16]
        subfolder = project.workspace.relative_to(project.top).as_posix()
        line = self._line(commit)
        return Order(name, subfolder, line, self._setup(setup, subfolder, line), command, bounds)

    def with_users_setup(self, order: Order) -> Order:
        """Return the order with the snapshot's setup, whatever members did to the lock files."""
        setup = self._setup(order.setup.command, order.subfolder, order.line[-1:])
        return replace(order, setup=setup)

    def _line(self, commit: str) -> tuple[str, ...]:
        line = [commit]
        while parent := self._parent_of(line[-1]):
            line.append(parent)
        return tuple(line)

    def _parent_of(self, commit: str) -> str | None:
        if commit not in self._parents:
            text = self._repository.git("cat-file", "commit", commit).decode(errors="replace")
            named = re.match(r"tree \w+\nparent (\w+)", text)
            self._parents[commit] = named[1] if named and self._repository.has(named[1]) else None
        return self._parents[commit]

    def _setup(self, command: str, subfolder: str, line: Sequence[str]) -> Setup:
        """It has the network, so it sees no member's work unless that changed a lock file."""
        if not command:
            return Setup("", line[-1], subfolder, ())
        words = re.findall(r"[\w./-]+", command)
        named = {os.path.normpath(f"{subfolder}/{word}") for word in words}
        changed = {c.path: c.after for c in self._repository.changes(self.snapshot.commit, line[0])}
        locks = sorted(path for path in changed if path in named or _IS_LOCK_FILE.match(path))
        watched = self._lock_files.union(locks, named.intersection(self._files))
        versions = [(path, changed.get(path, self._files.get(path))) for path in sorted(watched)]
        key = sha256(ascii((command, subfolder, versions)).encode()).hexdigest()[:16]
        return Setup(command, line[0] if locks else line[-1], key, tuple(locks))

    @cached_property
    def _files(self) -> dict[str, Version]:
        return self._repository.versions(self.snapshot.commit)

    @cached_property
    def _lock_files(self) -> set[str]:
        return set(_IS_LOCK_FILE.filter(list(self._files)))

    # What may not travel

    @cached_property
    def _tracked(self) -> set[str]:
        project = self._repository.project
        if project.git_dir is None:
            return set()
        listed = run_git(project.top, "ls-files", "-z", "--recurse-submodules")
        return set(split_paths(listed.stdout))

    @cached_property
    def _generated(self) -> dict[str, Version]:
        return self._repository.versions(self.snapshot.generated)

    def untracked_files(self) -> list[str]:
        """Return the files that travel although the user's git does not track them."""
        return [path for path in self._files if path not in self._tracked]

    def ignored_files(self) -> list[str]:
        """Return what a check would find here and not there, other than packages and caches."""
        top = self._repository.project.top
        data = [path for path in self.snapshot.dependencies if not holds_packages(top / path)]
        return [path for path in (*data, *self._generated) if not is_disposable(path)]

    def private_files(self, line: Sequence[str]) -> list[str]:
        """Return the files that keep these commits from travelling."""
        for commit in line:
            if commit not in self._private:
                self._private[commit] = self._private_in(commit)
        return sorted({path for commit in line for path in self._private[commit]})

    def _private_in(self, commit: str) -> list[str]:
        if parent := self._parent_of(commit):
            changes = self._repository.changes(parent, commit)
            brought = {change.path: change.after for change in changes if change.after}
        else:
            brought = self._repository.versions(commit)
        untracked = {path: own for path, own in brought.items() if path not in self._tracked}
        # An ignored file gets into a commit when a member edits it.
        lent = tuple(f"{path}/" for path in self.snapshot.dependencies)
        ignored = [p for p in untracked if p in self._generated or f"{p}/".startswith(lent)]
        return [*ignored, *(path for path, text in self._read(untracked) if self._is_secret(text))]

    def _is_secret(self, content: bytes) -> bool:
        # Without its NULs, UTF-16 reads as ASCII.
        text = content.replace(b"\0", b"")
        if any(key in text for key in self._api_keys):
            return True
        # In overlapping stretches, because one long search would hold up the screen.
        starts = range(0, len(text), _STRETCH_BYTES)
        return any(_SECRET.search(text, at, at + _STRETCH_BYTES + 1000) for at in starts)

    def _read(self, files: Mapping[str, Version]) -> Iterator[tuple[str, bytes]]:
        paths = list(files)
        for start in range(0, len(paths), _FILES_READ_AT_ONCE):
            batch = paths[start : start + _FILES_READ_AT_ONCE]
            blobs = as_lines([files[path].blob for path in batch])
            listing = self._repository.git("cat-file", "--batch=%(objectsize)", stdin=blobs)
            at = 0
            for path in batch:
                begins = listing.index(b"\n", at) + 1
                ends = begins + int(listing[at:begins])
                yield path, listing[begins:ends]
                at = ends + 1

    # What a worker lacks

    def objects_above(self, line: Sequence[str], held: str) -> list[str]:
        """Name the objects of the commits that come after `held`, or of all of them."""
        commits = line[: line.index(held)] if held else line
        trees = [f"{commit}^{{tree}}" for commit in commits]
        if held:
            trees.append(f"^{held}^{{tree}}")
        options = ("--objects", "--no-object-names", "--stdin")
        listed = self._repository.git("rev-list", *options, stdin=as_lines(trees))
        return [*commits, *listed.decode().split()]

    def pack(self, objects: Sequence[str]) -> bytes:
        return self._repository.git("pack-objects", "--stdout", "-q", stdin=as_lines(objects))


def as_lines(names: Sequence[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()
