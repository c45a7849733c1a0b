"""`read` and `ls`."""

import asyncio
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

from swarm_tui.errors import Refusal, did_you_mean
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS, Arguments, ToolContext, ToolOutput, tool
from swarm_tui.workspace.permissions import Action
from swarm_tui.workspace.root import OFF_LIMITS, is_secret

MAX_LINES = 2000
MAX_LINE_CHARS = 2000
MAX_FILE_BYTES = 200_000_000
MAX_ENTRIES = 500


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
    return ToolOutput(await asyncio.to_thread(_read_lines, path, arguments))


def _read_lines(path: Path, arguments: Read) -> str:
    require_file(path, arguments.path, MAX_FILE_BYTES)
    first, limit = max(1, arguments.offset), min(max(1, arguments.limit), MAX_LINES)
    shown: list[str] = []
    room = MAX_OUTPUT_CHARS
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        width = MAX_OUTPUT_CHARS if limit == 1 else MAX_LINE_CHARS
        for line in islice(_cut_lines(file, width), min(first - 1, MAX_FILE_BYTES), None):
            if len(shown) == limit or (shown and len(line) > room):
                following = first + len(shown)
                shown.append(f"[Lines {first}-{following - 1}. For more, use offset={following}.]")
                break
            shown.append(line)
            room -= len(line)
    if not shown:
        return "[The file is empty.]" if first == 1 else f"[The file ends before line {first}.]"
    return "".join(shown)


def _cut_lines(file: TextIO, width: int) -> Iterator[str]:
    while line := file.readline(width):
        rest, left_out = line, 0
        while not rest.endswith("\n") and (rest := file.readline(1 << 20)):
            left_out += len(rest.rstrip("\n"))
        if left_out:
            advice = "read it with limit=1" if width == MAX_LINE_CHARS else "use grep or bash"
            yield f"{line}[… {left_out:,} more characters in this line; {advice}]\n"
        else:
            yield line if line.endswith("\n") else line + rest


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
