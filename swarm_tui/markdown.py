"""Putting outside text into a Markdown report so that it stays text."""

import re

from swarm_tui.text import printable

_MAY_BE_ACTIVE = re.compile(r"<[a-zA-Z/!?]|!\[|\]\(|\]:")


def _fence(text: str, shortest: int) -> str:
    return "`" * max(shortest, 1 + max(map(len, re.findall("`+", text)), default=0))


def literal(text: str) -> str:
    """A name, key or answer as inline code."""
    line = " ".join(printable(text).splitlines())
    fence, pad = _fence(line, 1), " " * ("`" in line)
    return f"{fence}{pad}{line}{pad}{fence}"


def fenced(text: str, language: str = "text") -> str:
    text = printable(text)
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def quoted(text: str) -> str:
    """A model's Markdown, set off so that it cannot pass for part of the report.

    If it holds HTML, an image or a link, which a viewer would run or fetch, it is shown as source.
    """
    text = printable(text).strip()
    if _MAY_BE_ACTIVE.search(text) and _is_active(text):
        text = fenced(text)
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n"))


def _is_active(text: str) -> bool:
    from markdown_it import MarkdownIt

    blocks = MarkdownIt().enable("table").parse(text)
    kinds = {token.type for block in blocks for token in (block, *(block.children or ()))}
    return not kinds.isdisjoint(("html_block", "html_inline", "image", "link_open"))
