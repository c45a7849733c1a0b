"""Lending a folder to a copy.

With overlays, what commands write there lands in a layer, which is noted so that it can be kept.
Without them, packages get a writable mirror, made of copies and of links to the original.
"""

import os
import re
import shutil
from collections.abc import Collection
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Event

from swarm_tui.workspace.git import join_paths, split_paths
from swarm_tui.workspace.hidden import holds_packages
from swarm_tui.workspace.ignoring import holds_dependencies
from swarm_tui.workspace.scratch import delete

MAX_COPIED_FILES = 20_000
MAX_COPIED_BYTES = 300_000_000
_LARGE_FILE_BYTES = 1_000_000
_LAYERS = "layers"


def is_work_if_changed(folder: Path) -> bool:
    """Data is, and installed packages are not, since they can be installed again."""
    return not (holds_packages(folder) or holds_dependencies(folder))


def note_layer(tree: Path, lent: Path, layer: Path) -> None:
    """Record beside a copy's files which layer takes the writes to one of its lent folders."""
    with (tree.parent / _LAYERS).open("ab") as file:
        file.write(join_paths([lent.as_posix(), str(layer)]))


def written_to_layers(tree: Path) -> dict[str, Path]:
    """Returns each path that commands changed in a copy's lent folders, and where it is stored.

    A path that was deleted is stored as a character device, which is how an overlay marks it.
    """
    record = tree.parent / _LAYERS
    fields = split_paths(record.read_bytes()) if record.exists() else []
    written = {}
    for lent, layer in dict.fromkeys(zip(fields[::2], fields[1::2], strict=False)):
        for parent, folders, files in os.walk(layer):
            links = [name for name in folders if Path(parent, name).is_symlink()]
            for name in (*files, *links):
                stored = Path(parent, name)
                written[f"{lent}/{stored.relative_to(layer).as_posix()}"] = stored
    return written


@dataclass(frozen=True)
class Recipe:
    """Regular expressions for paths in a folder. What matches none is copied."""

    linked: str = ""
    linked_files: str = ""
    left_out: str = ""
    links_large_files: bool = True


WHOLE = Recipe(links_large_files=False)
_NODE_PACKAGES = Recipe(linked=r"[^.@][^/]*|@[^/]+/[^/]+|\.pnpm", left_out=r"\.cache|\.vite[^/]*")
_PYTHON_PACKAGES = Recipe(linked=r"lib/[^/]+/site-packages/(?![^/]*\.(dist-info|pth)$)[^/]+")


def recipe_for(folder: Path) -> Recipe | None:
    """Say how to mirror a dependency folder, or None if it is only to be read, as data is."""
    if not folder.is_dir() or not holds_packages(folder):
        return None
    if _is_small(folder, folder.stat().st_mtime_ns):
        return WHOLE
    if folder.name == "node_modules":
        return _NODE_PACKAGES
    return _PYTHON_PACKAGES if (folder / "pyvenv.cfg").exists() else None


@lru_cache(maxsize=1024)
def _is_small(folder: Path, changed_at: int) -> bool:
    files = size = 0
    for parent, _, names in os.walk(folder):
        files += len(names)
        for name in names:
            with suppress(OSError):
                size += os.lstat(f"{parent}/{name}").st_size
        if files > MAX_COPIED_FILES or size > MAX_COPIED_BYTES:
            return False
    return True


@dataclass(frozen=True)
class Mirror:
    source: Path
    recipe: Recipe
    original: Path
    """Where a command finds the source, which is what links point to."""
    cancelled: Event
    left_out: Collection[Path] = ()
    stands_at: Path | None = None
    """If the mirror is reached through a link, where that is. Links that leave it start there."""

    def make(self, target: Path) -> None:
        """Make the mirror unless it is there, whole or not at all."""
        if os.path.lexists(target):
            return
        unfinished = target.with_name(f"{target.name}.unfinished")
        delete(unfinished)
        self._fill(unfinished, "", {str(path) for path in self.left_out})
        unfinished.rename(target)

    def _fill(self, target: Path, within: str, left_out: set[str]) -> None:
        if self.cancelled.is_set():
            raise CancelledError
        (target / within).mkdir(parents=True)
        for entry in list(os.scandir(self.source / within)):
            name = within + entry.name
            if entry.path in left_out or re.fullmatch(self.recipe.left_out, name):
                continue
            # The user's own tools may be at work in there.
            with suppress(FileNotFoundError, PermissionError):
                if entry.is_symlink():
                    (target / name).symlink_to(self._link_text(name))
                elif self._is_linked(name, entry):
                    (target / name).symlink_to(self.original / name)
                elif entry.is_dir():
                    self._fill(target, f"{name}/", left_out)
                elif entry.is_file():
                    shutil.copy2(entry.path, f"{target}/{name}")

    def _is_linked(self, name: str, entry: os.DirEntry[str]) -> bool:
        if re.fullmatch(self.recipe.linked, name):
            return True
        if entry.is_file() and re.fullmatch(self.recipe.linked_files, name):
            return True
        is_large = entry.is_file() and entry.stat().st_size > _LARGE_FILE_BYTES
        return is_large and self.recipe.links_large_files

    def _link_text(self, name: str) -> Path:
        text = (self.source / name).readlink()
        reached = os.path.normpath(Path(name).parent / text)
        if self.stands_at and reached.startswith("../"):
            return Path(os.path.normpath(self.stands_at / reached))
        return text
