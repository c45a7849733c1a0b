"""The workspace's files, minus the ignored ones, as ripgrep sees them."""

import shutil
import subprocess
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from swarm_tui.errors import UsageError
from swarm_tui.workspace.git import split_paths
from swarm_tui.workspace.root import OFF_LIMITS, SECRET_FOLDERS, SECRET_NAMES

_SKIPPED = (*OFF_LIMITS, *SECRET_FOLDERS, "__pycache__", *SECRET_NAMES)


@cache
def ripgrep_path() -> str:
    # Its package puts it beside this program, which need not be on the PATH.
    found = shutil.which("rg", path=sysconfig.get_path("scripts")) or shutil.which("rg")
    if found is None:
        raise UsageError("ripgrep (rg) is missing. Install swarm-tui again, or install ripgrep.")
    return found


def ripgrep_command(root: Path, *options: str) -> list[str]:
    in_repository = any((folder / ".git").exists() for folder in (root, *root.parents))
    return [
        ripgrep_path(),
        *("--no-config", "--hidden", "--no-messages"),
        *(() if in_repository else ("--no-require-git",)),
        *options,
        # Last, because a later glob wins.
        *(f"--iglob=!{name}" for name in _SKIPPED),
    ]


def list_files(root: Path, within: str = ".") -> list[str]:
    """Sorted paths from `root`. Blocks, so call it off the event loop."""
    command = [
        *ripgrep_command(root, "--files", "--null"),
        "--",
        within if within == "." else f"./{within}",
    ]
    listed = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True)
    return sorted(name.removeprefix("./") for name in split_paths(listed.stdout))


def matching(paths: Iterable[str], pattern: str, *, at_any_depth: bool = False) -> list[str]:
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | (glob.MATCHBASE if at_any_depth else 0)
    try:
        return glob.compile(pattern.removeprefix("./"), flags=flags).filter(paths)
    except Exception as error:  # wcmatch's limit errors share no base class.
        raise UsageError(f"The pattern {pattern} cannot be used: {error}.") from None
