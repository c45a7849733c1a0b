"""What one command may see of the machine, whichever kind of sandbox enforces it."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os.path import realpath
from pathlib import Path

from platformdirs import user_config_path, user_state_path

from swarm_tui.settings.programs import KNOWN, users_file
from swarm_tui.workspace.caches import CACHES, Cache
from swarm_tui.workspace.git import run_git
from swarm_tui.workspace.guest import Guest, HomeFile
from swarm_tui.workspace.hidden import Found, Scanner, bound_sockets, holds_packages
from swarm_tui.workspace.root import Root
from swarm_tui.workspace.toolchain import (
    SYSTEM_FOLDERS,
    SYSTEM_SECRETS,
    links_along,
    toolchain_paths,
)

TEMPORARY = (Path("/tmp"), Path("/var/tmp"))
_MAX_SECRETS_IN_A_FOLDER = 200


@dataclass(frozen=True)
class View:
    """Two commands can share a running sandbox only if their views are equal."""

    root: Root
    has_network: bool
    project: Path
    """The top of the user's repository, or the workspace."""
    shown: tuple[Path, ...]
    """Real paths that are read-only."""
    links: tuple[Path, ...]
    """The symbolic links by which programs reach those."""
    lent: tuple[Path, ...]
    """Folders of the project where a command's writes are its own."""
    caches: tuple[tuple[Cache, Path | None], ...]
    protected: frozenset[Path]
    """Paths that are read-only although their folder is not."""
    hidden: Mapping[Path, tuple[int, int]] = field(default_factory=dict, compare=False)
    """Each has a mark of the file there now, since replacing a file also removes its cover."""
    is_for_guest: bool = False
    home_files: tuple[HomeFile, ...] = ()
    covered: tuple[Path, ...] = ()
    """Paths in the root, as this machine has them, that a command must find empty."""

    @property
    def writable(self) -> Path:
        return self.root.copy.project if self.root.copy else self.root.workspace

    @property
    def project_folders(self) -> list[Path]:
        """Where on this machine to look for the files that say what kind of project it is."""
        top = self.root.copy.tree if self.root.copy else self.project
        return [top, self.root.path, *self.root.path.glob("[!.]*/")]

    def shows(self, path: Path) -> bool:
        """Say whether a command finds the user's own file at this real path."""
        if is_under(path, [self.writable]):
            return not self.root.copy or is_under(path, self.lent)
        return _is_shown(path, self.shown)


def is_under(path: Path, folders: Iterable[Path]) -> bool:
    return bool(_folders_above(path, folders))


def _folders_above(path: Path, folders: Iterable[Path]) -> list[Path]:
    """Return those that are the path or hold it. This runs thousands of times for each command."""
    text = f"{path}/"
    return [folder for folder in folders if text.startswith(f"{str(folder).rstrip('/')}/")]


def real_home() -> Path:
    return Path(realpath(Path.home()))


def _is_shown(path: Path, shown: Iterable[Path]) -> bool:
    """The home and the temporary folders are replaced, even inside a folder that is shown."""
    above = _folders_above(path, shown)
    if not above:
        return False
    replaced = _folders_above(path, (real_home(), *TEMPORARY))
    return any(all(is_under(folder, [other]) for other in replaced) for folder in above)


def look(
    root: Root,
    env: Mapping[str, str],
    readable: list[Path],
    scanner: Scanner,
    skill_folders: tuple[Path, ...] = (),
    *,
    has_network: bool,
) -> View:
    """Work out the view from the disk as it is now."""
    around = [] if root.copy else _repository_around(root.workspace)
    writable = root.copy.project if root.copy else root.workspace
    project = next((top for top in around if is_under(writable, [top])), writable)
    toolchains = toolchain_paths(env, project)
    toolchains = [path for path in toolchains if not is_under(project, [Path(realpath(path))])]
    wanted = [*map(Path, SYSTEM_FOLDERS), *toolchains, *readable, *skill_folders, *around]
    if has_network:
        wanted.append(Path("/etc/resolv.conf"))
    shown = _outermost(wanted, writable)
    links = {link for path in (*wanted, Path.home()) for link in links_along(path)}
    links = {link for link in links if not (_is_shown(link, shown) or is_under(link, [writable]))}
    lent = _lent_to_copy(root) if root.copy else _packages_above(root.workspace, project)

    found = Found()
    for folder in lent if root.copy else [project]:
        scanner.scan(folder, found)
    protected = frozenset([] if root.copy else found.repositories)
    for folder in readable:
        scanner.scan(Path(realpath(folder)), found, is_packages=True)
    for folder in skill_folders:
        scanner.scan(folder, found)
    for folder in shown:
        if str(folder) not in SYSTEM_FOLDERS and folder not in around:
            scanner.scan(folder, found, is_packages=True, deep=False)
    secrets = scanner.untracked(found.secrets)
    needed = {*lent, root.workspace, *root.workspace.parents}
    private = [*secrets, *(_crowded(secrets) - needed), *found.sockets, *found.stores]
    private += _private_on_this_machine()

    caches = tuple((cache, cache.source()) for cache in CACHES)
    view = View(root, has_network, project, shown, tuple(sorted(links)), lent, caches, protected)
    return replace(view, hidden=_marked(filter(view.shows, private)))


