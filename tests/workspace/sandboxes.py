"""What the tests of the sandbox share: a home outside /tmp, copies, and running commands."""

import asyncio
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from uuid import uuid4

import psutil
import pytest

from swarm_tui.settings import schema
from swarm_tui.swarm import turns, verifying
from swarm_tui.tools import shell
from swarm_tui.workspace import approvals, sandbox, shells
from swarm_tui.workspace.root import Copy, Root
from swarm_tui.workspace.scratch import delete
from tests.support import git

needs_sandbox = pytest.mark.skipif(bool(sandbox.sandbox_problem()), reason="no sandbox works here")
both_ways = pytest.mark.parametrize("overlays", [True, False], ids=["overlays", "plain"])
API_KEY = "sk-do-not-leak"


@contextmanager
def home_outside_tmp(monkeypatch):
    """The sandbox's /tmp is writable, so a home in there would hide what a real one runs into."""
    real = Path.home()
    (real / ".cache").mkdir(exist_ok=True)
    home = Path(mkdtemp(prefix="swarm-tui-test-", dir=real / ".cache")).resolve()
    for name, default in {"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"}.items():
        monkeypatch.setenv(name, os.environ.get(name, str(real / default)))
    # They say which registry this machine can reach.
    for name in (".npmrc", ".config/pip/pip.conf", ".config/uv/uv.toml"):
        if (real / name).is_file():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(real / name, home / name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / ".local/state"))
    try:
        yield home
    finally:
        delete(home)


def without_sandbox(monkeypatch):
    for module in (shell, sandbox, shells, approvals, turns, verifying):
        monkeypatch.setattr(module, "sandbox_problem", lambda: "bwrap is not installed")


def copy_of(project, *dependencies, workspace=None):
    tree = Path.home() / ".local/state/swarm-tui/copies" / uuid4().hex
    git(project, "clone", "-q", ".", tree)
    workspace = workspace or project
    return Root(tree / workspace.relative_to(project), workspace, Copy(tree, project, dependencies))


class Commands:
    """Runs commands in one root, as one owner unless a call says otherwise."""

    def __init__(self, root, **settings):
        self.root = root
        self.shells = shells.Shells(sandbox.Sandbox(schema.Sandbox(**settings), [API_KEY]))

    async def run(self, text, seconds=60, *, owner="a", on_output=lambda text: None, **options):
        command = shells.Command(text, seconds, **options)
        return await self.shells.run(owner, self.root, command, on_output)

    async def output(self, text, **options):
        ran = await self.run(text, **options)
        assert ran.status == 0, ran
        return ran.output

    async def start(self, text, *arguments, **options):
        """Return the running command's task, once it has printed something."""
        printed = asyncio.Event()
        running = self.run(text, *arguments, on_output=lambda text: printed.set(), **options)
        task = asyncio.create_task(running)
        task.add_done_callback(lambda task: printed.set())
        await printed.wait()
        return task


class Sleepers:
    """Processes that a test can find again, whoever their parent has become."""

    def __init__(self):
        self._seconds = f"600.{uuid4().int % 10**9}"
        self.one = f"sleep {self._seconds}"
        # The second leaves its process group and its parent, as a daemon does.
        self.two = (
            f"{self.one} & (setsid {self.one} &); "
            f"until [ $(grep -lsxz '{self._seconds.replace('.', '[.]')}' /proc/*/cmdline | wc -l) = 2 ]; do :; done"
        )

    def alive(self):
        found = psutil.process_iter(["cmdline"])
        return [each for each in found if each.info["cmdline"] == ["sleep", self._seconds]]
