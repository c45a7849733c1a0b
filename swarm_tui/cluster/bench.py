"""One setup on a cluster's worker, and the checks that borrow its result.

The setup runs in a folder that then plays the part of the user's project. A check sees its own copy
at that folder's path, so an editable install leads to the commit's code. It borrows what the setup
made as it would borrow the user's `.venv`, so nothing that it writes there lasts.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from swarm_tui.cluster.orders import (
    OUTPUT,
    SETTING_UP,
    STARTED,
    Answer,
    Finished,
    Order,
    Report,
    SetupFailed,
)
from swarm_tui.models.names import api_keys
from swarm_tui.records import Snapshot
from swarm_tui.settings.load import load_settings
from swarm_tui.workspace.caches import CACHES, cache_variables
from swarm_tui.workspace.copies import CopyFolder
from swarm_tui.workspace.git import off_loop
from swarm_tui.workspace.project import Project
from swarm_tui.workspace.repository import Repository
from swarm_tui.workspace.root import Copy, Root
from swarm_tui.workspace.runner import LocalRunner
from swarm_tui.workspace.sandbox import Sandbox
from swarm_tui.workspace.scratch import bytes_in, delete
from swarm_tui.workspace.shells import Command, Shells
from swarm_tui.workspace.snapshot import with_additions
from swarm_tui.workspace.view import View

SETUP_SECONDS = 1800
MOST_COPIES = 256
"""Only as many are made as the worker's threads use at once."""
_OWNER = "setup"


@dataclass(frozen=True)
class _SandboxWithDownloads(Sandbox):
    """A check has no network, so it gets the caches that the setup has filled."""

    downloads: Path = field(kw_only=True)

    def view(self, root: Root, *, has_network: bool) -> View:
        view = super().view(root, has_network=has_network)
        if has_network or not self.downloads.is_dir():
            return view
        own = {cache: self.downloads / cache.place for cache in CACHES}
        # The setup could have left a link to anywhere.
        filled = {c: place for c, place in own.items() if place.is_dir() and _is_real(place)}
        caches = tuple((cache, filled.get(cache, source)) for cache, source in view.caches)
        shown = (self.downloads,) if _is_real(self.downloads) else ()
        return replace(view, caches=caches, shown=(*view.shown, *shown))


class Bench:
    def __init__(
        self, folder: Path, order: Order, make_repository: Callable[[Path, Project], Repository]
    ) -> None:
        self._first = order
        self._area = folder / "setup"
        """All that the setup can write to."""
        self._downloads = self._area / "downloads"
        self._top = self._area / "tree"
        self._repository = make_repository(folder, Project(self._top / order.subfolder, self._top))
        # The machine's own settings know its toolchains and its cores.
        settings = load_settings(folder).settings
        self._settings = settings.sandbox.model_copy(update=order.bounds)
        keys = list(filter(None, api_keys(settings)))
        self._shells = Shells(
            _SandboxWithDownloads(self._settings, keys, downloads=self._downloads)
        )
        self._runner = LocalRunner(self._repository, self._shells, MOST_COPIES)
        self._setting_up = asyncio.Lock()
        self._made: Snapshot | None = None

    def suits(self, order: Order) -> bool:
        first = self._first
        if (order.setup.key, order.bounds) != (first.setup.key, first.bounds):
            return False
        # Unlike packages, a compiled extension is out of date once the user's code has changed.
        has_only_packages = self._made is not None and self._made.generated is None
        return has_only_packages or order.line[-1] == first.line[-1]

    async def close(self) -> None:
        await self._shells.close()

    async def run(self, order: Order, report: Report) -> Answer:
        async with self._setting_up:
            if self._made is None and (failure := await self._set_up(order, report)):
                return failure
        assert self._made
        report(STARTED, "")
        on_output = partial(report, OUTPUT)
        ran = await self._runner.run(self._made, order.line[0], order.command, on_output)
        return Finished(ran, str(self._top))

    async def _set_up(self, order: Order, report: Report) -> SetupFailed | None:
        commit = order.setup.commit
        bare = await off_loop(lambda: self._check_out(commit))
        if order.setup.command and (failure := await self._run_setup(order, report)):
            await asyncio.to_thread(delete, self._area)
            return failure
        self._made = await off_loop(lambda: with_additions(self._repository, bare))
        return None

    def _check_out(self, commit: str) -> Snapshot:
        delete(self._area)
        self._repository.create()
        tree = self._repository.tree_of(commit)
        bare = Snapshot(
            commit=commit, tree=tree, head=None, branch=None, generated=None, dependencies=()
        )
        CopyFolder(self._repository, self._area).fill(None, bare, commit, commit)
        return bare

    async def _run_setup(self, order: Order, report: Report) -> SetupFailed | None:
        report(SETTING_UP, "")
        workspace = self._repository.project.workspace
        copy = Copy(self._area, self._area, (), self._repository.lent_objects())
        env = cache_variables(self._downloads, has_network=True) | {
            "CARGO_HOME": str(self._downloads / ".cargo"),
            "UV_PYTHON_INSTALL_DIR": str(self._downloads / "pythons"),
        }
        command = Command(order.setup.command, SETUP_SECONDS, env, is_one_off=True, reach="network")
        try:
            ran = await self._shells.run(
                _OWNER, Root(workspace, workspace, copy), command, partial(report, OUTPUT)
            )
        finally:
            await self._shells.forget(_OWNER)
        if ran.status != 0:
            problem = f"was ended. {ran.problem}" if ran.bound else f"exited with {ran.status}."
            return SetupFailed(ran, problem)
        problem = await off_loop(self._problem_with_result)
        return SetupFailed(replace(ran, output=""), problem) if problem else None

    def _problem_with_result(self) -> str:
        if not _is_real(self._top):
            return "replaced the project's folder."
        if bytes_in(self._area) > self._settings.scratch_mb * 10**6:
            return f"left more than {self._settings.scratch_mb:,} MB (sandbox.scratchMb)."
        if name := _installed_copy(self._top):
            return (
                f"installed a copy of {name}, which checks would test in place of each commit. "
                "Install it as editable: pip install -e ."
            )
        return ""


def _is_real(path: Path) -> bool:
    return path.resolve() == path


def _installed_copy(top: Path) -> str | None:
    """Name a Python package whose source is the project's, and was copied and not linked to."""
    records = "lib/*/site-packages/*.dist-info/direct_url.json"
    for record in (found for depth in range(1, 4) for found in top.glob("*/" * depth + records)):
        with suppress(OSError, ValueError, LookupError, TypeError):
            origin = json.loads(record.read_bytes()) if record.is_file() else {}
            source = Path(unquote(urlsplit(origin["url"]).path))
            if source.is_relative_to(top) and not origin["dir_info"].get("editable"):
                return record.parent.name.partition("-")[0]
    return None
