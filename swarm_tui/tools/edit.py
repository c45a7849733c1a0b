"""`write` and `edit`."""

import asyncio
import os
import re
import stat
from collections import defaultdict, deque
from dataclasses import replace
from difflib import get_close_matches, unified_diff
from itertools import islice
from pathlib import Path

from swarm_tui.errors import Refusal
from swarm_tui.files import replace_file
from swarm_tui.text import KEY_MASK
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS, Arguments, ToolContext, ToolOutput, tool
from swarm_tui.tools.read import (
    CUT_MARK,
    MAX_EDIT_BYTES,
    MAX_LINE_CHARS,
    permitted_path,
    require_file,
)
from swarm_tui.tools.seen import View, recall_view, remember_view
from swarm_tui.workspace.copies import note_written
from swarm_tui.workspace.permissions import Action

MAX_UNREAD_CHARS = 2000
"""In a copy, a file this short may be replaced unread, because the result can show all of it."""
_BOM = "\ufeff"
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_LINE = re.compile(r"^(.*?)(\r?\n)", re.MULTILINE)


def _load(path: Path, given: str) -> str:
    """Bytes that are not UTF-8 pass through unchanged, so other encodings survive an edit."""
    require_file(path, given, MAX_EDIT_BYTES)
    return path.read_bytes().decode(errors="surrogateescape")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _with_line_ends_of(model: str, text: str) -> str:
    uses_crlf = model.count("\r\n") * 2 > model.count("\n")
    return re.sub(r"\r?\n", "\r\n", text) if uses_crlf else text


def _in_the_form_of(old: str, content: str) -> str:
    """Gives new content what `read` does not show of the old: its BOM and its line ends."""
    bom = _BOM if old.startswith(_BOM) else ""
    new = _with_line_ends_of(old, content.removeprefix(bom))
    if 0 < old.count("\r\n") < old.count("\n"):
        new = _with_mixed_line_ends_of(old.removeprefix(bom), new)
    return bom + new


def _with_mixed_line_ends_of(old: str, new: str) -> str:
    """Each line that is kept ends as it did before."""
    ends: defaultdict[str, deque[str]] = defaultdict(deque)
    for text, end in _LINE.findall(old):
        ends[text].append(end)

    def restore(line: re.Match[str]) -> str:
        earlier = ends[line[1]]
        return line[1] + earlier.popleft() if earlier else line[0]

    return _LINE.sub(restore, new)


class Write(Arguments):
    path: str
    content: str


async def write(arguments: Write, context: ToolContext) -> ToolOutput:
    """Create a file, or replace one that you have read in full."""
    path = await permitted_path("write", arguments.path, context)
    relative = context.root.relative(path)
    old = await asyncio.to_thread(_load, path, arguments.path) if path.exists() else None
    new = await asyncio.to_thread(_in_the_form_of, old or "", arguments.content)
    view = recall_view(context, relative)
    loses_text = bool(old) and new != old
    if old and loses_text:
        is_copy = context.root.copy is not None
        await asyncio.to_thread(_require_seen, relative, old, view, is_copy=is_copy)
        _require_no_cut_mark(relative, old, new)
    output = await _save("write", path, old, new, context)
    remember_view(context, relative, View.whole(_encoded(new)))
    if loses_text and view is None:
        return replace(output, text=f"{output.text} You had not read it. This is now gone:\n{old}")
    return output


def _require_seen(relative: str, old: str, view: View | None, *, is_copy: bool) -> None:
    if _NOT_UTF8.search(old):
        raise Refusal(
            f"{relative} is not UTF-8, so write would damage the characters that read cannot "
            "show. Change it with edit, quoting only ASCII text."
        )
    if view is None:
        if not is_copy or len(old) > MAX_UNREAD_CHARS:
            raise Refusal(f"{relative} exists, and you have not read it. Read it, or use edit.")
    elif not view.is_of(_encoded(old)):
        raise Refusal(
            f"{relative} has changed since you last saw it. Read it again and keep those changes, "
            "or use edit."
        )
    elif view.unseen:
        raise Refusal(f"You have seen only part of {relative}. {_how_to_see(old, view)}")


def _how_to_see(text: str, view: View) -> str:
    number = view.unseen[0][0]
    length = len(text.split("\n", number)[number - 1].removesuffix("\r"))
    if length > MAX_OUTPUT_CHARS:
        return f"Line {number} is too long for read to show. Use edit."
    limit = " and limit=1" if length > MAX_LINE_CHARS else ""
    return f"Use edit, or first read the rest, starting with offset={number}{limit}."


def _require_no_cut_mark(relative: str, old: str, new: str) -> None:
    if CUT_MARK.search(new) and not CUT_MARK.search(old):
        raise Refusal(
            f"The content has a note by which read marks what it left out of {relative}. "
            "Put the real text in its place, or use edit."
        )


def _require_writable(path: Path, relative: str) -> None:
    # A file is replaced by a rename, which its own permissions would not stop.
    if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise Refusal(f"{relative} is read-only. Leave it as it is, and say what should change.")


class Edit(Arguments):
    path: str
    old: str
    new: str


async def edit(arguments: Edit, context: ToolContext) -> ToolOutput:
    """Replace the text `old`, which must occur exactly once in the file, with `new`."""
    path = await permitted_path("edit", arguments.path, context)
    relative = context.root.relative(path)
    old = await asyncio.to_thread(_load, path, arguments.path)
    new = await asyncio.to_thread(_edited, old, arguments)
    output = await _save("edit", path, old, new, context)
    # Only an agent that knew all of the file before its edit knows all of it afterwards.
    if recall_view(context, relative) == View.whole(_encoded(old)):
        remember_view(context, relative, View.whole(_encoded(new)))
    return output


def _edited(text: str, arguments: Edit) -> str:
    if not arguments.old:
        raise Refusal("`old` is empty. Quote the text to replace, or use write.")
    if not arguments.new.isascii() and _NOT_UTF8.search(text):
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
    if old is not None:
        _require_writable(path, relative)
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
        if old is not None:
            _require_writable(path, relative)
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = 0o644 if old is None else stat.S_IMODE(path.stat().st_mode)
        note_written(context.root, path)
        replace_file(path, _encoded(new), mode)

    await asyncio.to_thread(store)
    return ToolOutput(
        f"{'Created' if old is None else 'Edited'} {relative}.", diff, made_progress=True
    )


def _diff(name: str, old: str, new: str) -> str:
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    return "\n".join(unified_diff(before, after, f"a/{name}", f"b/{name}", lineterm=""))


WRITE = tool("write", write)
EDIT = tool("edit", edit)
