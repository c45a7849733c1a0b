"""`write` and `edit`."""

import asyncio
import re
import stat
from difflib import get_close_matches, unified_diff
from itertools import islice
from pathlib import Path

from swarm_tui.errors import Refusal
from swarm_tui.files import replace_file
from swarm_tui.text import KEY_MASK
from swarm_tui.tools.protocol import Arguments, ToolContext, ToolOutput, tool
from swarm_tui.tools.read import permitted_path, require_file
from swarm_tui.workspace.permissions import Action
from swarm_tui.workspace.worktrees import note_written

MAX_EDIT_BYTES = 10_000_000
_BOM = "\ufeff"


def _load(path: Path, given: str) -> str:
    """Bytes that are not UTF-8 pass through unchanged, so other encodings survive an edit."""
    require_file(path, given, MAX_EDIT_BYTES)
    return path.read_bytes().decode(errors="surrogateescape")


def _with_line_ends_of(model: str, text: str) -> str:
    uses_crlf = model.count("\r\n") * 2 > model.count("\n")
    return re.sub(r"\r?\n", "\r\n", text) if uses_crlf else text


class Write(Arguments):
    path: str
    content: str


async def write(arguments: Write, context: ToolContext) -> ToolOutput:
    """Create a file, or replace all of its content."""
    path = await permitted_path("write", arguments.path, context)
    old = await asyncio.to_thread(_load, path, arguments.path) if path.exists() else None
    new = _with_line_ends_of(old or "", arguments.content)
    if old and old.startswith(_BOM):
        new = _BOM + new.removeprefix(_BOM)
    return await _save("write", path, old, new, context)


class Edit(Arguments):
    path: str
    old: str
    new: str


async def edit(arguments: Edit, context: ToolContext) -> ToolOutput:
    """Replace the text `old`, which must occur exactly once in the file, with `new`."""
    path = await permitted_path("edit", arguments.path, context)
    old = await asyncio.to_thread(_load, path, arguments.path)
    return await _save("edit", path, old, await asyncio.to_thread(_edited, old, arguments), context)


def _edited(text: str, arguments: Edit) -> str:
    if not arguments.old:
        raise Refusal("`old` is empty. Quote the text to replace, or use write.")
    if not arguments.new.isascii() and re.search("[\udc80-\udcff]", text):
        raise Refusal(f"{arguments.path} is not UTF-8, so an edit can add only ASCII to it.")
    pattern = r"\r?\n".join(map(re.escape, re.split(r"\r?\n", arguments.old)))
    matches = list(islice(re.finditer(pattern, text), 6))
    if not matches:
        wanted = arguments.old.strip().partition("\n")[0][:200]
        lines = [line[:200].rstrip() for line in text.split("\n", 20_000)]
        close = get_close_matches(wanted, lines, n=1)
        hint = f" Line {lines.index(close[0]) + 1} is close: {close[0]!r}." if close else ""
        raise Refusal(
            f"`old` is not in {arguments.path}.{hint} Read it, and copy the text exactly."
        )
    if len(matches) > 1:
        numbers = ", ".join(str(text.count("\n", 0, match.start()) + 1) for match in matches)
        raise Refusal(f"`old` occurs more than once, at lines {numbers}. Add the lines around it.")
    match = matches[0]
    new = _with_line_ends_of(match[0] if "\n" in match[0] else text, arguments.new)
    return text[: match.start()] + new + text[match.end() :]


async def _save(
    name: str, path: Path, old: str | None, new: str, context: ToolContext
) -> ToolOutput:
    relative = context.root.relative(path)
    if new == old:
        return ToolOutput(f"{relative} already has that content.")
    if KEY_MASK in new and KEY_MASK not in (old or ""):
        raise Refusal(f"{KEY_MASK} hides an API key from you. Use edit, and leave that text alone.")
    diff = await asyncio.to_thread(_diff, relative, old or "", new)
    verb = "create" if old is None else "edit"
    await context.permit(Action(name, "edit", f"{verb} {relative}", diff))

    def store() -> None:
        # The approval may have taken minutes.
        now = _load(path, relative) if path.exists() else None
        if now != old or context.root.resolve(relative) != path:
            raise Refusal(f"{relative} changed in the meantime. Read it again first.")
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = 0o644 if old is None else stat.S_IMODE(path.stat().st_mode)
        note_written(context.root, path)
        replace_file(path, new.encode(errors="surrogateescape"), mode)

    await asyncio.to_thread(store)
    return ToolOutput(
        f"{'Created' if old is None else 'Edited'} {relative}.", diff, made_progress=True
    )


def _diff(name: str, old: str, new: str) -> str:
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    return "\n".join(unified_diff(before, after, f"a/{name}", f"b/{name}", lineterm=""))


WRITE = tool("write", write)
EDIT = tool("edit", edit)
