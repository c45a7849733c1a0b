"""Markdown, drawn a source line at a time, so that a growing reply costs only its last line."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby, zip_longest
from typing import TYPE_CHECKING, NamedTuple

from textual.strip import Strip

from swarm_tui.tui.drawing.code import code_rows
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.rows import Row, Span, hanging, row, width_of
from swarm_tui.tui.drawing.table import column_widths, rule_row, table_row

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

PIECE_CHARS = 1200
LONGEST_PIECE = 4000
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})\s*([\w+#.-]*)")
_QUOTE = re.compile(r" {0,3}> ?")
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_ITEM = re.compile(r"(\s*)([-*+]|\d{1,9}[.)])\s+(.*)")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[\s|:-]+")
_INLINE_MARKUP = re.compile(r"[*`\[\\~&]|(?<!\w)_")
_EMPHASIS = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}


class Fence(NamedTuple):
    """The code block that a line stands in."""

    marker: str
    language: str
    is_quoted: bool


def _step(line: str, fence: Fence | None) -> tuple[str, bool, str, Fence | None]:
    """A line's kind, whether it is quoted, its text, and the fence after it."""
    quote = _QUOTE.match(line) if fence is None or fence.is_quoted else None
    if fence and fence.is_quoted and not quote:
        fence = None
    text, is_quoted = line[quote.end() :] if quote else line, bool(quote)
    if fence:
        if text.lstrip().startswith(fence.marker) and not text.strip().strip(fence.marker[0]):
            return "fence", is_quoted, "", None
        return "code", is_quoted, text, fence
    if opening := _FENCE.match(text):
        return "fence", is_quoted, "", Fence(opening[1], opening[2], is_quoted)
    return "table" if text.count("|") else "prose", is_quoted, text, None


def split(text: str, fence: Fence | None = None) -> Iterator[tuple[str, Fence | None]]:
    """Pieces that can be drawn by themselves, each with the fence that it starts in."""
    start = 0
    while len(text) - start > PIECE_CHARS:
        at, after, cut = start, fence, None
        while cut is None and (end := text.find("\n", at, start + LONGEST_PIECE)) >= 0:
            kind, _, line, after = _step(text[at:end], after)
            at = end + 1
            if (
                at - start >= PIECE_CHARS
                and kind != "table"
                and (kind != "code" or not line.strip())
            ):
                cut = end
        if cut is None and len(text) - start <= LONGEST_PIECE:
            break
        if cut is None and at == start:
            at = (
                text.rfind(" ", start + PIECE_CHARS, start + LONGEST_PIECE) + 1
                or start + LONGEST_PIECE
            )
            yield text[start:at], fence
        else:
            yield text[start : at - 1], fence
        start, fence = at, after
    yield text[start:], fence


def markdown_rows(
    text: str, fence: Fence | None, width: int, look: Look, *, is_open: bool
) -> list[Strip]:
    lines = []
    for line in text.split("\n"):
        kind, is_quoted, content, fence = _step(line, fence)
        lines.append(((kind, is_quoted, fence.language if fence else ""), content))
    rows: list[Strip] = []
    for (kind, is_quoted, language), group in groupby(lines, lambda line: line[0]):
        contents, inner = [content for _, content in group], width - 2 * is_quoted
        if kind == "code":
            # While it grows, each line is coloured alone, and so only once.
            runs = contents if is_open else ["\n".join(contents)]
            drawn = [strip for run in runs for strip in code_rows(run, language, inner, look)]
        elif kind == "table" and _is_table(contents):
            drawn = _table_rows(tuple(contents), inner, look)
        elif kind == "fence":
            continue
        else:
            drawn = [strip for content in contents for strip in _line_rows(content, inner, look)]
        bar = row([(" ▎", look.style(look.faint))], 2, look.style()) if is_quoted else None
        rows += [Row.join([bar, strip]) for strip in drawn] if bar else drawn
    return rows


@lru_cache(2048)
def _line_rows(line: str, width: int, look: Look) -> list[Strip]:
    plain = look.style()
    if heading := _HEADING.match(line):
        color = look.accent if len(heading[1]) < 3 else look.text
        spans = inline(heading[2], look, color, "bold")
        return hanging([(" ", plain)], [(" ", plain)], spans, width, plain)
    if _RULE.fullmatch(line):
        return [rule_row([width - 2], width, look)]
    marker, text = "", line.lstrip()
    if item := _ITEM.match(line):
        marker, text = "• " if item[2] in "-*+" else f"{item[2]} ", item[3]
    indent = " " * (1 + min(len(line) - len(line.lstrip()), width // 3))
    first = [(indent + marker, look.style(look.muted))]
    return hanging(first, [(indent + " " * len(marker), plain)], inline(text, look), width, plain)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False, "maxNesting": 6}).enable("strikethrough")


@lru_cache(1024)
def inline(text: str, look: Look, color: str = "", emphasis: str = "") -> list[Span]:
    if not _INLINE_MARKUP.search(text):
        return [(text, look.style(color, emphasis=emphasis))]
    spans: list[Span] = []
    active, targets = [emphasis], []
    for token in _parser().parseInline(text)[0].children or ():
        kind, _, edge = token.type.rpartition("_")
        if token.markup == "__":
            # In talk about code, this is `__init__` far more often than it is bold.
            spans.append(("__", look.style(color, emphasis=" ".join(active))))
        elif edge == "open":
            active.append(_EMPHASIS.get(kind, ""))
            targets.append(token.attrs.get("href") if token.markup != "autolink" else None)
        elif edge == "close":
            active.pop()
            if target := targets.pop():
                spans.append((f" ({target})", look.style(look.muted)))
        else:
            shade = look.members[0] if token.type == "code_inline" else color
            spans.append((token.content, look.style(shade, emphasis=" ".join(active))))
    return spans


def _is_table(lines: list[str]) -> bool:
    has_rule = len(lines) > 1 and _TABLE_RULE.fullmatch(lines[1])
    return bool(has_rule) or all(line.lstrip().startswith("|") for line in lines)


@lru_cache(128)
def _table_rows(lines: tuple[str, ...], width: int, look: Look) -> list[Strip]:
    has_header = len(lines) > 1 and bool(_TABLE_RULE.fullmatch(lines[1]))
    table = [
        [
            inline(
                cell.strip().replace("\\|", "|"),
                look,
                "",
                "bold" if has_header and number == 0 else "",
            )
            for cell in re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))
        ]
        for number, line in enumerate(lines)
        if not (has_header and number == 1)
    ]
    natural = [max(width_of(cell or ()) for cell in column) for column in zip_longest(*table)]
    widths = column_widths(natural, width)
    head, *body = (table_row(cells, widths, width, look) for cells in table)
    rule = [rule_row(widths, width, look)] if has_header else []
    return [*head, *rule, *(strip for rows in body for strip in rows)]
