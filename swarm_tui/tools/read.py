"""`read` and `ls`."""

import asyncio
import codecs
import os
import re
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

from swarm_tui.errors import Refusal
from swarm_tui.tools import notebook
from swarm_tui.tools.document import (
    HEAD_BYTES,
    MAX_EDIT_BYTES,
    as_bytes,
    is_notebook,
    is_utf_16,
    load_document,
    require_file,
    require_text,
    with_bytes_spelled,
)
from swarm_tui.tools.images import is_image, load_image
from swarm_tui.tools.numbering import numbered
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS, Arguments, ToolContext, ToolOutput, tool
from swarm_tui.tools.seen import View, remember_view
from swarm_tui.workspace.permissions import Action
from swarm_tui.workspace.root import OFF_LIMITS, is_secret

MAX_LINES = 2000
MAX_LINE_CHARS = 2000
MAX_FILE_BYTES = 200_000_000
MAX_ENTRIES = 500
CUT_MARK = re.compile(r"\[… [\d,]+ more characters in this line; |\[Lines \d+-\d+\. For more, use ")
"""Matches the notes that `read` puts where it leaves something out."""
NOT_UTF8_NOTE = (
    "[This file is not UTF-8. Each byte that is not is shown as in ‹E9›. Write it the same way in "
    "edit, which keeps all other bytes as they are.]"
)
UTF_16_NOTE = "[This file is UTF-16, and edit and write keep it so.]"


async def permitted_path(name: str, given: str, context: ToolContext) -> Path:
    path = context.root.resolve(given)
    if is_secret(relative := context.root.relative(path)) and path.is_file():
        await context.permit(Action(name, "secret", f"read the secret file {relative}"))
    return path


class Read(Arguments):
    path: str
    offset: int = 1
    limit: int = MAX_LINES


async def read(arguments: Read, context: ToolContext) -> ToolOutput:
    """Read the file at `path`: text, a Jupyter notebook, or a PNG, JPEG, GIF or WebP image. Each
    line comes after its number and a tab, which are not part of the file. `offset` is the first
    line to show (1) and `limit` is how many. A call returns at most 2,000 lines or 40,000
    characters, and says how to go on. Paths start at the workspace, and no tool's can leave it.
    """
    path = await permitted_path("read", arguments.path, context)
    output, view = await asyncio.to_thread(_read_file, path, arguments)
    if view:
        remember_view(context, context.root.relative(path), view)
    return output


def _read_file(path: Path, arguments: Read) -> tuple[ToolOutput, View | None]:
    require_file(path, arguments.path, MAX_FILE_BYTES)
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        if is_image(head):
            image, note = load_image(path, arguments.path)
            return ToolOutput(note, images=(image,)), None
        if not (is_notebook(arguments.path) or is_utf_16(head)):
            require_text(head, arguments.path)
            return _read_text(file, arguments, [])
    document = load_document(path, arguments.path)
    notes = [notebook.NOTE] if document.notebook else [UTF_16_NOTE] if is_utf_16(head) else []
    return _read_text(BytesIO(as_bytes(document.text)), arguments, notes)


def _read_text(file: BinaryIO, arguments: Read, notes: list[str]) -> tuple[ToolOutput, View]:
    # Taken first, so that a save during the read makes the view stale. A larger file is never
    # written, so the rest of it does not matter.
    file.seek(0)
    content = file.read(MAX_EDIT_BYTES + 1)
    file.seek(0)
    with TextIOWrapper(file, "utf-8-sig", errors="surrogateescape", newline="\n") as decoded:
        text, whole_lines = _read_lines(decoded, arguments)
    if not _is_utf_8(content):
        notes = [*notes, NOT_UTF8_NOTE]
    return ToolOutput("\n".join([*notes, text])), View.partial(content, whole_lines)


def _is_utf_8(content: bytes) -> bool:
    is_whole_file = len(content) <= MAX_EDIT_BYTES
    try:
        codecs.getincrementaldecoder("utf-8")().decode(content, final=is_whole_file)
    except UnicodeError:
        return False
    return True


def _read_lines(file: TextIO, arguments: Read) -> tuple[str, list[int]]:
    """Returns the text to show, and the numbers of the lines that are in it uncut."""
    first, limit = max(1, arguments.offset), min(max(1, arguments.limit), MAX_LINES)
    width = MAX_OUTPUT_CHARS if limit == 1 else MAX_LINE_CHARS
    lines = islice(_cut_lines(file, width), min(first - 1, MAX_FILE_BYTES), None)
    shown: list[str] = []
    whole_lines = []
    room = MAX_OUTPUT_CHARS
    for number, (raw, is_whole) in enumerate(lines, first):
        line = with_bytes_spelled(raw)
        if len(shown) == limit or (shown and len(line) > room):
            shown.append(f"[Lines {first}-{number - 1}. For more, use offset={number}.]")
            break
        shown.append(numbered(number, line))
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
    """List the folder at `path` (the workspace by default), up to 500 names. Folders end in /."""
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
