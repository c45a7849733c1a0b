"""Putting outside text into a Markdown report so that it stays text."""

import re

from swarm_tui.text import printable

_MAY_BE_ACTIVE = re.compile(r"<[a-zA-Z/!?]|!\[")
_QUOTATION = re.compile(r"^>.*(?:\n>.*)*", re.MULTILINE)


def _fence(text: str, shortest: int) -> str:
    return "`" * max(shortest, 1 + max(map(len, re.findall("`+", text)), default=0))


def unfenced(text: str) -> str:
    """Return the text without the code fence that it has when it is copied from a chat."""
    match = re.fullmatch(r"```\w*\r?\n(.*)```", text.strip(), re.DOTALL)
    return match[1] if match else text


def literal(text: str) -> str:
    """A name, key or answer as inline code."""
    line = " ".join(printable(text).splitlines())
    fence = _fence(line, 1)
    pad = " " if "`" in line else ""
    return f"{fence}{pad}{line}{pad}{fence}"


def fenced(text: str, language: str = "text") -> str:
    text = printable(text)
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def quoted(text: str) -> str:
    """A model's Markdown, set off so that it cannot pass for part of the report."""
    return "\n".join(f"> {line}".rstrip() for line in printable(text).strip().split("\n"))


def inert(report: str) -> str:
    """A quotation with HTML or an image, which a viewer would run or fetch, is shown as source."""
    from markdown_it import MarkdownIt

    parsers = (MarkdownIt(), MarkdownIt().enable("table"))

    def defused(match: re.Match[str]) -> str:
        if _MAY_BE_ACTIVE.search(match[0]):
            blocks = [block for parser in parsers for block in parser.parse(match[0])]
            kinds = {token.type for block in blocks for token in (block, *(block.children or ()))}
            if "![" in match[0] or not kinds.isdisjoint(("html_block", "html_inline")):
                return quoted(fenced(re.sub(r"(?m)^> ?", "", match[0])))
        return match[0]

    return _QUOTATION.sub(defused, report)