def for_guest(view: View, guest: Guest) -> View:
    """A guest that has no copy is a reader, so it cannot write to the user's workspace."""
    root = view.root
    places = (Path(realpath(root.path / name)) for name in guest.covers)
    # A link could lead anywhere, so what it leads to is covered, and only inside the project.
    top = root.copy.tree if root.copy else view.project
    covered = tuple(place for place in places if place.exists() and top.resolve() in place.parents)
    protected = view.protected if root.copy else view.protected | {view.writable}
    return replace(
        view, is_for_guest=True, home_files=guest.home_files, covered=covered, protected=protected
    )


def _crowded(secrets: Iterable[Path]) -> set[Path]:
    """Return the folders to hide whole, since bubblewrap cannot cover thousands of files."""
    counts = Counter(path.parent for path in secrets)
    return {folder for folder, count in counts.items() if count > _MAX_SECRETS_IN_A_FOLDER}


def _private_on_this_machine() -> list[Path]:
    paths = [user_state_path("swarm-tui"), user_config_path("swarm-tui")]
    paths += map(Path, SYSTEM_SECRETS)
    paths += [users_file(name) for each in KNOWN.values() for name in each.logins + each.files]
    paths += filter(Path.is_absolute, bound_sockets())
    return [Path(realpath(path)) for path in paths]


def _marked(paths: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    marks: dict[Path, tuple[int, int]] = {}
    for path in sorted(paths):
        with suppress(OSError):
            if marks.keys().isdisjoint(path.parents) and not path.is_symlink():
                status = path.stat()
                marks[path] = (status.st_ino, 0 if path.is_dir() else status.st_ctime_ns)
    return marks


def _outermost(wanted: list[Path], writable: Path) -> tuple[Path, ...]:
    shown: list[Path] = []
    for path in sorted({Path(realpath(path)) for path in wanted if os.path.exists(path)}):  # noqa: PTH110
        if not (_is_shown(path, shown) or is_under(path, [writable])):
            shown.append(path)
    return tuple(shown)


def _repository_around(workspace: Path) -> list[Path]:
    """For the orchestrator in a subfolder or a linked worktree, return what git needs to read."""
    is_in_one = any(os.path.lexists(each / ".git") for each in (workspace, *workspace.parents))
    if (workspace / ".git").is_dir() or not is_in_one:
        return []
    options = ("--path-format=absolute", "--show-toplevel", "--git-common-dir")
    found = os.fsdecode(run_git(workspace, "rev-parse", *options).stdout).splitlines()
    outside = [Path(line) for line in found if line.startswith("/")]
    if any(is_under(real_home(), [path]) for path in outside):
        return []
    return [path for path in outside if path != workspace]


def _lent_to_copy(root: Root) -> tuple[Path, ...]:
    assert root.copy
    lent: list[Path] = []
    for name in sorted(root.copy.dependencies):
        source, place = root.copy.project / name, root.copy.tree / name
        # A member may have put a link or a file in the way, to steer the mount elsewhere.
        nearest = next(each for each in place.parents if os.path.lexists(each))
        expected = root.copy.tree.resolve() / nearest.relative_to(root.copy.tree)
        is_clear = nearest.is_dir() and nearest.resolve() == expected
        is_taken = place.is_file() and not source.is_file()
        if is_clear and not is_taken and source.exists() and not is_under(source, lent):
            lent.append(source)
    return tuple(lent)


def _packages_above(workspace: Path, project: Path) -> tuple[Path, ...]:
    """Return the hoisted dependencies of a monorepo, which its tools expect to write to."""
    above = [folder for folder in workspace.parents if is_under(folder, [project])]
    beside = [path for folder in above for path in sorted(folder.iterdir()) if path.is_dir()]
    return tuple(
        path
        for path in beside
        if holds_packages(path) and not path.is_symlink() and not is_under(workspace, [path])
    )
