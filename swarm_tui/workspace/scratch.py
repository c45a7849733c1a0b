"""Where commands keep their homes, caches and temporary files, and how those get deleted."""

import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from secrets import token_hex

from filelock import FileLock, Timeout
from platformdirs import user_state_path

from swarm_tui.files import make_private_folder


@dataclass(frozen=True)
class Scratch:
    """What one sandbox writes to, apart from its root."""

    folder: Path

    @property
    def state(self) -> Path:
        """The part that a one-off command gets afresh, which is all but some caches."""
        return self.folder / "state"

    @property
    def home(self) -> Path:
        return self.state / "home"

    @property
    def tmp(self) -> Path:
        return self.state / "tmp"

    @property
    def layers(self) -> Path:
        return self.state / "layers"

    @property
    def caches(self) -> Path:
        return self.folder / "caches"


class ScratchStore:
    """One program's scratch. A lock, which the kernel drops if we are killed, marks it as in use."""

    def __init__(self) -> None:
        self.folder = user_state_path("swarm-tui").resolve() / "scratch" / token_hex(4)
        self._lock = _lock_of(self.folder)

    def open(self) -> None:
        make_private_folder(self.folder.parent)
        self._lock.acquire()
        make_private_folder(self.folder)
        self._sweep()

    def close(self) -> None:
        self._lock.release(force=True)
        self._sweep()

    def _sweep(self) -> None:
        """Delete the scratch of every program that has ended."""
        for folder in self.folder.parent.glob("*/"):
            with suppress(Timeout), _lock_of(folder) as lock:
                delete(folder)
                Path(lock.lock_file).unlink(missing_ok=True)


def _lock_of(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"), blocking=False, thread_local=False)


def layer_name(path: Path | str) -> str:
    """Name the folder that holds a command's changes to this one."""
    return sha256(os.fsencode(path)).hexdigest()[:12]


def delete(path: Path) -> None:
    """Delete a tree, however deep it is and whatever modes a command gave it."""
    if os.path.lexists(path) and _run("rm", "-rf", path).returncode:
        _run("chmod", "-R", "u+rwX", path)
        _run("rm", "-rf", path)


def bytes_in(folder: Path) -> int:
    kilobytes, _, _ = _run("du", "-sk", folder).stdout.partition(b"\t")
    return int(kilobytes or 0) * 1024


def clear_way(base: Path, relative: Path) -> Path:
    """Make the folders above a path, so that no link which a command left leads us out of `base`."""
    for parent in reversed(relative.parents):
        folder = base / parent
        if folder.is_symlink() or not folder.is_dir():
            folder.unlink(missing_ok=True)
            folder.mkdir(parents=True)
    if (base / relative).is_symlink():
        (base / relative).unlink()
    return base / relative


def _run(*argv: str | Path) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
