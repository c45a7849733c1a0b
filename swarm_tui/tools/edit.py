"""`write` and `edit`."""

import asyncio
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from difflib import unified_diff
from pathlib import Path

from swarm_tui.errors import Refusal
from swarm_tui.files import replace_file
from swarm_tui.text import KEY_MASK
from swarm_tui.tools import notebook
from swarm_tui.tools.document import (
    RAW_BYTE,
    Document,
    as_bytes,
    in_the_form_of,
    is_notebook,
    load_document,
    with_bytes_spelled,
)
from swarm_tui.tools.numbering import (
    NUMBERS_REMOVED,
    is_copied_from,
    looks_numbered,
    without_numbers,
)
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS, Arguments, ToolContext, ToolOutput, tool
from swarm_tui.tools.read import CUT_MARK, MAX_LINE_CHARS, UTF_16_NOTE, permitted_path
from swarm_tui.tools.replacing import replaced
from swarm_tui.tools.seen import View, recall_view, remember_view
from swarm_tui.workspace.copies import note_written
from swarm_tui.workspace.permissions import Action

MAX_UNREAD_CHARS = 2000
"""In a copy, a file this short may be replaced unread, because the result can show all of it."""
RECENT_FILES = 20
_TABLE_SUFFIXES = (".tsv", ".tab")


class Write(Arguments):
    path: str
    content: str


async def write(arguments: Write, context: ToolContext) -> ToolOutput:
    """Create the file at `path` with this `content`, and any folders that it needs. It replaces an
    existing file only if you have read all of it since it last changed. For a part, use edit.
    """
    path = await permitted_path("write", arguments.path, context)
    relative = context.root.relative(path)
    old = await asyncio.to_thread(load_document, path, arguments.path) if path.exists() else None
    content, notes = await asyncio.to_thread(_as_meant, arguments, old, context)
    form = _form_for(relative, old, content)
    new = await asyncio.to_thread(in_the_form_of, form.text, content)
    view = recall_view(context, relative)
    lost = old.text if old and new != old.text else ""
    if lost:
        is_copy = context.root.copy is not None
        await asyncio.to_thread(_require_seen, relative, lost, view, is_copy=is_copy)
        _require_no_cut_mark(relative, lost, new)
    output = await _save("write", path, old, form, new, context)
    remember_view(context, relative, View.whole(as_bytes(new)))
    if lost and view is None:
        notes.append(f"You had not read it. This is now gone:\n{lost}")
    return replace(output, text=" ".join([output.text, *notes]))


def _as_meant(
    arguments: Write, old: Document | None, context: ToolContext
) -> tuple[str, list[str]]:
    """Returns the content without what a model copied from `read`, and a note if it had numbers."""
    content = arguments.content.removeprefix(f"{notebook.NOTE}\n").removeprefix(f"{UTF_16_NOTE}\n")
    if not looks_numbered(content):
        return content, []
    # A table's first column can look just the same, so it takes more than the look.
    is_table = arguments.path.lower().endswith(_TABLE_SUFFIXES)
    if old and looks_numbered(old.text):
        has_numbers = is_copied_from(content, [old.text])
    elif old and old.text and not is_table:
        has_numbers = content.lstrip(" ").startswith("1\t")
    else:
        sources = _files_read_lately(context)
        has_numbers = is_copied_from(content, (s for s in sources if not is_table or "\t" in s))
    return (without_numbers(content), [NUMBERS_REMOVED]) if has_numbers else (content, [])


def _files_read_lately(context: ToolContext) -> Iterator[str]:
    for relative in list(context.seen)[-RECENT_FILES:]:
        with suppress(Refusal, OSError):
            yield load_document(context.root.resolve(relative), relative).text


