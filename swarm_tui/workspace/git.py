"""Running git, off the event loop and in a way that a stop can cut short."""

import asyncio
import errno
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from swarm_tui.errors import SwarmError
from swarm_tui.text import one_line

T = TypeVar("T")
IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "swarm-tui"), ("EMAIL", "swarm-tui@localhost"))
}
THREADS = 4
# Threads of its own, so that making many copies does not hold up the file tools.
_THREADS = ThreadPoolExecutor(THREADS, "git")
_NO_SPACE = re.compile(rb"no space left|out of diskspace|quota exceeded", re.IGNORECASE)
_NEARLY_NOTHING_BYTES = 1_000_000


@dataclass
class _Errand:
    process: subprocess.Popen[bytes] | None = None
    is_cancelled: bool = False

    def kill_if_cancelled(self) -> None:
        if self.is_cancelled and self.process and self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)


_errand: ContextVar[_Errand] = ContextVar("errand")


async def off_loop(work: Callable[[], T]) -> T:
    """Cancelling kills the git that `work` is running, and returns once `work` has let go."""
    errand = _Errand()

    def run() -> T:
        _errand.set(errand)
        try:
            return work()
        except OSError as error:
            place = f" ({error.filename})" if error.filename else ""
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            advice = " Free some space and try again." if is_full else ""
            raise SwarmError(f"{error.strerror or error}{place}.{advice}") from None

    queued = _THREADS.submit(run)
    running = asyncio.wrap_future(queued)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        errand.is_cancelled = True
        errand.kill_if_cancelled()
        queued.cancel()
        while not running.done():
            with suppress(Exception, asyncio.CancelledError):
                await asyncio.shield(running)
        raise


def run_git(
    folder: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    errand = _errand.get(None) or _Errand()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        errand.process = process = subprocess.Popen(
            ["git", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false", *arguments],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**inherited, "GIT_OPTIONAL_LOCKS": "0", **(env or {})},
            # Ctrl+C in the terminal is ours to handle, and must not cut git short.
            start_new_session=True,
        )
    except FileNotFoundError as error:
        if error.filename != "git":
            raise
        raise SwarmError("Members that write need git. Install it and try again.") from None
    errand.kill_if_cancelled()
    output, errors = process.communicate(stdin)
    if errand.is_cancelled:
        raise SwarmError("git was stopped.")
    return subprocess.CompletedProcess(arguments, process.returncode, output, errors)


def output_of(finished: subprocess.CompletedProcess[bytes]) -> bytes:
    if finished.returncode:
        raise SwarmError(f"git failed: {one_line(finished.stderr.decode(errors='replace'), 400)}")
    return finished.stdout


def check_for_full_disk(finished: subprocess.CompletedProcess[bytes], folder: Path) -> None:
    """Raises if git failed for lack of space. Often it says only that it was unable to write."""
    if not finished.returncode:
        return
    is_full = shutil.disk_usage(folder).free < _NEARLY_NOTHING_BYTES
    if _NO_SPACE.search(finished.stderr) or (is_full and b"unable to" in finished.stderr.lower()):
        raise SwarmError(f"The disk is full. Free some space for {folder} and try again.")


@cache
def git_version() -> tuple[int, ...]:
    numbers = re.findall(rb"\d+", run_git(Path("/"), "version").stdout)
    return tuple(map(int, numbers[:2]))


def join_paths(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def split_paths(listed: bytes) -> list[str]:
    return os.fsdecode(listed).split("\0")[:-1]
