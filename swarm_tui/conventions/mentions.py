"""Finding the files that a Markdown text names with `@`."""

import re
from functools import lru_cache
from os.path import expanduser, isfile, normpath
from pathlib import Path

_MENTION = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s`#])+)")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_CODE_SPAN = re.compile(r"(?<!`)(`{1,8})(?!`).+?(?<!`)\1(?!`)", re.DOTALL)
_PUNCTUATION = ".,;:!?)*\"'"


@lru_cache(maxsize=256)
def mentions_in(text: str) -> tuple[str, ...]:
    """Return each path that follows an `@`, outside code and comments."""
    if not _MENTION.search(text):
        return ()
    from markdown_it import MarkdownIt

    # Only the blocks are parsed, since emphasis would take a name such as __init__.py apart.
    parser = MarkdownIt("commonmark", {"html": False}).disable("inline")
    paragraphs = [token.content for token in parser.parse(text) if token.type == "inline"]
    prose = "\n".join(_CODE_SPAN.sub("`", paragraph) for paragraph in paragraphs)
    found = _MENTION.findall(_COMMENT.sub(" ", prose))
    names = (name.rstrip(_PUNCTUATION).replace("\\ ", " ") for name in found)
    return tuple(dict.fromkeys(filter(None, names)))


def mentioned_file(name: str, folder: Path) -> Path | None:
    """Return the file that a mention means. Most that mean none are people or packages."""
    # These functions of `os.path`, unlike those of `Path`, accept any text without an error.
    path = Path(normpath(folder / expanduser(name)))  # noqa: PTH111
    return path if isfile(path) else None  # noqa: PTH113
