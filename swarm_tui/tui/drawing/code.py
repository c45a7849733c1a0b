"""Syntax colours, for code and for diffs."""

from functools import lru_cache
from typing import TYPE_CHECKING

from textual.strip import Strip

from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.rows import Span, hanging, row

if TYPE_CHECKING:
    from pygments.lexer import Lexer

MAX_LEXED_LINE = 500
"""Some lexers take quadratic time on a minified line."""


@lru_cache(64)
def lexer_for(language: str) -> "Lexer | None":
    from pygments.lexers import LEXERS, get_lexer_by_name

    # Pygments' own look-ups search all installed plugins for a name that they do not know.
    for _, _, aliases, _, _ in LEXERS.values():
        if language in aliases:
            return get_lexer_by_name(language, stripnl=False)
    for _, _, aliases, patterns, _ in LEXERS.values():
        if aliases and f"*.{language}" in patterns:
            return get_lexer_by_name(aliases[0], stripnl=False)
    return None


@lru_cache(512)
def color_of(token: tuple[str, ...], look: Look) -> str:
    match token:
        case ("Comment", *_):
            return look.muted
        case ("Keyword", *_) | ("Operator", "Word"):
            return look.members[1]
        case ("Literal", "String", *_) | ("Generic", "Inserted"):
            return look.good
        case ("Literal", *_) | ("Name", "Constant" | "Decorator" | "Attribute"):
            return look.members[2]
        case ("Name", "Function" | "Class" | "Tag", *_):
            return look.accent
        case ("Name", "Builtin" | "Exception", *_):
            return look.members[0]
        case ("Generic", "Deleted"):
            return look.bad
    return look.text


def highlighted(code: str, language: str, look: Look, on: str) -> list[list[Span]]:
    lexer, lines = lexer_for(language.lower()) if language else None, code.split("\n")
    if lexer is None or max(map(len, lines)) > MAX_LEXED_LINE:
        return [[(line, look.style(on=on))] for line in lines]
    spans: list[list[Span]] = [[]]
    for _, token, text in lexer.get_tokens_unprocessed(code + "\n"):
        style = look.style(color_of(token, look), on)
        for number, part in enumerate(text.split("\n")):
            if number:
                spans.append([])
            if spans[-1] and (spans[-1][-1][1] is style or part.isspace()):
                spans[-1][-1] = (spans[-1][-1][0] + part, spans[-1][-1][1])
            elif part:
                spans[-1].append((part, style))
    return spans[: len(lines)]


@lru_cache(2048)
def code_rows(code: str, language: str, width: int, look: Look) -> list[Strip]:
    fill = look.style(on=look.surface)
    margin = [(" ", look.style()), (" ", fill)]
    return [
        strip
        for line in highlighted(code, language, look, look.surface)
        for strip in hanging(margin, margin, line, width, fill, at_spaces=False)
    ]


def diff_rows(diff: str, path: str, width: int, look: Look, indent: int = 1) -> list[Strip]:
    language, rows = path.rpartition(".")[2], []
    margin = (" " * indent, look.style())
    for line in diff.split("\n"):
        if line[:1] in ("+", "-", " "):
            color, on = {"+": (look.good, look.added), "-": (look.bad, look.removed)}.get(
                line[0], (look.text, look.surface)
            )
            fill, (spans,) = look.style(color, on), highlighted(line[1:], language, look, on)
            first, rest = [margin, (f"{line[0]} ", fill)], [margin, ("  ", fill)]
            rows += hanging(first, rest, spans, width, fill, at_spaces=False)
        elif line:
            rows.append(row([margin, (line, look.style(look.muted))], width, look.style()))
    return rows
