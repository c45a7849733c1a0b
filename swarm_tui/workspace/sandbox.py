"""Wrapping a command so that it has no network, writes in its root only, and sees no secrets."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import gettempdir

from swarm_tui.files import PROJECT_FOLDER
from swarm_tui.settings import schema
from swarm_tui.text import one_line
from swarm_tui.workspace.git import IDENTITY, run_git, split_paths
from swarm_tui.workspace.root import Root, is_secret
from swarm_tui.workspace.toolchain import (
    SYSTEM_FOLDERS,
    SYSTEM_SECRETS,
    command_environment,
    toolchain_folders,
)

_BWRAP = ("bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL")


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    is_sandboxed: bool


@cache
def sandbox_problem() -> str | None:
    """Why no sandbox works here, if none does. Some systems install bubblewrap but block it."""
    if sys.platform == "darwin":
        probe = ["sandbox-exec", "-p", "(version 1)(allow default)", "true"]
    else:
        probe = [*_BWRAP, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true"]
    if shutil.which(probe[0]) is None:
        return f"{probe[0]} is not installed"
    tried = subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return f"{probe[0]} is blocked: {one_line(tried.stderr)}" if tried.returncode else None


@dataclass(frozen=True)
class Sandbox:
    settings: schema.Sandbox
    secrets: Collection[str]

    def launch(self, root: Root, command: str) -> Launch:
        """Looks at the disk, so call it off the event loop."""
        env = command_environment(root.workspace, self.secrets)
        shell = [shutil.which("bash") or "/bin/sh", "-c", command]
        readable = toolchain_folders(root.workspace, env)
        readable += [Path(folder).expanduser() for folder in self.settings.readable]
        is_sandboxed = sandbox_problem() is None
        if root.copy:
            env |= IDENTITY
        if is_sandboxed and sys.platform != "darwin":
            return Launch([*_bubblewrap(root, readable), *shell], env | {"TMPDIR": "/tmp"}, True)
        if root.copy:
            env |= _stand_in_for_workspace(root, env)
        wrapper = ["sandbox-exec", "-p", seatbelt_profile(root, readable)] if is_sandboxed else []
        return Launch([*wrapper, *shell], env, is_sandboxed)


def _bubblewrap(root: Root, readable: list[Path]) -> Iterator[str]:
    """Only what is listed is there, since even a read-only folder lets its sockets be reached."""
    workspace = root.workspace
    yield from _BWRAP
    yield from ("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--dir", "/var/tmp")
    yield from ("--dir", str(Path.home()))
    shown = [Path(folder) for folder in SYSTEM_FOLDERS]
    for folder in sorted([*readable, *_repository_around(root)]):
        if not any(folder.is_relative_to(other) for other in shown):
            shown.append(folder)
    for folder in shown:
        yield from ("--ro-bind-try", str(folder), str(folder))
    # At the workspace's own path, so that editable installs import the member's code.
    if copy := root.copy:
        yield from ("--bind", str(copy.tree), str(copy.project))
        for name in copy.dependencies:
            if (copy.tree / name).resolve() == copy.tree / name:
                yield from ("--ro-bind-try", str(copy.project / name), str(copy.project / name))
        for source, target in copy.objects:
            yield from ("--ro-bind-try", str(source), str(target))
    else:
        yield from ("--bind", str(workspace), str(workspace))
        yield from ("--ro-bind-try", str(workspace / ".git"), str(workspace / ".git"))
    hidden = [(Path(path), Path(path)) for path in SYSTEM_SECRETS]
    hidden += [(path, workspace / root.relative(path)) for path in _secrets_in(root)]
    around = [folder for folder in _repository_around(root) if workspace.is_relative_to(folder)]
    hidden += [(path, path) for folder in around for path in _private_paths(folder, depth=1)]
    for source, target in hidden:
        if os.path.isdir(source):  # noqa: PTH112
            yield from ("--tmpfs", str(target))
        elif os.path.isfile(source):  # noqa: PTH113
            yield from ("--ro-bind", os.devnull, str(target))
    yield from ("--remount-ro", "/", "--chdir", str(workspace))


def _repository_around(root: Root) -> list[Path]:
    """For the orchestrator in a subfolder or a linked worktree, what git needs to read."""
    if root.copy or (root.workspace / ".git").is_dir():
        return []
    options = ("--path-format=absolute", "--show-toplevel", "--git-common-dir")
    found = os.fsdecode(run_git(root.workspace, "rev-parse", *options).stdout).splitlines()
    outside = [Path(line) for line in found if line.startswith("/")]
    return [p for p in outside if p != root.workspace and not Path.home().is_relative_to(p)]


def _secrets_in(root: Root) -> list[Path]:
    """A tracked file is not among them: git has it anyway, and hiding it would break git."""
    found = [] if root.copy else list(_private_paths(root.path))
    files = [root.relative(path) for path in found if path.is_file()]
    listed = run_git(root.path, "ls-files", "-z", "--", *files).stdout if files else b""
    return [path for path in found if root.relative(path) not in split_paths(listed)]


def _private_paths(folder: Path, depth: int = 2) -> Iterator[Path]:
    try:
        entries = [entry for entry in os.scandir(folder) if not entry.is_symlink()]
    except OSError:
        return
    for entry in entries:
        is_hidden = entry.name.startswith(".")
        if entry.name == PROJECT_FOLDER or (
            is_secret(entry.name) and (is_hidden or entry.is_file())
        ):
            if not Path(entry.path, "pyvenv.cfg").exists():
                yield Path(entry.path)
        elif is_hidden and folder == Path.home():
            yield Path(entry.path)
        elif depth > 1 and entry.is_dir() and not is_hidden and not entry.name.startswith("test"):
            yield from _private_paths(Path(entry.path), depth - 1)


def _stand_in_for_workspace(root: Root, env: dict[str, str]) -> dict[str, str]:
    """Without mounts, links and the import path have to do their job."""
    assert root.copy
    for name in root.copy.dependencies:
        link = root.copy.tree / name
        if not os.path.lexists(link) and link.parent.is_dir():
            link.symlink_to(root.copy.project / name)
    paths = (str(root.path / "src"), str(root.path), env.get("PYTHONPATH"))
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def seatbelt_profile(root: Root, readable: list[Path]) -> str:
    """The policy for macOS, where the last rule that matches wins."""

    def under(*paths: Path) -> str:
        return " ".join(
            f"(subpath {json.dumps(str(p.resolve()), ensure_ascii=False)})" for p in paths
        )

    borrowed = [root.copy.project / name for name in root.copy.dependencies] if root.copy else []
    rules = [
        "(version 1) (allow default) (deny network*) (deny appleevent-send) (deny lsopen)",
        '(deny mach-lookup (global-name "com.apple.SecurityServer"))',
        f"(deny file-write*) (allow file-write* {under(Path('/dev'), Path(gettempdir()))})",
        f"(deny file-read-data file-write* {under(Path.home(), root.workspace)})",
        f"(allow file-read-data {under(root.path, *readable, *borrowed)})",
        f"(allow file-write* {under(root.path)})",
        f"(deny file-write* {under(root.workspace / '.git')})",
    ]
    private = [root.path / PROJECT_FOLDER, *_secrets_in(root)]
    return "\n".join([*rules, f"(deny file-read-data file-write* {under(*private)})"])
