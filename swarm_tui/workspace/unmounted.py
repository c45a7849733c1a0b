"""Standing in for mounts with links, on macOS and where no sandbox works."""

import os
from pathlib import Path
from threading import Event

from swarm_tui.workspace.caches import GO_MODULES, go_proxy_variables
from swarm_tui.workspace.lending import Mirror, recipe_for
from swarm_tui.workspace.scratch import Scratch, clear_way, delete, layer_name
from swarm_tui.workspace.view import View, real_home


def link_dependencies(view: View, scratch: Scratch, cancelled: Event) -> dict[str, str]:
    """Link a copy to mirrors of its dependencies, and return the variables that it then needs."""
    root, copy = view.root, view.root.copy
    if copy is None:
        return {}
    for folder in view.lent:
        relative = folder.relative_to(copy.project)
        place = clear_way(copy.tree, relative)
        target = folder
        if recipe := recipe_for(folder):
            target = clear_way(scratch.folder, _mirror_of(folder, scratch))
            Mirror(folder, recipe, folder, cancelled, view.hidden, place).make(target)
        if place.is_dir() and not any(place.iterdir()):
            place.rmdir()
        if not place.exists():
            place.symlink_to(target)
    # An editable install would import the user's code, so the copy's has to come first.
    paths = (str(root.path / "src"), str(root.path), os.environ.get("PYTHONPATH"))
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def _mirror_of(folder: Path, scratch: Scratch) -> Path:
    return (scratch.layers / layer_name(folder) / folder.name).relative_to(scratch.folder)


def furnish_home(view: View, scratch: Scratch, cancelled: Event) -> dict[str, str]:
    """Link the private home to toolchains and caches, and return the variables that it needs."""
    env: dict[str, str] = {}
    home = real_home()
    for path in (*view.shown, *view.links):
        if home in path.parents:
            _link(scratch, path.relative_to(home), path)
    for cache, source in view.caches:
        relative = cache.layer(scratch).relative_to(scratch.folder)
        mirror = clear_way(scratch.folder, relative)
        cache.mirror(mirror, source or mirror, view.project_folders, cancelled)
        if source and cache is GO_MODULES and not view.has_network:
            env |= go_proxy_variables(source)
        _link(scratch, Path(cache.place), mirror)
    return env


def _link(scratch: Scratch, from_home: Path, target: Path) -> None:
    place = clear_way(scratch.folder, scratch.home.relative_to(scratch.folder) / from_home)
    delete(place)
    place.symlink_to(target)
