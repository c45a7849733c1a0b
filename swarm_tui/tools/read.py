"""`read` and `ls`."""

import asyncio
import os
import re
from collections.abc import Iterator
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import TextIO

from swarm_tui.errors import Refusal, did_you_mean
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS, Arguments, ToolContext, ToolOutput, tool
from swarm_tui.tools.seen import View, remember_view
from swarm_tui.workspace.permissions import Action
from swarm_tui.workspace.root import OFF_LIMITS, is_secret

MAX_LINES = 2000
MAX_LINE_CHARS = 2000
MAX_FILE_BYTES = 200_000_000
MAX_EDIT_BYTES = 10_000_000
MAX_ENTRIES = 500
CUT_MARK = re.compile(r"\[… [\d,]+ more characters in this line; |\[Lines \d+-\d+\. For more, use ")
"""Matches the notes that `read` puts where it leaves something out."""


async def permitted_path(name: str, given: str, context: ToolContext) -> Path:
    path = context.root.resolve(given)
    if is_secret(relative := context.root.relative(path)) and path.is_file():
        await context.permit(Action(name, "secret", f"read the secret file {relative}"))
    return path


def require_file(path: Path, given: str, max_bytes: int) -> None:
    if not path.exists():
        neighbours = islice(path.parent.iterdir(), MAX_ENTRIES) if path.parent.is_dir() else ()
        hint = did_you_mean(path.name, (neighbour.name for neighbour in neighbours))
        raise Refusal(f"There is no file {given}.{hint or ' Look for it with find.'}")
    if path.is_dir():
        raise Refusal(f"{given} is a folder. List it with ls.")
    if not path.is_file():
        raise Refusal(f"{given} is a pipe, socket or device, and not a regular file.")
    if (size := path.stat().st_size) > max_bytes:
        raise Refusal(f"{given} has {size:,} bytes, over the limit of {max_bytes:,}. Use grep.")
    with path.open("rb") as file:
        if b"\0" in file.read(8192):
            raise Refusal(f"{given} is binary or UTF-16 ({size:,} bytes), and not UTF-8 text.")


class Read(Arguments):
    path: str
    offset: int = 1
    limit: int = MAX_LINES


async def read(arguments: Read, context: ToolContext) -> ToolOutput:
    """Read a text file. offset and limit count lines."""
    path = await permitted_path("read", arguments.path, context)
    text, view = await asyncio.to_thread(_read_file, path, arguments)
    remember_view(context, context.root.relative(path), view)
    return ToolOutput(text)


def _read_file(path: Path, arguments: Read) -> tuple[str, View]:
    require_file(path, arguments.path, MAX_FILE_BYTES)
    with path.open("rb") as file:
        # Taken first, so that a save during the read makes the view stale. A larger file is
        # never written, so the rest of it does not matter.
        content = file.read(MAX_EDIT_BYTES + 1)
        file.seek(0)
        with TextIOWrapper(file, "utf-8-sig", errors="replace", newline="\n") as decoded:
            text, whole_lines = _read_lines(decoded, arguments)
    return text, View.partial(content, whole_lines)


def _read_lines(file: TextIO, arguments: Read) -> tuple[str, list[int]]:
    """Returns the text to show, and the numbers of the lines that are in it uncut."""
    first, limit = max(1, arguments.offset), min(max(1, arguments.limit), MAX_LINES)
    width = MAX_OUTPUT_CHARS if limit == 1 else MAX_LINE_CHARS
    lines = islice(_cut_lines(file, width), min(first - 1, MAX_FILE_BYTES), None)
    shown: list[str] = []
    whole_lines = []
    room = MAX_OUTPUT_CHARS
    for number, (line, is_whole) in enumerate(lines, first):
        if len(shown) == limit or (shown and len(line) > room):
            shown.append(f"[Lines {first}-{number - 1}. For more, use offset={number}.]")
            break
        shown.append(line)
        room -= len(line)
        if is_whole:
            whole_lines.append(number)
    if not shown:
        shown = ["[The file is empty.]" if first == 1 else f"[The file ends before line {first}.]"]
    return "".join(shown), whole_lines


def _cut_lines(file: TextIO, width: int) -> Iterator[tuple[str, bool]]:
    """Yields each line, cut to `width`, and whether it is whole."""
    while line := file.readline(width + len("\r\n")):
        length, tail = len(line), line
        while not tail.endswith("\n") and (more := file.readline(1 << 20)):
            length += len(more)
            tail = tail[-1] + more
        length -= tail.endswith("\n") + tail.endswith("\r\n")
        if length > width:
            advice = "read it with limit=1" if width == MAX_LINE_CHARS else "use grep or bash"
            note = f"[… {length - width:,} more characters in this line; {advice}]"
            yield f"{line[:width]}{note}\n", False
        else:
            yield line.replace("\r\n", "\n"), True


class Ls(Arguments):
    path: str = "."


async def ls(arguments: Ls, context: ToolContext) -> ToolOutput:
    """List a folder."""
    folder = context.root.resolve(arguments.path)
    if not folder.is_dir():
        raise Refusal(f"There is no folder {arguments.path}.")

    def entries() -> list[str]:
        found = (entry for entry in os.scandir(folder) if entry.name not in OFF_LIMITS)
        return sorted(entry.name + ("/" if entry.is_dir() else "") for entry in found)

    return listed(await asyncio.to_thread(entries), "[The folder is empty.]")


def listed(names: list[str], if_none: str) -> ToolOutput:
    rest = len(names) - MAX_ENTRIES
    note = [f"[{rest:,} more. Use find with a narrower pattern.]"] if rest > 0 else []
    return ToolOutput("\n".join(names[:MAX_ENTRIES] + note) or if_none)


READ = tool("read", read, concurrent=True)
LS = tool("ls", ls, concurrent=True)
