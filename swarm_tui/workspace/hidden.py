"""Finding what a command must not touch in the folders it sees: secrets, sockets and `.git`."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from os.path import exists, lexists
from pathlib import Path
from time import time

from swarm_tui.files import PROJECT_FOLDER
from swarm_tui.workspace.git import run_git, split_paths
from swarm_tui.workspace.root import is_secret

_PACKAGE_FOLDERS = (
    *("node_modules", "site-packages", "dist-packages", "vendor", "bower_components", "Pods"),
    *("deps", ".yarn", ".bundle", "__pypackages__"),
)
_SIGNS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_SETTLED_SECONDS = 2
_MAX_NAMES = 1000


def holds_packages(folder: Path) -> bool:
    signs = (folder / name for name in _SIGNS_OF_AN_ENVIRONMENT)
    return folder.name in _PACKAGE_FOLDERS or any(map(exists, signs))


@dataclass
class Found:
    secrets: list[Path] = field(default_factory=list)
    sockets: list[Path] = field(default_factory=list)
    repositories: list[Path] = field(default_factory=list)
    """Each `.git`, whether it is a folder or a file."""
    stores: list[Path] = field(default_factory=list)
    """Each folder of swarm-tui's own."""


@dataclass(frozen=True)
class _Listing:
    changed_at: float
    folders: list[str]
    notable: list[str]
    is_environment: bool


class Scanner:
    """Walks folders before every command, but lists again only those that have changed."""

    def __init__(self) -> None:
        self._listings: dict[str, _Listing] = {}
        self._untracked: set[Path] = set()

    def scan(
        self, top: Path, found: Found, *, is_packages: bool = False, deep: bool = True
    ) -> None:
        home = os.path.realpath(Path.home())
        pending = [(str(top), is_packages, _is_secret_folder(top.name))]
        while pending:
            folder, in_packages, is_all_secret = pending.pop()
            listing = self._list(folder)
            is_all_secret &= not listing.is_environment
            if folder == home:
                # Programs keep their logins in these, under names of every kind.
                found.stores += [path for path in Path(home).glob(".*") if path.name != ".git"]
            for name in _files_in(folder) if is_all_secret else listing.notable:
                path = Path(folder, name)
                if name == ".git":
                    found.repositories += [] if in_packages else [path]
                elif name == PROJECT_FOLDER:
                    found.stores.append(path)
                elif _is_socket(path):
                    found.sockets.append(path)
                # Packages ship certificates and test keys, but have no use for a `.env`.
                elif is_all_secret or name.startswith(".") or not in_packages:
                    found.secrets.append(path)
            in_packages |= listing.is_environment or folder.rpartition("/")[2] in _PACKAGE_FOLDERS
            for name in listing.folders if deep else ():
                if not (folder == home and name.startswith(".")):
                    is_private = is_all_secret or _is_secret_folder(name)
                    pending.append((f"{folder}/{name}", in_packages, is_private))

    def _list(self, folder: str) -> _Listing:
        try:
            changed_at = os.stat(folder).st_ctime  # noqa: PTH116 (`Path` would double the time)
            known = self._listings.get(folder)
            if known and known.changed_at == changed_at:
                return known
            entries = list(os.scandir(folder))
        except OSError:
            return _Listing(0, [], [], is_environment=False)
        folders, notable = [], []
        for entry in entries:
            if entry.is_symlink():
                continue
            if entry.name in (".git", PROJECT_FOLDER):
                notable.append(entry.name)
            elif entry.is_dir():
                folders.append(entry.name)
            elif is_secret(entry.name) or (not entry.is_file() and _is_socket(Path(entry.path))):
                notable.append(entry.name)
        is_environment = any(entry.name in _SIGNS_OF_AN_ENVIRONMENT for entry in entries)
        listing = _Listing(changed_at, folders, notable, is_environment)
        # A second change within one tick of the file system's clock would go unseen.
        if time() - changed_at > _SETTLED_SECONDS:
            self._listings[folder] = listing
        return listing

    def untracked(self, secrets: Iterable[Path]) -> set[Path]:
        """Leave out the files that git tracks: those are source, and git would show them anyway."""
        by_repository = defaultdict(list)
        untracked = set(secrets)
        # What was hidden once stays so, or a command could uncover it with a repository of its own.
        for path in untracked - self._untracked:
            top = next((folder for folder in path.parents if lexists(folder / ".git")), None)
            if top:
                by_repository[top].append(str(path.relative_to(top)))
        for top, names in by_repository.items():
            # A command line holds only so many names. With none, git lists every file.
            asked = names if len(names) < _MAX_NAMES else []
            listed = run_git(top, "--literal-pathspecs", "ls-files", "-z", "--", *asked).stdout
            untracked -= {top / name for name in split_paths(listed)}
        self._untracked |= untracked
        return untracked


def _is_secret_folder(name: str) -> bool:
    """A plain `credentials` folder is as likely to hold code."""
    return name.startswith(".") and is_secret(name)


def _files_in(folder: str) -> Iterator[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from (each.name for each in entries if not (each.is_dir() or each.is_symlink()))


def _is_socket(path: Path) -> bool:
    try:
        return stat.S_ISSOCK(path.lstat().st_mode)
    except OSError:
        return False


def bound_sockets(pid: int | str = "self") -> list[Path]:
    """Return the names of the Unix sockets in a process's network, as they were given to `bind`."""
    try:
        table = os.fsdecode(Path(f"/proc/{pid}/net/unix").read_bytes())
    except OSError:
        return []
    rows = (line.split(maxsplit=7) for line in table.splitlines()[1:])
    return [Path(name) for name in {row[7] for row in rows if len(row) == 8}]
