"""A view as bubblewrap's mounts. Whatever is not mounted is not there."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from swarm_tui.workspace import keeper
from swarm_tui.workspace.caches import GO_MODULES, Cache, go_proxy_variables
from swarm_tui.workspace.lending import WHOLE, Mirror, is_work_if_changed, note_layer, recipe_for
from swarm_tui.workspace.scratch import Scratch, clear_way, delete, layer_name
from swarm_tui.workspace.view import TEMPORARY, View, is_under, real_home

BWRAP = ("bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
_OURS = Path("/run/swarm-tui")
KEEPER = _OURS / "keeper"


def home_in(view: View) -> Path:
    """The private home takes the place of the user's, unless that is itself to be seen."""
    return _OURS / "home" if view.shows(real_home()) else real_home()


@dataclass
class Mounts:
    view: View
    scratch: Scratch
    has_overlays: bool
    cancelled: Event
    env: dict[str, str] = field(default_factory=dict)
    """What a command must be told about these mounts."""
    _mounts: list[tuple[Path, list[str | Path]]] = field(default_factory=list)
    _private: dict[Path, Path] = field(default_factory=dict)
    _moved: dict[Path, Path] = field(default_factory=dict)

    def arguments(self) -> list[str]:
        """Prepare the scratch, and return the command line up to the program."""
        view = self.view
        self._add_private_folders()
        for path in view.shown:
            self._add(path, "--ro-bind-try", path)
        for link in view.links:
            self._add(link, "--symlink", link.readlink())
        self._add(KEEPER, "--ro-bind", keeper.__file__)
        self._add_project()
        for cache, source in view.caches:
            self._add_cache(cache, source)
        for file in view.home_files:
            option = "--bind" if file.is_writable else "--ro-bind"
            self._add(home_in(view) / file.place, option, file.source)
        covers = self._hide()

        words: list[str | Path] = [*BWRAP, "--as-pid-1", "--proc", "/proc", "--dev", "/dev"]
        if view.has_network:
            words.append("--share-net")
        for target, options in sorted(self._mounts, key=lambda mount: len(mount[0].parts)):
            words += [*options, target]
        # These live in memory, where no bound would see them fill.
        for folder in (*covers, Path("/dev"), Path("/")):
            words += ["--remount-ro", folder]
        return list(map(str, words))

    def _add(self, target: Path, *options: str | Path) -> None:
        """Mount something, after clearing its place of what earlier commands left there."""
        above = [
            folder for folder in self._private if folder != target and is_under(target, [folder])
        ]
        if above:
            nearest = max(above, key=lambda folder: len(folder.parts))
            place = clear_way(self._private[nearest], target.relative_to(nearest))
            if options[0] == "--symlink":
                delete(place)
        self._mounts.append((target, list(options)))

    def _add_private_folders(self) -> None:
        tmp, var_tmp = TEMPORARY
        folders = {
            tmp: self.scratch.tmp,
            var_tmp: self.scratch.state / "var-tmp",
            Path("/dev/shm"): self.scratch.state / "shm",
            home_in(self.view): self.scratch.home,
        }
        for target, folder in folders.items():
            folder.mkdir(parents=True, exist_ok=True)
            self._add(target, "--bind", folder)
            self._private[target] = folder

    def _add_project(self) -> None:
        view, copy = self.view, self.view.root.copy
        # A copy goes at the project's own path, so that editable installs import the member's code.
        self._add(view.writable, "--bind", copy.tree if copy else view.writable)
        if copy:
            self._private[copy.project] = copy.tree
            for source, target in copy.objects:
                self._add(target, "--ro-bind-try", source)
        for path in sorted(view.protected):
            self._add(path, "--ro-bind-try", path)
        for folder in view.lent:
            self._lend(folder)

    def _lend(self, folder: Path) -> None:
        layer = self.scratch.layers / layer_name(folder)
        if self.has_overlays and folder.is_dir():
            copy = self.view.root.copy
            if copy and is_work_if_changed(folder):
                # What is written here belongs to this copy, as any other ignored output does.
                name = folder.relative_to(copy.project)
                layer = self.scratch.layers / layer_name(copy.tree / name)
                note_layer(copy.tree, name, layer / "upper")
            self._overlay(folder, folder.resolve(), layer)
            return
        recipe = recipe_for(folder)
        if recipe is None:
            self._add(folder, "--ro-bind-try", folder)
            return
        # Under its own name and inside the mirror, where Node still finds a package's neighbours.
        original = folder / ".lent" / folder.name
        mirror = layer / "mirror"
        Mirror(folder, recipe, original, self.cancelled, self.view.hidden).make(mirror)
        self._add(folder, "--bind", mirror)
        self._private[folder] = mirror
        if recipe != WHOLE:
            self._add(original, "--ro-bind", folder)
            self._moved[folder] = original

    def _overlay(self, target: Path, source: Path, layer: Path) -> None:
        upper, work = layer / "upper", layer / "work"
        upper.mkdir(parents=True, exist_ok=True)
        work.mkdir(exist_ok=True)
        self._add(target, "--overlay-src", source, "--overlay", upper, work)
        self._moved[target] = target

    def _add_cache(self, cache: Cache, source: Path | None) -> None:
        target = home_in(self.view) / cache.place
        layer = cache.layer(self.scratch)
        if _is_inside_shown(target, self.view) and not target.is_dir():
            return
        if source and self.has_overlays:
            self._overlay(target, source, layer)
            return
        mirror = layer / "mirror"
        original = _OURS / "caches" / layer.name
        if source:
            self._add(original, "--ro-bind", source)
        cache.mirror(mirror, original, self.view.project_folders, self.cancelled)
        if source and cache is GO_MODULES and not self.view.has_network:
            self.env |= go_proxy_variables(original)
        self._add(target, "--bind", mirror)

    def _hide(self) -> list[Path]:
        """Cover each hidden path, and return the folders among them."""
        targets = {}
        for path in self.view.hidden:
            target = path
            lender = next((each for each in self.view.lent if each in path.parents), None)
            if lender in self._moved:
                target = self._moved[lender] / path.relative_to(lender)
            elif lender in self._private:
                continue  # A whole copy was made without it.
            targets[target] = path
        copy = self.view.root.copy
        for path in self.view.covered:
            targets[copy.project / path.relative_to(copy.tree.resolve()) if copy else path] = path
        for target, path in targets.items():
            options: list[str | Path] = ["--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull]
            self._mounts.append((target, options))
        return [target for target, path in targets.items() if path.is_dir()]


def _is_inside_shown(path: Path, view: View) -> bool:
    """No place to mount on can be made in a read-only folder, nor behind a link to one."""
    return view.shows(path) or is_under(path, view.links)
