"""Exporting a session: choosing the format, and writing the file."""

import json
import re
from pathlib import Path

import aiofiles

from swarm_tui.errors import SwarmError, UsageError
from swarm_tui.session.as_json import as_json
from swarm_tui.session.as_markdown import as_markdown
from swarm_tui.session.as_sarif import as_sarif
from swarm_tui.session.contents import read_contents
from swarm_tui.session.journal import Journal

FORMATS = ("md", "json", "sarif")
_OPENING_BYTES = 1024
_OUR_OPENING = re.compile(
    rb"# Session "
    rb'|\{\s*"format":\s*"swarm-tui-session"'
    rb'|\{[^{]*"runs":\s*\[\s*\{\s*"tool":\s*\{\s*"driver":\s*\{\s*"name":\s*"swarm-tui"'
)


def format_for(path: Path | None, wanted: str | None = None) -> str:
    """The format that was asked for, or else the one that the file's ending names."""
    if wanted is not None:
        if wanted.lower() not in FORMATS:
            raise UsageError(f"{wanted!r} is not a format. Use one of: {', '.join(FORMATS)}.")
        return wanted.lower()
    name = path.name.lower() if path else ""
    if name.endswith((".sarif", ".sarif.json")):
        return "sarif"
    return "json" if name.endswith(".json") else "md"


def export_text(journal: Journal, format_name: str) -> str:
    """The whole export, in one of `FORMATS`. This blocks."""
    if format_name == "md":
        return export_markdown(journal)
    contents = read_contents(journal)
    document = as_sarif(contents) if format_name == "sarif" else as_json(contents)
    # All but printable ASCII is written as escapes, so that no terminal obeys it.
    return json.dumps(document, indent=2, ensure_ascii=True) + "\n"


def export_markdown(journal: Journal) -> str:
    return as_markdown(read_contents(journal))


async def write_report(path: Path, text: str) -> None:
    """An existing file is replaced only if it is empty or an earlier export."""
    try:
        if path.is_file():  # noqa: ASYNC240
            async with aiofiles.open(path, "rb") as existing:
                opening = await existing.read(_OPENING_BYTES)
            if opening and not _OUR_OPENING.match(opening):
                raise SwarmError(f"{path} exists and is not a report. Name another file.")
        async with aiofiles.open(path, "w", encoding="utf-8") as file:
            await file.write(text)
    except OSError as error:
        raise SwarmError(f"Cannot write {path}: {error.strerror}.") from None
