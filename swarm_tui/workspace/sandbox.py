"""Choosing how to confine a command on this system, and what its environment is."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from os.path import isfile
from pathlib import Path
from threading import Event, Lock

from swarm_tui.settings import schema
from swarm_tui.text import one_line
from swarm_tui.workspace import keeper
from swarm_tui.workspace.bubblewrap import BWRAP, KEEPER, Mounts, home_in
from swarm_tui.workspace.caches import cache_variables
from swarm_tui.workspace.git import IDENTITY, run_git
from swarm_tui.workspace.guest import Guest
from swarm_tui.workspace.hidden import Scanner
from swarm_tui.workspace.root import Root
from swarm_tui.workspace.scratch import Scratch, clear_way, delete
from swarm_tui.workspace.seatbelt import seatbelt_profile
from swarm_tui.workspace.toolchain import PYTHON
from swarm_tui.workspace.unmounted import furnish_home, link_dependencies
from swarm_tui.workspace.variables import allowed_variables, users_variables
from swarm_tui.workspace.view import View, for_guest, look

_INTERPRETER = (PYTHON, "-I", "-S")
_SPARE_THREADS = 8192


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    """The command line that starts a keeper."""
    env: dict[str, str]
    folder: Path
    """Where commands start."""
    has_overlays: bool = False


@cache
def sandbox_problem() -> str | None:
    """Why no sandbox works here, if none does. Some systems install bubblewrap but block it."""
    if sys.platform == "darwin":
        probe = ["sandbox-exec", "-p", "(version 1)(allow default)", "true"]
    else:
        probe = [*BWRAP, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true"]
    if shutil.which(probe[0]) is None:
        return f"{probe[0]} is not installed"
    tried = subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return f"{probe[0]} is blocked: {one_line(tried.stderr)}" if tried.returncode else None


def has_mounts() -> bool:
    """Say whether a copy appears at the workspace's own path."""
    return _mechanism() == "bubblewrap"


def _mechanism() -> str:
    if sandbox_problem():
        return "none"
    return "seatbelt" if sys.platform == "darwin" else "bubblewrap"


@dataclass(frozen=True)
class Sandbox:
    """Its methods look at the disk, so call them off the event loop."""

    settings: schema.Sandbox
    secrets: Collection[str]
    skill_folders: tuple[Path, ...] = ()
    """Commands may read these too, to run the scripts of the user's own skills."""
    _scanner: Scanner = field(default_factory=Scanner, init=False)
    _scanning: Lock = field(default_factory=Lock, init=False)

    def view(self, root: Root, *, has_network: bool) -> View:
        env = self._variables(root, has_network=has_network)
        return self._look(root, env, [], has_network=has_network)

    def guest_view(self, root: Root, guest: Guest) -> View:
        """It also shows the program itself, wherever that is installed, and any script it is given."""
        env = self._variables(root, has_network=True)
        env["PATH"] = f"{env.get('PATH', os.defpath)}:{Path(guest.argv[0]).parent}"
        named = [Path(word) for word in guest.argv if word.startswith("/") and isfile(word)]  # noqa: PTH113
        return for_guest(self._look(root, env, named, has_network=True), guest)

    def _look(
        self, root: Root, env: dict[str, str], more: list[Path], *, has_network: bool
    ) -> View:
        readable = [root.workspace / Path(each).expanduser() for each in self.settings.readable]
        # One at a time, so that members who start together share one walk of `node_modules`.
        with self._scanning:
            return look(
                root,
                env,
                readable + more,
                self._scanner,
                self.skill_folders,
                has_network=has_network,
            )

    def unconfined(self, root: Root) -> Launch:
        """Launch commands as the user would run them."""
        return Launch([*_INTERPRETER, keeper.__file__], users_variables(self.secrets), root.path)

    def launch(self, view: View, scratch: Scratch, cancelled: Event, *, overlays: bool) -> Launch:
        root, mechanism = view.root, _mechanism()
        env = self._variables(root, has_network=view.has_network or mechanism == "none")
        if view.is_for_guest and _is_tracked(_project_environment(root.workspace)):
            # A guest runs `node` and `git` unasked, so a clone must not be able to supply those.
            env["PATH"] = env["PATH"].partition(os.pathsep)[2]
        if view.is_for_guest:
            _keep_path_for_login_shells(scratch, env.get("PATH", os.defpath))
        if root.copy:
            env |= IDENTITY
        if mechanism == "bubblewrap":
            mounts = Mounts(view, scratch, overlays, cancelled)
            program, *options = mounts.arguments()
            env |= _private_folders(view, home_in(view), Path("/tmp")) | mounts.env
            max_threads = str(self.settings.processes + _SPARE_THREADS)
            argv = [shutil.which(program) or program, *options]
            argv += [*_INTERPRETER, str(KEEPER), max_threads]
            return Launch(argv, env, root.workspace, overlays)
        scratch.tmp.mkdir(parents=True, exist_ok=True)
        env |= link_dependencies(view, scratch, cancelled)
        argv = [*_INTERPRETER, keeper.__file__]
        if mechanism == "none":
            return Launch(argv, env | {"TMPDIR": str(scratch.tmp)}, root.path)
        env |= _private_folders(view, scratch.home, scratch.tmp)
        env |= furnish_home(view, scratch, cancelled)
        for file in view.home_files:
            place = clear_way(scratch.home, Path(file.place))
            delete(place)
            place.symlink_to(file.source)
        wrapper = ["/usr/bin/sandbox-exec", "-p", seatbelt_profile(view, scratch)]
        return Launch([*wrapper, *argv], env, root.path)

    def _variables(self, root: Root, *, has_network: bool) -> dict[str, str]:
        env = allowed_variables(self.secrets, self.settings.variables, has_network=has_network)
        if environment := _project_environment(root.workspace):
            env["VIRTUAL_ENV"] = str(environment)
            env["PATH"] = f"{environment}/bin:{env.get('PATH', os.defpath)}"
        return env


def _private_folders(view: View, home: Path, tmp: Path) -> dict[str, str]:
    env = {"HOME": str(home), "TMPDIR": str(tmp)}
    if view.writable != view.project and (view.project / "Cargo.toml").is_file():
        # Cargo builds at the top of its workspace, which is read-only from a subfolder.
        env["CARGO_TARGET_DIR"] = str(home / "target")
    return env | cache_variables(home, has_network=view.has_network)


def _keep_path_for_login_shells(scratch: Scratch, path: str) -> None:
    """Codex runs commands in a login shell, whose /etc/profile drops the project's tools."""
    scratch.home.mkdir(parents=True, exist_ok=True)
    for name in (".profile", ".zprofile"):
        profile = scratch.home / name
        delete(profile)
        profile.write_bytes(os.fsencode(f"export PATH={shlex.quote(path)}\n"))


def _is_tracked(environment: Path | None) -> bool:
    if environment is None:
        return False
    return bool(run_git(environment.parent, "ls-files", "--", environment.name).stdout)


def _project_environment(workspace: Path) -> Path | None:
    """Find the nearest virtual environment, from the workspace up to the top of its repository."""
    folders = [workspace, *workspace.parents]
    top = next((n for n, folder in enumerate(folders) if os.path.lexists(folder / ".git")), 0)
    for folder in folders[: top + 1]:
        for name in (".venv", "venv", "env"):
            if (folder / name / "pyvenv.cfg").is_file():
                return folder / name
    return None
