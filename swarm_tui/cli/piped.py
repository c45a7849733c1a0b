"""Text that another program pipes to a command: more of the prompt, or the keys.

Plenty of callers leave stdin open and never write to it, while a test run may be silent for
minutes. So how long we wait depends on who holds the pipe's other end.
"""

import os
import re
import select
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from swarm_tui.errors import UsageError
from swarm_tui.files import MAX_USER_FILE_BYTES, decode_user_text
from swarm_tui.markdown import fenced
from swarm_tui.session.swarms import MAX_PROMPT_CHARS
from swarm_tui.swarm.keys import as_list, claim_items
from swarm_tui.text import counted, printable, short_duration

STDIN = 0
BRIEF_WAIT_SECONDS = 3.0
"""How long a pipe that the caller merely left open may stay empty."""
LONG_WAIT_SECONDS = 600.0
"""How long a program that is known to be writing to us may stay silent."""
MAX_PROMPT_BYTES = 4 * MAX_PROMPT_CHARS
"""Colour codes and wide characters take more bytes than they leave characters."""
_STDIN_NAMES = ("-", "@-", "@/dev/stdin", "@/dev/fd/0")
_SUBSTITUTED_PROCESS = re.compile(r"@/(?:dev|proc/self)/fd/\d+")
_TOO_LONG = (
    f"The piped input is over the limit of {MAX_PROMPT_CHARS:,} characters. "
    "Put it in a file and name the file, or send less."
)


def claim_from(values: Sequence[str]) -> list[str]:
    """Return the items of all `--claim` values, with the lists that pipes bring read in."""
    items = []
    for value in values:
        # `"$(git diff --name-only)"` may be empty, which must not mean a swarm with no keys.
        items += claim_items(Path.cwd(), value) or [as_list("")]
    return [_with_pipe_read(item) for item in dict.fromkeys(items)]


def prompt_from(words: Sequence[str], claims: Sequence[str] = ()) -> str:
    """Return the prompt or goal, with what was piped in. A last word of `-` insists on that."""
    is_asked_for = list(words[-1:]) == ["-"]
    typed = " ".join(words[:-1] if is_asked_for else words)
    if any(item.strip() in _STDIN_NAMES for value in claims for item in value.split(",")):
        if is_asked_for:
            raise UsageError("stdin cannot give both the keys and the goal. Put one in a file.")
        return typed
    if is_asked_for:
        piped = _as_text(_read(STDIN, MAX_PROMPT_BYTES, _TOO_LONG))
    else:
        piped = _as_text(_read_if_meant())
    if is_asked_for and not piped:
        raise UsageError("Nothing came on stdin, which - stands for.")
    if not piped or (is_asked_for and not typed):
        return piped or typed
    if not is_asked_for:
        lines = counted(len(piped.splitlines()), "line")
        _say(f"Added {lines} from stdin. If that is a loop's input, add </dev/null to the command.")
    return f"{typed}\n\nThe user piped this in:\n{fenced(piped)}".lstrip()


def _with_pipe_read(item: str) -> str:
    if item in _STDIN_NAMES:
        descriptor = STDIN
    elif _SUBSTITUTED_PROCESS.fullmatch(item):
        descriptor = int(Path(item).name)
    else:
        return item
    too_long = f"The key list {item} is over the limit of {MAX_USER_FILE_BYTES:,} bytes."
    return as_list(decode_user_text(_read(descriptor, MAX_USER_FILE_BYTES, too_long), "replace"))


def _as_text(data: bytes) -> str:
    text = decode_user_text(data, "replace")
    if "\0" in text:
        raise UsageError("The piped input is binary, and not text. For a key list, use --claim @-.")
    # A progress bar draws itself again after a carriage return, and only its last state counts.
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")]
    text = printable("\n".join(lines)).strip("\n")
    if len(text) > MAX_PROMPT_CHARS:
        raise UsageError(_TOO_LONG)
    return text if text.strip() else ""


def _read_if_meant() -> bytes:
    """Return what is on stdin, unless it is a terminal, or was meant for somebody else."""
    if sys.stdin is None:
        return b""
    kind = os.fstat(STDIN).st_mode
    if stat.S_ISREG(kind):
        # In `while read f; do …; done < list` the shell has begun the file, and needs the rest.
        is_begun = os.lseek(STDIN, 0, os.SEEK_CUR) > 0
        return b"" if is_begun else _read(STDIN, MAX_PROMPT_BYTES, _TOO_LONG)
    if not (stat.S_ISFIFO(kind) or stat.S_ISSOCK(kind)):
        return b""
    if not _is_ready(STDIN, BRIEF_WAIT_SECONDS):
        if not _is_in_pipeline():
            _say(
                f"Nothing came on stdin in {short_duration(BRIEF_WAIT_SECONDS)}, so this goes on "
                "without it. End the command with - to wait for it, or with </dev/null not to."
            )
            return b""
        _say("Waiting for the program that writes to stdin.")
    return _read(STDIN, MAX_PROMPT_BYTES, _TOO_LONG, patience=LONG_WAIT_SECONDS)


def _read(descriptor: int, limit: int, too_long: str, patience: float | None = None) -> bytes:
    """Read to the end, and refuse at once what passes the limit or is silent for too long."""
    data = bytearray()
    while len(data) <= limit:
        if patience and not _is_ready(descriptor, patience):
            raise UsageError(
                f"stdin is still open, but has been silent for {short_duration(patience)}. End "
                "the command with - to wait for as long as it takes, or with </dev/null not to."
            )
        try:
            chunk = os.read(descriptor, 1 << 16)
        except OSError as error:
            raise UsageError(f"Cannot read the piped input: {error.strerror}.") from None
        if not chunk:
            return bytes(data)
        data += chunk
    raise UsageError(too_long)


def _is_ready(descriptor: int, seconds: float) -> bool:
    return bool(select.select([descriptor], [], [], seconds)[0])


def _is_in_pipeline() -> bool:
    """Say whether a program beside us writes to stdin, and not one of those that started us."""
    if sys.platform != "linux":
        # Other systems do not show who holds a pipe. At a terminal, somebody typed the pipeline.
        return sys.stderr.isatty()
    import psutil

    pipe = os.readlink(f"/proc/self/fd/{STDIN}")  # noqa: PTH115
    writers = {pid for pid in psutil.pids() if _writes_to(pid, pipe)}
    callers = {parent.pid for parent in psutil.Process().parents()}
    return bool(writers) and writers.isdisjoint({os.getpid(), *callers})


def _writes_to(pid: int, pipe: str) -> bool:
    with suppress(OSError):
        # The programs of one pipeline share a session. An SSH server or a container's has its own.
        if os.getsid(pid) == os.getsid(0):
            return any(_is_write_end(link, pipe) for link in Path(f"/proc/{pid}/fd").iterdir())
    return False


def _is_write_end(link: Path, pipe: str) -> bool:
    try:
        return str(link.readlink()) == pipe and bool(link.lstat().st_mode & stat.S_IWUSR)
    except OSError:
        return False  # It has been closed since it was listed.


def _say(text: str) -> None:
    print(text, file=sys.stderr)