def _form_for(relative: str, old: Document | None, content: str) -> Document:
    """Returns the document whose encoding, and whose cells if it has any, the content is to get."""
    is_json = content.lstrip().startswith("{")
    if old and old.notebook and is_json:
        if old.notebook.has_outputs:
            raise Refusal(
                f"JSON would replace the outputs of {relative}, which you have not seen in full. "
                "Write its cells in the form that read shows, or use edit."
            )
        return Document(b"", "")
    if is_notebook(relative) and not is_json and not (old and old.content):
        return Document.of(notebook.EMPTY.encode(), relative)
    return old or Document(b"", "")


def _require_seen(relative: str, old: str, view: View | None, *, is_copy: bool) -> None:
    if RAW_BYTE.search(old):
        raise Refusal(f"{relative} is not UTF-8, so write would damage it. Change it with edit.")
    if view is None:
        if not is_copy or len(old) > MAX_UNREAD_CHARS:
            raise Refusal(f"{relative} exists, and you have not read it. Read it, or use edit.")
    elif not view.is_of(as_bytes(old)):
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
    replace_all: bool = False


async def edit(arguments: Edit, context: ToolContext) -> ToolOutput:
    """Replace the text `old` with `new` in the file at `path`. Copy `old` exactly, without line
    numbers, and with enough around it to occur only once. `replace_all` replaces every occurrence.
    Line ends and the encoding are kept. In a notebook, edit the cells as read shows them.
    """
    path = await permitted_path("edit", arguments.path, context)
    relative = context.root.relative(path)
    old = await asyncio.to_thread(load_document, path, arguments.path)
    new = await asyncio.to_thread(
        replaced, old.text, arguments.old, arguments.new, relative, everywhere=arguments.replace_all
    )
    output = await _save("edit", path, old, old, new.text, context)
    # Only an agent that knew all of the file before its edit knows all of it afterwards.
    if recall_view(context, relative) == View.whole(as_bytes(old.text)):
        remember_view(context, relative, View.whole(as_bytes(new.text)))
    return replace(output, text=" ".join([output.text, *new.notes]))


async def _save(
    name: str, path: Path, old: Document | None, form: Document, new: str, context: ToolContext
) -> ToolOutput:
    relative = context.root.relative(path)
    old_content, old_text = (old.content, old.text) if old else (None, "")
    content = await asyncio.to_thread(form.content_with, new)
    if content == old_content:
        why = " Its ‹out› lines cannot be changed." if form.notebook and new != old_text else ""
        return ToolOutput(f"{relative} already has that content.{why}")
    if old:
        _require_writable(path, relative)
    if KEY_MASK in new and KEY_MASK not in old_text:
        raise Refusal(f"{KEY_MASK} hides an API key from you. Use edit, and leave that text alone.")
    if form.notebook:
        # The user approves what will be stored, where outputs go with their cells.
        new = (await asyncio.to_thread(Document.of, content, relative)).text
    diff = await asyncio.to_thread(diff_of, relative, old_text, new)
    await context.permit(Action(name, "edit", f"{'edit' if old else 'create'} {relative}", diff))

    def store() -> None:
        # The approval may have taken minutes.
        now = load_document(path, relative).content if path.exists() else None
        if now != old_content or context.root.resolve(relative) != path:
            raise Refusal(f"{relative} changed in the meantime. Read it again first.")
        if old:
            _require_writable(path, relative)
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(path.stat().st_mode) if old else 0o644
        note_written(context.root, path)
        replace_file(path, content, mode)

    await asyncio.to_thread(store)
    text = f"{'Edited' if old else 'Created'} {relative}."
    if form.notebook and form.notebook.has_outputs:
        text += " No cell was run, so the outputs are from before."
    return ToolOutput(text, diff, made_progress=True)


def diff_of(name: str, old: str, new: str) -> str:
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    lines = unified_diff(before, after, f"a/{name}", f"b/{name}", lineterm="")
    return with_bytes_spelled("\n".join(lines))


WRITE = tool("write", write)
EDIT = tool("edit", edit)
